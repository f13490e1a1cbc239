//! Finds what Bazel built in the file of its Build Event Protocol.

use serde::Deserialize;
use std::path::{Path, PathBuf};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    workspace_info: Option<WorkspaceInfo>,
    named_set_of_files: Option<NamedSetOfFiles>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WorkspaceInfo {
    local_exec_root: PathBuf,
}

#[derive(Deserialize)]
struct NamedSetOfFiles {
    #[serde(default)]
    files: Vec<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    name: PathBuf,
    /// It is empty for a source file.
    #[serde(default)]
    path_prefix: Vec<PathBuf>,
}

/// The outputs of the targets that were asked for, whether or not they came from a cache.
pub fn outputs(events: &Path) -> Vec<PathBuf> {
    let bytes = std::fs::read(events).unwrap_or_default();
    let (mut root, mut files) = (PathBuf::new(), Vec::new());
    for event in
        serde_json::Deserializer::from_slice(&bytes).into_iter::<Event>().map_while(Result::ok)
    {
        root = event.workspace_info.map_or(root, |info| info.local_exec_root);
        files.extend(event.named_set_of_files.into_iter().flat_map(|set| set.files));
    }
    let generated = files.into_iter().filter(|file| !file.path_prefix.is_empty());
    generated.map(|file| root.join(PathBuf::from_iter(file.path_prefix)).join(file.name)).collect()
}
