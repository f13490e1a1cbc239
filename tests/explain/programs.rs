//! The real programs, each trained and built once for all the tests.

use crate::common::{instrument, merge, profile_use};
use pgokit_testkit::{
    Cmd, Input, Language, Scratch, Workload, copy_folder, lock, pgokit, shared_folder,
};
use serde_json::Value;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

pub static LUA: LazyLock<Program> = LazyLock::new(|| Program::train(Workload::LUA));
pub static CPP: LazyLock<Program> = LazyLock::new(|| Program::train(Workload::CPP));
pub static RUST: LazyLock<Program> = LazyLock::new(|| Program::train(Workload::PATTERNS));

pub struct Program {
    pub workload: Workload,
    /// Holds the sources and `p.profdata`, and later the optimized program and its page.
    folder: PathBuf,
    built: OnceLock<()>,
    _lock: File,
}

pub fn build(workload: Workload, dir: impl AsRef<Path>, flags: &str) -> Cmd {
    // These leave out the code that branches on addresses, which differ between builds.
    let own = match workload {
        Workload::LUA => "-DSTRCACHE_N=1 -DSTRCACHE_M=2",
        Workload::SQLITE => "-DSQLITE_OMIT_LOOKASIDE",
        _ => "",
    };
    workload.build(dir, &format!("{own} {flags}"))
}

impl Program {
    pub fn train(workload: Workload) -> Self {
        let (dir, folder) = (Scratch::new(), shared_folder(&format!("explain-{}", workload.name)));
        let _lock = lock(&folder);
        workload.stage(&dir);
        // Debug information changes what rustc itself optimizes.
        let flags = if workload.language == Language::Rust { "-g" } else { "" };
        instrument(&dir).wrap(build(workload, &dir, flags)).run();
        workload.command(&dir, Input::Tiny).run();
        merge(&dir);
        dir.sh(&format!("{}; rm -r raw", workload.clean_line())).run();
        fs::remove_dir_all(&folder).unwrap();
        copy_folder(dir.path(), &folder);
        Self { workload, folder, built: OnceLock::new(), _lock }
    }

    /// The sources and the profile, for a build of the test's own.
    pub fn staged(&self) -> Scratch {
        let dir = Scratch::new();
        self.workload.stage(&dir);
        dir.write("p.profdata", fs::read(self.folder.join("p.profdata")).unwrap());
        dir
    }

    /// Where it was built with `-g`.
    pub fn built(&self) -> &PathBuf {
        self.built.get_or_init(|| {
            let is_rust = self.workload.language == Language::Rust;
            let flags = if is_rust { "-g -Cstrip=none" } else { "-g" };
            let build = build(self.workload, &self.folder, flags);
            profile_use(&Scratch::new(), "").dir(&self.folder).wrap(build).run();
            let explain = pgokit!(self.folder).args(["explain", self.workload.program]);
            explain.words("--profile p.profdata --html page.html").run();
        });
        &self.folder
    }

    pub fn page(&self) -> PathBuf {
        self.built().join("page.html")
    }

    /// What `llvm-cov` exports for the training run, and the folder of the sources that it names.
    pub fn coverage(&self) -> (Scratch, Value) {
        let (dir, workload) = (self.staged(), self.workload);
        let flags = match workload.language {
            Language::Rust => "-Copt-level=0 -Cinstrument-coverage -Zcoverage-options=branch",
            _ => "-O0 -fprofile-instr-generate -fcoverage-mapping -mllvm -system-headers-coverage",
        };
        build(workload, &dir, flags).env("RUSTC_BOOTSTRAP", "1").run();
        workload.command(&dir, Input::Tiny).env("LLVM_PROFILE_FILE", "covered.profraw").run();
        dir.llvm("llvm-profdata", 22).words("merge covered.profraw -o covered").run();
        let export =
            dir.llvm("llvm-cov", 22).words("export --skip-expansions --instr-profile covered");
        let export = export.arg(workload.program).run().json();
        (dir, export)
    }
}
