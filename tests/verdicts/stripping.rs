//! What `explain` needs must not outlast stripping.

use crate::{optimize, project};
use pgokit_testkit::{Scratch, pgokit};

fn has_explanations(dir: &Scratch, file: &str) -> bool {
    let sections = dir.cmd("readelf").args(["-SW", file]).run().stdout;
    [".debug.pgokit", ".pgokit.explain", "bb_addr_map"].iter().any(|name| sections.contains(name))
}

#[test]
fn a_stripped_program_is_as_small_as_one_without_explanations() {
    let dir = project();
    let function =
        |n| format!("int f{n}(int x) {{ while (x > 1) x = x & 1 ? x - {n} : x / 2; return x; }}\n");
    dir.write("more.c", (1..150).map(function).collect::<String>());
    let compile = "cc -O2 -fPIC -c app.c more.c";
    optimize(&dir, &format!("{compile} && cc app.o more.o -o app"), "./app").run();
    pgokit!(dir).words("explain app --function work --json").run().stdout_has("\"address\"");
    let links = [
        "-o 0 && strip 0",
        "-s -o 1",
        "-fuse-ld=lld -o full && install -s full 2",
        "-fuse-ld=lld -Wl,--strip-all -o 3",
        "-fuse-ld=gold -o 4 && llvm-strip-22 --strip-all-gnu 4",
        "-shared -o 5 && strip --strip-unneeded 5",
    ];
    let build = links.map(|link| format!(" && cc app.o more.o {link}")).concat();
    let sizes = |option: &str| {
        let command = pgokit!(dir).words("profile-use --profile pgokit.profdata").words(option);
        command.args(["--", "sh", "-c", &format!("{compile}{build}")]).run();
        dir.sh("./0 && ./1 && ./2 && ./3 && ./4").run();
        ["0", "1", "2", "3", "4", "5", "full"].map(|file| dir.bytes(file).len() as f64)
    };
    let (usual, lean) = (sizes(""), sizes("--no-explain"));
    for (index, link) in links.iter().enumerate() {
        assert!(usual[index] <= 1.05 * lean[index], "{link}: {usual:?}, {lean:?}");
    }
    assert!(usual[6] > 1.2 * lean[6], "{usual:?}, {lean:?}");
}

#[test]
fn rustc_keeps_explanations_exactly_where_it_keeps_symbols() {
    let dir = Scratch::new();
    dir.write("app.rs", "fn main() { std::env::args().for_each(|word| println!(\"{word}\")) }");
    optimize(&dir, "rustc -O -Cstrip=debuginfo app.rs", "./app").run();
    assert!(has_explanations(&dir, "app"));
    pgokit!(dir).words("explain app").run().stdout_has("app::main");
    dir.sh("strip app").run();
    assert!(!has_explanations(&dir, "app"));
    pgokit!(dir)
        .words("profile-use --profile pgokit.profdata -- rustc -O -Cstrip=symbols app.rs")
        .run();
    assert!(!has_explanations(&dir, "app"));
    dir.sh("./app").run();
}

#[test]
fn a_link_that_fails_or_writes_no_file_ends_as_it_would_without_pgokit() {
    let dir = project();
    optimize(&dir, "cc -O2 app.c -o app", "./app").run();
    let script = "cc -O2 app.c -o /dev/null && { cc -O2 app.c -labsent; test $? = 1; }";
    let command = pgokit!(dir).words("profile-use --profile pgokit.profdata -- sh -c");
    command.arg(script).run().stderr_has("-labsent").stderr_lacks("--no-explain");
}
