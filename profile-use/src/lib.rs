//! The pass that attaches a profile to the IR.
