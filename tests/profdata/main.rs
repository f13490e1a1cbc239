//! The `profdata` command, beside `llvm-profdata`.

mod arguments;
mod bad_input;
mod compilers;
mod corpus;
mod correlation;
mod diff;
mod faults;
mod generated_samples;
mod merging;
mod random;
mod raw_versions;
mod rename;
mod reports;
mod samples;
mod shapes;
mod stock;
