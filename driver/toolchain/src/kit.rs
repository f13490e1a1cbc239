//! The cache folder, and the plugin that is built in it on first use.

use crate::compiler::{Compiler, Role};
use crate::llvm::{self, PLUGIN_VERSIONS};
use crate::{files, text};
use anyhow::{Context, Result, bail, ensure};
use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Takes a line of progress or a warning. Only the command itself prints.
pub type Notify<'a> = &'a dyn Fn(&str);

#[derive(Clone, Copy)]
pub struct EmbeddedFile {
    pub bytes: &'static [u8],
    pub digest: &'static str,
}

/// What the command carries within it.
#[derive(Clone, Copy)]
pub struct Embedded {
    /// The Rust part of the plugin, a shared library for every LLVM version.
    pub passes: EmbeddedFile,
    /// The C++ source that joins it to one LLVM version.
    pub shim: EmbeddedFile,
    /// The object file that instrumented programs link.
    pub runtime: EmbeddedFile,
    /// The same for shared libraries, which must leave `pthread_create` alone.
    pub library_runtime: EmbeddedFile,
}

/// The embedded files and the cache that they are unpacked into. Each path in the cache is named
/// after all that its content depends on, and appears whole, so that reading needs no lock.
#[derive(Clone)]
pub struct Kit {
    pub(crate) embedded: Embedded,
    pub(crate) cache: PathBuf,
}

impl Kit {
    pub fn new(embedded: Embedded) -> Result<Self> {
        let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let cache = set("PGOKIT_CACHE_DIR")
            .or_else(|| Some(set("XDG_CACHE_HOME").filter(|dir| dir.is_absolute())?.join("pgokit")))
            .or_else(|| Some(env::home_dir()?.join(".cache/pgokit")))
            .context("there is no home folder to keep a cache in; set PGOKIT_CACHE_DIR")?;
        let cache = std::path::absolute(cache)?;
        files::create_folder(&cache).context("set PGOKIT_CACHE_DIR to a folder you can write")?;
        Ok(Self { embedded, cache })
    }

    pub fn cache_folder(&self) -> &Path {
        &self.cache
    }

    /// Differs between any two builds of pgokit that could compile a program differently.
    pub fn identity(&self) -> String {
        let Embedded { passes, shim, runtime, .. } = self.embedded;
        files::digest([env!("CARGO_PKG_VERSION"), passes.digest, shim.digest, runtime.digest])
    }

    fn plugin_location(&self, major: u32) -> PathBuf {
        let Embedded { passes, shim, .. } = self.embedded;
        let folder = self.cache.join("plugins").join(files::digest([passes.digest, shim.digest]));
        folder.join(format!("pgokit-llvm-{major}.so"))
    }

    /// Fails, with the cause and the mend, unless the plugin for `major` exists or can be built.
    pub fn check_plugin(&self, major: u32) -> Result<()> {
        let (oldest, newest) = PLUGIN_VERSIONS.into_inner();
        ensure!(
            PLUGIN_VERSIONS.contains(&major),
            "the plugin needs LLVM {oldest} to {newest}, not {major}"
        );
        if !self.plugin_location(major).exists() {
            headers(major)?;
            cxx_compiler(major)?;
        }
        Ok(())
    }

    /// The plugin for LLVM `major`, without settings: it offers its passes by name only.
    pub fn plugin(&self, major: u32, notify: Notify) -> Result<PathBuf> {
        let plugin = self.plugin_location(major);
        if plugin.exists() {
            return Ok(plugin);
        }
        self.check_plugin(major)?;
        let shim = self.shim_object(major, notify)?;
        let passes = plugin.with_file_name("libpgokit_passes.so");
        let _lock = files::lock(plugin.parent().unwrap_or(&self.cache))?;
        if !plugin.exists() {
            files::write_once(&passes, self.embedded.passes.bytes)?;
            let mut link = Command::new(cxx_compiler(major)?);
            link.arg("-shared").args([&shim, &passes]);
            produce(link, &plugin)?;
        }
        Ok(plugin)
    }

    fn shim_object(&self, major: u32, notify: Notify) -> Result<PathBuf> {
        let folder =
            self.cache.join("shims").join(format!("{}-{major}", self.embedded.shim.digest));
        let object = folder.join("shim.o");
        let _lock = files::lock(&folder)?;
        if !object.exists() {
            notify(&format!("building the plugin for LLVM {major}, on this first use only"));
            let source = folder.join("shim.cpp");
            files::write_once(&source, self.embedded.shim.bytes)?;
            let mut compile = Command::new(cxx_compiler(major)?);
            compile.args(["-std=c++17", "-O0", "-fPIC", "-fno-rtti", "-fno-exceptions", "-w"]);
            compile.arg("-I").arg(headers(major)?).arg("-c").arg(source);
            produce(compile, &object)?;
        }
        Ok(object)
    }

    /// The plugin for `compiler`, once that has been seen to load it. A compiler that is linked
    /// statically, for one, has no symbols to offer.
    pub fn plugin_for(&self, compiler: &Compiler, notify: Notify) -> Result<PathBuf> {
        let plugin = self.plugin(compiler.llvm, notify)?;
        let proof = plugin.with_file_name(format!("loads-in-{}", compiler.identity()));
        if proof.exists() {
            return Ok(plugin);
        }
        let scratch = tempfile::tempdir().context("cannot create a temporary folder")?;
        files::link_once(&plugin, &scratch.path().join("plugin.so"))?;
        let mut trial = Command::new(&*compiler.path);
        if compiler.role == Role::Rustc {
            let argument = crate::wrap::joined("-Zllvm-plugins=", scratch.path().join("plugin.so"));
            trial
                .env("RUSTC_BOOTSTRAP", "1")
                .args(["--crate-type=lib", "--emit=obj"])
                .arg(argument);
        } else {
            trial.arg(crate::wrap::joined("-fpass-plugin=", &plugin)).args(["-c", "-xc"]);
        }
        run(trial.args(["-", "-o"]).arg(scratch.path().join("empty.o")))
            .context("it refuses the plugin")?;
        files::write(&proof, b"")?;
        Ok(plugin)
    }
}

fn headers(major: u32) -> Result<PathBuf> {
    llvm::headers(major).with_context(|| {
        let mend = llvm::install(&[format!("llvm-{major}-dev")]);
        format!("the headers of LLVM {major} were not found; {mend}")
    })
}

fn cxx_compiler(major: u32) -> Result<PathBuf> {
    let names = [&format!("clang++-{major}"), "c++", "g++", "clang++"];
    names.into_iter().find_map(files::which).with_context(|| {
        let mend = llvm::install(&[format!("clang-{major}")]);
        format!("no C++ compiler was found to build the plugin with; {mend}")
    })
}

fn produce(mut command: Command, output: &Path) -> Result<()> {
    let draft = files::draft_for(output, 0o666)?.into_temp_path();
    run(command.arg("-o").arg(&draft)).context("the plugin could not be built")?;
    draft.persist(output).with_context(|| format!("cannot write {}", output.display()))
}

/// Runs a tool of ours outside any session, and turns its complaints into the error.
pub fn run(command: &mut Command) -> Result<()> {
    crate::session::leave(command);
    let name = command.get_program().display().to_string();
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("cannot start {name}"))?;
    if !output.status.success() {
        bail!("{name} failed ({}): {}", output.status, text::last_lines(&output.stderr, 12));
    }
    Ok(())
}
