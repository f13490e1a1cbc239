//! Plans a call of clang, or of another C compiler. Each flag goes only on the calls that use it,
//! since clang warns of unused flags, and `-Werror` makes that an error.

use crate::clang_lto::{self, LinkerLto};
use crate::compiler::Compiler;
use crate::context::Context;
use crate::pgo_flags::ANALYSIS_MAP;
use crate::plan::{LinkHook, Output, OutputKind, Plan, RuntimeFile};
use crate::{allocator, line_tables, link_flags};
use anyhow::{Context as _, Result};
use pgokit_cmdline::{ClangCall, Goal, Role};
use pgokit_protocol::build_log::Event;
use pgokit_protocol::settings::{Destination, InstrumentSettings, LtoPhase, Settings};
use pgokit_system::files::{self, AnyPath};

/// Parts of the paths that autoconf, CMake, Meson and the cc crate use for configure checks.
const CONFIGURE_PATHS: &[&str] = &[
    "/conftest.",
    "/CMakeScratch/",
    "/CMakeTmp/",
    "/CompilerIdC",
    "/_CMakeLTOTest-",
    "/meson-private/",
    "/flag_check.",
];

struct Planner<'a> {
    call: &'a ClangCall,
    cx: &'a Context<'a>,
    plan: Plan,
    /// Whether the driver can be made to call pgokit as its linker.
    can_hook_link: bool,
    /// Whether our passes are to leave their mark in the outputs.
    expects_mark: bool,
}

pub fn plan_clang(call: &ClangCall, cx: &Context) -> Result<Plan> {
    let mut planner = Planner::new(call, cx);
    if call.goal == Goal::NoCode {
        planner.for_preprocessing();
    } else {
        planner.for_code()?;
        planner.add_outputs();
    }
    Ok(planner.plan)
}

/// For a backend of our ThinLTO. `call` has the flags that its module was compiled with.
pub fn plan_backend(call: &ClangCall, cx: &Context) -> Result<Plan> {
    let mut planner = Planner::new(call, cx);
    let (Some(compiler), Some(Settings::ProfileUse(mut settings))) =
        (cx.compiler, planner.settings())
    else {
        return None.context("the build applies no profile");
    };
    // The compile has applied the remapping, and its path is relative to another folder.
    (settings.remapping, settings.lto_phase) = (None, LtoPhase::Backend);
    planner.add_own_compile_flags(compiler, Settings::ProfileUse(settings));
    planner.add_recipe();
    Ok(planner.plan)
}

impl<'a> Planner<'a> {
    fn new(call: &'a ClangCall, cx: &'a Context<'a>) -> Self {
        Self { call, cx, plan: Plan::default(), can_hook_link: false, expects_mark: false }
    }

    /// PGO flags define macros, so preprocessed source, dependency lists, precompiled headers and
    /// modules must be made with the same flags.
    fn for_preprocessing(&mut self) {
        let (call, cx) = (self.call, self.cx);
        let (Some(settings), Some(compiler)) = (&cx.stage.settings, cx.compiler) else { return };
        if !call.preprocesses()
            || call.stock_pgo_flag.is_some()
            || self.disables_pgo()
            || self.is_build_tool()
            || !cx.supports_target() && cx.fallback_for_other_target(&mut self.plan).is_none()
        {
            return;
        }
        match settings {
            Settings::Instrument(_) => self.plan.add(["-fprofile-generate"]),
            Settings::ProfileUse(_) => self.plan.add_profile(compiler),
        }
    }

    fn for_code(&mut self) -> Result<()> {
        let (call, cx) = (self.call, self.cx);
        if self.is_build_tool() {
            self.plan.exemption = Some("it is a configure check or runs only during the build");
            self.plan.events.push(Event::ConfigureCheck);
            // libtool and CMake add the libraries that they see in a verbose link to all later
            // links, so such a link must not get the runtime.
            if cx.facts.has_our_runtime && !call.is_verbose {
                self.add_runtime_archive();
            }
        } else if !cx.supports_target() {
            self.for_unsupported_target();
        } else if let Some(compiler) = cx.compiler {
            self.for_clang(compiler)?;
        } else {
            self.for_unsupported_compiler();
        }
        Ok(())
    }

