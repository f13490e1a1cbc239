//! Lets a later run of `optimize` reuse the objects of sources that have not changed.
//!
//! The folder of the entries stands for the stage's settings and the profile's summary, and an entry's
//! name for the source, its headers and its flags. The entry itself tells which records it has used.

use crate::bundle::named_file;
use crate::compiled::Compiled;
use crate::config::StageConfig;
use anyhow::Result;
use pgokit_objfile::marks::mentions;
use pgokit_plan::{Compiler, Stage};
use pgokit_system::{files, process, response};
use pgokit_toolchain::compiler::stamped_identity;
use pgokit_toolchain::stage;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

/// With one of these, an object depends on more than the text of its source and headers.
#[rustfmt::skip]
const OTHER_INPUTS: &[&str] = &[
    "__DATE__", "__TIME__", "__TIMESTAMP__", "#embed", "embed \"", "embed <", "__has_embed", ".incbin",
    ".include ",
];

/// The options of `clang -cc1` whose values name outputs.
const OUTPUT_OPTIONS: [&str; 2] = ["-MT", "-dependency-file"];

/// A digest of all that the object depends on besides the stage, if that is known. The files in
/// pgokit's cache are named after their content, and so are not read.
pub fn key(mut preprocessor: Command, clang: &Compiler, config: &StageConfig) -> Option<String> {
    // The text keeps its comments and columns, which debug information depends on. `-v` prints the
    // options as the driver has resolved them, with configuration files and `-march=native`.
    let output = process::run(preprocessor.args(["-frewrite-includes", "-v"])).ok()?;
    if OTHER_INPUTS.iter().any(|sign| mentions(&output.stdout, sign)) {
        return None;
    }
    let mut lines = output.stderr.split(|&byte| byte == b'\n');
    let words = response::split(lines.find(|line| mentions(line, " -cc1 "))?);
    let values = words.windows(2).filter(|pair| !OUTPUT_OPTIONS.iter().any(|it| pair[0] == *it));
    let named = values.filter_map(|pair| Some(named_file(&pair[1])?.1));
    let named = named.filter(|path| !path.starts_with(&config.cache));
    let mut parts = named.map(|path| std::fs::read(path).ok()).collect::<Option<Vec<_>>>()?;
    // The paths into the stage's folder change with any count in the profile.
    let is_of_source = |word: &&OsStr| !mentions(word.as_bytes(), config.stage.key());
    let arguments = preprocessor.get_args().chain(words.iter().map(OsString::as_os_str));
    let arguments = Vec::from_iter(arguments.filter(is_of_source));
    let call = format!("{:?}", (stamped_identity(clang), arguments, std::env::current_dir().ok()));
    parts.extend([call.into_bytes(), output.stdout]);
    Some(files::digest(parts))
}

pub fn store(entry: &Path, compiled: &Compiled, stage: &Stage) -> Result<()> {
    files::write(entry, &postcard::to_stdvec(&(&stage.objects_key, compiled))?)
}

pub fn load(entry: &Path, stage: &Stage) -> Option<Compiled> {
    files::touch(entry).ok()?;
    let (objects_key, compiled): (String, Compiled) =
        postcard::from_bytes(&std::fs::read(entry).ok()?).ok()?;
    // The compiler's own passes do not report their records, and so depend on the whole profile.
    let has_same_records =
        || compiled.applied().is_some_and(|it| stage::has_records_of(stage, &it));
    (objects_key == stage.objects_key || has_same_records()).then_some(compiled)
}
