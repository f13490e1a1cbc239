//! The names of the sections that pgokit writes or looks for, and the suffixes of derived symbols.

/// The profile-use pass's report on a module.
pub const APPLIED: &str = ".extra.pgokit.applied";
/// The branch weights and counts that `pgokit explain` shows.
pub const EXPLAIN: &str = ".extra.pgokit.explain";
/// The CFGs and block fingerprints of instrumented functions, for stale profile matching.
pub const SHAPES: &str = ".pgokit.shapes";
/// Marks a program that is linked with our allocator.
pub const ALLOCATOR: &str = ".extra.pgokit.allocator";
/// Marks an object that passes `RTLD_DEEPBIND` to `dlopen`.
pub const DEEP_BINDING: &str = ".debug.pgokit.deepbind";
/// An ELF note with the id of the module that an object was compiled from.
pub const LTO_NOTE: &str = ".debug.pgokit.id";
pub const LTO_BITCODE: &str = ".debug.pgokit.bitcode";
pub const LTO_SUMMARY: &str = ".debug.pgokit.summary";

/// LLVM's basic block address map.
pub const BLOCK_MAP: &str = ".llvm_bb_addr_map";
/// `SHT_LLVM_BB_ADDR_MAP`, which finds the map even after it has been renamed.
pub const BLOCK_MAP_TYPE: u32 = 0x6fff_4c0a;
/// What `-fembed-bitcode` and rustc's `-Cembed-bitcode` add.
pub const EMBEDDED_BITCODE: [&str; 2] = [".llvmbc", ".llvmcmd"];
pub const BOLT_COUNTERS: &str = ".bolt.instr.counters";

// LLVM's profile sections on ELF, as `InstrProfData.inc` names them.
pub const PROFILE_COUNTERS: &str = "__llvm_prf_cnts";
pub const PROFILE_BITMAP: &str = "__llvm_prf_bits";
pub const PROFILE_DATA: &str = "__llvm_prf_data";
pub const PROFILE_NAMES: &str = "__llvm_prf_names";
pub const PROFILE_VTABLES: &str = "__llvm_prf_vtab";
pub const PROFILE_VTABLE_NAMES: &str = "__llvm_prf_vns";

/// Starts the symbol of each function's counters.
pub const COUNTERS_PREFIX: &str = "__profc_";
/// ThinLTO puts this between the name of a promoted local symbol and its module's id.
pub const PROMOTED_INFIX: &str = ".llvm.";
/// Ends the symbol of the outlined slow path, which is a complete clone of its function.
pub const SLOW_PATH_SUFFIX: &str = ".whole";
/// Ends the symbol and the profile name of a program's own copy of a C++ library function.
pub const LIBRARY_COPY_SUFFIX: &str = ".pgokit";
/// Ends the symbol of a multiversioned function's AVX2 version.
pub const AVX2_VERSION_SUFFIX: &str = ".avx2";

/// `strip` keeps the sections that it does not know, unless their names begin with this. But in
/// Cargo's release builds the linker already drops such sections, before we can read them. So ours
/// begin with `.extra`, which this prefix overwrites in the files that a project may ship.
pub const STRIPPED_PREFIX: &str = ".debug";

/// Whether `name` is that of `section`, before or after it was given [`STRIPPED_PREFIX`].
pub fn is_section(name: &str, section: &str) -> bool {
    name == section || name.strip_prefix(STRIPPED_PREFIX) == section.get(STRIPPED_PREFIX.len()..)
}

/// The name that a local symbol had before ThinLTO promoted it.
pub fn unpromoted(symbol: &[u8]) -> &[u8] {
    &symbol[..memchr::memmem::find(symbol, PROMOTED_INFIX.as_bytes()).unwrap_or(symbol.len())]
}

pub fn is_library_copy(name: &[u8]) -> bool {
    name.ends_with(LIBRARY_COPY_SUFFIX.as_bytes())
}

/// `libz` for `libz.so` and for `libz.so.1.3`.
pub fn without_so_suffix(file_name: &str) -> &str {
    file_name.split_once(".so.").map_or(file_name.trim_end_matches(".so"), |(stem, _)| stem)
}

/// A name for an executable or a library that is the same in every build. It omits a library's
/// version, libtool's `lt-` prefix and Cargo's hash, and has `_` for `-`, since Cargo uses both.
pub fn program_name(path: &std::path::Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.strip_prefix("lt-").unwrap_or(&name);
    let stem = without_so_suffix(name);
    let is_hash = |end: &str| end.len() == 16 && end.bytes().all(|byte| byte.is_ascii_hexdigit());
    let unhashed = stem.rsplit_once('-').filter(|(_, end)| is_hash(end)).map_or(stem, |it| it.0);
    unhashed.replace('-', "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_has_one_name_in_all_its_places() {
        for (paths, name) in [
            (["deps/my_app-0123456789abcdef", "release/my-app", ".libs/lt-my-app"], "my_app"),
            (["libz.so", "libz.so.1.3.1", ".libs/libz.so.1.4T"], "libz"),
        ] {
            assert_eq!(paths.map(|path| program_name(path.as_ref())), [name; 3]);
        }
    }
}
