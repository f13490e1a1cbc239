//! One link: as the build gave it, and then again with the backends' objects.

use crate::backends::{self, BackendCommand};
use crate::compile::Compile;
use crate::inputs::{self, Edit, InputFile, Rewritten};
use crate::linked_file::LinkedFile;
use crate::linker_call::LinkerCall;
use crate::resolution::Resolution;
use crate::thin_link::{ImportLimit, ThinLink, Unit};
use crate::{replacement, script};
use anyhow::{Context, Result, ensure};
use memchr::memmem;
use pgokit_protocol::lto::{ModuleId, Summary};
use pgokit_protocol::{log, section};
use pgokit_system::{files, process, response, text};
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};

/// Longer command lines go through a response file. Linux allows at least this much.
const MOST_ARGUMENT_BYTES: usize = 100_000;
/// Any larger input is no linker script.
const MOST_SCRIPT_BYTES: usize = 1 << 22;

pub struct Link<'a> {
    pub linker: &'a Path,
    pub arguments: &'a [OsString],
    /// A folder for this link's own files.
    pub scratch: &'a Path,
    /// For each object that the linker gets.
    pub edit: Option<Edit>,
    pub lto: Option<ThinLto<'a>>,
    /// Takes what the user should know at the end of the build.
    pub remark: &'a dyn Fn(&str),
}

pub struct ThinLto<'a> {
    /// Only objects with this [`Compile::stage`] take part.
    pub stage: &'a str,
    /// How the compiler's driver has just compiled the objects in [`Link::scratch`].
    pub fresh: Option<&'a Compile>,
    pub limit: ImportLimit,
    /// A folder that all links of the build share.
    pub shared: &'a Path,
    pub backend: BackendCommand<'a>,
}

/// The object that takes the place of each native one, and that one's bytes.
type Replacements<'a> = HashMap<ModuleId, (&'a [u8], Vec<u8>)>;

