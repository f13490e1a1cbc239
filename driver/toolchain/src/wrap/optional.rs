//! Arguments of ours that a command works without. If it fails with them, it runs again.

use std::ffi::OsString;

pub struct Optional {
    pub arguments: Vec<OsString>,
    /// A text that is in its errors if they are the cause. `None` if any error may be theirs.
    pub named_in_errors: Option<&'static str>,
    /// What the user is told then.
    pub without: &'static str,
}
