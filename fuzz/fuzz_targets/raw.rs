#![no_main]

libfuzzer_sys::fuzz_target!(|rest: &[u8]| {
    for magic in [b"\x81rforpl\xff", b"\xfflprofR\x81"] {
        pgokit_fuzz::read_and_write(&[magic, rest].concat());
    }
});
