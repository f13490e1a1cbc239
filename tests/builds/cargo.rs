//! Cargo, with build scripts, procedural macros, C dependencies and the user's own settings.

use crate::common::{instrument, merge, profile_use};
use crate::{assert_optimized, entries, project};
use pgokit_testkit::{Cmd, Scratch};

const MAIN: &str = r#"
    unsafe extern "C" { fn steps(n: i32) -> i32; }
    #[inline(never)]
    #[unsafe(no_mangle)]
    fn pick(n: i32) -> i32 { if n > 50 { unsafe { steps(n) } } else { shared::twice(n) } }
    fn main() {
        let last: i32 = std::env::args().nth(1).map_or(9, |n| n.parse().unwrap());
        println!("{} {} {}", (1..=last).map(pick).sum::<i32>(), cfg!(from_user), made::answer!());
    }"#;

fn workspace() -> Scratch {
    let dir = project();
    let package = |name: &str, rest: &str| {
        format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2024'\n{rest}")
    };
    dir.write("Cargo.toml", package("app", "[dependencies]\nmade.path = 'made'\nshared.path = 'shared'\n[build-dependencies]\ncc = '1'\nshared.path = 'shared'\n[workspace]"));
    dir.write("src/main.rs", MAIN);
    dir.write("build.rs", "fn main() {\n    assert!(std::env::var_os(\"RUSTC_BOOTSTRAP\").is_none() && shared::twice(1) == 2);\n    cc::Build::new().file(\"steps.c\").compile(\"steps\");\n}");
    dir.write("shared/Cargo.toml", package("shared", ""));
    dir.write("shared/src/lib.rs", "#[inline(never)]\npub fn twice(n: i32) -> i32 { 2 * n }");
    dir.write("made/Cargo.toml", package("made", "[lib]\nproc-macro = true"));
    dir.write("made/src/lib.rs", "use proc_macro::TokenStream;\n#[proc_macro]\npub fn answer(_: TokenStream) -> TokenStream { \"42\".parse().unwrap() }");
    dir
}

#[test]
fn settings_are_kept_host_code_is_left_alone_and_a_new_profile_rebuilds() {
    let dir = workspace();
    dir.write(".cargo/config.toml", "[target.'cfg(unix)']\nrustflags = ['--cfg', 'from_user']\n[build]\nrustc-wrapper = './wrapper'");
    dir.write("wrapper", "#!/bin/sh\necho \"$*\" >>\"$(dirname \"$0\")/wrapped\"\nexec \"$@\"");
    dir.sh("chmod +x wrapper").run();
    let build = || dir.cmd("cargo").words("build --release");
    instrument(&dir).wrap(build()).run();
    assert!(dir.files(".profraw").is_empty() && dir.read("wrapped").contains("-Cprofile-generate"));
    dir.sh("cp target/release/app trainee").run();
    let mut binaries = Vec::new();
    for training in ["./trainee 60", "./trainee 100000"] {
        dir.sh(training).run();
        assert!(merge(&dir).function("steps").counters.iter().any(|&count| count > 0));
        profile_use(&dir, "--exact --min-applied 100").wrap(build()).run();
        profile_use(&dir, "--exact --min-applied 100")
            .wrap(build())
            .run()
            .stderr_lacks("Compiling");
        assert_eq!(dir.cmd("target/release/app").run().stdout, "90 true 42\n");
        binaries.push(dir.cmd("objdump").words("-d target/release/app").run().stdout);
    }
    assert!(binaries[0] != binaries[1]);
    // Stable Rust stays stable.
    dir.write("src/main.rs", "#![feature(never_type)]\nfn main() {}");
    instrument(&dir).wrap(build()).fails().stderr_has("stable release channel");
}

#[test]
fn cargo_pgokit_finds_the_build_and_leaves_the_usual_one_fresh() {
    let dir = workspace();
    dir.write("Cargo.toml", dir.read("Cargo.toml").replace("cc = '1'\n", ""));
    // Without this line, Cargo rebuilds after any file of the package has changed.
    dir.write("build.rs", r#"fn main() { println!("cargo::rerun-if-changed=build.rs") }"#);
    dir.write("src/main.rs", MAIN.replace("unsafe { steps(n) }", "n % 7"));
    let programs = std::path::Path::new(env!("CARGO_BIN_EXE_cargo-pgokit")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let cargo =
        || -> Cmd { dir.cmd("cargo").env("PATH", &path).env("RUSTFLAGS", "--cfg from_user") };
    cargo().words("build --release").run();
    let train =
        ["pgokit", "--train", "\"$PGOKIT_OUT/app\" 60", "--train", "cargo run --release 40"];
    assert_optimized(&dir, cargo().args(train), "target/pgokit/release/app");
    assert_eq!(entries(&dir, "pick"), 90);
    assert_eq!(dir.cmd("target/pgokit/release/app").run().stdout, "90 true 42\n");
    cargo().words("build --release").run().stderr_lacks("Compiling");
}

#[test]
fn a_rust_shared_library_counts_in_a_c_program() {
    let dir = project();
    dir.write("Cargo.toml", "[package]\nname = 'steps'\nversion = '0.1.0'\nedition = '2024'\n[lib]\ncrate-type = ['cdylib']\n[workspace]");
    dir.write("src/lib.rs", "#[unsafe(no_mangle)]\nextern \"C\" fn steps(n: i32) -> i32 { std::thread::spawn(move || n).join().unwrap() }");
    instrument(&dir)
        .args(["sh", "-c", "cargo build && cc main.c target/debug/libsteps.so -o program"])
        .run();
    assert_eq!(dir.cmd("./program").run().stderr, "");
    assert!(merge(&dir).function("steps").counters.contains(&9));
}
