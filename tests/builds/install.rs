//! The command away from its checkout.

use crate::project;
use pgokit_testkit::{Cmd, Scratch, pgokit};
use rstest::rstest;

#[test]
fn two_first_uses_at_once_work_from_a_copy_for_a_user_who_is_not_root() {
    let (home, projects) = (Scratch::new(), [project(), project()]);
    home.cmd("cp").args([env!("CARGO_BIN_EXE_pgokit"), "."]).run();
    let is_root = Cmd::new("id").arg("-u").run().stdout == "0\n";
    let runs = projects.each_ref().map(|dir| {
        Cmd::new("chmod").args(["-R", "a+rwX"]).args([home.path(), dir.path()]).run();
        let user = if is_root {
            Cmd::new("setpriv").words("--reuid=65534 --regid=65534 --clear-groups")
        } else {
            Cmd::new("env")
        };
        let optimize = Cmd::new(home.join("pgokit"))
            .words("optimize --build make --train ./program --min-applied 100");
        user.wrap(
            optimize
                .dir(dir)
                .env("HOME", home.path())
                .env("PATH", "/usr/bin:/bin")
                .env_remove("PGOKIT_CACHE_DIR")
                .env_remove("XDG_CACHE_HOME"),
        )
        .spawn()
    });
    let outputs = runs.map(|run| run.wait_with_output().unwrap());
    assert!(outputs.iter().all(|output| output.status.success()), "{outputs:?}");
}

#[rstest]
#[case("bash", "--min-applied")]
#[case("bash", "--weighted-input")]
#[case("bash profdata", "--sparse")]
fn completions_and_man_pages_cover_both_commands(#[case] arguments: &str, #[case] flag: &str) {
    let dir = Scratch::new();
    dir.cmd("bash")
        .arg("-n")
        .stdin(pgokit!(dir).arg("completions").words(arguments).run().stdout_has(flag).stdout)
        .run();
}

#[test]
fn man_pages_cover_both_commands() {
    let dir = Scratch::new();
    pgokit!(dir).words("man pages").run();
    assert!(
        dir.read("pages/pgokit-optimize.1").contains("\\-\\-tune")
            && dir.read("pages/profdata-merge.1").contains("sparse")
    );
}
