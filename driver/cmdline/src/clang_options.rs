//! The options of clang and gcc that pgokit has to understand, as clang's `Options.td` defines
//! them.

use crate::table::Row;
use crate::table::Syntax::*;

/// The phase after which the driver stops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    NoCode,
    Assembly,
    Object,
    /// `-r`: objects are joined into another, which is linked later.
    Relocatable,
    SharedLibrary,
    #[default]
    Program,
}

#[derive(Clone, Copy, Debug)]
pub enum Meaning {
    /// Listed only so that its value is not mistaken for an input, or the option itself for a
    /// shorter one with a joined value.
    Ignored,
    StopAt(Goal),
    /// The arguments are not the driver's, but those of `clang -cc1`.
    FrontEndCall,
    /// The output is not a plain object or program, or the call cannot be run twice.
    UnusualOutput,
    Output,
    Language,
    Optimization,
    Target,
    /// It changes the target to its variant with another pointer size.
    PointerSize,
    Verbose,
    Lto(bool),
    SplitDwarf(bool),
    ExternalAssembler,
    EmbedBitcode,
    /// It asks for the command line to be recorded in the output.
    RecordCommandLine,
    ToLlvm,
    ToFrontEnd,
    /// The driver turns it into this option of LLVM.
    ImpliesLlvm(&'static str),
    ToLinker,
    ListToLinker,
    Linker,
    Static,
    Strip,
    Library,
    LibraryFolder,
    /// The build does PGO by itself.
    StockPgo,
    NoProfileGenerate,
    NoProfileUse,
    CsProfileGenerate,
    ProfileUpdate,
    RemappingFile,
    Gcov,
}

use Meaning::*;

#[rustfmt::skip]
pub const OPTIONS: &[Row<Meaning>] = &[
    (StopAt(Goal::NoCode), Flag, &[
        "-E", "--preprocess", "-M", "--dependencies", "-MM", "--user-dependencies", "--analyze",
        "--precompile", "-emit-ast", "-fsyntax-only", "-help", "--help", "--version",
        "-dumpmachine", "-dumpversion",
    ]),
    (StopAt(Goal::NoCode), Joined, &["-print-", "--print-"]),
    (StopAt(Goal::Assembly), Flag, &["-S", "--assemble"]),
    (StopAt(Goal::Object), Flag, &["-c", "--compile"]),
    (StopAt(Goal::Relocatable), Flag, &["-r", "--emit-static-lib"]),
    (StopAt(Goal::SharedLibrary), Flag, &["-shared", "--shared"]),
    (FrontEndCall, Flag, &["-cc1", "-cc1as"]),
    (UnusualOutput, Equals, &["-emit-llvm", "-save-temps", "--save-temps", "-###"]),
    (UnusualOutput, EqualsOrSeparate, &["-working-directory"]),
    (Output, JoinedOrSeparate, &["-o"]),
    (Output, EqualsOrSeparate, &["--output"]),
    (Language, JoinedOrSeparate, &["-x"]),
    (Optimization, Joined, &["-O"]),
    (Target, Equals, &["--target"]),
    (Target, Separate, &["-target"]),
    (PointerSize, Flag, &["-m16", "-m32", "-mx32", "-m64"]),
    (Verbose, Flag, &["-v", "--verbose"]),
    (Lto(true), Equals, &["-flto"]),
    (Lto(false), Flag, &["-fno-lto"]),
    (SplitDwarf(true), Equals, &["-gsplit-dwarf"]),
    (SplitDwarf(false), Flag, &["-gno-split-dwarf"]),
    (ExternalAssembler, Flag, &["-fno-integrated-as", "-no-integrated-as"]),
    (EmbedBitcode, Equals, &["-fembed-bitcode"]),
    (RecordCommandLine, Joined, &["-grecord-", "-frecord-"]),
    (ToLlvm, EqualsOrSeparate, &["-mllvm"]),
    (ToFrontEnd, EqualsOrSeparate, &["-Xclang"]),
    (ImpliesLlvm("-pgo-temporal-instrumentation"), Flag, &["-ftemporal-profile"]),
    (ImpliesLlvm("-pgo-instrument-cold-function-only"), Equals, &["-fprofile-generate-cold-function-coverage"]),
    (ToLinker, Separate, &["-Xlinker"]),
    (ToLinker, EqualsOrSeparate, &["--for-linker"]),
    (ListToLinker, Joined, &["-Wl,"]),
    (Linker, Equals, &["-fuse-ld", "--ld-path"]),
    (Static, Flag, &["-static", "--static", "-static-pie"]),
    (Strip, Flag, &["-s"]),
    (Library, JoinedOrSeparate, &["-l"]),
    (LibraryFolder, JoinedOrSeparate, &["-L"]),
    (StockPgo, Equals, &["-fprofile-generate", "-fprofile-use", "-fprofile-instr-generate", "-fprofile-instr-use"]),
    (NoProfileGenerate, Flag, &["-fno-profile-generate"]),
    (NoProfileUse, Flag, &["-fno-profile-use", "-fno-profile-instr-use"]),
    (CsProfileGenerate, Equals, &["-fcs-profile-generate"]),
    (ProfileUpdate, Equals, &["-fprofile-update"]),
    (RemappingFile, Equals, &["-fprofile-remapping-file"]),
    (Gcov, Flag, &["--coverage", "-coverage", "-fprofile-arcs"]),
    (Ignored, Joined, &["-obj", "-ObjC"]),
    (Ignored, Separate, &[
        "--config", "--define-macro", "--include", "--include-directory", "--param",
        "--serialize-diagnostics", "--sysroot", "-A", "-B", "-D", "-F", "-G", "-I", "-MF", "-MJ",
        "-MQ", "-MT", "-T", "-U", "-Xanalyzer", "-Xarch_host", "-Xassembler", "-Xopenmp-target",
        "-Xpreprocessor", "-arch", "-cxx-isystem", "-dependency-dot", "-dependency-file",
        "-dumpbase", "-dumpdir", "-e", "-fdebug-compilation-dir", "-gcc-toolchain", "-idirafter",
        "-iframework", "-imacros", "-imultilib", "-include", "-include-pch", "-iprefix", "-iquote",
        "-isysroot", "-isystem", "-isystem-after", "-ivfsoverlay", "-iwithprefix",
        "-iwithprefixbefore", "-iwithsysroot", "-resource-dir", "-rpath", "-serialize-diagnostics",
        "-stdlib++-isystem", "-u", "-z",
    ]),
];
