//! Wherever Cargo's settings come from, ours add to them.

use crate::common::{instrument, merge, profile_use};
use crate::has_section;
use pgokit_testkit::Scratch;
use rstest::rstest;

const HOST: &str = "x86_64-unknown-linux-gnu";

fn package(rest: &str) -> Scratch {
    let dir = Scratch::new();
    dir.write(
        "Cargo.toml",
        format!(
            "[package]\nname = 'app'\nversion = '0.1.0'\nedition = '2021'\n[workspace]\n{rest}"
        ),
    );
    dir.write("src/main.rs", "fn main() { assert_eq!(app::twice(2), 4) }");
    dir.write("src/lib.rs", "/// ```\n/// (0..5).for_each(|n| _ = app::twice(n));\n/// ```\n#[inline(never)]\n#[no_mangle]\npub fn twice(n: i32) -> i32 { std::hint::black_box(2 * n) }");
    dir
}

#[test]
fn the_users_linker_links_and_a_new_stage_rebuilds() {
    let by_triple = format!("target.{HOST}.linker='tools/own-cc'");
    for (arguments, variable, file) in [
        (vec!["--config", &by_triple], "UNUSED", ""),
        (vec!["--config=target.'cfg(unix)'.linker='tools/own-cc'"], "UNUSED", ""),
        (vec!["--config", "settings/more.toml", "--target", HOST], "UNUSED", ""),
        (vec![], "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER", ""),
        (vec![], "UNUSED", &by_triple),
    ] {
        let dir = package("");
        dir.write("settings/more.toml", &by_triple);
        dir.write(".cargo/config.toml", file);
        dir.write("tools/own-cc", "#!/bin/sh\necho >>\"$(dirname \"$0\")/calls\"\nexec cc \"$@\"");
        dir.sh("chmod +x tools/own-cc").run();
        let build = || {
            dir.cmd("cargo")
                .words("build --release")
                .args(&arguments)
                .env(variable, dir.join("tools/own-cc"))
        };
        let program = if arguments.contains(&HOST) {
            format!("target/{HOST}/release/app")
        } else {
            "target/release/app".into()
        };
        instrument(&dir).wrap(build()).run();
        dir.cmd(dir.join(&program)).run();
        merge(&dir);
        profile_use(&dir, "--min-applied 100").wrap(build()).run();
        assert!(!has_section(&dir, &program, "__llvm_prf_cnts"), "{arguments:?}");
        assert_eq!(dir.read("tools/calls"), "\n\n", "{arguments:?}");
    }
}

#[rstest]
#[case("build-override.opt-level = 3")]
#[case("build-override = { opt-level = 1, codegen-units = 2 }")]
#[case("package.'*'.opt-level = 2")]
#[case("debug-assertions = true")]
fn code_for_the_build_is_left_alone_in_any_profile(#[case] keys: &str) {
    let dir = package(&format!(
        "exclude = ['host']\n[build-dependencies]\nhost.path = 'host'\n[profile.release-lto]\ninherits = 'release'\n{keys}"
    ));
    dir.write("host/Cargo.toml", "[package]\nname = 'host'\nversion = '0.1.0'\nedition = '2021'");
    dir.write("host/src/lib.rs", "#[inline(never)] pub fn run() { std::hint::black_box(0); }");
    dir.write("build.rs", "fn main() { host::run() }");
    instrument(&dir).words("cargo build --profile release-lto").run();
    assert!(dir.files(".profraw").is_empty(), "{keys}");
    dir.cmd("target/release-lto/app").run();
    assert_eq!(merge(&dir).function("twice").counters, [1]);
}

#[rstest]
fn doctests_pass_and_count(#[values("", "-Clink-arg=-fuse-ld=bfd")] flags: &str) {
    let dir = package("");
    instrument(&dir).words("cargo test --release --doc").env("RUSTDOCFLAGS", flags).run();
    assert_eq!(merge(&dir).function("twice").counters, [5]);
}
