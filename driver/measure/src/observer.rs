//! Progress reporting for long-running work.

/// Receives progress updates. Libraries do not print, so the `pgokit` command implements this.
pub trait Observer {
    /// A stage begins, and the one before it has ended.
    fn begin(&self, stage: &str);
    /// The status of the current stage, which replaces the previous status.
    fn detail(&self, detail: &str);
    /// Something that the user should know.
    fn note(&self, note: &str);
}
