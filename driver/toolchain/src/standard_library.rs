//! Compiles the C++ library's extern templates to bitcode, from the user's own headers. The transform
//! `inline-std` imports from that file.

use crate::cache::Cache;
use crate::compiler::stamped_identity;
use anyhow::Result;
use pgokit_plan::Compiler;
use pgokit_system::files::{self, AnyPath, Stamp};
use pgokit_system::{process, response};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

const SOURCE: &str = include_str!("extern_templates.cpp");

#[rustfmt::skip]
const FLAGS: &[&str] = &[
    "-xc++", "-std=gnu++17", "-O2", "-g0", "-w", "-fPIC", "-c", "-emit-llvm",
    // A program from before C++14 may replace only the `operator delete` that takes no size.
    "-fno-sized-deallocation",
    // Each constructor needs a body under its own name.
    "-Xclang", "-mno-constructor-aliases",
];

/// The result of one compile, which holds until a header changes.
#[derive(Serialize, Deserialize)]
struct Entry {
    headers: Vec<(AnyPath, Option<Stamp>)>,
    bitcode: Option<AnyPath>,
}

/// `flags` select the target and the headers. The result is `None` if these lack the templates. Its
/// path is named after its content, since it goes into the keys of compiler caches.
pub fn bitcode(cache: &Cache, clang: &Compiler, flags: &[OsString]) -> Result<Option<AnyPath>> {
    let folder = cache.folder.join("standard-libraries");
    // A flag may name a folder by a relative path.
    let places = Vec::from_iter(flags.iter().flat_map(|flag| Path::new(flag).canonicalize()));
    let variables = ["CPATH", "CPLUS_INCLUDE_PATH"].map(std::env::var_os);
    let key = format!("{:?}", (stamped_identity(clang), FLAGS, SOURCE, flags, places, variables));
    let own = folder.join(files::digest([key]));
    let (_lock, index) = (files::lock(&own)?, own.join("entry.json"));
    let is_current = |entry: &Entry| {
        entry.bitcode.as_ref().is_none_or(|path| path.exists())
            && entry.headers.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
    };
    if let Some(entry) = files::load_json(&index).filter(is_current) {
        return Ok(entry.bitcode);
    }
    let [source, output, rule] = ["templates.cpp", "out.bc", "out.d"].map(|name| own.join(name));
    files::write(&source, SOURCE.as_bytes())?;
    let mut command = Command::new(&*clang.path);
    command.args(FLAGS).args(flags).args(["-MD", "-MT", "out", "-MF"]).arg(&rule);
    let has_compiled = process::run(command.arg(&source).arg("-o").arg(&output)).is_ok();
    // clang writes no rule if a header is missing. That failure is quick, and is not remembered.
    let Ok(rule) = std::fs::read(&rule) else { return Ok(None) };
    let paths = response::split(&rule).into_iter().flat_map(std::path::absolute);
    let headers =
        paths.map(|path| (Stamp::of(&path), AnyPath(path))).map(|(stamp, it)| (it, stamp));
    let mut entry = Entry { headers: headers.filter(|it| it.1.is_some()).collect(), bitcode: None };
    if has_compiled {
        let bytes = files::read(&output)?;
        let path = folder.join(files::digest([&bytes])).with_extension("bc");
        files::write_once(&path, &bytes)?;
        entry.bitcode = Some(AnyPath(path));
    }
    files::store_json(&index, &entry).map(|()| entry.bitcode)
}
