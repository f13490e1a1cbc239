//! The LTO that pgokit adds changes only speed: the plain build is the oracle for all else.

mod builds;
#[path = "../common/mod.rs"]
mod common;
mod flags;
mod hidden_code;
mod random;
mod rust;
mod symbols;

use common::{instrument, merge, profile_use};
use pgokit_testkit::{Cmd, Output, Scratch};

const LINKERS: [&str; 4] = ["bfd", "gold", "lld", "mold"];

/// A build that leaves `./app`. Its script gives `$LD` to each link.
struct Project {
    dir: Scratch,
    /// What the script's `cc` and `c++` are.
    clang: u32,
}

/// A build with our LTO.
struct Optimized {
    said: Output,
    log: String,
}

impl Project {
    fn new(files: &[(&str, &str)], script: &str) -> Self {
        let dir = Scratch::new();
        files.iter().for_each(|(name, text)| drop(dir.write(name, text)));
        dir.write("build", format!("set -e; rm -f *.o *.a *.so app\n{script}"));
        Self { dir, clang: 22 }
    }

    /// `main` calls `step` 1000 times, and `step` needs a local variable of its own file.
    fn with_step(script: &str) -> Self {
        let step = "static volatile int sink;\nint step(int n) { if (n % 8) return n / 3; return sink += n; }";
        let main = r#"#include <stdio.h>
            int step(int);
            int main(int argc, char **argv) {
              long sum = 0;
              for (int n = 1000 * argc; n; n--) sum += step(n);
              printf("%ld\n", sum);
            }"#;
        Self::new(&[("step.c", step), ("main.c", main)], script)
    }

    fn build(&self, linker: &str) -> Cmd {
        let compilers = ["clang", "clang++"].map(|name| format!("{name}-{}", self.clang));
        let command = self.dir.cmd("sh").arg("build").env("LD", format!("-fuse-ld={linker}"));
        command.env("CC", &compilers[0]).env("CXX", &compilers[1])
    }

    fn train(self) -> Self {
        instrument(&self.dir).wrap(self.build("bfd")).run();
        self.dir.cmd("./app").run();
        merge(&self.dir);
        self
    }

    fn optimize_with(&self, tuning: &str, build: Cmd) -> Optimized {
        self.dir.write("log", "");
        let command = profile_use(&self.dir, &format!("--tuning {tuning}")).wrap(build);
        let said = command.env("PGOKIT_LOG", self.dir.join("log")).run();
        Optimized { said, log: self.dir.read("log") }
    }

    fn optimize(&self, linker: &str) -> Optimized {
        self.optimize_with("lto,specialize,fast-paths", self.build(linker))
    }

    /// What `./app` prints, and the linker, exports and needed libraries of each linked file.
    fn behaviour(&self) -> String {
        // With a target, nm does not load the plugin of every LLVM that is installed.
        let describe = "./app; for file in app *.so; do [ -e $file ] || continue; echo $file
            readelf -p .comment -n $file | grep -oE 'LLD|mold|GOLD' | sort -u
            nm --target=elf64-x86-64 -D --defined-only $file | cut -d' ' -f2- | sort; readelf -d $file | grep NEEDED; done; true";
        self.dir.sh(describe).run().stdout
    }

    /// Fails unless the program is as in the plain build, and no link had to give up its LTO.
    #[track_caller]
    fn compare(&self, linker: &str) -> Optimized {
        self.build(linker).run();
        let plain = self.behaviour();
        let optimized = self.optimize(linker);
        assert_eq!(self.behaviour(), plain, "with {linker}");
        assert!(!optimized.said.stderr.contains("linked without LTO"), "{}", optimized.said);
        optimized
    }

    /// Trains and compares with each linker. `imported` are all that any module may import.
    #[track_caller]
    fn check(self, imported: &[&str]) -> Self {
        let project = self.train();
        for linker in LINKERS {
            assert_eq!(project.compare(linker).imports(), imported, "with {linker}");
        }
        project
    }

    fn calls(&self, file: &str, function: &str) -> bool {
        let code = self.dir.cmd("objdump").args(["-dC", file]).run().stdout;
        let target = format!("<{function}>");
        code.lines().any(|line| line.ends_with(&target) && line.contains("call"))
    }
}

impl Optimized {
    fn imports(&self) -> Vec<&str> {
        let names = self.log.lines().filter_map(|line| Some(line.split_once(" imports ")?.1));
        std::collections::BTreeSet::from_iter(names).into_iter().collect()
    }

    fn backends(&self) -> usize {
        self.log.lines().filter(|line| line.contains(" -x ir ")).count()
    }
}
