//! The shell commands that make up one run.

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Task {
    pub command: String,
    /// A server that is started before each run of `command`, and stopped after it.
    pub server: Option<String>,
    /// A readiness probe, which succeeds once the server can be used.
    pub ready: Option<String>,
}