    fn for_clang(&mut self, compiler: &Compiler) -> Result<()> {
        let (call, cx) = (self.call, self.cx);
        let clashes = call.cs_profile_generate.is_some() && cx.stage.has_counters();
        cx.refuse_stock_pgo(call.stock_pgo_flag.or(clashes.then_some("-fcs-profile-generate")))?;
        self.plan.add(line_tables::for_clang(call, cx.stage));
        let Some(mut settings) = self.settings() else {
            self.log_compile(true);
            return Ok(());
        };
        if self.disables_pgo() {
            self.plan.exemption = Some("it turns profiling off");
            self.log_without_passes();
            self.add_runtime_archive();
            return Ok(());
        }
        let stock_option = call.llvm_options.needing_stock_passes(&settings);
        let own_passes = cx.takes_own_passes(&mut self.plan, compiler, stock_option)?;
        let keeps_bitcode = clang_lto::keeps_bitcode(call, cx);
        if keeps_bitcode && !own_passes {
            let cause = format!("it takes pgokit's passes, and {} runs its own", compiler.name());
            self.plan.events.push(Event::LacksLto(cause));
        }
        let linker_lto = LinkerLto::of(call, cx, compiler);
        if let Settings::ProfileUse(settings) = &mut settings {
            if keeps_bitcode {
                settings.lto_phase = LtoPhase::PreLink;
            }
            if linker_lto.as_ref().is_some_and(|lto| !lto.loads_plugins()) {
                // LLVM's pass will add the counters, and they need LLVM's runtime.
                settings.cs_instrumentation = None;
            }
        }
        // C in a Rust program shares rustc's runtime, which must be able to read its counters.
        let cargo = &cx.facts.cargo;
        let fits_rustc = cargo.rustc_llvm.is_none_or(|llvm| compiler.shares_runtime_with(llvm));
        match own_passes {
            true => self.add_own_passes(compiler, &settings),
            false if cargo.in_build_script && !fits_rustc => {
                self.for_unsupported_compiler();
                return Ok(());
            }
            false => self.add_stock_passes(compiler, &settings),
        }
        self.add_recipe();
        cx.note_other_target(&mut self.plan, compiler);
        if call.links() && !call.has_special_output && !cx.is_other_target() {
            self.plan.optional.extend(link_flags::function_order(cx.stage, ""));
        }
        if let Some(lto) = linker_lto {
            lto.add_to(&mut self.plan, own_passes.then_some(settings));
        }
        (self.can_hook_link, self.plan.keeps_bitcode) = (true, keeps_bitcode && own_passes);
        self.expects_mark = own_passes && call.compiles();
        self.log_compile(own_passes);
        Ok(())
    }

    fn for_unsupported_target(&mut self) {
        let (call, cx) = (self.call, self.cx);
        let sources = cx.all_absolute(&call.sources);
        self.plan.events.push(Event::OtherTarget { sources, links: call.links() });
        if !self.disables_pgo()
            && call.stock_pgo_flag.is_none()
            && let Some(settings) = &cx.stage.settings
            && let Some(compiler) = cx.fallback_for_other_target(&mut self.plan)
        {
            self.log_compile(false);
            self.add_stock_passes(compiler, settings);
        } else {
            self.log_without_passes();
        }
    }

    /// A compiler such as gcc gets no PGO flags, but it may still link objects that clang has
    /// instrumented.
    fn for_unsupported_compiler(&mut self) {
        let (call, cx) = (self.call, self.cx);
        self.plan.exemption = Some("its compiler is not a clang that this build can use");
        if call.compiles() {
            let name = files::file_name(cx.program).to_owned();
            self.plan.events.push(Event::UnsupportedCompiler { name, sources: call.sources.len() });
        }
        if !call.links() {
            self.log_without_passes();
        } else if !cx.facts.static_inputs.is_empty() {
            self.log_without_passes();
            self.add_runtime_archive();
            self.can_hook_link = Role::of(cx.program) == Some(Role::Gcc);
        }
    }

