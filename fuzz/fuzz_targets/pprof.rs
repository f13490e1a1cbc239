#![no_main]

libfuzzer_sys::fuzz_target!(|rest: &[u8]| {
    // The type of the first value, by which the format is recognized.
    let file = [b"\x0a\x04\x08\x01\x10\x02", rest].concat();
    pgokit_profdata_command::fuzzing::import_recording(&file, "/bin/true".as_ref());
});
