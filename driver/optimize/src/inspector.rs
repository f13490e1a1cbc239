//! Verifies that each side of a measurement ran its own build, by comparing the machine code of the
//! files that it executed with that of each build's products.

use crate::built::Built;
use crate::code;
use crate::folder::WorkFolder;
use crate::own_builds::OwnBuilds;
use pgokit_measure::{Footprint, Placed, Side};
use pgokit_system::files;
use std::cell::OnceCell;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

const INSTALL_ADVICE: &str = "or have the build install it and name it with --artifact";

pub enum Finding {
    /// Nothing has to be swapped. This is how sure we are that the side ran its own build.
    Settled(OwnBuilds),
    /// The side ran installed copies from other builds, which can be swapped for its own.
    Installed(Vec<Installed>),
    /// The side ran the wrong build. The text completes a sentence that starts with the side's
    /// name.
    Wrong(String),
}

/// A copy that a build has made of one of its products.
pub struct Installed {
    pub path: PathBuf,
    pub build: usize,
    pub original: PathBuf,
}

struct Product {
    file: Placed,
    code_bytes: u64,
    digest: OnceCell<Option<String>>,
}

impl Product {
    fn new(file: &Placed) -> Self {
        Self { code_bytes: code::bytes(&file.kept), file: file.clone(), digest: OnceCell::new() }
    }

    fn digest(&self) -> Option<&str> {
        self.digest.get_or_init(|| code::digest(&self.file.kept)).as_deref()
    }
}

/// Builds and sides have the same indices, with the baseline first.
pub struct Inspector<'a> {
    builds: &'a [&'a Built],
    products: Vec<Vec<Product>>,
    folder: &'a WorkFolder,
    /// From the start of the first candidate's build until now, in nanoseconds since 1970.
    build_time: Range<i64>,
}

/// `libz` for `libz.so.1.3`, since an installed library may be of another version.
fn plain_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    pgokit_objfile::names::without_so_suffix(&name).to_owned()
}

fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

