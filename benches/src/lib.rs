//! The benchmark beside stock LLVM.
