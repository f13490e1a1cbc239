//! Plans one compiler call with `pgokit-plan`, and turns the plan into the command to run.

use crate::bundle::named_file;
use crate::config::StageConfig;
use crate::launch::Launch;
use crate::remote::Distcc;
use crate::side_reports::{self, SideReports};
use crate::unit::Unit;
use crate::{cargo, facts, libraries, link_hook, recorded_flags, wrapper_paths};
use anyhow::Result;
use pgokit_cmdline::{ClangCall, Goal, Role, RustcCall, backend_flags, triple_by_name, unit_flags};
use pgokit_link::Compile;
use pgokit_objfile::Target;
use pgokit_plan::{
    CacheFile, Compiler, Context, Facts, OLDEST_LLVM, Plan, plan_backend, plan_clang, plan_rustc,
};
use pgokit_protocol::build_log::{self, Event};
use pgokit_protocol::log;
use pgokit_system::files::{self, AnyPath};
use pgokit_system::{process, response};
use pgokit_toolchain::{Cache, Resolver, compiler};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

/// The context of a compiler call within a wrapped build.
pub struct Call<'a> {
    pub cache: &'a Cache,
    pub config: &'a StageConfig,
}

impl Call<'_> {
    /// Adds the arguments for `program` to `launch`, together with those that the stage needs.
    pub fn complete(
        &self,
        launch: &mut Launch,
        program: &Path,
        arguments: &[OsString],
        distcc: Option<Distcc>,
    ) -> Result<()> {
        match Role::of(program) {
            Some(Role::Rustc) => self.complete_rustc(launch, program, arguments),
            _ => self.complete_clang(launch, program, arguments, distcc),
        }
    }

    pub fn complete_rustc(
        &self,
        launch: &mut Launch,
        program: &Path,
        arguments: &[OsString],
    ) -> Result<()> {
        let call = RustcCall::parse(&response::expand_for_rustc(arguments));
        let arguments = cargo::with_users_linker(arguments, &call);
        launch.command.args(&arguments);
        if !call.generates_code() || facts::in_build_script() {
            return Ok(());
        }
        let (rustc, target) =
            (self.identify(program)?, call.explicit_target().unwrap_or_else(Target::host));
        let mut facts = facts::gather(self.cache, self.config, Some(&rustc), &target)?;
        if target.other_name().is_some() {
            facts.static_inputs = side_reports::libraries_of(&call);
        }
        let (stage, compiler) = (&self.config.stage, Some(&rustc));
        let cx = Context { stage, program, compiler, target: &target, facts: &facts };
        let clang = self.config.clang.as_ref().filter(|clang| clang.llvm <= rustc.llvm);
        let with_users_linker = RustcCall::parse(&response::expand_for_rustc(&arguments));
        let allocator = libraries::allocator_for_rustc(self.cache, &with_users_linker, clang, &cx);
        let with_allocator = Context { facts: &Facts { allocator, ..facts.clone() }, ..cx };
        let plan = plan_rustc(&call, &with_allocator, &rustc)?;
        if let Some(program) = plan.program_with_allocator.clone() {
            let mut retry =
                Launch { command: process::copy_of(&launch.command), ..Launch::new(&program) };
            let plain = Plan { events: Vec::new(), ..plan_rustc(&call, &cx, &rustc)? };
            let added = self.carry_out(plain, &cx, &mut retry)?;
            retry.command.args(added);
            launch.without_allocator = Some((program, retry.into()));
        }
        let added = self.carry_out(plan, &with_allocator, launch)?;
        launch.command.args(added);
        Ok(())
    }

    fn complete_clang(
        &self,
        launch: &mut Launch,
        program: &Path,
        arguments: &[OsString],
        distcc: Option<Distcc>,
    ) -> Result<()> {
        let expanded = response::expand_for_gnu(arguments);
        let words = response::expand_for_linker(&expanded);
        let mut call = ClangCall::parse(&words);
        let is_query = call.goal == Goal::NoCode && !call.preprocesses();
        let may_be_clang = !is_query && Role::of(program) != Some(Role::Gcc);
        let clang = may_be_clang.then(|| self.identify(program).ok()).flatten();
        let compiler = clang.as_ref().filter(|clang| clang.llvm >= OLDEST_LLVM);
        if let Some(clang) = compiler {
            let configured = compiler::configured_options(clang, &call, &self.config.folder)?;
            if !configured.is_empty() {
                call = ClangCall::parse(&[configured, words].concat());
            }
        }
        let target = &call.target(compiler.map_or(triple_by_name(program), |clang| &clang.triple));
        let mut facts = facts::gather(self.cache, self.config, compiler, target)?;
        facts::add_inputs(&mut facts, self.config, &call);
        let cx = Context { stage: &self.config.stage, program, compiler, target, facts: &facts };
        let standard_library = libraries::extern_templates(self.cache, self.config, &call, &cx)?;
        let allocator = libraries::allocator_for_clang(self.cache, &call, &cx);
        let cx = Context { facts: &Facts { standard_library, allocator, ..facts.clone() }, ..cx };
        let plan = plan_clang(&call, &cx)?;

        if let (true, Some(clang)) = (plan.keeps_bitcode, compiler) {
            let compiles =
                call.outputs().into_iter().map(|it| self.describe_compile(clang, &call, &it));
            launch.compiles = compiles.collect::<Result<_>>()?;
        }
        if plan.events.iter().any(|event| matches!(event, Event::Link { .. })) {
            wrapper_paths::remove_at_first_link(self.config);
        }
        let path_of = |&file| self.resolver(&plan, &cx).path(CacheFile::Runtime(file));
        let runtime = Vec::from_iter(plan.last_inputs.iter().map(path_of));
        let hook = plan.link_hook.clone();
        let is_compile = plan.events.iter().any(|event| matches!(event, Event::Compile { .. }));
        let mut added = self.carry_out(plan, &cx, launch)?;
        if let Some(hook) = hook {
            added.extend(link_hook::install(hook, self.config, launch, program, arguments)?);
        }
        if !added.is_empty() && call.compiles() && call.records_command_line {
            added.extend(recorded_flags::as_in_plain_call(program, arguments));
        }
        // Our options must go before any `--`. If that is inside a response file, the file has to
        // be expanded.
        let arguments =
            if expanded.iter().any(|word| word == "--") { &expanded } else { arguments };
        let end = arguments.iter().position(|word| word == "--").unwrap_or(arguments.len());
        launch.command.args(&arguments[..end]).args(&added).args(&arguments[end..]);
        for file in runtime {
            // `-Xlinker` keeps an earlier `-x c` from applying to the runtime's object.
            launch.command.args((end == arguments.len()).then_some("-Xlinker")).arg(file?);
        }
        // Behind a compiler cache, ours would only double the work.
        let is_cached = self.config.objects.is_some() && launch.command.get_program() == program;
        if let Some(clang) = clang
            && is_compile
            && launch.side_reports.is_none()
            && (is_cached || distcc.is_some())
            && unit_flags::is_unit(&call)
        {
            launch.unit = Some(Unit { clang, call, arguments: arguments.to_vec(), added, distcc });
        }
        Ok(())
    }

    /// The compiler with its flags, for a backend of a module that was compiled this way.
    pub fn backend(&self, compile: &Compile) -> Result<Command> {
        let flags = Vec::from_iter(compile.flags.iter().map(|flag| flag.as_os_str().to_owned()));
        let call = ClangCall::parse(&[&flags[..], &["-c".into(), "module.bc".into()]].concat());
        let clang = self.identify(&compile.compiler)?;
        let (compiler, target) = (Some(&clang), &call.target(&clang.triple));
        let facts = &facts::gather(self.cache, self.config, compiler, target)?;
        let cx =
            Context { stage: &self.config.stage, program: &clang.path, compiler, target, facts };
        let plan = plan_backend(&call, &cx)?;
        let mut command = Command::new(&*clang.path);
        command.args(flags).args(self.resolver(&plan, &cx).arguments(&plan.arguments)?);
        Ok(command)
    }

    fn identify(&self, program: &Path) -> Result<Compiler> {
        compiler::identify_cached(program.as_os_str(), self.cache, &self.config.folder)
    }

    fn resolver<'a>(&'a self, plan: &'a Plan, cx: &Context<'a>) -> Resolver<'a> {
        let Context { stage, compiler, target, .. } = *cx;
        Resolver { cache: self.cache, stage, compiler, target, plan }
    }

    /// Logs the plan's events and prepares `launch` for it. Returns the arguments to add.
    fn carry_out(&self, plan: Plan, cx: &Context, launch: &mut Launch) -> Result<Vec<OsString>> {
        if let Some(reason) = plan.exemption {
            log::line(|| format!("no PGO flags for the next call: {reason}"));
        }
        plan.events.iter().try_for_each(|event| self.config.log(event))?;
        let resolver = self.resolver(&plan, cx);
        if plan.settings.is_some() {
            launch.command.envs(resolver.preload()?);
            launch.command.env(build_log::VARIABLE, &*self.config.build_log);
        }
        if cx.is_other_target() && cx.supports_target() {
            let inputs = cx.facts.static_inputs.clone();
            launch.side_reports = Some(SideReports::collect_from(&mut launch.command, inputs)?);
        }
        let added = resolver.arguments(&plan.arguments)?;
        let optional = plan.optional.iter().map(|optional| resolver.arguments(&optional.arguments));
        let optional = optional.collect::<Result<Vec<_>>>()?;
        launch.optional = plan.optional.into_iter().zip(optional).collect();
        launch.outputs = plan.outputs;
        Ok(added)
    }

    /// How this call compiles the code for `output`, so that a backend can do the same.
    fn describe_compile(
        &self,
        clang: &Compiler,
        call: &ClangCall,
        output: &Path,
    ) -> Result<Compile> {
        let options = backend_flags::for_backend(call);
        let flags = Vec::from_iter(options.iter().copied().flatten());
        // The folder is recorded only if needed, so that the object does not otherwise depend on
        // where it is compiled.
        let is_relative = |word: &&OsString| named_file(word).is_some_and(|it| it.1.is_relative());
        let needs_folder = call.splits_dwarf || flags.iter().any(is_relative);
        let identity = [&clang.version, &clang.triple].map(String::as_bytes);
        let must_agree =
            backend_flags::must_agree(&options).into_iter().map(|word| word.as_bytes());
        Ok(Compile {
            results_key: self.config.stage.results_key.clone(),
            llvm: clang.llvm,
            compiler: clang.path.clone(),
            code_generation: files::digest(identity.into_iter().chain(must_agree)),
            flags: flags.into_iter().map(|word| AnyPath(word.into())).collect(),
            folder: needs_folder.then(std::env::current_dir).transpose()?.map(AnyPath),
            dwo_stem: call.splits_dwarf.then(|| AnyPath(output.with_extension(""))),
        })
    }
}
