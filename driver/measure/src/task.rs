//! The shell lines that make one run.

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Task {
    pub command: String,
    /// Is started before each run of `command`, and stopped after it.
    pub server: Option<String>,
    /// Succeeds once the server can be used.
    pub ready: Option<String>,
}
