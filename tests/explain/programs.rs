//! The real programs, each trained and built once for all the tests.

use crate::common::{instrument, merge, profile_use};
use pgokit_testkit::{Input, Scratch, Workload, copy_folder, lock, pgokit, shared_folder};
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

pub static LUA: LazyLock<Program> = LazyLock::new(|| Program::train(Workload::LUA));
pub static CPP: LazyLock<Program> = LazyLock::new(|| Program::train(Workload::CPP));

pub struct Program {
    pub workload: Workload,
    /// Holds the sources and `p.profdata`, and later the optimized program and its page.
    folder: PathBuf,
    built: OnceLock<()>,
    _lock: File,
}

impl Program {
    fn train(workload: Workload) -> Self {
        let (dir, folder) = (Scratch::new(), shared_folder(&format!("explain-{}", workload.name)));
        let _lock = lock(&folder);
        workload.stage(&dir);
        instrument(&dir).wrap(workload.build(&dir, "")).run();
        workload.command(&dir, Input::Tiny).run();
        merge(&dir);
        dir.sh("make clean; rm -r raw").run();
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
            let build = self.workload.build(&self.folder, "-g");
            profile_use(&Scratch::new(), "").dir(&self.folder).wrap(build).run();
            let explain = pgokit!(self.folder).args(["explain", self.workload.program]);
            explain.words("--profile p.profdata --html page.html").run();
        });
        &self.folder
    }

    pub fn page(&self) -> PathBuf {
        self.built().join("page.html")
    }
}
