#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| pgokit_fuzz::read_and_write(file));
