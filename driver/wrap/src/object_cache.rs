//! Lets a later run of `optimize` reuse the objects of sources that have not changed.

use crate::bundle::named_file;
use crate::compiled::Compiled;
use pgokit_objfile::marks::mentions;
use pgokit_plan::Compiler;
use pgokit_system::{files, process, response};
use pgokit_toolchain::compiler::stamped_identity;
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

/// A digest of all that the object depends on, if that is known. The files in `cache` are named after
/// their content, and so are not read.
pub fn key(mut preprocessor: Command, clang: &Compiler, cache: &Path) -> Option<String> {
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
    let named = named.filter(|path| !path.starts_with(cache));
    let mut parts = named.map(|path| std::fs::read(path).ok()).collect::<Option<Vec<_>>>()?;
    let arguments = Vec::from_iter(preprocessor.get_args());
    let call = format!("{:?}", (stamped_identity(clang), arguments, std::env::current_dir().ok()));
    parts.extend([call.into_bytes(), output.stdout, output.stderr]);
    Some(files::digest(parts))
}

pub fn load(entry: &Path) -> Option<Compiled> {
    files::touch(entry).ok()?;
    postcard::from_bytes(&std::fs::read(entry).ok()?).ok()
}
