//! Presents the counts of a function in the terms of its source: lines, conditions and their sides.

mod assemble;
mod blocks;
mod catalog;
mod condition;
mod expression;
mod files;
mod fold;
mod lines;
mod merge;
mod spelling;
mod view;

pub use assemble::describe;
pub use catalog::{Catalog, Written};
pub use expression::is_identifier_char;
pub use files::SourceFiles;
pub use view::Instance;
