//! The installer, on a make-believe system: `make` is installed, and the archive has no LLVM 22.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use pgokit_testkit::{Cmd, Scratch, repository};

const TOOLS: [(&str, &str); 5] = [
    ("dpkg-query", r#"[ "$3" = make ] && echo installed"#),
    (
        "apt-cache",
        r#"case $2 in *-22*) echo 'Candidate: (none)';; *) echo 'Candidate: 1.0';; esac"#,
    ),
    ("apt-get", r#"echo "RAN apt-get $*""#),
    ("sudo", r#"echo 'RAN sudo' >&2; exec "$@""#),
    ("id", r#"echo "$USER_ID""#),
];

fn installer(dir: &Scratch, user_id: &str) -> Cmd {
    for (name, body) in TOOLS {
        let tool = dir.write(format!("bin/{name}"), format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(tool, fs::Permissions::from_mode(0o755)).unwrap();
    }
    dir.cmd(repository().join("scripts/install-packages"))
        .env("PATH", format!("{}:/usr/bin:/bin", dir.join("bin").display()))
        .env("USER_ID", user_id)
}

#[test]
fn says_what_is_missing_and_then_installs_only_that() {
    let dir = Scratch::new();
    dir.write("list.txt", "# Tools\r\nmake\r\n\r\nmeson # for one test\r\ncmake");
    let output = installer(&dir, "0").words("list.txt cmake").run().stderr_lacks("RAN sudo");
    let first = output.stderr.lines().next();
    assert_eq!(first, Some("Installing these missing packages with apt-get: cmake meson"));
    output.stderr_has("install --yes --no-install-recommends cmake meson\n");
}

#[test]
fn does_nothing_when_nothing_is_missing() {
    let dir = Scratch::new();
    assert_eq!(installer(&dir, "1000").arg("make").run().stderr, "");
}

#[test]
fn uses_sudo_when_not_root() {
    let dir = Scratch::new();
    installer(&dir, "1000").arg("cmake").run().stderr_has("RAN sudo");
}

#[test]
fn says_where_to_get_an_llvm_that_the_archive_lacks() {
    let dir = Scratch::new();
    installer(&dir, "0")
        .words("clang-19 clang-22 llvm-22-dev")
        .fails()
        .stderr_has("does not have: clang-22 llvm-22-dev\n")
        .stderr_has("llvm.sh 22")
        .stderr_lacks("llvm.sh 19")
        .stderr_lacks("install --yes");
}

#[test]
fn refuses_a_list_that_is_not_there() {
    let dir = Scratch::new();
    installer(&dir, "0").arg("absent.txt").fails().stderr_has("absent.txt");
}
