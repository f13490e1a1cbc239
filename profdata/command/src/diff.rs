//! `profdata diff`: has a profile gone stale?

use super::kinds::KindOptions;
use super::messages::warn_of;
use super::names;
use super::subcommand::{INSTR, Subcommand, for_other_kind};
use crate::comparison::{self, Change, Diff, Flip, Function, Naming, Place};
use pgokit_io::printable;
use pgokit_profdata::{Error, ErrorKind, Merge, Profile, Result, write_output};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub(super) struct Options {
    /// The profile in use
    old: PathBuf,
    /// A fresh profile, or a folder of raw ones
    new: PathBuf,
    /// The file to write
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Maximum lines in each list, or 0 for all; JSON is never truncated
    #[arg(long, value_name = "N", default_value_t = 20)]
    topn: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Demangle C++ and Rust names
    #[arg(long)]
    demangle: bool,
    /// The instrumented program that wrote NEW, whose shapes identify its branches; may be repeated
    #[arg(long, value_name = "BINARY", help_heading = INSTR)]
    program: Vec<PathBuf>,
    #[command(flatten)]
    kind: KindOptions,
}

impl Subcommand for Options {
    fn output(&self) -> &Path {
        &self.output
    }

    fn protected(&self) -> Vec<&Path> {
        [&self.old, &self.new].into_iter().chain(&self.program).map(PathBuf::as_path).collect()
    }

    fn why_ignored(&self, option: &clap::Arg) -> Option<&'static str> {
        match option.get_long()? {
            "topn" if self.json => Some("with --json"),
            _ => for_other_kind(option, self.kind.sample),
        }
    }

    fn run(&self) -> Result<()> {
        let naming = Naming {
            shown: &|name| names::text(name, self.demangle),
            stable: &pgokit_objfile::demangle,
        };
        let diff = if self.kind.sample {
            let ([old, new], names) = self.kind.read_samples([&self.old, &self.new])?;
            comparison::of_samples([&old, &new], &names, naming)
        } else {
            let (old, new) = (self.read(&self.old, &[])?, self.read(&self.new, &self.program)?);
            if let Some(kinds) = new.kind.difference(old.kind) {
                return Err(Error::other_kind(kinds, "compared", &self.old).in_file(&self.new));
            }
            comparison::of_counts([&old, &new], naming)
        };
        write_output(&self.output, |out| {
            if self.json {
                serde_json::to_writer_pretty(&mut *out, &diff)?;
                writeln!(out)
            } else {
                self.write_text(&diff, out)
            }
        })
    }
}

impl Options {
    fn read(&self, path: &Path, programs: &[PathBuf]) -> Result<Profile> {
        if path.is_dir() {
            super::destination::Destination::of(&self.output)
                .check_not_among(pgokit_profdata::inputs::files_below(path)?)?;
        }
        let mut merge = Merge::new();
        programs.iter().for_each(|program| _ = merge.program(program));
        let merged = merge.input(path, 1).run()?;
        warn_of(&merged.warnings);
        if !merged.profile.records.iter().any(|record| record.ran()) {
            let error = Error::new(ErrorKind::NoInput, "nothing ran in this profile");
            return Err(error.fix("run the instrumented program first").in_file(path));
        }
        Ok(merged.profile)
    }

    fn write_text(&self, diff: &Diff, out: &mut impl Write) -> io::Result<()> {
        let (old, new) = (diff.old_hot_functions, diff.new_hot_functions);
        writeln!(out, "Hot functions: {old} before, {new} now")?;
        if diff.came.is_empty() && diff.went.is_empty() && diff.changed.is_empty() {
            writeln!(out, "No hot function came, went or changed.")?;
        } else {
            let share = percent(diff.stale_share);
            writeln!(
                out,
                "Stale: {share} of the new counts are in hot functions that came or changed."
            )?;
        }
        self.write_list("Came", diff.came.iter().map(function_line), out)?;
        self.write_list("Went", diff.went.iter().map(function_line), out)?;
        self.write_list("Changed", diff.changed.iter().map(function_line), out)?;
        self.write_list("Flipped", diff.flipped.iter().map(flip_line), out)?;
        if diff.functions_without_shapes > 0 {
            writeln!(
                out,
                "\nHot functions without shapes, whose branches are known only as counters: {}. \
                 `merge --program` stores shapes.",
                diff.functions_without_shapes
            )?;
        }
        Ok(())
    }

    fn write_list(
        &self,
        title: &str,
        lines: impl ExactSizeIterator<Item = String>,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let count = lines.len();
        let shown = if self.topn == 0 { count } else { count.min(self.topn) };
        if count > 0 {
            writeln!(out, "\n{title} ({count}):")?;
        }
        lines.take(shown).try_for_each(|line| writeln!(out, "  {}", printable(line.as_bytes())))?;
        if shown < count {
            writeln!(out, "  and {} more", count - shown)?;
        }
        Ok(())
    }
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

fn function_line(function: &Function) -> String {
    let [old, new] = [function.old_share, function.new_share]
        .map(|share| share.map_or("absent".into(), percent));
    let changes = Vec::from_iter(function.changes.iter().map(|change| match change {
        Change::Symbol => "symbol",
        Change::Code => "code",
        Change::Heat => "heat",
        Change::Counts => "counts",
        Change::Branches => "branches",
    }));
    let line = format!("{old:>6} -> {new:>6}  {}", function.name);
    if changes.is_empty() { line } else { format!("{line} ({})", changes.join(", ")) }
}

fn flip_line(flip: &Flip) -> String {
    let at = |block: &u32, line: &Option<u32>| match line {
        Some(line) => format!("in block {block} (from line +{line})"),
        None => format!("in block {block}"),
    };
    let what = match &flip.place {
        Place::Branch { block, line, old_target, new_target } => {
            format!("the branch {} goes to block {new_target}, not {old_target}", at(block, line))
        }
        Place::Select { block, line } => {
            format!("the select {} takes its other value", at(block, line))
        }
        Place::Call { site, old_target, new_target } => {
            let [old, new] = [old_target, new_target]
                .map(|name| name.as_deref().unwrap_or("an unknown function"));
            format!("indirect call {site} goes to {new}, not {old}")
        }
        Place::Counters { old_counter, new_counter } => {
            format!("counter {new_counter} overtook counter {old_counter}")
        }
    };
    let [old, new] = [flip.old_probability, flip.new_probability].map(percent);
    format!("{old:>6} -> {new:>6}  {}: {what}", flip.function)
}
