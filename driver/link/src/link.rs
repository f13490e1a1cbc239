//! Runs one link: first with the build's own objects (the plain link), and then again with the
//! backends'. Both have the allocator, if there is one.

use crate::allocator::{self, Allocator};
use crate::inputs::{self, Edit, InputFile, Rewritten};
use crate::linked_file::LinkedFile;
use crate::linker_call::LinkerCall;
use crate::thin_lto::{Replacement, ThinLto};
use anyhow::{Context, Result, ensure};
use memchr::memmem;
use pgokit_system::{files, process, response, text};
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};

/// Longer command lines go through a response file. Linux allows at least this much.
const MAX_ARGUMENT_BYTES: usize = 100_000;

/// These flags make a linker drop the notes that tell which modules it has linked.
const STRIPPING: [&str; 6] =
    ["-s", "-S", "--strip-all", "-strip-all", "--strip-debug", "-strip-debug"];

pub struct Link<'a> {
    pub linker: &'a Path,
    pub arguments: &'a [OsString],
    /// A folder for this link's own files.
    pub scratch: &'a Path,
    /// Is applied to each object before the linker reads it.
    pub edit: Option<Edit>,
    pub allocator: Option<Allocator<'a>>,
    /// Is called with the program and the cause, if the allocator cannot be added.
    pub without_allocator: &'a dyn Fn(&Path, &str),
    pub lto: Option<ThinLto<'a>>,
}

