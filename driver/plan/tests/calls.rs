//! What each kind of compiler call gets in each stage. No compiler runs here.

use anyhow::Result;
use pgokit_cmdline::{ClangCall, Role, RustcCall};
use pgokit_objfile::Target;
use pgokit_plan::{Argument, Compiler, Context, Facts, Passes, Plan, Stage};
use pgokit_protocol::settings::Settings;
use pgokit_system::files::AnyPath;
use pgokit_transforms::Transform;
use pgokit_transforms::recipe::Recipe;
use rstest::rstest;
use std::ffi::OsString;

fn instrument(passes: Passes) -> Stage {
    Stage { settings: Some(Settings::Instrument(<_>::default())), passes, ..<_>::default() }
}

fn profile_use(tunings: &[&str]) -> Stage {
    let recipe = Recipe::of(tunings.iter().map(|name| Transform::named(name).unwrap()));
    Stage { settings: Some(Settings::ProfileUse(<_>::default())), recipe, ..<_>::default() }
}

fn plan(stage: &Stage, line: &str) -> Result<Plan> {
    let (program, arguments) = line.split_once(' ').unwrap();
    let arguments = Vec::from_iter(arguments.split(' ').map(OsString::from));
    let triple = "x86_64-unknown-linux-gnu";
    let compiler = Compiler {
        path: AnyPath(program.into()),
        role: Role::of(program).unwrap(),
        version: String::new(),
        llvm: 22,
        triple: triple.to_owned(),
        configuration: Vec::new(),
    };
    let clang_call = ClangCall::parse(&arguments);
    let target: Target = clang_call.target(triple);
    let facts = Facts { has_our_runtime: target.runtime_arch().is_some(), ..<_>::default() };
    let (program, known) = (program.as_ref(), Some(&compiler));
    let cx = Context { stage, program, compiler: known, target: &target, facts: &facts };
    match compiler.is_rustc() {
        true => pgokit_plan::plan_rustc(&RustcCall::parse(&arguments), &cx, &compiler),
        false => pgokit_plan::plan_clang(&clang_call, &cx),
    }
}

/// The arguments that the plan adds, with the name of each cache file in place of its path.
fn added(stage: &Stage, line: &str) -> String {
    let plan = plan(stage, line).unwrap();
    let arguments = plan.arguments.iter().map(|argument| match argument {
        Argument::Text(text) => text.display().to_string(),
        Argument::File(flag, file) => format!("{flag}{file:?}"),
        Argument::RuntimeImports(flag) => format!("{flag}Imports"),
    });
    Vec::from_iter(arguments.chain(plan.last_inputs.iter().map(|file| format!("{file:?}"))))
        .join(" ")
}

#[rstest]
#[case::compile("clang -c a.c", "-fprofile-generate -fpass-plugin=Plugin")]
#[case::preprocess("clang -E a.c", "-fprofile-generate")]
#[case::assemble("clang -c a.s", "")]
#[case::link("clang a.o", "-uclone Interposer ForPrograms")]
#[case::static_link("clang -static a.o", "-uclone -upthread_atfork Interposer ForPrograms")]
#[case::shared_library("clang -shared a.o", "ForLibraries")]
#[case::partial_link("clang -r a.o", "")]
#[case::both(
    "clang a.c",
    "-fprofile-generate -fpass-plugin=Plugin -noprofilelib -uclone Interposer ForPrograms"
)]
#[case::gcov("clang --coverage a.o", "-Wl,-z,muldefs -uclone Interposer ForPrograms")]
#[case::configure_check("clang ./conftest.c", "Archive")]
#[case::opts_out("clang -fno-profile-generate -c a.c", "")]
#[case::value_like_a_source("clang -o a.c a.o", "-uclone Interposer ForPrograms")]
#[case::bare_metal("clang --target=thumbv7m-none-eabi -c a.c", "")]
#[case::needs_stock_passes("clang -ftemporal-profile -c a.c", "-fprofile-generate")]
#[case::rlib("rustc --crate-type=rlib a.rs", "-Cprofile-generate=PluginFolder")]
#[case::proc_macro(
    "rustc --crate-type=proc-macro a.rs",
    "-Clink-arg=Runtime(Archive) -Clink-arg=Imports"
)]
#[case::rust_program(
    "rustc a.rs",
    "-Cprofile-generate=PluginFolder -Lnative=Runtime(Placeholders) -lstatic=pgokit_placeholders \
     -Clink-arg=Runtime(ForPrograms) -Clink-arg=Imports"
)]
fn instrumented_build(#[case] line: &str, #[case] expected: &str) {
    assert_eq!(added(&instrument(Passes::Auto), line), expected);
}

