//! The list of running builds, in which a wrapper that has lost its environment looks up its
//! ancestors.

use anyhow::Result;
use pgokit_intercept::BUILD_VARIABLE;
use pgokit_system::files;
use std::path::{Path, PathBuf};

/// It lies beside the folders of wrappers.
const FOLDER: &str = "running";

/// A symbolic link to the folder of this process's build, for as long as that runs.
pub struct Listing(PathBuf);

impl Listing {
    /// `None` where there is no `/proc`.
    pub fn add(wrappers: &Path, build: &Path) -> Result<Option<Self>> {
        let Some(name) = name_of(&std::process::id().to_string()) else { return Ok(None) };
        let list = wrappers.join(FOLDER);
        files::create_folder(&list)?;
        for link in files::entries(&list) {
            let listed = files::file_name(&link);
            let current = listed.split_once('-').and_then(|(process, _)| name_of(process));
            if listed == name || current.as_deref() != Some(listed) {
                let _another_was_first = std::fs::remove_file(&link);
            }
        }
        let link = list.join(name);
        files::link_once(build, &link).map(|()| Some(Self(link)))
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

/// The process ID with the start time, since IDs are used again. That is the 20th field after the
/// command's name, by proc_pid_stat(5).
fn name_of(process: &str) -> Option<String> {
    let status = std::fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    Some(format!("{process}-{}", status.rsplit_once(") ")?.1.split(' ').nth(19)?))
}

/// Shell code that sets the build's variable, if it is unset and an ancestor is in the list.
pub fn lookup_script() -> String {
    format!(
        r#"find_build() {{
  set -- "" "$PPID"
  while read -r pgokit_status 2>/dev/null <"/proc/$2/stat"; do
    pgokit_build=${{0%/*}}/../{FOLDER}/$2
    set -- ${{pgokit_status##*) }}
    if [ -e "$pgokit_build-${{20}}" ]; then
      export {BUILD_VARIABLE}="$pgokit_build-${{20}}"
      return
    fi
  done
}}
[ -n "${{{BUILD_VARIABLE}+set}}" ] || find_build
"#
    )
}
