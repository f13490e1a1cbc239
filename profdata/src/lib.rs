//! Read, merge and write LLVM instrumentation profiles without LLVM.
