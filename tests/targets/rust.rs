//! Cargo, with its own settings for a cross build.

use crate::{AARCH64, QEMU, installed};
use pgokit_testkit::{Scratch, TextProfile, pgokit};

const MAIN: &str = r#"
    #[inline(never)]
    #[unsafe(no_mangle)]
    extern "C" fn step() { std::hint::black_box(0); }
    fn main() {
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| (0..200_000).for_each(|_| step())))));
    }"#;

#[test]
fn cargo_builds_for_aarch64_and_trains_through_its_runner() {
    let path = format!("{}/bin:{}", installed("aarch64-rust"), std::env::var("PATH").unwrap());
    let triple = "aarch64-unknown-linux-gnu";
    for (setting, flag, features) in [
        (format!("build.target = '{triple}'"), String::new(), "-crt-static"),
        (String::new(), format!("--target {triple}"), "+crt-static"),
    ] {
        let dir = Scratch::new();
        dir.write(
            "Cargo.toml",
            "[package]\nname = 'app'\nversion = '0.1.0'\nedition = '2024'\n[workspace]",
        );
        dir.write("src/main.rs", MAIN);
        dir.write("build.rs", "fn main() {}");
        let flags =
            AARCH64.split(' ').map(|flag| format!("'-Clink-arg={flag}',")).collect::<String>();
        dir.write(
            ".cargo/config.toml",
            format!("{setting}\n[target.{triple}]\nlinker = 'clang-22'\nrunner = '{QEMU}'\nrustflags = [{flags} '-Ctarget-feature={features}']"),
        );
        pgokit!(dir)
            .args(["optimize", "--passes", "own", "--min-applied", "100"])
            .args(["--build", &format!("cargo build --release {flag}")])
            .args(["--train", &format!("$PGOKIT_OUT/app && cargo run --release {flag}")])
            .env("PATH", &path)
            .run();
        let profile = TextProfile::read(dir.join("pgokit.profdata"));
        assert_eq!(profile.function("step").counters, [1_600_000], "{features}");
    }
}
