#![no_main]

libfuzzer_sys::fuzz_target!(|rest: &[u8]| {
    // Text, and the magic numbers and versions of the plain and the extensible format.
    let starts: [&[u8]; 3] = [
        b"",
        b"\xff\xe5\xd0\xb1\xf4\xc9\x94\xa8\x53\x67",
        b"\x84\xe4\xd0\xb1\xf4\xc9\x94\xa8\x53\x67",
    ];
    for start in starts {
        pgokit_profdata_command::fuzzing::read_and_write_samples(&[start, rest].concat());
    }
});
