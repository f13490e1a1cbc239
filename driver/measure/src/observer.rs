//! News of long work.

/// Hears what is being done. Only the command itself prints.
pub trait Observer {
    /// A stage begins, and the one before it has ended.
    fn begin(&self, stage: &str);
    /// The latest news of the running stage, which the next replaces.
    fn detail(&self, detail: &str);
    /// Something that the user should know.
    fn note(&self, note: &str);
}
