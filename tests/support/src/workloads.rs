//! Real programs to build and run. Their drivers are in `benches/workloads`, and the bulk of their
//! code comes from packages.

use std::fs;
use std::path::{Path, PathBuf};

use crate::folders::create_folder;
use crate::{Cmd, files_ending_in, lock, repository, shared_folder};

/// Naming the target keeps `RUSTFLAGS` away from build scripts. It also changes symbol names, so
/// every variant has to do it.
const CARGO_BUILD: &str = "cargo build --release --locked --target x86_64-unknown-linux-gnu";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cpp,
    Rust,
}

/// What a workload is given to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// A few hundredths of a second of the training input, for tests.
    Tiny,
    /// Some tenths of a second of it, for `--tune` to measure.
    Short,
    /// About a second.
    Train,
    /// About a second, with other data and another mix of work than in training.
    Eval,
    /// About a second, of kinds of work that training does not have at all.
    Unlike,
}

/// The `folder` of a package's source that a workload compiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Package {
    pub name: &'static str,
    pub version: &'static str,
    pub folder: &'static str,
}

/// A deterministic program that prints a checksum of its work. Its build uses relative paths only,
/// so its functions have the same names in whichever folder it is staged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Workload {
    /// Also its folder in `benches/workloads`.
    pub name: &'static str,
    pub language: Language,
    pub package: Option<Package>,
    /// Where the build leaves the program.
    pub program: &'static str,
    /// A Rust workload's other lock file, in its folder.
    pub lock_file: Option<&'static str>,
    /// A source package of Debian's, in the place of `package`.
    debian_source: Option<&'static str>,
    build_line: &'static str,
    arguments: Arguments,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Arguments {
    /// `before`, and then the kind of work and its size.
    Sized { before: &'static str, tiny: u32, full: u32 },
    /// For [`Input::Tiny`] and [`Input::Short`], and then for each of the others.
    Listed { short: &'static str, train: &'static str, eval: &'static str, unlike: &'static str },
}

const fn sized(before: &'static str, tiny: u32, full: u32) -> Arguments {
    Arguments::Sized { before, tiny, full }
}

impl Workload {
    /// Lua 5.4.9.
    pub const LUA: Self = Self::new("lua", Language::C, "lua", sized("tasks.lua ", 1, 38)).using(
        "lua-src",
        "551.1.1",
        "lua-5.4.9",
    );
    /// SQLite 3.50.2.
    pub const SQLITE: Self = Self::new("sqlite", Language::C, "sqlite", sized("", 1, 35)).using(
        "libsqlite3-sys",
        "0.35.0",
        "sqlite3",
    );
    /// zstd 1.6.0. One more argument sets the number of threads, which share the same work.
    pub const ZSTD: Self = Self::new("zstd", Language::C, "zstd", sized("", 3, 60))
        .using("zstd-sys", "2.2.1", "zstd/lib");
    /// nlohmann-json, with exceptions, templates and virtual calls.
    pub const CPP: Self = Self::new("cpp", Language::Cpp, "orders", sized("", 1, 110));
    /// regex and serde_json.
    pub const RUST: Self = Self::new(
        "rust",
        Language::Rust,
        "target/x86_64-unknown-linux-gnu/release/logscan",
        sized("", 1, 170),
    );

    /// regex-lite, semver and strsim, which build in seconds. It has one kind of work.
    pub const PATTERNS: Self = Self::new(
        "patterns",
        Language::Rust,
        "target/x86_64-unknown-linux-gnu/release/patterns",
        sized("", 1, 100),
    );

    /// CPython 3.11. It trains on its own tests, as its own PGO build does, and then runs a tool.
    pub const PYTHON: Self = Self::new("python", Language::C, "package/python", Arguments::Listed {
        short: "-B -m tokenize package/Lib/argparse.py",
        train: "-B -m test test_re test_dict test_list test_set test_unicode test_long test_float \
             test_grammar test_generators test_class test_descr test_bytes test_compile test_struct",
        eval: "-B -W ignore -m lib2to3 package/Lib/argparse.py package/Lib/pydoc.py",
        unlike: "-B -m unittest -q test.test_math test.test_heapq test.test_complex test.test_json",
    })
    .using_debians("python3.11");
    /// Vim 9.0.
    pub const VIM: Self = Self::new(
        "vim",
        Language::C,
        "package/src/vim",
        sized("-u NONE -i NONE -n -N -es -S tasks.vim ", 400, 3000),
    )
    .using_debians("vim");
    /// Cppcheck 2.10, on its own sources.
    pub const CPPCHECK: Self = Self::new(
        "cppcheck",
        Language::Cpp,
        "package/cppcheck",
        Arguments::Listed {
            short: "-q --enable=all --max-configs=1 package/lib/suppressions.cpp",
            train: "-q --enable=all --max-configs=1 package/lib/token.cpp package/test/cfg/std.c",
            eval: "-q --enable=all --max-configs=1 package/externals/tinyxml2/tinyxml2.cpp \
             package/lib/mathlib.cpp package/lib/checkbool.cpp",
            unlike: "-q --check-config --force -Ipackage/lib package/cli package/oss-fuzz package/tools",
        },
    )
    .using_debians("cppcheck");
    /// Jsonnet 0.18.
    pub const JSONNET: Self = Self::new(
        "jsonnet",
        Language::Cpp,
        "package/jsonnet",
        Arguments::Listed {
            short: "tasks.jsonnet -A work=train --tla-code size=15",
            train: "tasks.jsonnet -A work=train --tla-code size=70",
            eval: "tasks.jsonnet -A work=eval --tla-code size=70",
            unlike: "tasks.jsonnet -A work=unlike --tla-code size=100",
        },
    )
    .using_debians("jsonnet");
    /// jaq 2.3, with the system's allocator in the place of its own.
    pub const JAQ: Self = Self {
        build_line: "cargo build --release --locked --target x86_64-unknown-linux-gnu \
             --no-default-features",
        ..Self::new(
            "jaq",
            Language::Rust,
            "target/x86_64-unknown-linux-gnu/release/jaq",
            sized("-n -f tasks.jq --args ", 1, 24),
        )
        .using("jaq", "2.3.0", "")
    };

    /// Whole programs with their own builds, most of which take minutes.
    pub const LARGE: [Self; 5] =
        [Self::PYTHON, Self::VIM, Self::CPPCHECK, Self::JSONNET, Self::JAQ];
    pub const SMALL: [Self; 5] = [Self::LUA, Self::SQLITE, Self::ZSTD, Self::CPP, Self::RUST];

    const fn new(
        name: &'static str,
        language: Language,
        program: &'static str,
        arguments: Arguments,
    ) -> Self {
        let (package, lock_file, debian_source) = (None, None, None);
        let build_line = if matches!(language, Language::Rust) { CARGO_BUILD } else { "make" };
        Self { name, language, package, program, lock_file, debian_source, build_line, arguments }
    }

    const fn using_debians(self, source: &'static str) -> Self {
        Self { debian_source: Some(source), ..self }
    }

    /// The same driver on another package or version.
    pub const fn using(
        self,
        name: &'static str,
        version: &'static str,
        folder: &'static str,
    ) -> Self {
        Self { package: Some(Package { name, version, folder }), ..self }
    }

    /// The same Rust driver on the dependencies in another lock file of its folder.
    pub const fn locked_by(self, lock_file: &'static str) -> Self {
        Self { lock_file: Some(lock_file), ..self }
    }

    /// The driver's files: the name of each in a staged folder, and its path in this checkout.
    pub fn driver_files(&self) -> Vec<(PathBuf, PathBuf)> {
        let workloads = repository().join("benches/workloads");
        let own = workloads.join(self.name);
        let (mut files, sources) = match self.language {
            Language::Rust if self.package.is_some() => (Vec::new(), [""].as_slice()),
            Language::Rust => {
                let lock_file = own.join(self.lock_file.unwrap_or("Cargo.lock"));
                (vec![("Cargo.lock".into(), lock_file)], ["Cargo.toml", "src/"].as_slice())
            }
            _ => (files_by_name(&workloads.join("common")), [""].as_slice()),
        };
        let is_source = |name: &Path| sources.iter().any(|start| name.starts_with(start));
        files.extend(files_by_name(&own).into_iter().filter(|(name, _)| is_source(name)));
        files
    }

    /// Copies all that the build needs into `dir`. The package's source goes into `dir/package`,
    /// unless it is a Rust program.
    pub fn stage(&self, dir: impl AsRef<Path>) {
        let dir = dir.as_ref();
        for (name, source) in self.driver_files() {
            copy_file(&source, &dir.join(name));
        }
        if let Some(Package { name, version, folder }) = self.package {
            let place = if self.language == Language::Rust { "" } else { "package" };
            copy_folder(&crate_source(name, version).join(folder), &dir.join(place));
        }
        if let Some(name) = self.debian_source {
            // make goes by the times of the files.
            Cmd::new("cp").arg("-a").arg(debian_source(name)).arg(dir.join("package")).run();
        }
    }

    /// The shell line that builds the staged workload: by default with clang 22 at `-O2`, and
    /// otherwise as `CC`, `CXX`, `CFLAGS`, `CXXFLAGS` or `RUSTFLAGS` say.
    pub fn build_line(&self) -> &'static str {
        self.build_line
    }

    /// The shell line that removes what the build made.
    pub fn clean_line(&self) -> &'static str {
        if self.language == Language::Rust { "cargo clean" } else { "make clean" }
    }

    /// The build of the workload staged in `dir`, with more `flags` for its compiler.
    pub fn build(&self, dir: impl AsRef<Path>, flags: &str) -> Cmd {
        let (program, arguments) =
            self.build_line().split_once(' ').unwrap_or((self.build_line(), ""));
        let command = Cmd::new(program).words(arguments).dir(dir);
        match self.language {
            _ if flags.is_empty() => command,
            Language::C => command.env("CFLAGS", format!("-O2 {flags}")),
            Language::Cpp => command.env("CXXFLAGS", format!("-O2 {flags}")),
            Language::Rust => command.env("RUSTFLAGS", flags),
        }
    }

    /// The flag for stock instrumentation.
    pub fn stock_instrument_flag(&self) -> &'static str {
        if self.language == Language::Rust { "-Cprofile-generate" } else { "-fprofile-generate" }
    }

    /// The flag with which stock applies a profile, whose path must be absolute.
    pub fn stock_use_flag(&self, profile: &Path) -> String {
        let prefix = if self.language == Language::Rust { "-C" } else { "-f" };
        format!("{prefix}profile-use={}", profile.display())
    }

    /// The program's arguments, when it runs in the staged folder.
    pub fn arguments(&self, input: Input) -> String {
        match self.arguments {
            Arguments::Sized { before, tiny, full } => match input {
                Input::Tiny => format!("{before}train {tiny}"),
                Input::Short => format!("{before}train {}", full / 6),
                Input::Train => format!("{before}train {full}"),
                Input::Eval => format!("{before}eval {full}"),
                Input::Unlike => format!("{before}unlike {full}"),
            },
            Arguments::Listed { short, train, eval, unlike } => String::from(match input {
                Input::Tiny | Input::Short => short,
                Input::Train => train,
                Input::Eval => eval,
                Input::Unlike => unlike,
            }),
        }
    }

    /// The shell line that runs the program in the staged folder.
    pub fn run_line(&self, input: Input) -> String {
        format!("./{} {}", self.program, self.arguments(input))
    }

    /// A run of the program that was built in `dir`.
    pub fn command(&self, dir: impl AsRef<Path>, input: Input) -> Cmd {
        Cmd::new(format!("./{}", self.program)).words(&self.arguments(input)).dir(dir)
    }
}

