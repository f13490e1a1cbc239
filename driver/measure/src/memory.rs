//! How much memory concurrent runs may use together.

use procfs::process::Process;
use procfs::{Current, ProcessCGroup};
use std::path::Path;

/// Half of the available memory, or of the limit of our own cgroup if that is lower.
pub fn budget() -> u64 {
    let available = procfs::Meminfo::current().ok().and_then(|memory| memory.mem_available);
    let cgroups = Process::myself().and_then(|process| process.cgroups()).map(|all| all.0);
    let limits = cgroups.iter().flatten().flat_map(|it| limit_of(it, Path::new("/sys/fs/cgroup")));
    limits.fold(available.unwrap_or(0), u64::min) / 2
}

/// The lowest limit of a cgroup and its ancestors, in version 2 or in version 1. A container may have
/// only its own part of the hierarchy mounted at `root`, which the walk upwards reaches too.
fn limit_of(cgroup: &ProcessCGroup, root: &Path) -> Option<u64> {
    let (mount, files) = match &cgroup.controllers[..] {
        [] => (root.to_owned(), &["memory.max", "memory.high"][..]),
        all if all.iter().any(|it| it == "memory") => {
            (root.join("memory"), &["memory.limit_in_bytes"][..])
        }
        _ => return None,
    };
    let folders = Path::new(cgroup.pathname.trim_start_matches('/')).ancestors();
    let folders = folders.map(|folder| mount.join(folder));
    let paths = folders.flat_map(|folder| files.iter().map(move |file| folder.join(file)));
    paths.filter_map(|path| std::fs::read_to_string(path).ok()?.trim().parse().ok()).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_on_the_way_to_the_root_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("a/b/memory.max", "max"),
            ("a/memory.high", "700"),
            ("c/memory.max", "100"),
            ("memory.max", "900"),
            ("memory/a/b/memory.limit_in_bytes", "500"),
        ] {
            let path = root.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{limit}\n")).unwrap();
        }
        let limit = |controllers: &[&str], pathname: &str| {
            let controllers = controllers.iter().map(|it| it.to_string()).collect();
            limit_of(
                &ProcessCGroup { hierarchy: 0, controllers, pathname: pathname.into() },
                root.path(),
            )
        };
        assert_eq!(limit(&[], "/a/b"), Some(700));
        assert_eq!(limit(&[], "/not/mounted"), Some(900));
        assert_eq!(limit(&["memory"], "/a/b"), Some(500));
        assert_eq!(limit(&["cpu"], "/a/b"), None);
    }
}
