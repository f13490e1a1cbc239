//! Looks functions up in an indexed profile without reading the rest of it.

use super::header::{Header, part};
use super::table::{Entries, PlainRecord};
use crate::detect::{Family, detect};
use crate::error::{Error, ErrorKind, Result};
use crate::format::{Format, since};
use crate::front_end_hashes;
use crate::kind::Kind;
use crate::profile::Profile;
use crate::record::{Record, name_hash};
use crate::sections::{read_binary_ids, read_names, split_names};
use crate::source::Source;
use crate::summary::Summary;
use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

/// An indexed profile of version 1 to 14, mapped into memory.
///
/// Opening reads the header only, and starts no thread. Damage in a record shows when that record
/// is read.
pub struct IndexedProfile {
    source: Source,
    header: Header,
}

impl IndexedProfile {
    /// Opens the profile at `path`. Raw and text profiles are refused, with the command that
    /// converts them.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(Source::open(path.as_ref())?)
    }

    /// Like [`Self::open`], but refuses the kinds of profile that IR-level PGO cannot apply.
    pub fn open_for_pgo(path: impl AsRef<Path>) -> Result<Self> {
        let profile = Self::open(&path)?;
        let cause = match profile.kind() {
            Kind { ir: false, .. } => {
                "this is a front-end profile, made for -fprofile-instr-use or coverage"
            }
            Kind { function_entry_only: false, single_byte_coverage: false, .. } => {
                return Ok(profile);
            }
            _ => "this profile tells only which code ran, not how often",
        };
        let error = Error::new(ErrorKind::WrongFormat, cause).in_file(path.as_ref());
        Err(error.fix("train again with `pgokit instrument`"))
    }

    /// Takes a profile that is in memory already.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        Self::new(Source::from_bytes(bytes))
    }

    fn new(source: Source) -> Result<Self> {
        let file = source.bytes();
        let header = source.checked(require_indexed(file).and_then(|()| Header::parse(file)))?;
        let mut profile = Self { source, header };
        if profile.header.version < since::SUMMARY {
            profile.header.summary = Summary::of(&profile.records().collect::<Result<Vec<_>>>()?);
        }
        Ok(profile)
    }

    /// The version of the format.
    pub fn version(&self) -> u32 {
        self.header.version
    }

    /// How the program was instrumented.
    pub fn kind(&self) -> Kind {
        self.header.kind
    }

    /// The stored summary of the records that are not context-sensitive.
    pub fn summary(&self) -> &Summary {
        &self.header.summary
    }

    /// The stored summary of the context-sensitive records, if the profile has that kind.
    pub fn context_sensitive_summary(&self) -> Option<&Summary> {
        self.header.context_sensitive_summary.as_ref()
    }

    /// All records with this name, one for each hash; none if the name is not in the profile.
    pub fn get(&self, name: &[u8]) -> Result<Vec<Record>> {
        self.find(name_hash(name), Some(name))
    }

    /// All records whose name has this [`name_hash`], such as those of a call target.
    pub fn get_by_name_hash(&self, name_hash: u64) -> Result<Vec<Record>> {
        self.find(name_hash, None)
    }

    /// A hash of all that the regular records with these [`name_hash`]es hold. It does not depend on the
    /// order of the names, or on the file's format.
    #[doc(hidden)]
    pub fn digest_of(&self, name_hashes: impl IntoIterator<Item = u64>) -> Result<u64> {
        let mut sum = 0_u64;
        for name_hash in BTreeSet::from_iter(name_hashes) {
            let records = self.get_by_name_hash(name_hash)?;
            let regular = records.iter().filter(|record| !record.is_context_sensitive());
            sum = regular.map(Record::digest).fold(sum, u64::wrapping_add);
        }
        Ok(sum)
    }

    fn find(&self, name_hash: u64, name: Option<&[u8]>) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        let found =
            Entries::bucket(self.source.bytes(), &self.header, name_hash).and_then(|mut bucket| {
                bucket.try_for_each(|entry| match entry? {
                    entry if entry.name_hash != name_hash => Ok(()),
                    entry if name == Some(entry.name) => {
                        entry.read_records(self.header.version, &mut records)
                    }
                    entry if name.is_some() => entry.check_name(),
                    entry => entry
                        .check_name()
                        .and_then(|()| entry.read_records(self.header.version, &mut records)),
                })
            });
        let first_bucket = super::table::first_bucket(self.source.bytes(), &self.header);
        if !self.header.kind.ir && first_bucket > Some(self.header.payload.start as u64) {
            // These buckets are only for lookups, and have copies under unmasked hashes.
            records
                .retain(|it| front_end_hashes::may_be_masked([(it.name(), it.hash)].into_iter()));
        }
        self.source.checked(found.map(|()| records))
    }

    /// Each name with its [`name_hash`], in file order, without decoding any record.
    pub fn names(&self) -> impl Iterator<Item = Result<(&[u8], u64)>> {
        self.walk(|entry| Ok((entry.name, entry.name_hash)))
    }

    /// Every record, in file order.
    pub fn records(&self) -> impl Iterator<Item = Result<Record>> {
        let by_name = self.walk(|entry| {
            let mut records = Vec::new();
            entry.check_name()?;
            entry.read_records(self.header.version, &mut records).map(|()| records)
        });
        by_name.flat_map(|records| {
            let (records, error) =
                records.map_or_else(|error| (Vec::new(), Some(error)), |records| (records, None));
            records.into_iter().map(Ok).chain(error.map(Err))
        })
    }

    /// Applies `map` to every entry. Iteration ends after the first error, which may also be that
    /// the file was truncated meanwhile.
    fn walk<'a, T>(
        &'a self,
        map: impl Fn(super::table::Entry<'a>) -> Result<T>,
    ) -> impl Iterator<Item = Result<T>> {
        let mut state = Some(Entries::all(self.source.bytes(), &self.header));
        std::iter::from_fn(move || {
            let item = state.take()?.and_then(|mut entries| match entries.next() {
                Some(entry) => map(entry?).map(Some).inspect(|_| state = Some(Ok(entries))),
                None => entries.check_end(self.source.bytes(), &self.header).map(|()| None),
            });
            if state.is_some() { item } else { self.source.checked(item) }.transpose()
        })
    }

    /// The bytes after the end of the profile, which LLVM's tools ignore.
    pub fn trailer(&self) -> &[u8] {
        &self.source.bytes()[self.header.end..]
    }
}

