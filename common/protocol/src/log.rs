//! `PGOKIT_LOG`: what the wrappers and the passes decided, and the commands that they ran.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;

/// A value with a slash names a file to append to. Any other value except `0` means standard error.
pub const VARIABLE: &str = "PGOKIT_LOG";

static SETTING: LazyLock<Option<OsString>> =
    LazyLock::new(|| std::env::var_os(VARIABLE).filter(|value| !value.is_empty() && value != "0"));

/// The file that the log goes to, if it goes to one.
pub fn file() -> Option<PathBuf> {
    SETTING.as_ref().filter(|value| value.as_encoded_bytes().contains(&b'/')).map(PathBuf::from)
}

/// Logs one line. `message` is called only if logging is on. Write errors are ignored, so that they
/// cannot fail a build.
pub fn line(message: impl FnOnce() -> String) {
    if SETTING.is_none() {
        return;
    }
    let message = message().replace(char::is_control, "?");
    // A single write keeps the lines of parallel processes from interleaving.
    let line = format!("pgokit[{}]: {message}\n", std::process::id());
    let _ = match file() {
        Some(path) => std::fs::File::options()
            .append(true)
            .create(true)
            .open(path)
            .and_then(|mut file| file.write_all(line.as_bytes())),
        None => std::io::stderr().write_all(line.as_bytes()),
    };
}