impl Link<'_> {
    /// Ends as the plain link does, and prints its diagnostics. A failure of LTO is only a remark.
    pub fn run(&self) -> Result<ExitStatus> {
        let call = LinkerCall::parse(self.arguments);
        let files = inputs::open(&call);
        let mut outcome = self.link_plainly(&call, &files, Stdio::inherit())?;
        if let Some(lto) = &self.lto
            && outcome.status.success()
            && let Some(plain) = LinkedFile::read(&call.output)
        {
            let without_lto = |cause: anyhow::Error| {
                let name = call.output.display();
                (self.remark)(&format!("{name} was linked without LTO, since {cause:#}"));
            };
            let replacements = self.run_backends(lto, &call, &files, &plain).map_err(without_lto);
            if let Some(replacements) = replacements.ok().filter(|found| !found.is_empty()) {
                outcome = match self.link_again(&call, &files, &plain, &replacements) {
                    Ok(again) => again,
                    Err(cause) => {
                        without_lto(cause);
                        self.link_plainly(&call, &files, Stdio::null())?
                    }
                };
            }
        }
        std::io::stdout().write_all(&outcome.stdout)?;
        Ok(outcome.status)
    }

    fn link_plainly(
        &self,
        call: &LinkerCall,
        files: &[InputFile],
        stderr: Stdio,
    ) -> Result<Output> {
        match self.edit {
            Some(edit) => {
                self.link(call, &inputs::rewrite(call, files, self.scratch, edit)?, stderr)
            }
            None => self.run_linker(self.arguments, stderr),
        }
    }

    fn run_backends<'a>(
        &self,
        lto: &ThinLto,
        call: &LinkerCall,
        files: &'a [InputFile],
        plain: &LinkedFile,
    ) -> Result<Replacements<'a>> {
        if plain.notes.len() < 2 {
            return Ok(Replacements::new());
        }
        let named = Vec::from_iter(call.scripts.iter().filter_map(|path| inputs::map(path)));
        let is_text = |bytes: &&[u8]| bytes.len() <= MOST_SCRIPT_BYTES && !bytes.contains(&0);
        let implicit = files.iter().filter(|file| !file.is_archive()).map(|file| &*file.bytes);
        let scripts = Vec::from_iter(named.iter().map(|it| &**it).chain(implicit.filter(is_text)));
        ensure!(
            !scripts.iter().any(|script| script::places_by_file(script)),
            "its linker script may place code by the object that it is in"
        );
        lto.fresh.inspect(|compile| compile.remove_old_dwo_files());
        let compile_of = |file: &InputFile, bytes: &[u8]| match file.path.starts_with(self.scratch)
        {
            true => lto.fresh.cloned(),
            false => Compile::of_object(bytes),
        };
        let resolution = Resolution::new(call, files, &scripts, plain, compile_of);
        if let Some(first) = resolution.edited.first() {
            (self.remark)(&format!(
                "{first} was changed after it was compiled, and so is linked as it is, without LTO"
            ));
        }
        let summaries = Vec::from_iter(resolution.modules.iter().map(|module| {
            let compile = module.compile.as_ref().filter(|compile| compile.stage == lto.stage)?;
            Some((compile, section::read::<Summary>(module.bytes).ok()?.pop()?))
        }));
        let units = resolution.modules.iter().zip(&summaries).enumerate();
        let units = BTreeMap::from_iter(units.filter_map(|(number, (module, found))| {
            found.as_ref().map(|(compile, summary)| (number, Unit::new(module, compile, summary)))
        }));
        let (with_bitcode, thin_link) = (units.len(), ThinLink::new(&resolution, units));
        let jobs = thin_link.jobs(lto.limit);
        log::line(|| {
            let (name, all, backends) = (call.output.display(), plain.notes.len(), jobs.len());
            format!(
                "thin link of {name}: {all} modules, {with_bitcode} with bitcode, {backends} backends"
            )
        });
        let objects = backends::run(&jobs, &resolution.modules, lto.shared, lto.backend)?;
        let conform = |(&(unit, _), object): (&(&Unit, _), Vec<u8>)| {
            let module = unit.module;
            let is_resolved = |name: &[u8]| resolution.is_resolved(name);
            let replacement = replacement::conform(&object, &module.object, is_resolved)
                .with_context(|| format!("{} cannot be replaced", module.name))?;
            Ok((module.id, replacement))
        };
        let mut conformed: HashMap<_, _> =
            jobs.iter().zip(objects).map(conform).collect::<Result<_>>()?;
        let with_native = resolution
            .modules
            .iter()
            .filter_map(|module| Some((module.id, (module.bytes, conformed.remove(&module.id)?))));
        Ok(with_native.collect())
    }

    fn link_again(
        &self,
        call: &LinkerCall,
        files: &[InputFile],
        plain: &LinkedFile,
        replacements: &Replacements,
    ) -> Result<Output> {
        let mut by_size: HashMap<usize, Vec<_>> = HashMap::new();
        for pair in replacements.values() {
            by_size.entry(pair.0.len()).or_default().push(pair);
        }
        let replace = |part: &[u8]| {
            let mut candidates = by_size.get(&part.len()).into_iter().flatten();
            let replacement = candidates.find(|(native, _)| *native == part).map(|(_, new)| new);
            let edited = self.edit.and_then(|edit| edit(replacement.map_or(part, Vec::as_slice)));
            edited.or_else(|| replacement.cloned())
        };
        let rewritten = inputs::rewrite(call, files, self.scratch, replace)?;
        let outcome = self.link(call, &rewritten, Stdio::piped())?;
        let complaints = text::last_lines(&outcome.stderr, 3);
        ensure!(outcome.status.success(), "the linker failed with it: {complaints}");
        let linked = LinkedFile::read(&call.output).context("the linker wrote nothing with it")?;
        linked.check_against(plain, &replacements.keys().copied().collect()).context("with it")?;
        Ok(outcome)
    }

    /// Where the linker names a copy, the build is told of the original.
    fn link(&self, call: &LinkerCall, rewritten: &Rewritten, stderr: Stdio) -> Result<Output> {
        let bytes: usize = rewritten.arguments.iter().map(|word| word.len() + 1).sum();
        let mut outcome = if bytes <= MOST_ARGUMENT_BYTES {
            self.run_linker(&rewritten.arguments, stderr)?
        } else {
            let file = self.scratch.join("arguments");
            files::write(&file, &response::quote_for_gnu(&rewritten.arguments))?;
            self.run_linker(&[process::joined("@", file)], stderr)?
        };
        outcome.stdout = with_original_names(outcome.stdout, &rewritten.copies, false);
        for (file, is_for_make) in [(&call.map, false), (&call.dependency_file, true)] {
            if let Some(file) = file.as_ref().filter(|file| file.is_file()) {
                let text = with_original_names(files::read(file)?, &rewritten.copies, is_for_make);
                files::deliver(file, &text)?;
            }
        }
        Ok(outcome)
    }

    fn run_linker(&self, arguments: &[OsString], stderr: Stdio) -> Result<Output> {
        let mut command = Command::new(self.linker);
        process::log_command(command.args(arguments).stdin(Stdio::inherit()).stderr(stderr));
        command.output().with_context(|| format!("cannot start {}", self.linker.display()))
    }
}

fn with_original_names(text: Vec<u8>, copies: &[(PathBuf, PathBuf)], is_for_make: bool) -> Vec<u8> {
    let Some(folder) = copies.first().and_then(|(copy, _)| copy.parent()?.parent()) else {
        return text;
    };
    let spelled = |path: &Path| -> Vec<u8> {
        let escaped = |byte: &u8| match byte {
            b' ' | b'#' if is_for_make => vec![b'\\', *byte],
            b'$' if is_for_make => vec![b'$', b'$'],
            _ => vec![*byte],
        };
        path.as_os_str().as_bytes().iter().flat_map(escaped).collect()
    };
    let names =
        Vec::from_iter(copies.iter().map(|(copy, original)| (spelled(copy), spelled(original))));
    let (mut result, mut done) = (Vec::new(), 0);
    for start in memmem::find_iter(&text, &spelled(folder)) {
        if let Some((copy, original)) =
            names.iter().find(|(copy, _)| text[start..].starts_with(copy))
        {
            result.extend(text[done..start].iter().chain(original));
            done = start + copy.len();
        }
    }
    result.extend(&text[done..]);
    result
}
