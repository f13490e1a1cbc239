//! What is left to do with a compiler's output once the call has succeeded.

use super::call::absolute;
use super::{layout, strippable};
use crate::brief::{Brief, Event};
use anyhow::{Context, Result};
use pgokit_link::Compile;
use pgokit_protocol::applied::ModuleReport;
use pgokit_protocol::section::Record;
use pgokit_system::files;
use std::path::{Path, PathBuf};

pub struct Unfinished {
    pub path: PathBuf,
    pub kind: Kind,
}

pub enum Kind {
    /// With how it was compiled, if it may hold bitcode for our LTO.
    Object(Option<Compile>),
    /// A program or a shared library.
    Linked { has_dwp: bool },
    /// A Rust `staticlib`, whose crates may hold bitcode for the LTO of the build's programs.
    StaticLibrary { has_our_bitcode: bool },
}

impl Unfinished {
    pub fn finish(&self, brief: &Brief) -> Result<()> {
        let path = &*self.path;
        // The output may be a device, or missing after a call that only prints.
        if !path.is_file() {
            return Ok(());
        }
        let has_reports = match &self.kind {
            Kind::Object(compile) => rewrite(path, compile.as_ref()),
            Kind::Linked { has_dwp } => finish_linked(brief, path, *has_dwp),
            Kind::StaticLibrary { has_our_bitcode: false } => rewrite(path, None),
            Kind::StaticLibrary { .. } => {
                strippable::remove_sections(path, &[".llvmbc", ".llvmcmd"])
                    .and_then(|()| rewrite(path, None))
            }
        };
        if has_reports
            .with_context(|| format!("{} keeps pgokit's data even when stripped", path.display()))?
        {
            brief.log(&Event::Marked(absolute(path)?))?;
        }
        Ok(())
    }
}

/// Gives whether the file has reports of the profile-use pass.
fn rewrite(path: &Path, compile: Option<&Compile>) -> Result<bool> {
    let mut bytes = files::read(path)?;
    let has_reports = memchr::memmem::find(&bytes, ModuleReport::SECTION.as_bytes()).is_some();
    if strippable::rename(&mut bytes, &strippable::SECTIONS) {
        compile.iter().try_for_each(|compile| compile.seal(&mut bytes))?;
        // A compiler cache may share the old file through a hard link.
        files::replace_content(path, &bytes)?;
    }
    Ok(has_reports)
}

fn finish_linked(brief: &Brief, path: &Path, has_dwp: bool) -> Result<bool> {
    let reports = strippable::finish_linked(path)?;
    let saved = brief.stage.removed_reports_file(&absolute(path)?);
    if !reports.removed.is_empty() || saved.exists() {
        files::write(&saved, &reports.removed)?;
    }
    layout::apply(brief, path, has_dwp)?;
    Ok(reports.were_there)
}
