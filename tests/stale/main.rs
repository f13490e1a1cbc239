//! Profiles that survive change.

#[path = "../common/mod.rs"]
mod common;
mod edits;
mod identity;
mod storage;
mod units;
mod versions;

use common::{instrument, profile_use};
use pgokit_testkit::{Scratch, profdata};

/// Builds `program` with `compile`, runs it, and merges into `p.profdata` with these options.
fn train(dir: &Scratch, compile: &str, options: &str) {
    instrument(dir).args(["sh", "-c", &format!("{compile} -o program")]).run();
    dir.sh("rm -rf raw; ./program").run();
    assert_eq!(profdata!(dir).words("merge raw -o p.profdata").words(options).run().stderr, "");
}

fn summary(dir: &Scratch, options: &str, compile: &str) -> serde_json::Value {
    profile_use(dir, &format!("--json {options}"))
        .args(["sh", "-c", &format!("{compile} -o optimized")])
        .run()
        .json()
}

fn percent(summary: &serde_json::Value, share: &str) -> f64 {
    summary[format!("{share}_percent")].as_f64().unwrap()
}
