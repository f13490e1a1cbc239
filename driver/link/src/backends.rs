//! Runs the ThinLTO backends of a link, each at most once.
//!
//! All links of a build share one folder. It holds each module's bitcode, and a subfolder for each
//! backend, named after a digest of everything that the backend's result depends on.

use crate::compile::Compile;
use crate::jobserver::{self, cores};
use crate::resolution::Module;
use crate::thin_link::Unit;
use anyhow::{Context, Result, anyhow, bail};
use pgokit_protocol::lto::{BackendJob, Bitcode, JOB_EXTENSION};
use pgokit_protocol::section;
use pgokit_system::{files, process};
use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Returns the compiler command, with its flags, for the backend of a module that was compiled this
/// way.
pub type BackendCommand<'a> = &'a (dyn Fn(&Compile) -> Result<Command> + Sync);

/// Other machines that can run backends.
#[derive(Clone, Copy)]
pub struct Workers<'a> {
    /// How many they can run at once.
    pub slots: usize,
    pub compile: RemoteCompile<'a>,
}

/// Runs the command on the first of these files, whose paths start at the shared folder. Returns
/// the object, or `None` if the backend has to run here.
pub type RemoteCompile<'a> = &'a (dyn Fn(&Command, &[PathBuf]) -> Option<Vec<u8>> + Sync);

const ERROR_FILE: &str = "error";

/// Adapts the optimization pipeline to a module that has already been through its pre-link half.
const LLVM_OPTIONS: [&str; 3] = [
    // Lets indirect call promotion find local functions by their names from before ThinLTO promoted
    // them to globals.
    "-icp-lto",
    // These two passes have already run in the compile.
    "-disable-preinline",
    "-disable-memop-opt",
];

struct Backend<'a> {
    unit: &'a Unit<'a>,
    job: Vec<u8>,
    folder: PathBuf,
    /// The bitcode files that it imports from.
    imports: Vec<PathBuf>,
    /// Set if it reads and writes nothing outside the shared folder.
    workers: Option<Workers<'a>>,
}

/// Lets a new build try the backends again that failed in an earlier one.
pub fn forget_failures(shared: &Path) {
    files::entries(shared).for_each(|folder| drop(std::fs::remove_file(folder.join(ERROR_FILE))));
}

/// Returns the object of each job. `modules` must include every module that the jobs name.
pub fn run(
    jobs: &[(&Unit, BackendJob)],
    modules: &[Module],
    shared: &Path,
    command: BackendCommand,
    workers: Option<Workers>,
) -> Result<Vec<Vec<u8>>> {
    let mut backends = Vec::new();
    let mut needed = HashSet::new();
    for (unit, job) in jobs {
        let encoded = section::encode(job);
        let folder = shared.join(files::digest([&encoded, &serde_json::to_vec(unit.compile)?]));
        let _not_run_yet = files::touch(&folder);
        let imports = job.imports.iter().map(|it| it.module.bitcode_file().into()).collect();
        let is_portable = unit.compile.folder.is_none() && job.allocator.is_none();
        let workers = if is_portable { workers } else { None };
        backends.push(Backend { unit, job: encoded, folder, imports, workers });
        needed.extend(job.imports.iter().map(|import| import.module).chain([job.module]));
    }
    for module in modules.iter().filter(|module| needed.contains(&module.id)) {
        extract_bitcode(module, &shared.join(module.id.bitcode_file()))?;
    }
    let mut order = Vec::from_iter(backends.iter().filter(|backend| !backend.is_done()));
    order.sort_by_key(|backend| Reverse(backend.unit.module.bytes.len()));
    // A backend that another link is running is skipped on the first pass, and waited for on the
    // second.
    let attempts = [false, true].iter().flat_map(|&waits| order.iter().map(move |it| (it, waits)));
    let width = workers.map_or(0, |workers| workers.slots).max(cores());
    jobserver::run(shared, width, &Vec::from_iter(attempts), |(backend, waits)| {
        if let Err(error) = backend.run_once(*waits, command) {
            // If even this cannot be written, the missing object fails the link's LTO below.
            let _ = files::write(&backend.error_file(), format!("{error:#}").as_bytes());
        }
    });
    let failure = |backend: &Backend| format!("the backend of {} failed", backend.unit.module.name);
    backends.iter().map(|backend| backend.result().with_context(|| failure(backend))).collect()
}

fn extract_bitcode(module: &Module, file: &Path) -> Result<()> {
    if files::touch(file).is_ok() {
        return Ok(());
    }
    match section::read(module.bytes).ok().and_then(|mut records| records.pop()) {
        Some(Bitcode(bitcode)) => files::write_once(file, &bitcode),
        None => bail!("{} has lost its bitcode", module.name),
    }
}

impl Backend<'_> {
    fn object_file(&self) -> PathBuf {
        self.folder.join("done.o")
    }

    fn error_file(&self) -> PathBuf {
        self.folder.join(ERROR_FILE)
    }

    fn is_done(&self) -> bool {
        // Compiling the module again removes the `.dwo` files of its backends.
        let is_whole = || self.dwo_file().is_none_or(|dwo| dwo.exists());
        self.object_file().exists() && is_whole() || self.error_file().exists()
    }

    fn dwo_file(&self) -> Option<PathBuf> {
        let dwo = self.unit.compile.dwo_file(&files::digest([&self.job]))?;
        let folder = self.unit.compile.folder.as_deref().unwrap_or(&self.folder);
        self.unit.summary.has_debug_info.then(|| folder.join(dwo))
    }

    fn result(&self) -> Result<Vec<u8>> {
        match std::fs::read_to_string(self.error_file()) {
            Ok(error) => Err(anyhow!(error)),
            Err(_) => files::read(&self.object_file()),
        }
    }

    fn run_once(&self, waits: bool, command: BackendCommand) -> Result<()> {
        files::create_folder(&self.folder)?;
        let lock = File::create(self.folder.join("lock"))?;
        if waits {
            lock.lock()?;
        } else if lock.try_lock().is_err() {
            return Ok(());
        }
        if self.is_done() { Ok(()) } else { self.compile(command(self.unit.compile)?) }
    }

    fn compile(&self, mut command: Command) -> Result<()> {
        let (compile, input) = (self.unit.compile, self.folder.join("module.bc"));
        files::link_once(&Path::new("..").join(self.unit.module.id.bitcode_file()), &input)?;
        files::write(&input.with_extension(JOB_EXTENSION), &self.job)?;
        command.current_dir(compile.folder.as_deref().unwrap_or(&self.folder));
        command.args(LLVM_OPTIONS.iter().flat_map(|option| ["-mllvm", option]));
        if self.unit.summary.has_debug_info
            && let Some(dwo) = compile.dwo_file(&files::digest([&self.job]))
        {
            for option in ["-split-dwarf-file", "-split-dwarf-output"] {
                command.args(["-Xclang", option, "-Xclang"]).arg(&dwo);
            }
        }
        // The compile has already printed the warnings, and front-end flags are unused here.
        command.args(["-w", "-Qunused-arguments", "-c", "-x", "ir"]);
        let own = Path::new(files::file_name(&self.folder)).join(files::file_name(&input));
        let inputs =
            [&[own.clone(), own.with_extension(JOB_EXTENSION)], &self.imports[..]].concat();
        if let Some(object) = self.workers.and_then(|it| (it.compile)(&command, &inputs)) {
            return files::write(&self.object_file(), &object);
        }
        let temporary = input.with_extension("o");
        process::run(command.arg(&input).arg("-o").arg(&temporary))?;
        Ok(std::fs::rename(temporary, self.object_file())?)
    }
}
