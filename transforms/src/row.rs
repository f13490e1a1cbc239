//! The columns of the table of transforms, and the macro that turns its rows into an enum.

/// Where in a build a transform takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// One of our IR passes. If the build uses `-flto` itself, inlining is completed in the linker,
    /// and a pass with `in_linker` runs there too.
    Ir { in_linker: bool },
    /// The compiler implements it, and the row's flags turn it on.
    Compile,
    /// A recipe has at most one of these. rustc gets the row's flags for the final crate only.
    Lto,
    /// It needs a second instrumented build, which counts after inlining.
    ContextSensitive,
    /// It adds objects to the link of each program.
    ProgramLink,
    /// It rewrites the linked file, using counts from a separate training run.
    PostLink,
}

/// How a transform gets into a recipe. `--tuning` can name any but an `Extra`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    /// In every build with a profile.
    Default,
    /// Also in those that `pgokit optimize` or `pgokit.toml` drives.
    OptimizeDefault,
    /// `--tune` tries these together, as experts commonly combine them.
    Bundled,
    /// Only if the user names it.
    OnlyByName,
    /// It changes more than the program's speed, and so has a flag of its own.
    Extra,
}

pub struct Row {
    /// As users spell it.
    pub name: &'static str,
    /// For `--help`.
    pub about: &'static str,
    pub phase: Phase,
    pub selection: Selection,
    /// Whether it suits every target. The others rely on ELF, on the C library or on the processor,
    /// and are for the targets that our runtime supports.
    pub is_portable: bool,
    /// Passed to LLVM wherever it generates code: in clang, in rustc or in a linker.
    pub llvm_options: &'static [&'static str],
    pub clang_flags: &'static [&'static str],
    pub rustc_flags: &'static [&'static str],
}

impl Row {
    pub(crate) const EMPTY: Self = Self {
        name: "",
        about: "",
        phase: Phase::Compile,
        selection: Selection::OnlyByName,
        is_portable: false,
        llvm_options: &[],
        clang_flags: &[],
        rustc_flags: &[],
    };
}

/// The passes are not function pointers in the rows, since the driver would then have to link LLVM.
macro_rules! table {
    ($($variant:ident $(in $module:ident)? = $row:expr;)*) => {
        /// A row of the table. Passes at the same place in the pipeline run in this order.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Transform {
            $($variant,)*
        }

        impl Transform {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub const fn row(self) -> &'static Row {
                match self {
                    $(Self::$variant => &$row,)*
                }
            }

            /// Adds its pass to the plugin's pipeline, if it has one.
            #[cfg(feature = "passes")]
            pub fn register(self, passes: &mut pgokit_llvm::Registry) {
                match self {
                    $(Self::$variant => { $($module::register(passes))? })*
                }
            }
        }
    };
}

pub(crate) use table;