impl<'a> Inspector<'a> {
    pub fn new(builds: &'a [&'a Built], sides: &[Side], folder: &'a WorkFolder) -> Self {
        let now = UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as i64);
        let started = builds[1..].iter().map(|built| built.started).fold(now, i64::min);
        let products = sides.iter().map(|side| side.files.iter().map(Product::new).collect());
        Self { builds, products: products.collect(), folder, build_time: started..now }
    }

    pub fn equals_the_baseline(&self, build: usize) -> bool {
        let (first, second) = (&self.products[0], &self.products[build]);
        let is_equal =
            |(a, b): (&Product, &Product)| a.code_bytes == b.code_bytes && a.digest() == b.digest();
        first.len() == second.len() && first.iter().zip(second).all(is_equal)
    }

    /// Must be called right after the traced run, while the side's files are still in place.
    pub fn examine(&self, build: usize, side: &Side, footprint: &Footprint) -> Finding {
        if !footprint.is_traced {
            return Finding::Settled(OwnBuilds::Unchecked);
        }
        let ran = footprint.ran.iter().map(PathBuf::as_path);
        let (own, foreign): (Vec<_>, Vec<_>) =
            ran.partition(|path| self.original_of(path, build).is_some());
        // The command may compare its build's output with that of another build in `.pgokit`.
        let is_excused = |path: &Path| !own.is_empty() && self.is_in_our_folder(path);
        let copies = foreign.iter().filter(|path| !is_excused(path));
        match copies.filter_map(|path| self.as_installed(path, side).transpose()).collect() {
            Err(fault) => return Finding::Wrong(fault),
            Ok(installed) if !Vec::is_empty(&installed) => return Finding::Installed(installed),
            Ok(_) => {}
        }
        let fault = self.same_name_among(&foreign, &own, build).map(|other| {
            let path = other.display();
            format!(
                "ran {path}, which is not from this build; run the build's own, {INSTALL_ADVICE}"
            )
        });
        Finding::Settled(match (fault, own.is_empty()) {
            (Some(fault), true) => return Finding::Wrong(fault),
            (Some(fault), false) => OwnBuilds::Doubtful(format!("the measure command {fault}")),
            (None, false) => OwnBuilds::Ran,
            (None, true) if self.was_given(build, side, footprint) => OwnBuilds::Given,
            (None, true) => OwnBuilds::Doubtful(
                "the measure command ran nothing that the build made; build what it runs in the \
                 build command, and name copies with --artifact"
                    .to_owned(),
            ),
        })
    }

    /// The product of one build that has the same code as the file at `path`.
    fn original_of(&self, path: &Path, build: usize) -> Option<&Product> {
        let (bytes, digest) = (code::bytes(path), OnceCell::new());
        self.products[build].iter().find(|product| {
            bytes > 0
                && product.code_bytes == bytes
                && product.digest() == digest.get_or_init(|| code::digest(path)).as_deref()
        })
    }

    /// Classifies a file that is not from the side's build. Returns `None` if it is from no other
    /// build either, and an error if it is but cannot be swapped.
    fn as_installed(&self, path: &Path, side: &Side) -> Result<Option<Installed>, String> {
        let mut builds = (0..self.builds.len()).rev();
        let found = builds.find_map(|build| Some((build, self.original_of(path, build)?)));
        let shown = path.display();
        if code::bytes(path) > 0 && side.files.iter().any(|file| resolved(&file.path) == path) {
            let owner = found.map_or("another".to_owned(), |(build, _)| {
                format!("the {}", self.builds[build].name)
            });
            return Err(format!(
                "replaced {shown} with {owner} build's; leave building and installing to the build command"
            ));
        }
        let Some((build, Product { file: original, .. })) = found else { return Ok(None) };
        let owner = &self.builds[build].name;
        let has_it =
            |products: &Vec<Product>| products.iter().any(|it| it.file.path == original.path);
        if build == 0 || !self.was_made_by_a_build(path) || !self.products.iter().all(has_it) {
            return Err(format!(
                "ran {shown}, which is the {owner} build's; run it from $PGOKIT_OUT, {INSTALL_ADVICE}"
            ));
        }
        Ok(Some(Installed { path: path.to_owned(), build, original: original.path.clone() }))
    }

    fn is_in_our_folder(&self, path: &Path) -> bool {
        path.starts_with(resolved(self.folder.path()))
    }

    /// Only a file that a build wrote may be swapped. An older one belongs to the user, and a newer
    /// one to the measure command.
    fn was_made_by_a_build(&self, path: &Path) -> bool {
        !self.is_in_our_folder(path)
            && files::changed_at(path).is_some_and(|time| self.build_time.contains(&time))
    }

    /// Whether the command opened one of its build's files, or mentions `$PGOKIT_OUT`.
    fn was_given(&self, build: usize, side: &Side, footprint: &Footprint) -> bool {
        let out = resolved(&self.folder.out(&self.builds[build].name));
        let mut lines = side.task.server.iter().chain([&side.task.command]);
        side.files.iter().any(|file| footprint.touched(&resolved(&file.path)))
            || footprint.opened.iter().any(|path| path.starts_with(&out))
            || lines.any(|line| line.contains("PGOKIT_OUT"))
    }

    /// A file that has the name of one of the build's products, and was run instead of it.
    fn same_name_among<'p>(
        &self,
        foreign: &[&'p Path],
        own: &[&Path],
        build: usize,
    ) -> Option<&'p Path> {
        let products = &self.builds[build].main_products;
        foreign.iter().copied().find(|path| {
            let name = plain_name(path);
            // A copy that the command has removed again cannot be judged.
            path.exists()
                && products.iter().any(|product| plain_name(product) == name)
                && !own.iter().any(|own| plain_name(own) == name)
        })
    }
}
