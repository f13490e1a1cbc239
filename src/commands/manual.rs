//! Shell completions and man pages.

use anyhow::{Context, Result};
use pgokit_system::files;
use std::path::Path;

#[derive(clap::Args)]
pub struct Completions {
    shell: clap_complete::Shell,
    /// The command to complete
    #[arg(value_parser = ["pgokit", "profdata"], default_value = "pgokit")]
    command: String,
}

/// Both commands, with all their flags.
fn commands(pgokit: clap::Command) -> [clap::Command; 2] {
    let profdata = pgokit_profdata_command::command();
    let pgokit = pgokit
        .mut_subcommand("profdata", |_| profdata.clone().version(None))
        // The generator for bash finds a subcommand by the words of this name.
        .mut_subcommand("cargo", |cargo| cargo.bin_name("pgokit cargo"));
    [pgokit, profdata]
}

impl Completions {
    pub fn run(&self, pgokit: clap::Command) -> Result<()> {
        let mut script = Vec::new();
        let chosen = commands(pgokit).into_iter().find(|it| it.get_name() == self.command);
        if let Some(mut command) = chosen {
            clap_complete::generate(self.shell, &mut command, &self.command, &mut script);
        }
        files::write_output(Path::new("-"), &script)
    }
}

pub fn write_pages(pgokit: clap::Command, folder: &Path) -> Result<()> {
    files::create_folder(folder)?;
    let written =
        commands(pgokit).into_iter().try_for_each(|it| clap_mangen::generate_to(it, folder));
    written.with_context(|| format!("cannot write in {}", folder.display()))
}
