//! What released versions wrote and offered still works. Each folder here holds the files of one
//! release, and is named after its commit. They are never rewritten.

#[path = "../common/mod.rs"]
mod common;
mod files;
mod interface;

use pgokit_testkit::{Scratch, copy_folder, repository};

/// A copy of the files of one release.
fn copy_of(release: &str) -> Scratch {
    let dir = Scratch::new();
    copy_folder(&repository().join("tests/released").join(release), dir.path());
    dir
}
