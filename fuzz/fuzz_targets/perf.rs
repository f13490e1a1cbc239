//! Start it with a small recording of `/bin/true` in its corpus.
#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let pipe = [b"PERFILE2\x10\0\0\0\0\0\0\0", file].concat();
    for file in [file, &pipe] {
        pgokit_profdata_command::fuzzing::import_recording(file, "/bin/true".as_ref());
    }
});
