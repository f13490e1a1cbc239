//! BOLT's profile of one program, and the folder in which training collects it.
//!
//! That folder has a subfolder for each instrumented program, named after the digest of the
//! program's code. Each process writes its own `.fdata` file there.

use anyhow::Result;
use pgokit_system::files;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const NAME_FILE: &str = "name";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// The program's name, as `pgokit_objfile::names::program_name` gives it.
    pub program: String,
    /// The digest of the machine code that was profiled.
    pub code: String,
    /// Branch counts in BOLT's `.fdata` format, which every version of BOLT reads. It identifies a
    /// branch by function name and offset. Empty if training wrote no counts.
    pub counts: String,
}

/// Creates the program's subfolder, and returns the path prefix for its processes' `.fdata` files.
pub(crate) fn prepare(folder: &Path, program: &str, code: &str) -> Result<PathBuf> {
    files::write_once(&folder.join(code).join(NAME_FILE), program.as_bytes())?;
    Ok(folder.join(code).join("process"))
}

fn count_files(program: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    files::entries(program).filter(|file| !file.ends_with(NAME_FILE))
}

pub fn remove_counts(folder: &Path) -> Result<()> {
    Ok(files::entries(folder).flat_map(|it| count_files(&it)).try_for_each(std::fs::remove_file)?)
}

/// Merges the processes' counts into one profile for each instrumented program.
pub fn gather(folder: &Path) -> Result<Vec<Layout>> {
    let mut layouts = Vec::new();
    for program in files::entries(folder) {
        let mut sums = BranchCounts::default();
        for file in count_files(&program) {
            sums.add(&String::from_utf8_lossy(&files::read(&file)?));
        }
        layouts.push(Layout {
            program: String::from_utf8_lossy(&files::read(&program.join(NAME_FILE))?).into_owned(),
            code: files::file_name(&program).to_owned(),
            counts: sums.text(),
        });
    }
    layouts.sort_by(|a, b| (&a.program, &a.code).cmp(&(&b.program, &b.code)));
    Ok(layouts)
}

/// The total count of each branch. Unlike `merge-fdata`, this sorts its output, so that the same
/// training gives the same bytes.
#[derive(Default)]
struct BranchCounts(BTreeMap<String, u64>);

impl BranchCounts {
    /// A line has the two ends of a branch, its mispredictions, and its count.
    fn add(&mut self, fdata: &str) {
        // A process that was killed may have left half a line.
        let lines = fdata.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        for (branch, count) in lines.filter_map(|line| line.rsplit_once(' ')) {
            let Ok(count) = count.parse() else { continue };
            let sum = self.0.entry(branch.to_owned()).or_default();
            *sum = sum.saturating_add(count);
        }
    }

    fn text(&self) -> String {
        self.0.iter().map(|(branch, count)| format!("{branch} {count}\n")).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_counts_of_processes_add_up_in_any_order() {
        let mut sums = BranchCounts::default();
        sums.add("1 g 4 1 f 0 0 2\n1 f 5 1 f 9 0 7\n");
        sums.add("1 f 5 1 f 9 0 3\n1 g 4 1 f 0 0 1");
        assert_eq!(sums.text(), "1 f 5 1 f 9 0 10\n1 g 4 1 f 0 0 2\n");
    }
}
