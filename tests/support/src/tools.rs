//! The tools that tests run.

use crate::Cmd;

/// Makes a test for each clang from `fn test(version: u32)`. Those for the versions that CI does
/// not install are ignored, and `scripts/compiler-matrix` runs them.
#[macro_export]
macro_rules! in_each_clang {
    ($test:ident) => { $crate::in_each_clang!($test, clang_22 22); };
    ($test:ident except 22) => { $crate::in_each_clang!($test,); };
    ($test:ident, $($more:tt)*) => {
        $crate::in_each_clang!(
            @tests $test, clang_16 16 clang_19 19 clang_23 23 $($more)*;
            clang_17 17 clang_18 18 clang_20 20 clang_21 21
        );
    };
    (@tests $test:ident, $($name:ident $version:literal)*; $($other:ident $its:literal)*) => {
        mod $test {
            $(#[test] fn $name() { super::$test($version) })*
            $(#[test] #[ignore = "scripts/compiler-matrix runs it"] fn $other() { super::$test($its) })*
        }
    };
}

/// One version of an LLVM tool: `llvm("clang++", 22)` runs `clang++-22`.
pub fn llvm(tool: &str, version: u32) -> Cmd {
    Cmd::new(format!("{tool}-{version}"))
}
