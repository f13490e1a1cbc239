//! Builds that name their compiler by its full path.

use crate::{assert_optimized, has_section, optimize, project};
use pgokit_testkit::Scratch;

const CLANG: &str = "/usr/bin/clang-22";

fn cmake_project() -> Scratch {
    let dir = project();
    dir.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nproject(p C)\nadd_executable(program main.c steps.c)\n",
    );
    dir.write("clang.cmake", format!("set(CMAKE_C_COMPILER {CLANG})\n"));
    dir
}

#[test]
fn make_with_a_compiler_cache() {
    let dir = project();
    let command = optimize(&dir, &format!("make CC='/usr/bin/ccache {CLANG}'"), "./program 1000");
    assert_optimized(&dir, command.env("CCACHE_DIR", dir.join("ccache")), "program");
}

#[test]
fn a_cmake_preset_with_a_toolchain_file() {
    let dir = cmake_project();
    dir.write(
        "CMakePresets.json",
        r#"{"version": 3, "configurePresets": [{"name": "release", "generator": "Ninja",
            "binaryDir": "out", "toolchainFile": "clang.cmake",
            "cacheVariables": {"CMAKE_BUILD_TYPE": "Release"}}]}"#,
    );
    let command = optimize(&dir, "cmake --preset release && cmake --build out", "out/program 1000");
    assert_optimized(&dir, command, "out/program");
}

#[test]
fn a_folder_that_is_built_already_builds_as_before_afterwards() {
    let dir = cmake_project();
    for folder in ["used", "other"] {
        let configure = "--toolchain clang.cmake -DCMAKE_BUILD_TYPE=Release";
        dir.sh(&format!("cmake -B {folder} {configure} && cmake --build {folder}")).run();
    }
    let before = (dir.bytes("used/program"), dir.read("used/CMakeCache.txt"));
    assert_optimized(
        &dir,
        optimize(&dir, "cmake --build used", "used/program 1000"),
        "used/program",
    );
    assert!(!dir.sh("cmake --build other").run().stdout.contains("Building"));
    dir.sh("touch main.c && cmake --build used && used/program").run().stdout_has("61");
    dir.sh("cmake --build used --clean-first").run();
    assert!(before == (dir.bytes("used/program"), dir.read("used/CMakeCache.txt")));
}

#[test]
fn a_meson_machine_file() {
    let dir = project();
    dir.write("meson.build", "project('p', 'c')\nexecutable('program', 'main.c', 'steps.c')\n");
    dir.write("clang.ini", format!("[binaries]\nc = '{CLANG}'\n"));
    dir.sh("meson setup out --native-file clang.ini --buildtype=release && ninja -C out").run();
    assert_optimized(&dir, optimize(&dir, "ninja -C out", "out/program 1000"), "out/program");
    dir.sh("ninja -C out clean && ninja -C out").run();
    assert!(!has_section(&dir, "out/program", ".pgokit"));
}

#[test]
fn training_gets_the_hook_only_if_the_build_needed_it() {
    let dir = project();
    let train = "./program 1000; echo \"[$LD_PRELOAD]\" >seen";
    optimize(&dir, "make", train).run();
    assert_eq!(dir.read("seen"), "[]\n");
    let compiling = format!("rm main.o; make -s CC={CLANG}; ./program 1000");
    assert_optimized(&dir, optimize(&dir, &format!("make CC={CLANG}"), &compiling), "program");
}

#[test]
fn the_hook_leaves_other_programs_of_the_build_alone() {
    let dir = project();
    dir.write("tool.c", "int main(void) { return 0; }\n");
    dir.sh("gcc -fsanitize=address tool.c -o asan && musl-gcc tool.c -o musl").run();
    dir.sh("clang-22 --target=aarch64-linux-gnu -fuse-ld=lld tool.c -o arm").run();
    let tools = "(./asan && ./musl && qemu-aarch64 -L /usr/aarch64-linux-gnu ./arm) 2>said";
    optimize(&dir, &format!("{tools} && make"), "./program").run();
    assert_eq!(dir.read("said"), "");
}
