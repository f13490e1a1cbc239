//! One profile serves all targets.

use crate::{AARCH64, QEMU, musl};
use pgokit_testkit::{Input, Scratch, Workload, pgokit};
use rstest::rstest;

#[rstest]
#[case(AARCH64.to_owned(), QEMU)]
#[case(musl("x86_64", "") + " -static", "")]
fn luas_profile_from_x86_64_applies_to_a_later_release_for_other_targets(
    #[case] flags: String,
    #[case] runner: &str,
) {
    let (old, lua) = (Scratch::new(), Workload::LUA);
    lua.using("lua-src", "546.0.2", "lua-5.4.6").stage(&old);
    pgokit!(old)
        .args([
            "optimize",
            "--tuning",
            "none",
            "--build",
            "make",
            "--train",
            &lua.run_line(Input::Tiny),
        ])
        .run();
    let expected = lua.command(&old, Input::Tiny).run().stdout;
    let new = Scratch::new();
    lua.stage(&new);
    new.write("p.profdata", old.bytes("pgokit.profdata"));
    let build = new.cmd("make").arg(format!("CC=clang-22 -g {flags}"));
    pgokit!(new).words("profile-use --profile p.profdata --min-applied 90 --").wrap(build).run();
    assert_eq!(new.sh(&format!("{runner} {}", lua.run_line(Input::Tiny))).run().stdout, expected);
    let explain = || pgokit!(new).words("explain lua --profile p.profdata");
    explain().words("--function luaH_getshortstr").run().stdout_has("ltable.c").stdout_has("fall");
    explain().words("--html page.html").run();
    let observed = pgokit!(new).words("resources lua --profile p.profdata").run();
    observed.stdout_has("observed in training");
}
