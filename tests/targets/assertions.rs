//! An LLVM with assertions tracks the sentinels of its lists, which changes some mangled names.

use crate::common::instrument;
use pgokit_testkit::Scratch;
use rstest::rstest;

/// Makes `dlsym` answer as it does in such a build. No package has one.
const OTHER_NAMES: &str = r#"
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <string.h>
    void *dlsym(void *handle, const char *name) {
      void *(*next)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
      char *copy = strdupa(name), *options = strstr(copy, "node_optionsINS_11InstructionELb");
      if (options) options[strlen("node_optionsINS_11InstructionELb")] ^= '0' ^ '1';
      return next(handle, copy);
    }"#;

#[rstest]
fn our_passes_find_its_symbols(#[values(16, 19, 22, 23)] version: u32) {
    let dir = Scratch::new();
    dir.write("names.c", OTHER_NAMES);
    dir.write("a.c", "int main(int count, char **words) { return count > 5; }");
    dir.sh("clang-22 -shared -fPIC names.c -o names.so").run();
    let build = instrument(&dir).words(&format!("clang-{version} -O2 a.c -o app"));
    build.env("LD_PRELOAD", dir.join("names.so")).run();
    dir.sh("./app").run();
    assert_eq!(dir.files(".profraw").len(), 1);
}
