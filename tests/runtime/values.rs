//! Value tables.

use crate::common::{counts, instrument};
use crate::{build_in, built};
use pgokit_testkit::{Scratch, ValueSite, profdata};
use rstest::rstest;

fn targets(runs: &str) -> ValueSite {
    let dir = built("values.c", "");
    dir.sh(runs).run();
    counts(&dir).function("call").call_sites[0].clone()
}

#[test]
fn targets_add_up_across_runs_at_other_addresses() {
    let site = targets("for i in 1 2 3 4 5 6 7 8 9 10; do ./program 1 100 0 and-libc; done");
    let expected = [("** External Symbol **", 10), ("f10", 10), ("late", 1000)];
    assert_eq!(site, expected.map(|(name, count)| (name.to_owned(), count)).into());
}

#[rstest]
#[case("-fno-pic -no-pie")]
#[case("-flto=thin -fuse-ld=lld")]
#[case("-mcmodel=large")]
fn targets_are_named_whether_their_records_hold_distances_or_addresses(#[case] flags: &str) {
    let dir = built("values.c", flags);
    dir.cmd("./program").words("0 7 0").run();
    assert_eq!(counts(&dir).function("call").call_sites[0]["late"], 7, "{flags}");
}

#[test]
fn an_executables_records_need_no_relocation_at_start_up() {
    let dir = built("values.c", "");
    let readelf = |option| dir.llvm("llvm-readelf", 22).args([option, "program"]).run().stdout;
    let hex = |word: &str| u64::from_str_radix(word, 16).ok();
    let sections = readelf("--section-headers");
    let header: Vec<&str> =
        sections.split_whitespace().skip_while(|&word| word != "__llvm_prf_data").collect();
    let (start, size) = (hex(header[2]).unwrap(), hex(header[4]).unwrap());
    let relocations = readelf("--relocations");
    let places: Vec<u64> =
        relocations.lines().filter_map(|line| hex(line.split(' ').next()?)).collect();
    assert!(size >= 50 * 64 && places.len() >= 50, "{sections}{relocations}");
    assert!(!places.iter().any(|place| (start..start + size).contains(place)), "{relocations}");
}

#[rstest]
#[case("6900 3100 0", 10_000, 3100)]
#[case("0 3000 2", 9000, 3000)]
#[case("100 50 0", 150, 50)]
#[case("0 40 2", 120, 40)]
fn a_late_value_is_found_and_the_total_is_kept(
    #[case] arguments: &str,
    #[case] total: u64,
    #[case] late: u64,
) {
    let site = targets(&format!("./program {arguments}"));
    assert_eq!(site.values().sum::<u64>(), total);
    assert!(site["late"].abs_diff(late) <= total / 32 + 1, "{arguments}: {site:?}");
}

/// Such code has a hook of its own.
#[test]
fn library_code_counts_many_targets_exactly() {
    let dir = Scratch::new();
    build_in(&dir, "values.c", "-fPIC -c");
    instrument(&dir).words("clang-22 values.o -o program").run();
    dir.cmd("./program").words("20 1000 0 and-libc").run();
    assert_eq!(
        counts(&dir).function("call").call_sites[0],
        targets("./program 20 1000 0 and-libc")
    );
    dir.sh("rm -r raw; ./program 0 3000 2").run();
    let site = counts(&dir).function("call").call_sites[0].clone();
    assert_eq!((site.values().sum::<u64>(), site["late"]), (9000, 3000));
}

#[test]
fn calls_at_start_up_do_not_add_to_the_target_that_follows() {
    assert_eq!(targets("./program 50 1000 0")["late"], 1000);
}

#[test]
fn sizes_fall_in_llvms_ranges_and_no_empty_entry_is_merged() {
    let dir = built("values.c", "");
    dir.cmd("./program").words("0 1 0").run();
    let sizes = counts(&dir).function("copy").size_sites[0].clone();
    assert_eq!(
        [sizes["0"], sizes["8"], sizes["9"], sizes["16"], sizes["257"], sizes["513"]],
        [1, 1, 7, 1, 255, 1487]
    );
    let shown = profdata!(dir).words("show --json --function call p.profdata").run().json();
    assert_eq!(
        shown["functions"][0]["call_targets"],
        serde_json::json!([[{"name": "late", "count": 1}]])
    );
}
