//! Start it with a small program in its corpus, built with `-profile-correlate`.
#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    pgokit_profdata_command::fuzzing::read_program(file);
});
