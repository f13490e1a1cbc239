//! Has BOLT lay out the programs of a finished build, by counts from another training.

use crate::build::copy;
use crate::built::Built;
use crate::hint;
use crate::run::Run;
use anyhow::{Result, ensure};
use pgokit_system::files::{self, Stamp};
use pgokit_toolchain::bolt::Bolt;
use pgokit_toolchain::profile::Profile;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// A build may link hundreds of test programs with the library that training ran.
const MOST_PROGRAMS: usize = 8;

/// One program or shared library.
struct Subject {
    /// Where the build left it and its copies.
    places: Vec<PathBuf>,
    /// Holds the original, the counts, and what BOLT makes.
    folder: PathBuf,
}

impl Subject {
    fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    fn put_in_place(&self, name: &str) -> Result<()> {
        self.places.iter().try_for_each(|place| copy(&self.file(name), place))
    }
}

impl Run<'_> {
    /// A program that BOLT cannot take stays as it was linked.
    pub fn lay_out(&mut self, built: &mut Built, profile: &Profile) -> Result<()> {
        self.observer.begin("instrumenting with BOLT");
        let (bolt, mut subjects) = (Bolt::find()?, self.subjects(built, profile)?);
        self.keep_those_for_which(&mut subjects, |it| {
            bolt.instrument(&it.file("original"), &it.file("counting"), &it.file("counts"))
        });
        ensure!(!subjects.is_empty(), "BOLT could take none of the build's programs");
        let trained = self.train_for_layout(built, &subjects);
        subjects.iter().try_for_each(|subject| subject.put_in_place("original"))?;
        trained?;
        self.observer.begin("laying out with BOLT");
        self.keep_those_for_which(&mut subjects, |it| {
            bolt.lay_out(&it.file("original"), &it.file("result"), &it.file("counts"))
        });
        subjects.iter().try_for_each(|subject| subject.put_in_place("result"))?;
        self.take_up_changes(built)?;
        ensure!(!subjects.is_empty(), "BOLT laid out none of the build's programs");
        Ok(())
    }

    fn subjects(&self, built: &Built, profile: &Profile) -> Result<Vec<Subject>> {
        let mut distinct: Vec<Subject> = Vec::new();
        let mut known = BTreeMap::new();
        for path in hint::most_trained_first(built, profile, &self.config.train) {
            let content = files::digest([files::read(path)?]);
            let index = *known.entry(content).or_insert(distinct.len());
            if index == distinct.len() {
                let folder = self.folder.path().join("bolt").join(index.to_string());
                distinct.push(Subject { places: Vec::new(), folder });
            }
            distinct[index].places.push(path.to_owned());
        }
        distinct.truncate(MOST_PROGRAMS);
        for subject in &distinct {
            self.folder.renew(&subject.folder)?;
            files::create_folder(&subject.file("counts"))?;
            copy(&subject.places[0], &subject.file("original"))?;
        }
        Ok(distinct)
    }

    fn keep_those_for_which(
        &self,
        subjects: &mut Vec<Subject>,
        step: impl Fn(&Subject) -> Result<()>,
    ) {
        subjects.retain(|subject| {
            let name = subject.places[0].display();
            let tell =
                |error: &_| self.observer.note(&format!("BOLT leaves {name} alone: {error:#}"));
            step(subject).inspect_err(tell).is_ok()
        });
    }

    fn train_for_layout(&mut self, built: &mut Built, subjects: &[Subject]) -> Result<()> {
        subjects.iter().try_for_each(|subject| subject.put_in_place("counting"))?;
        self.take_up_changes(built)?;
        self.run_all_training(built, "bolt-")
    }

    fn take_up_changes(&mut self, built: &mut Built) -> Result<()> {
        for (path, stamp) in &mut built.products {
            *stamp = Stamp::of(path).unwrap_or(*stamp);
        }
        if !built.ran_cargo {
            self.journal.note_made(built.products.iter().cloned())?;
        }
        self.keep_copies(built)
    }
}
