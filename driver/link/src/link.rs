//! One link: as the build gave it, and then again with the backends' objects.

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
const MOST_ARGUMENT_BYTES: usize = 100_000;

pub struct Link<'a> {
    pub linker: &'a Path,
    pub arguments: &'a [OsString],
    /// A folder for this link's own files.
    pub scratch: &'a Path,
    /// For each object that the linker gets.
    pub edit: Option<Edit>,
    pub lto: Option<ThinLto<'a>>,
}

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
                (lto.remark)(&format!("{name} was linked without LTO, since {cause:#}"));
            };
            let replacements = lto.replacements(&call, &files, &plain).map_err(without_lto);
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

    fn link_again(
        &self,
        call: &LinkerCall,
        files: &[InputFile],
        plain: &LinkedFile,
        replacements: &[Replacement],
    ) -> Result<Output> {
        let replace = |part: &[u8]| {
            let replacement = replacements.iter().find(|it| it.native == part).map(|it| &it.object);
            let edited = self.edit.and_then(|edit| edit(replacement.map_or(part, Vec::as_slice)));
            edited.or_else(|| replacement.cloned())
        };
        let rewritten = inputs::rewrite(call, files, self.scratch, replace)?;
        let outcome = self.link(call, &rewritten, Stdio::piped())?;
        let complaints = text::last_lines(&outcome.stderr, 3);
        ensure!(outcome.status.success(), "the linker failed with it: {complaints}");
        let linked = LinkedFile::read(&call.output).context("the linker wrote nothing with it")?;
        linked.check_against(plain, &replacements.iter().map(|it| it.module).collect())?;
        Ok(outcome)
    }

    /// Where the linker names a copy, the build is told of the original.
    fn link(&self, call: &LinkerCall, rewritten: &Rewritten, stderr: Stdio) -> Result<Output> {
        let bytes: usize = rewritten.arguments.iter().map(|word| word.len() + 1).sum();
        let outcome = if bytes <= MOST_ARGUMENT_BYTES {
            self.run_linker(&rewritten.arguments, stderr)
        } else {
            let file = self.scratch.join("arguments");
            files::write(&file, &response::quote_for_gnu(&rewritten.arguments))?;
            self.run_linker(&[process::joined("@", file)], stderr)
        };
        for (copy, _) in &rewritten.copies {
            // A build may have hundreds of links. What is left goes at its end.
            let _ = std::fs::remove_file(copy);
        }
        let mut outcome = outcome?;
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
