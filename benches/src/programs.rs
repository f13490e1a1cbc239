//! Large programs, for benchmarks of files and start-up.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use pgokit_testkit::{Cmd, copy_folder, crate_source};

use crate::{Bench, cache, cached};

pub fn stage_ripgrep(dir: &Path) {
    copy_folder(&crate_source("ripgrep", "14.1.1"), dir);
    // The cache may lie within another workspace.
    let manifest = std::fs::read_to_string(dir.join("Cargo.toml")).expect("ripgrep has a manifest");
    cache::write(&dir.join("Cargo.toml"), &format!("{manifest}\n[workspace]\n"));
}

/// Source text to search and to compress.
pub fn text_folder() -> PathBuf {
    crate_source("libsqlite3-sys", "0.35.0")
}

/// `main` calls every 50th function, and then forks and executes `true` as often as its argument says.
const MAIN: &str = r#"
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int argc, char **argv) {
  for (unsigned i = 0; i < sizeof some / sizeof *some; i++) some[i](i);
  for (int left = argc > 1 ? atoi(argv[1]) : 0; left; left--, wait(0))
    if (!fork()) execl("/bin/true", "true", (char *)0), _exit(1);
}
"#;

/// C with this many functions of two branches each. One in 20 also has an indirect call.
fn generated(functions: usize) -> String {
    let mut source = String::from("volatile int sink;\nvoid (*volatile hook)(void);\n");
    for index in 0..functions {
        let call = if index % 20 == 1 { "hook();" } else { "sink--;" };
        let body = format!("if (x & 1) sink += {index}; if (x > {}) {call}", index % 1000);
        writeln!(
            source,
            "void generated_module_{}_function_{index}(int x) {{ {body} }}",
            index / 100
        )
        .expect("a string grows");
    }
    let some = (0..functions)
        .step_by(50)
        .map(|index| format!("generated_module_{}_function_{index},", index / 100));
    source + "void (*some[])(int) = {" + &some.collect::<String>() + "};" + MAIN
}

impl Bench {
    /// A generated program, instrumented by stock or by pgokit.
    pub fn large_program(&self, functions: usize, ours: bool) -> PathBuf {
        let key = (generated(functions), ours.then(|| self.pgokit().to_string()));
        let folder = cached("large", key, |folder| {
            cache::write(&folder.join("large.c"), &generated(functions));
            let compile = Cmd::new("clang-22").words("large.c -o large").dir(folder);
            if ours {
                self.pgokit().words("instrument --passes own --").wrap(compile)
            } else {
                compile.arg("-fprofile-generate")
            }
            .run();
        });
        folder.join("large")
    }
}
