//! Writes a sealed stage.

use super::description::{DESCRIPTION_FILE, Description};
use crate::bundle::Bundle;
use crate::call::Call;
use crate::config::{Prepared, StageConfig};
use crate::launch::Launch;
use anyhow::{Context, Result};
use pgokit_intercept::{BUILD_VARIABLE, ENTRY_ARGUMENT, PROGRAM_FILE};
use pgokit_plan::{Compiler, Stage};
use pgokit_protocol::settings::Settings;
use pgokit_system::files::{self, AnyPath, Stamp, WRAPPER_FOLDER_MARK};
use pgokit_system::text::{shell_word, shell_word_bytes};
use pgokit_toolchain::{Cache, HOOK_FILE, c_interface, compiler, stage, standard_library};
use serde::Serialize;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::Path;

/// What a build system has to be told.
#[derive(Serialize)]
pub struct SealedStage {
    pub folder: AnyPath,
    /// The wrappers, which do all that `pgokit instrument` and `pgokit profile-use` do.
    cc: AnyPath,
    cxx: Option<AnyPath>,
    /// For a build that calls clang itself. They apply the profile, but have none of the link's steps.
    compile_flags: Vec<AnyPath>,
    link_flags: Vec<AnyPath>,
    shared_library_link_flags: Vec<AnyPath>,
    /// The inputs of every compile and link.
    files: Vec<AnyPath>,
}

/// Writes the stage to a folder in `parent` that is named after its content. `library_flags` are
/// those with which the build chooses its C++ library.
pub fn seal(
    cache: &Cache,
    stage: &Stage,
    clang: &Compiler,
    library_flags: &[&str],
    parent: &Path,
) -> Result<SealedStage> {
    let mut bundle = Bundle::default();
    let description =
        serde_json::to_vec(&describe(cache, stage, clang, library_flags, &mut bundle)?)?;
    let pgokit = std::env::current_exe().context("cannot find the pgokit program")?;
    let driver = format!("{:?}", (Stamp::of(&pgokit).map(|it| it.bytes), stage.key(), &clang.path));
    let folder =
        std::path::absolute(parent)?.join(files::digest([&description, driver.as_bytes()]));
    let mut flags = |sample: &str| -> Result<Vec<AnyPath>> {
        let added = flags_for(sample, cache, stage, clang)?;
        let words = bundle.add(added.iter().map(OsString::as_os_str), &folder)?;
        Ok(words.into_iter().map(|word| AnyPath(word.into())).collect())
    };
    let [compile_flags, link_flags, shared_library_link_flags] =
        [flags("-O2 -c sample.c")?, flags("sample.o")?, flags("-shared sample.o")?];
    bundle.add_file(&cache.hook_folder()?.join(HOOK_FILE))?;
    let drivers = [("cc", Some(clang.path.0.clone())), ("c++", compiler::cxx_driver(clang))];
    let drivers = BTreeMap::from_iter(
        drivers.into_iter().filter_map(|(name, it)| Some((name, AnyPath(it?)))),
    );
    let bin = folder.join("bin");
    if !folder.join(DESCRIPTION_FILE).exists() {
        files::store_json(&bin.join(WRAPPER_FOLDER_MARK), &drivers)?;
        for (name, driver) in &drivers {
            files::write_with_mode(&bin.join(name), &script(driver), 0o777)?;
        }
        files::write_with_mode(&folder.join(PROGRAM_FILE), &files::read(&pgokit)?, 0o777)?;
        bundle.files.iter().try_for_each(|(name, it)| files::write(&folder.join(name), it))?;
        files::write(&folder.join(DESCRIPTION_FILE), &description)?;
    }
    let all = files::entries(&folder).chain(files::entries(&bin)).filter(|path| path.is_file());
    let mut all = Vec::from_iter(all.map(AnyPath));
    all.sort();
    Ok(SealedStage {
        cc: AnyPath(bin.join("cc")),
        cxx: drivers.contains_key("c++").then(|| AnyPath(bin.join("c++"))),
        folder: AnyPath(folder),
        compile_flags,
        link_flags,
        shared_library_link_flags,
        files: all,
    })
}

fn describe(
    cache: &Cache,
    stage: &Stage,
    clang: &Compiler,
    library_flags: &[&str],
    bundle: &mut Bundle,
) -> Result<Description> {
    let stage_files =
        stage::files_of(stage).map(|it| bundle.add_file(&it)).collect::<Result<_>>()?;
    // Sources keep the names that the build gives them, since the project may be anywhere.
    let mut stage = Stage { folder: <_>::default(), names_relative_to: None, ..stage.clone() };
    for file in stage.settings.iter_mut().flat_map(Settings::files_mut) {
        *file = bundle.add_file(file)?;
    }
    let flags = Vec::from_iter(library_flags.iter().map(OsString::from));
    let templates =
        stage.copies_standard_library.then(|| standard_library::bitcode(cache, clang, &flags));
    let c_interface = Some(c_interface::library(cache, clang)).filter(|library| library.exists());
    let prepared = Prepared {
        version: clang.version.clone(),
        library_flags: library_flags.iter().map(|&flag| flag.to_owned()).collect(),
        standard_library: templates
            .transpose()?
            .flatten()
            .map(|it| bundle.add_file(&it))
            .transpose()?,
        c_interface: c_interface.map(|it| bundle.add_file(&it)).transpose()?,
    };
    Ok(Description { stage, prepared, stage_files })
}

/// What the stage adds to a call like `sample`, without what needs a wrapper. That includes the data
/// for `pgokit explain`, which `strip` would otherwise leave in the program.
fn flags_for(
    sample: &str,
    cache: &Cache,
    stage: &Stage,
    clang: &Compiler,
) -> Result<Vec<OsString>> {
    let (_temporary, mut config) = StageConfig::temporary()?;
    config.stage = Stage { recipe: stage.recipe.without_link_steps(), bolt: None, ..stage.clone() };
    if let Some(Settings::ProfileUse(settings)) = &mut config.stage.settings {
        settings.explain = false;
    }
    config.store()?;
    let arguments = Vec::from_iter(sample.split(' ').chain(["-fno-lto"]).map(OsString::from));
    let mut launch = Launch::new(&*clang.path);
    Call { cache, config: &config }.complete(&mut launch, &clang.path, &arguments, None)?;
    Ok(launch.command.get_args().skip(arguments.len()).map(OsString::from).collect())
}

fn script(driver: &Path) -> Vec<u8> {
    let head = format!(
        "#!/bin/sh\nexport {BUILD_VARIABLE}=\"${{0%/*}}/..\"\n\
         exec \"${BUILD_VARIABLE}/{PROGRAM_FILE}\" {ENTRY_ARGUMENT} "
    );
    [head.as_bytes(), &shell_word_bytes(driver.as_os_str()), b" \"$@\"\n"].concat()
}

/// Assignments that a shell can evaluate.
impl fmt::Display for SealedStage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let one = |path: &AnyPath| vec![path.clone()];
        for (name, words) in [
            ("STAGE", &one(&self.folder)),
            ("STAGE_CC", &one(&self.cc)),
            ("STAGE_CXX", &Vec::from_iter(self.cxx.clone())),
            ("STAGE_CFLAGS", &self.compile_flags),
            ("STAGE_LDFLAGS", &self.link_flags),
            ("STAGE_SHARED_LDFLAGS", &self.shared_library_link_flags),
            ("STAGE_FILES", &self.files),
        ] {
            let words = Vec::from_iter(words.iter().map(|word| word.as_os_str()));
            writeln!(f, "{name}={}", shell_word(words.join(" ".as_ref())))?;
        }
        Ok(())
    }
}
