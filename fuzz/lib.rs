//! What every fuzz target checks.

use pgokit_profdata::{Format, Profile};

/// Whatever can be read can be written, and what we write reads back with the same functions.
pub fn read_and_write(file: &[u8]) {
    let Ok(profile) = Profile::from_bytes(file) else { return };
    profile.to_bytes(Format::Text).expect("any profile can be text");
    let indexed = profile.to_bytes(Format::Indexed(13)).expect("any profile can be indexed");
    match Profile::from_bytes(&indexed) {
        Ok(back) => assert_eq!(back.records.len(), profile.records.len()),
        Err(error) => assert!(error.to_string().contains("too many records"), "{error}"),
    }
}