    fn disables_pgo(&self) -> bool {
        if self.cx.stage.instruments() {
            self.call.no_profile_generate
        } else {
            self.call.no_profile_use
        }
    }

    fn is_configure_check(&self) -> bool {
        let call = self.call;
        call.sources.iter().chain(call.output.as_ref().or(call.link_inputs.first())).any(|path| {
            let path = self.cx.absolute(path);
            CONFIGURE_PATHS.iter().any(|part| path.to_string_lossy().contains(part))
        })
    }

    fn is_build_tool(&self) -> bool {
        self.cx.facts.cargo.builds_for_host || self.is_configure_check()
    }

    /// The stage's settings, adjusted to this call's own flags.
    fn settings(&self) -> Option<Settings> {
        let (call, cx) = (self.call, self.cx);
        let mut settings = cx.stage.settings.clone()?;
        if let Settings::ProfileUse(settings) = &mut settings {
            settings.remapping = call.remapping.as_ref().map(|file| cx.absolute(file));
            if let Some(folder) = &call.cs_profile_generate {
                let raw_dir = Some(AnyPath(folder.clone()));
                settings.cs_instrumentation =
                    Some(InstrumentSettings { raw_dir, context_sensitive: true, ..<_>::default() });
            }
        }
        if let Some(instrumentation) = settings.instrumentation_mut() {
            instrumentation.destination = match call.goal {
                Goal::Program => Destination::Executable,
                Goal::SharedLibrary => Destination::Library,
                _ => Destination::FromPicLevel,
            };
        }
        settings.set_paths(cx.facts.project.clone(), cx.facts.standard_library.clone());
        cx.stage.adjust(&mut settings, &call.llvm_options, cx.target);
        Some(settings)
    }

    /// A link that gets no PGO flags may still take in objects that need the runtime.
    fn add_runtime_archive(&mut self) {
        if self.call.links() && self.cx.stage.needs_our_runtime() {
            self.plan.last_inputs.push(RuntimeFile::Archive);
        }
    }

    fn add_own_passes(&mut self, compiler: &Compiler, settings: &Settings) {
        let (call, cx) = (self.call, self.cx);
        if call.compiles() {
            self.add_own_compile_flags(compiler, settings.clone());
        } else if cx.stage.instruments() && cx.facts.inputs_need_stock_runtime {
            // An option made the compiles fall back on LLVM's passes, and the link need not repeat
            // that option.
            self.plan.remark(
                "objects that the compiler's own passes instrumented were linked with its runtime",
            );
            return self.add_stock_passes(compiler, settings);
        }
        if settings.instrumentation().is_none() || call.goal < Goal::Relocatable {
            return;
        }
        let driver_adds_runtime = call.compiles()
            || call.cs_profile_generate.is_some()
            || cx.stage.instruments_cspgo() && call.links();
        if call.uses_gcov {
            // gcov's runtime is in compiler-rt's profile library, so that must stay. Our runtime
            // comes first and the linker extracts only gcov's part, but that part defines two
            // functions that ours also has.
            self.plan.add(call.links().then_some("-Wl,-z,muldefs"));
        } else if driver_adds_runtime {
            self.plan.add(["-noprofilelib"]);
        }
        if call.links() {
            if call.goal == Goal::Program {
                // A reference from a shared library has a version, and would extract nothing.
                self.plan.add(["-uclone"]);
                self.plan.last_inputs.push(RuntimeFile::Interposer);
            }
            self.plan.last_inputs.push(match call.goal {
                Goal::Program => RuntimeFile::ForPrograms,
                _ => RuntimeFile::ForLibraries,
            });
            // The runtime refers to `pthread_atfork` weakly, so a static musl must be forced to
            // provide it. Any static link gets the flag, since some builds select musl only through
            // a sysroot.
            self.plan.add((cx.target.is_musl() || call.is_static).then_some("-upthread_atfork"));
        }
    }

    fn add_own_compile_flags(&mut self, compiler: &Compiler, settings: Settings) {
        self.plan.add_own_passes(compiler, settings, self.cx.facts.needs_c_api);
        // This assembly may go to GNU as, which does not know the section type of block address
        // maps.
        let may_use_gnu_as = self.call.goal == Goal::Assembly || self.call.external_assembler;
        if self.cx.wants_block_maps(compiler) && !may_use_gnu_as {
            self.add_codegen_flags(["-fbasic-block-address-map", "-mllvm", ANALYSIS_MAP]);
        }
    }

