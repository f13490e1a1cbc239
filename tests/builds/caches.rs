//! Compiler caches hit when nothing changed, and only then.

use crate::common::{instrument, merge, profile_use};
use crate::{has_section, project};
use pgokit_testkit::{Cmd, Scratch};
use rstest::rstest;

fn check(dir: &Scratch, build: Cmd, misses: &dyn Fn() -> u64) {
    let mut before = misses();
    let mut run = |wrapper: Cmd, expected_misses: u64| {
        wrapper.wrap(build.clone()).run().stderr_lacks("did not run");
        assert_eq!(misses() - std::mem::replace(&mut before, misses()), expected_misses);
    };
    run(instrument(dir), 2);
    run(instrument(dir), 0);
    dir.sh("cp program trainee").run();
    for training in ["./trainee", "./trainee 500"] {
        dir.sh(training).run();
        merge(dir);
        run(profile_use(dir, "--min-applied 100"), 2);
        dir.sh("touch p.profdata").run();
        run(profile_use(dir, "--min-applied 100"), 0);
        assert!(!has_section(dir, "program", "__llvm_prf"));
    }
    let programs = [2, 0].map(|misses| {
        run(profile_use(dir, "--tuning lto").env("PGOKIT_LOG", dir.join(".log")), misses);
        dir.bytes("program")
    });
    assert!(programs[0] == programs[1]);
}

#[rstest]
fn ccache(#[values("CC=ccache clang-22", "CC=/usr/bin/ccache clang-22")] compiler: &str) {
    let dir = project();
    let with_cache = |command: Cmd| command.env("CCACHE_DIR", dir.join("ccache"));
    let misses = || {
        let statistics = with_cache(dir.cmd("ccache")).arg("--print-stats").run().stdout;
        statistics.lines().find_map(|line| line.strip_prefix("cache_miss\t")?.parse().ok()).unwrap()
    };
    check(&dir, with_cache(dir.cmd("make")).args(["-B", compiler]), &misses);
}

struct Server(Cmd);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.clone().arg("--stop-server").output();
    }
}

#[test]
fn sccache() {
    let dir = project();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let with_cache = |command: Cmd| {
        command.env("SCCACHE_DIR", dir.join("sccache")).env("SCCACHE_SERVER_PORT", port.to_string())
    };
    let server = Server(with_cache(dir.cmd("sccache")));
    server.0.clone().arg("--start-server").run();
    let misses = || {
        let statistics = server.0.clone().words("--show-stats --stats-format json").run().json();
        let misses = &statistics["stats"]["cache_misses"]["counts"];
        ["C/C++", "Rust"].iter().filter_map(|language| misses[language].as_u64()).sum()
    };
    check(&dir, with_cache(dir.cmd("make")).args(["-B", "CC=sccache clang-22"]), &misses);

    // The server was started without the preload, and only libraries are cached.
    dir.sh("rm -rf raw").run();
    dir.write(
        "one.rs",
        "#[inline(never)] pub fn one(n: usize) -> usize { if n > 1 { 7 / n } else { n } }",
    );
    dir.write(
        "two.rs",
        "#[inline(never)] pub fn two(n: usize) -> usize { (0..n).map(one::one).sum() }",
    );
    dir.write("main.rs", "fn main() { println!(\"{}\", two::two(std::env::args().count())) }");
    let library =
        "sccache rustc -O --edition=2021 --crate-type=lib --emit=dep-info,link --out-dir=.";
    let build = format!(
        "{library} --crate-name=one one.rs && {library} --crate-name=two --extern=one=libone.rlib two.rs \
         && rustc -O --edition=2021 -L. --extern=two=libtwo.rlib main.rs -o program"
    );
    check(&dir, with_cache(dir.sh(&build)), &misses);
}
