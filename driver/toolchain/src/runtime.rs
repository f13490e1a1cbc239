//! The runtime, in the two forms that links take it in.

use crate::{Kit, files};
use anyhow::{Context, Result};
use object::{Object, ObjectSymbol};
use std::path::PathBuf;

const MEMBER_HEADER_BYTES: usize = 60;

impl Kit {
    fn runtime_file(&self, name: &str) -> PathBuf {
        self.cache.join("runtimes").join(self.embedded.runtime.digest).join(name)
    }

    /// The object file that goes last on the link of an instrumented program.
    pub fn runtime(&self) -> Result<PathBuf> {
        let path = self.runtime_file("pgokit_runtime.o");
        files::write_once(&path, self.embedded.runtime.bytes)?;
        Ok(path)
    }

    pub(crate) fn runtime_for(&self, is_program: bool) -> Result<PathBuf> {
        if is_program {
            return self.runtime();
        }
        let path = self.runtime_file("pgokit_library_runtime.o");
        files::write_once(&path, self.embedded.library_runtime.bytes)?;
        Ok(path)
    }

    /// The runtime for build scripts and configure probes. They are not instrumented, but may use
    /// a library that is; from an archive, the linker takes the runtime only in that case.
    pub(crate) fn runtime_archive(&self) -> Result<PathBuf> {
        let path = self.runtime_file("libpgokit_runtime.a");
        if !path.exists() {
            files::write_once(&path, &archive_of(self.embedded.runtime.bytes)?)?;
        }
        Ok(path)
    }
}

/// A System V archive of one object, with the symbol index that GNU ld insists on.
fn archive_of(object: &[u8]) -> Result<Vec<u8>> {
    const MAGIC: &[u8] = b"!<arch>\n";
    let elf = object::File::parse(object).ok().context("the embedded runtime is damaged")?;
    let exported = elf.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined());
    // A weak definition stands in for something of the program's, and is no reason to be linked.
    let strong = exported.filter(|symbol| !symbol.is_weak());
    let names: Vec<&[u8]> = strong.filter_map(|symbol| symbol.name_bytes().ok()).collect();
    let strings: Vec<u8> = names.iter().flat_map(|name| name.iter().copied().chain([0])).collect();
    let index_bytes = (4 + 4 * names.len() + strings.len()).next_multiple_of(2);
    let offset = (MAGIC.len() + MEMBER_HEADER_BYTES + index_bytes) as u32;
    let count = (names.len() as u32).to_be_bytes();
    let mut index = [&count, &offset.to_be_bytes().repeat(names.len())[..], &strings].concat();
    index.resize(index_bytes, 0);
    Ok([MAGIC, &member("/", &index), &member("runtime.o/", object)].concat())
}

fn member(name: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{name:<16}{0:<12}{0:<6}{0:<6}{1:<8}{2:<10}`\n", 0, 644, data.len());
    [header.as_bytes(), data, &b"\n"[..data.len() % 2]].concat()
}