    fn add_stock_passes(&mut self, compiler: &Compiler, settings: &Settings) {
        let (call, instruments) = (self.call, self.cx.stage.instruments());
        if call.compiles() {
            self.plan.add_stock_passes(compiler, settings);
            let is_partial_link = call.goal == Goal::Relocatable;
            self.plan.add((instruments && is_partial_link).then_some("-noprofilelib"));
        } else if instruments && call.links() {
            self.plan.add(["-fprofile-generate"]);
        }
    }

    /// With `-fembed-bitcode` the driver rejects these flags, unless they are passed through
    /// `-Xclang`.
    fn add_codegen_flags<'f>(&mut self, flags: impl IntoIterator<Item = &'f str>) {
        let prefix = self.call.embeds_bitcode.then_some("-Xclang");
        self.plan.add(flags.into_iter().flat_map(|flag| prefix.into_iter().chain([flag])));
    }

    fn add_recipe(&mut self) {
        let (call, stage) = (self.call, self.cx.stage);
        let suitable = stage.recipe.suitable(self.cx.is_other_target());
        let flags = suitable.flat_map(|it| it.row().clang_flags);
        if call.compiles() {
            let options = stage
                .llvm_options(&call.llvm_options, self.cx.target)
                .into_iter()
                .flat_map(|option| ["-mllvm", option]);
            self.add_codegen_flags(options.chain(flags.copied()));
        }
        if stage.instruments_cspgo() && (call.compiles() || call.links()) {
            self.plan.add(["-fcs-profile-generate"]);
        }
    }

    fn add_outputs(&mut self) {
        let (call, cx) = (self.call, self.cx);
        let kind = match call.goal {
            _ if call.links() => OutputKind::Linked { has_dwp: false },
            Goal::Assembly => OutputKind::Intermediate,
            _ if cx.facts.cargo.in_build_script => OutputKind::Intermediate,
            _ => OutputKind::Object,
        };
        let uses_gold = call.uses_linker("gold");
        let can_change_link = call.links() && !cx.is_other_target();
        if can_change_link && self.can_hook_link {
            let program = &call.outputs()[0];
            let hook = LinkHook {
                does_lto: clang_lto::is_ours(call, cx),
                allocator: allocator::for_link(&mut self.plan, cx, program).cloned(),
                renames_block_maps: cx.stage.keeps_explain_data() && uses_gold && call.gc_sections,
            };
            let has_work = hook.does_lto || hook.allocator.is_some() || hook.renames_block_maps;
            self.plan.link_hook = has_work.then_some(hook);
        }
        for path in cx.all_absolute(call.outputs_for(cx.target)) {
            if can_change_link && !call.strips && !call.has_special_output {
                let flags =
                    link_flags::for_bolt(cx.stage, &path, uses_gold, |it| format!("-Wl,{it}"));
                self.plan.optional.extend(flags);
            }
            if self.expects_mark || cx.stage.applies_a_profile() && !self.is_configure_check() {
                self.plan.outputs.push(Output { path, kind, expects_mark: self.expects_mark });
            }
        }
    }

    fn log_compile(&mut self, own_passes: bool) {
        let (call, cx) = (self.call, self.cx);
        if call.links() || !call.compiles() {
            self.log_without_passes();
        }
        if call.compiles() {
            let objects = if call.links() { Vec::new() } else { cx.all_absolute(call.outputs()) };
            let sources = cx.all_absolute(&call.sources);
            self.plan.events.push(Event::Compile { sources, objects, own_passes });
        }
    }

    fn log_without_passes(&mut self) {
        let (cx, outputs) = (self.cx, self.cx.all_absolute(self.call.outputs_for(self.cx.target)));
        self.plan.events.push(match self.call.links() {
            true => Event::Link {
                output: outputs[0].clone(),
                inputs: cx.all_absolute(&cx.facts.static_inputs),
            },
            false => Event::PassThrough { outputs },
        });
    }
}