impl Link<'_> {
    /// Returns the exit status of the plain link, and prints its diagnostics. If LTO fails, that is
    /// only reported as a remark.
    pub fn run(&self) -> Result<ExitStatus> {
        let (call, mut outcome) = self.first_link()?;
        let files = inputs::open(&call);
        if let Some(lto) = &self.lto
            && outcome.status.success()
        {
            match self.link_with_lto(lto, &call, &files) {
                Ok(again) => outcome = again.unwrap_or(outcome),
                Err(cause) => {
                    let name = call.output.display();
                    (lto.remark)(&format!("{name} was linked without LTO, since {cause:#}"));
                    outcome = self.link_with(&call, &files, &[], Stdio::null())?;
                }
            }
        }
        std::io::stdout().write_all(&outcome.stdout)?;
        Ok(outcome.status)
    }

    /// Links with the allocator if it can, and otherwise as the build gave it.
    fn first_link(&self) -> Result<(LinkerCall, Output)> {
        let call = LinkerCall::parse(self.arguments);
        let files = inputs::open(&call);
        if let Some(allocator) = &self.allocator {
            let attempt = allocator.add_to(&call, &files).and_then(|edited| {
                let outcome = self.link_or_fail(&edited, &inputs::open(&edited), &[])?;
                allocator::check_program(&edited.output).map(|()| (edited, outcome))
            });
            match attempt {
                Ok((edited, outcome)) => {
                    std::io::stderr().write_all(&outcome.stderr)?;
                    return Ok((edited, outcome));
                }
                Err(cause) => (self.without_allocator)(&call.output, &format!("{cause:#}")),
            }
        }
        let outcome = self.link_with(&call, &files, &[], Stdio::inherit())?;
        Ok((call, outcome))
    }

    /// Runs after the plain link. Returns `None` if that link's output is final. A link that strips
    /// is first done without stripping, so that its notes can be read.
    fn link_with_lto(
        &self,
        lto: &ThinLto,
        call: &LinkerCall,
        files: &[InputFile],
    ) -> Result<Option<Output>> {
        let mut arguments = call.arguments.clone();
        arguments.retain(|word| !STRIPPING.iter().any(|flag| word == flag));
        if arguments.len() == call.arguments.len() {
            return Ok(self.link_checked(lto, call, files)?.map(|(outcome, _)| outcome));
        }
        let allocator_symbols = call.allocator_symbols.clone();
        let unstripped =
            LinkerCall { is_edited: true, allocator_symbols, ..LinkerCall::parse(&arguments) };
        let unstripped_files = inputs::open(&unstripped);
        self.link_or_fail(&unstripped, &unstripped_files, &[])?;
        let checked = self.link_checked(lto, &unstripped, &unstripped_files)?;
        self.link_or_fail(call, files, &checked.map_or(Vec::new(), |(_, found)| found)).map(Some)
    }

    /// Reads the plain link's output. If there are objects to replace, links again and checks the
    /// result.
    fn link_checked<'a>(
        &self,
        lto: &ThinLto,
        call: &LinkerCall,
        files: &'a [InputFile],
    ) -> Result<Option<(Output, Vec<Replacement<'a>>)>> {
        let Some(plain) = LinkedFile::read(&call.output) else { return Ok(None) };
        let replacements = lto.replacements(call, files, &plain)?;
        if replacements.is_empty() {
            return Ok(None);
        }
        let outcome = self.link_or_fail(call, files, &replacements)?;
        let linked = LinkedFile::read(&call.output).context("the linker wrote nothing with it")?;
        linked.check_against(&plain, &replacements.iter().map(|it| it.module).collect())?;
        Ok(Some((outcome, replacements)))
    }

    fn link_or_fail(
        &self,
        call: &LinkerCall,
        files: &[InputFile],
        replacements: &[Replacement],
    ) -> Result<Output> {
        let outcome = self.link_with(call, files, replacements, Stdio::piped())?;
        let stderr = text::last_lines(&outcome.stderr, 3);
        ensure!(outcome.status.success(), "the linker failed with it: {stderr}");
        Ok(outcome)
    }

    fn link_with(
        &self,
        call: &LinkerCall,
        files: &[InputFile],
        replacements: &[Replacement],
        stderr: Stdio,
    ) -> Result<Output> {
        let replace = |part: &[u8]| {
            let replacement = replacements.iter().find(|it| it.native == part).map(|it| &it.object);
            let edited = self.edit.and_then(|edit| edit(replacement.map_or(part, Vec::as_slice)));
            edited.or_else(|| replacement.cloned())
        };
        self.link(call, &inputs::rewrite(call, files, self.scratch, replace)?, stderr)
    }

    /// Runs the linker. In its output, map file and dependency file, the paths of our copies are
    /// changed back to those of the originals.
    fn link(&self, call: &LinkerCall, rewritten: &Rewritten, stderr: Stdio) -> Result<Output> {
        let bytes: usize = rewritten.arguments.iter().map(|word| word.len() + 1).sum();
        let outcome = if rewritten.copies.is_empty() && !call.is_edited {
            self.run_linker(self.arguments, stderr)
        } else if bytes <= MAX_ARGUMENT_BYTES {
            self.run_linker(&rewritten.arguments, stderr)
        } else {
            let file = self.scratch.join("arguments");
            files::write(&file, &response::quote_for_gnu(&rewritten.arguments))?;
            self.run_linker(&[process::joined("@", file)], stderr)
        };
        for (copy, _) in &rewritten.copies {
            // A build may have hundreds of links, so free the space now. Anything left is removed
            // when the build ends.
            let _ = std::fs::remove_file(copy);
        }
        let mut outcome = outcome?;
        outcome.stdout = with_original_names(outcome.stdout, &rewritten.copies, false);
        for (file, is_for_make) in [(&call.map, false), (&call.dependency_file, true)] {
            let Some(file) = file else { continue };
            if !rewritten.copies.is_empty() && file.is_file() {
                let text = with_original_names(files::read(file)?, &rewritten.copies, is_for_make);
                files::write_output(file, &text)?;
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
        let found = names.iter().find(|(copy, _)| text[start..].starts_with(copy));
        if let Some((copy, original)) = found {
            result.extend(text[done..start].iter().chain(original));
            done = start + copy.len();
        }
    }
    result.extend(&text[done..]);
    result
}
