//! The pass plugin that compilers load.
