//! rustc's own LTO, which is added where Cargo's profile does not speak of it.

use pgokit_testkit::{Cmd, Scratch, pgokit};

fn package(dir: &Scratch, folder: &str, name: &str, more: &str) {
    let manifest =
        format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n{more}");
    dir.write(format!("{folder}/Cargo.toml"), manifest);
}

fn optimize(dir: &Scratch, build: &str, train: &str) -> Cmd {
    let command =
        pgokit!(dir).words("optimize --passes own").args(["--build", build, "--train", train]);
    command.env("PGOKIT_LOG", dir.join(".log"))
}

fn gets_lto(profiles: &str, build: &str) -> bool {
    let dir = Scratch::new();
    package(&dir, ".", "app", &format!("[workspace]\n{profiles}"));
    dir.write("src/main.rs", "fn main() { println!(\"{}\", std::env::args().count()) }");
    optimize(&dir, build, "\"$PGOKIT_OUT\"/app").run();
    dir.read(".log").contains("-Clto=fat")
}

#[test]
fn it_is_added_unless_the_profile_says_otherwise() {
    assert!(gets_lto("[profile.dev]\nlto = false", "cargo build -qr"));
    assert!(!gets_lto("[profile.release]\nlto = false", "cargo build --release"));
    assert!(!gets_lto("[profile.release]\nlto = 'thin'", "cargo build --release"));
}

#[test]
fn a_profile_inherits_its_setting() {
    assert!(!gets_lto("[profile.release]\nlto = false", "cargo build --profile bench"));
    assert!(!gets_lto("[profile.dev]\nopt-level = 2\nlto = false", "cargo build --profile test"));
    assert!(!gets_lto("[profile.dev]\nopt-level = 2\nlto = false", "cargo build"));
}

#[test]
fn a_project_around_the_workspace_has_no_say() {
    let dir = Scratch::new();
    dir.write("Cargo.toml", "[workspace]\n[profile.release]\nlto = false");
    package(&dir, "inner", "app", "[workspace]");
    dir.write("inner/src/main.rs", "fn main() {}");
    optimize(&dir, "cd inner && cargo build --release", "\"$PGOKIT_OUT\"/app").run();
    assert!(dir.read(".log").contains("-Clto=fat"));
}

#[test]
fn a_static_library_links_beside_another_and_holds_no_bitcode() {
    let dir = Scratch::new();
    package(
        &dir,
        ".",
        "one",
        "[workspace]\n[lib]\ncrate-type = ['staticlib']\n[dependencies]\ninner.path = 'inner'",
    );
    package(&dir, "inner", "inner", "");
    dir.write("inner/src/lib.rs", "pub fn digits(n: u32) -> usize { n.to_string().len() }");
    dir.write(
        "src/lib.rs",
        "#[no_mangle] pub extern \"C\" fn one(n: u32) -> usize { (0..n).map(inner::digits).sum() }",
    );
    dir.write(
        "two.rs",
        "#[no_mangle] pub extern \"C\" fn two(n: u32) -> usize { n.to_string().len() }",
    );
    dir.write("one.c", "unsigned long one(unsigned); int main(void) { return one(1000) != 2890; }");
    dir.write(
        "both.c",
        "unsigned long one(unsigned), two(unsigned); int main(void) { return one(1) != two(1); }",
    );
    let library = "target/release/libone.a";
    optimize(&dir, &format!("cargo build --release && cc -O2 one.c {library} -o app"), "./app")
        .run();
    dir.sh(&format!(
        "rustc -O --crate-type=staticlib two.rs && clang-22 both.c {library} libtwo.a && ./a.out"
    ))
    .run();
    let sections = dir.cmd("readelf").args(["-SW", library]).run().stdout;
    assert!(sections.contains("inner") && !sections.contains(".llvmbc"));
}
