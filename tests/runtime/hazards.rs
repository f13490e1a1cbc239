//! The runtime does not hang, crash or touch the program, wherever it is entered.

use crate::common::{counts, instrument, remarks};
use crate::{build_in, build_tool, built, steps_in, take_steps};
use pgokit_testkit::{Scratch, TextProfile, profdata};
use rstest::rstest;

fn hazards() -> Scratch {
    let dir = built("hazards.c", "");
    build_in(&dir, "helper.c", "-shared -fPIC -Wl,-z,now -o helper.so");
    dir
}

#[track_caller]
fn check(dir: &Scratch, command: &str) {
    let output = dir.sh(&format!("timeout 60 {command}")).run();
    assert_eq!(
        (take_steps(dir).to_string(), output.stderr.as_str()),
        (output.stdout, ""),
        "{command}"
    );
}

#[test]
fn awkward_moments_cost_nothing() {
    let dir = hazards();
    for mode in [
        "load",
        "fork",
        "fork-beside-threads",
        "signal-in-malloc",
        "stack",
        "closed-streams",
        "sandbox",
    ] {
        check(&dir, &format!("./program {mode}"));
    }
    // The helper's constructor and fork handlers now come before the program's.
    build_in(&dir, "hazards.c", "-Wl,--no-as-needed ./helper.so -o program");
    check(&dir, "./program fork");
}

#[test]
fn an_inherited_sandbox_or_an_old_kernel_costs_nothing() {
    let dir = hazards();
    build_tool(&dir, "sandbox");
    for filter in ["stock", "no-advice"] {
        check(&dir, &format!("./sandbox {filter} ./program fork-beside-threads"));
    }
    dir.sh("mkdir raw; echo junk > raw/a.profraw").run();
    let run = dir.sh("./sandbox stock ./program sandbox").env("LLVM_PROFILE_FILE", "raw/a.profraw");
    assert_eq!(remarks(&run.run().stderr_has("damaged")).len(), 1);
    assert_eq!(take_steps(&dir), 2);
}

#[rstest]
fn resolvers_count_before_the_c_library_is_ready(
    #[values("-static", "-static-pie", "-pie")] link: &str,
    #[values("-fPIC", "-fPIE")] model: &str,
) {
    let dir = Scratch::new();
    build_in(&dir, "resolver.c", &format!("{model} -c"));
    instrument(&dir).words("clang-22 resolver.o -o program").arg(link).run();
    dir.sh("rm -rf raw; ./program").run();
    let profile = counts(&dir);
    let resolver = profile.records.iter().find(|record| record.name.ends_with("resolve")).unwrap();
    assert_eq!(resolver.call_sites[0]["target"], 1, "{link}");
    assert_eq!(profile.function("target").counters, [11], "{link}");
}

#[test]
fn any_system_call_may_fail() {
    let dir = built("observer.c", "");
    build_in(&dir, "library.c", "-shared -fPIC -o library.so");
    build_tool(&dir, "tracer");
    dir.write("absent.c", "int __llvm_profile_write_file(void) { return 0; }");
    dir.llvm("clang", 22).words("observer.c absent.c -o plain").run();
    let expected = dir.cmd("./plain").output();
    assert_eq!((expected.status.code(), expected.stdout.lines().count()), (Some(7), 6));
    let run = |doomed: u32| dir.cmd("./tracer").arg(doomed.to_string()).arg("./program").output();
    dir.sh("rm -r raw").run();
    assert_eq!((run(0).stderr.as_str(), take_steps(&dir)), ("", 511));
    let (calls, mut reported) = (dir.read("calls").parse().unwrap(), 0);
    for doomed in 1..=calls {
        let output = run(doomed);
        assert_eq!(
            (output.status, &output.stdout),
            (expected.status, &expected.stdout),
            "{doomed}"
        );
        profdata!(dir).words("merge raw --text -o p.proftext").run();
        let profile = TextProfile::parse(&dir.read("p.proftext"));
        if remarks(&output).is_empty() {
            assert_eq!(steps_in(&profile), 511, "call {doomed}");
        } else {
            reported += 1;
            assert!(profile.function("step").counters[0] <= 511, "call {doomed}");
        }
        std::fs::remove_dir_all(dir.join("raw")).unwrap();
    }
    assert!(calls > 100 && reported > 10, "{reported} of {calls}");
}
