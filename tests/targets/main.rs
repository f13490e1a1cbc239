//! AArch64, musl, and cross builds for any system. AArch64 programs run under qemu-user.

mod assertions;
#[path = "../common/mod.rs"]
mod common;
mod counting;
mod export;
mod fallback;
mod other_systems;
mod portable;
mod projects;
mod rust;
mod training;

use pgokit_testkit::{Cmd, repository};

const AARCH64: &str = "--target=aarch64-linux-gnu -fuse-ld=lld";
const QEMU: &str = "qemu-aarch64 -L /usr/aarch64-linux-gnu";

fn installed(target: &str) -> String {
    Cmd::new(repository().join("scripts/install-target")).arg(target).run().stdout.trim_end().into()
}

/// clang's flags for musl, whose files lie below `root`.
fn musl(processor: &str, root: &str) -> String {
    let libgcc = Cmd::new("clang-22")
        .words(&format!("--target={processor}-linux-gnu -print-libgcc-file-name"));
    let libgcc = libgcc.run().stdout.rsplit_once('/').unwrap().0.to_owned();
    let [headers, libraries] =
        ["include", "lib"].map(|part| format!("{root}/usr/{part}/{processor}-linux-musl"));
    format!(
        "--target={processor}-linux-musl -fuse-ld=lld -nostdlibinc -isystem {headers} \
         -B{libraries} -L{libraries} -B{libgcc} -L{libgcc} -Wno-unused-command-line-argument"
    )
}
