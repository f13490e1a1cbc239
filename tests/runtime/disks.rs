//! File systems that cannot do all we would like, and the room that we take on them.

use crate::common::{counts, merge, remarks};
use crate::{build_tool, built, raw_bytes, steps_in, take_steps};
use pgokit_testkit::{Cmd, Scratch, TextProfile, pgokit};
use std::os::unix::fs::MetadataExt;

/// A script that may mount things, for itself alone.
fn with_own_mounts(dir: &Scratch, script: &str) -> Cmd {
    dir.cmd("unshare").words("--user --map-root-user --mount sh -ec").arg(script)
}

fn kilobytes_on_disk(dir: &Scratch) -> u64 {
    dir.files(".profraw").iter().map(|file| file.metadata().unwrap().blocks() / 2).sum()
}

/// How often the sites of `wide.c` have seen their target. Its own counter must agree.
#[track_caller]
fn leaf_calls(profile: &TextProfile) -> u64 {
    let sites = profile.records.iter().flat_map(|record| &record.call_sites);
    let calls = sites.filter_map(|site| site.get("leaf")).sum();
    assert_eq!(profile.function("leaf").counters, [calls]);
    calls
}

#[test]
fn without_shared_mappings_counts_are_saved_at_exit() {
    let dir = built("threads.cpp", "");
    build_tool(&dir, "sandbox");
    for _ in 0..3 {
        let output = dir.sh("./sandbox no-mappings ./program join 8 1000").run();
        assert_eq!(remarks(&output.stderr_has("only when the program exits")).len(), 1);
    }
    let one = raw_bytes(&dir);
    dir.sh("./program join 0 5").run();
    assert_eq!((raw_bytes(&dir), take_steps(&dir)), (one, 27_005));
}

#[test]
fn containers_with_the_same_process_ids_share_no_segment_on_overlayfs() {
    let dir = built("processes.c", "");
    let script = "mkdir lower upper work merged; mkfifo requests answers
        mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work merged
        export LLVM_PROFILE_FILE=merged/a.profraw
        size() { stat -c %s merged/a.profraw; }
        unshare --pid --fork ./program serve < requests > answers &
        exec 3> requests 4< answers
        echo 100 >&3; read -r done <&4; size
        unshare --pid --fork ./program work 20; size
        unshare --pid --fork ./program work 3; size
        exec 3>&-; wait; mkdir raw; cp merged/a.profraw raw; chmod -R u+rwx work";
    let sizes = with_own_mounts(&dir, script).run().stdout;
    let sizes: Vec<u64> = sizes.lines().map(|line| line.parse().unwrap()).collect();
    assert!(sizes[0] < sizes[1] && sizes[1] == sizes[2], "{sizes:?}");
    assert_eq!(take_steps(&dir), 123);
}

#[test]
fn disk_follows_the_sites_that_were_reached() {
    let dir = built("wide.c", "-O0");
    let run = |arguments| assert_eq!(dir.cmd("./program").words(arguments).output().stderr, "");
    // All tables would take 2,600 KB for each thread.
    run("8 500 kill");
    assert!(kilobytes_on_disk(&dir) < 9 * 400, "{}", kilobytes_on_disk(&dir));
    run("2 7 kill");
    run("1 1 return");
    assert_eq!(leaf_calls(&counts(&dir)), 5 * (9 * 2 + 3 * 143 + 2 * 1000));

    // At exit, threads that have ended give their segments back, for the next run to take.
    dir.sh("rm -r raw").run();
    run("40 500 return");
    let length = raw_bytes(&dir);
    run("40 500 return");
    assert!(kilobytes_on_disk(&dir) < 1000, "{}", kilobytes_on_disk(&dir));
    assert_eq!((raw_bytes(&dir), leaf_calls(&merge(&dir))), (length, 2 * 41 * 10));

    // They do not where a reset has noted what each segment held.
    dir.sh("rm -r raw").run();
    run("20 500 kill");
    pgokit!(dir).words("reset raw").run();
    run("20 500 return");
    assert_eq!(steps_in(&merge(&dir)), 21);
}

#[test]
fn a_full_disk_costs_values_and_one_line() {
    let dir = built("wide.c", "-O0");
    build_tool(&dir, "sandbox");
    for launcher in ["", "./sandbox no-advice"] {
        let script = format!(
            "mkdir -p small raw; mount -t tmpfs -o size=600k tmpfs small
             LLVM_PROFILE_FILE=small/a.profraw {launcher} ./program 0 1 return; cp small/* raw"
        );
        let output = with_own_mounts(&dir, &script).run().stderr_has("the disk is full");
        assert_eq!(remarks(&output).len(), 1);
        assert_eq!(counts(&dir).function("leaf").counters, [5000]);
    }
}