impl fmt::Debug for IndexedProfile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IndexedProfile").field("path", &self.source.path()).finish_non_exhaustive()
    }
}

fn require_indexed(file: &[u8]) -> Result<()> {
    let found = match detect(file)? {
        Family::Indexed => return Ok(()),
        Family::Raw => "a raw profile",
        Family::Text => "text",
    };
    let cause = format!("this is {found}, and an indexed profile is needed");
    let fix = "make one with `pgokit profdata merge FILE -o FILE.profdata`";
    Err(Error::new(ErrorKind::WrongFormat, cause).fix(fix))
}

/// Reads and validates a whole indexed profile. `take` sees each plain record before its name is
/// checked against its hash. If it returns `true`, it has consumed the record, which is then left
/// out of the result.
pub(crate) fn read(file: &[u8], mut take: impl FnMut(&PlainRecord) -> bool) -> Result<Profile> {
    let header = Header::parse(file)?;
    let mut profile = Profile::new(header.kind);
    profile.format = Some(Format::Indexed(header.version));
    profile.records.reserve(header.num_names as usize);
    let mut entries = Entries::all(file, &header)?;
    for entry in &mut entries {
        let entry = entry?;
        if !entry.as_plain(header.version).is_some_and(|plain| take(&plain)) {
            entry.check_name()?;
            entry.read_records(header.version, &mut profile.records)?;
        }
    }
    entries.check_end(file, &header)?;
    profile.binary_ids = read_binary_ids(part(file, &header.binary_ids)?)?;
    profile.vtable_names =
        split_names(&read_names(part(file, &header.vtable_names)?)?).map(<[u8]>::to_vec).collect();
    (profile.traces, profile.traces_seen) = header.read_traces(file)?;
    profile.trailer = file[header.end..].to_vec();
    Ok(profile)
}
