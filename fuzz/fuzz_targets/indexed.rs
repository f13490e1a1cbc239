#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    if let Ok(indexed) = pgokit_profdata::IndexedProfile::from_bytes(file.to_vec()) {
        let _ = (indexed.get(b"main"), indexed.names().count());
        pgokit_fuzz::read_and_write(file);
    }
});
