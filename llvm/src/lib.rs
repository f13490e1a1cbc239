//! A safe view of LLVM IR, and the traits that passes implement.
