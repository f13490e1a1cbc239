//! Lists mimalloc's source files, and ours that go with them, for `include_bytes!`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

const OTHER_SYSTEMS: [&str; 4] = ["emscripten", "osx", "wasi", "windows"];

fn main() {
    println!("cargo::rerun-if-changed=c");
    let folder = |name| PathBuf::from(env::var_os(name).expect("Cargo sets it"));
    let roots = [folder("DEP_MIMALLOC_INCLUDE").join(".."), folder("CARGO_MANIFEST_DIR").join("c")];
    let (mut list, mut hasher) = (String::new(), DefaultHasher::new());
    for root in roots {
        let walk = walkdir::WalkDir::new(&root).sort_by_file_name().into_iter();
        let entries =
            walk.filter_entry(|it| !OTHER_SYSTEMS.iter().any(|name| it.file_name() == *name));
        for path in entries.flatten().map(walkdir::DirEntry::into_path).filter(|it| is_needed(it)) {
            let name = path.strip_prefix(&root).expect("it was found there");
            (name, fs::read(&path).expect("a source can be read")).hash(&mut hasher);
            list += &format!("({name:?}, include_bytes!({path:?})),\n");
        }
    }
    fs::write(folder("OUT_DIR").join("sources.rs"), format!("&[{list}]")).expect("it is writable");
    println!("cargo::rustc-env=SOURCES_DIGEST={:016x}", hasher.finish());
}

fn is_needed(path: &Path) -> bool {
    path.is_file() && path.extension().is_none_or(|ending| ending != "md")
}
