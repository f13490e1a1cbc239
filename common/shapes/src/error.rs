//! Why shapes cannot be read. Each message is meant to be printed after a file name.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("its shapes are damaged")]
    Damaged,
    #[error("its shapes have version {0}, which is newer than this pgokit")]
    Newer(u32),
    #[error("it is not an ELF program or library")]
    NotElf,
    #[error("it has no shapes")]
    Missing,
}