fn debian_source(name: &str) -> PathBuf {
    let folder = shared_folder(&format!("debian-{name}"));
    let (_lock, source) = (lock(&folder), folder.join("source"));
    if !source.exists() {
        let draft = folder.join("draft");
        create_folder(&draft);
        Cmd::new(repository().join("scripts/debian-source")).arg(name).arg(&draft).run();
        fs::rename(draft, &source).expect("the folder is ours");
    }
    source
}

/// The source of one exact version of a Cargo package, downloaded on first use. Do not write there.
#[track_caller]
pub fn crate_source(name: &str, version: &str) -> PathBuf {
    let script = Cmd::new(repository().join("scripts/crate-source"));
    script.args([name, version]).run().stdout.trim_end().into()
}

/// Copies the files under `from` to the same places under `to`.
pub fn copy_folder(from: &Path, to: &Path) {
    assert!(from.is_dir(), "{} is no folder", from.display());
    for (name, source) in files_by_name(from) {
        copy_file(&source, &to.join(name));
    }
}

fn files_by_name(folder: &Path) -> Vec<(PathBuf, PathBuf)> {
    let name = |path: &Path| path.strip_prefix(folder).expect("it was found there").to_owned();
    files_ending_in(folder, "").into_iter().map(|path| (name(&path), path)).collect()
}

fn copy_file(source: &Path, copy: &Path) {
    create_folder(copy.parent().expect("a file is inside a folder"));
    fs::copy(source, copy)
        .unwrap_or_else(|error| panic!("cannot copy {}: {error}", source.display()));
}
