//! Module keys, which identify the module of a function even after a move or a rebuild.

/// The bits of a module's key that tell the codegen units of one crate apart.
const UNIT_BITS: u32 = 0xff;

/// Hashes the name of a source file without its directory, or the name of a Rust codegen unit
/// without its crate's hash.
pub fn module_key(source: &[u8]) -> u32 {
    let file = source.rsplit(|&byte| byte == b'/').next().unwrap_or(source);
    // rustc names a unit `CRATE.HASH-cgu.NUMBER`.
    let unit = str::from_utf8(file).ok().and_then(|name| {
        let (stem, number) = name.split_once("-cgu.")?;
        Some((stem.split_once('.')?.0, number.parse::<u32>().ok()?))
    });
    unit.map_or_else(
        || crc32fast::hash(file),
        |(name, number)| crc32fast::hash(name.as_bytes()) & !UNIT_BITS | number & UNIT_BITS,
    )
}

/// The key that all codegen units of a crate share when it is compiled with `--test`. It is `None`
/// if the module is not from rustc.
pub fn test_build_key(source: &[u8]) -> Option<u32> {
    is_codegen_unit(source).then(|| module_key(source) | UNIT_BITS)
}

/// Whether a module with this source name is from rustc.
pub fn is_codegen_unit(source: &[u8]) -> bool {
    source.windows(5).any(|part| part == b"-cgu.")
}

/// Whether two keys are of codegen units of one crate.
pub fn is_same_crate(a: u32, b: u32) -> bool {
    a & !UNIT_BITS == b & !UNIT_BITS
}