#[rstest]
#[case("clang -c a.c", "-fprofile-generate")]
#[case("clang a.o", "-fprofile-generate")]
#[case("rustc a.rs", "-Cprofile-generate")]
fn instrumented_build_with_stock_passes(#[case] line: &str, #[case] expected: &str) {
    assert_eq!(added(&instrument(Passes::Compiler), line), expected);
}

#[rstest]
#[case("clang -c a.c", "-fprofile-use=Profile -fpass-plugin=Plugin")]
#[case("clang -M a.c", "-fprofile-use=Profile")]
#[case("clang a.o", "")]
#[case("rustc -O a.rs", "-Cprofile-use=Profile")]
fn optimized_build_like_stock(#[case] line: &str, #[case] expected: &str) {
    assert_eq!(added(&profile_use(&[]), line), expected);
}

#[rstest]
#[case("ext-tsp", "clang -c a.c", "-mllvm -enable-ext-tsp-block-placement", true)]
#[case("ext-tsp", "rustc -O a.rs", "-Cllvm-args=-enable-ext-tsp-block-placement", true)]
#[case("ext-tsp", "clang a.o", "-mllvm", false)]
#[case("ext-tsp", "clang -c a.c", "-mllvm -pgso=false", true)]
#[case("ext-tsp", "clang -flto a.o", "-Wl,-plugin-opt=-pgso=false", true)]
#[case("ext-tsp", "clang -c a.c -mllvm -pgso=true", "-pgso=false", false)]
#[case("ext-tsp", "rustc a.rs -Cllvm-args=-switch-peel-threshold=50", "-switch-peel", false)]
#[case("ext-tsp", "clang -c a.c -mllvm -pgo-cold-func-opt=minsize", "-cold-count", false)]
#[case("cold-for-size", "clang -c a.c", "-pgso=false", false)]
fn tuning(#[case] name: &str, #[case] line: &str, #[case] flag: &str, #[case] is_added: bool) {
    assert_eq!(added(&profile_use(&[name]), line).contains(flag), is_added);
}

#[rstest]
#[case("clang -O2 -c a.c", true, false)]
#[case("clang -O2 -fno-lto -c a.c", false, false)]
#[case("clang -O2 -flto -c a.c", false, false)]
#[case("clang a.o", false, true)]
#[case("clang -flto a.o", false, false)]
fn our_lto_yields_to_the_builds_own_choice(
    #[case] line: &str,
    #[case] keeps_bitcode: bool,
    #[case] hooks_link: bool,
) {
    let plan = plan(&profile_use(&["lto"]), line).unwrap();
    assert_eq!((plan.keeps_bitcode, plan.link_hook.is_some()), (keeps_bitcode, hooks_link));
}

#[rstest]
#[case("clang -fprofile-use=old -c a.c", "clashes with")]
#[case("rustc -Cinstrument-coverage a.rs", "clashes with")]
#[case("clang -ftemporal-profile -c a.c", "pass --passes auto")]
fn refused_call(#[case] line: &str, #[case] cause: &str) {
    let error = plan(&instrument(Passes::Own), line).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}
