//! Writes binary sample profiles, as LLVM's `SampleProfWriter.cpp` does. The names must be sorted.

use super::sections::{self, VERSION, flag};
use crate::encoding::{EXTENSIBLE_MAGIC, PLAIN_MAGIC};
use crate::names::{Name, Names};
use crate::profile::{Context, SampleProfile};
use crate::samples::{Call, Location, Samples, by_location};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use pgokit_profdata::cursor::put_leb128;
use std::io::{self, Write};

/// The choices that the extensible format offers.
#[derive(Clone, Copy, Default)]
pub struct BinaryOptions {
    pub compress: bool,
    /// Stores hashes instead of names. That is done anyway if a name is known only by its hash.
    pub md5: bool,
    /// Keeps the functions with nothing inlined in a section of their own, which ThinLTO can skip.
    pub split: bool,
    /// Only LLVM 22 and later can read these.
    pub vtables: bool,
}

/// The profile must not be context-sensitive.
pub fn write_plain(profile: &SampleProfile, names: &Names, out: &mut dyn Write) -> io::Result<()> {
    let encoder = Encoder::new(profile, names, BinaryOptions::default());
    let (functions, _) = encoder.functions(&encoder.functions);
    [start(PLAIN_MAGIC), encoder.summary(), encoder.name_table(false), functions]
        .iter()
        .try_for_each(|part| out.write_all(part))
}

pub fn write_extensible(
    profile: &SampleProfile,
    names: &Names,
    options: BinaryOptions,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut sections = Encoder::new(profile, names, options).sections();
    let mut header = start(EXTENSIBLE_MAGIC);
    header.extend((sections.len() as u64).to_le_bytes());
    if options.compress {
        sections.iter_mut().try_for_each(Section::compress)?;
    }
    let order = file_order(&sections, options.split);
    let mut offsets = vec![0; sections.len()];
    let mut end = header.len() + 32 * sections.len();
    for &place in &order {
        offsets[place] = end;
        end += sections[place].bytes.len();
    }
    for (section, offset) in sections.iter().zip(offsets) {
        let entry =
            [section.section_type, section.flags, offset as u64, section.bytes.len() as u64];
        header.extend(entry.map(u64::to_le_bytes).as_flattened());
    }
    out.write_all(&header)?;
    order.into_iter().try_for_each(|place| out.write_all(&sections[place].bytes))
}

/// The indices of the sections in the order in which LLVM stores them. An offset table comes after
/// its functions and, without a split layout, also after the symbol list. The order matters because
/// scripts compare the two tools' files.
fn file_order(sections: &[Section], is_split: bool) -> Vec<usize> {
    let mut order: Vec<usize> = (0..sections.len()).collect();
    for (place, section) in sections.iter().enumerate() {
        if section.section_type == sections::OFFSETS {
            order[place..][..if is_split { 2 } else { 3 }].rotate_left(1);
        }
    }
    order
}

fn start(magic: u64) -> Vec<u8> {
    let mut out = Vec::new();
    put(&mut out, [magic, VERSION]);
    out
}

#[inline]
fn put<const N: usize>(out: &mut Vec<u8>, numbers: [u64; N]) {
    numbers.into_iter().for_each(|number| put_leb128(out, number));
}

#[inline]
fn put_location(out: &mut Vec<u8>, location: Location) {
    put(out, [location.line.into(), location.discriminator.into()]);
}

fn put_c_string(out: &mut Vec<u8>, text: &[u8]) {
    out.extend_from_slice(text);
    out.push(0);
}

struct Section {
    section_type: u64,
    flags: u64,
    bytes: Vec<u8>,
}

impl Section {
    /// `flags` lists each possible flag with whether it is set.
    fn new(section_type: u64, flags: &[(bool, u64)], bytes: Vec<u8>) -> Self {
        let flags = flags.iter().filter(|&&(is_wanted, _)| is_wanted).map(|&(_, flag)| flag).sum();
        Self { section_type, flags, bytes }
    }

    fn compress(&mut self) -> io::Result<()> {
        self.flags |= flag::COMPRESSED;
        let plain = std::mem::take(&mut self.bytes);
        if !plain.is_empty() {
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(&plain)?;
            let packed = encoder.finish()?;
            put(&mut self.bytes, [plain.len() as u64, packed.len() as u64]);
            self.bytes.extend(packed);
        }
        Ok(())
    }
}

/// A top-level function, with its index in the file's table of names or of contexts.
type Keyed<'a> = (u64, &'a Samples);

struct Encoder<'a> {
    profile: &'a SampleProfile,
    names: &'a Names,
    options: BinaryOptions,
    name_table: Vec<Name>,
    /// For each name, its index in the table.
    name_places: Vec<u32>,
    /// Sorted. It is empty unless the profile is context-sensitive.
    context_table: Vec<&'a Context>,
    /// The hottest first.
    functions: Vec<Keyed<'a>>,
}

impl<'a> Encoder<'a> {
    fn new(profile: &'a SampleProfile, names: &'a Names, options: BinaryOptions) -> Self {
        let name_table = profile.names_in_use(names);
        let mut name_places = vec![0; names.len()];
        (0..).zip(&name_table).for_each(|(place, name)| name_places[name.index()] = place);
        let mut functions: Vec<_> = profile.functions.iter().collect();
        let mut context_table = Vec::new();
        let mut keyed: Vec<Keyed> = if profile.kind.context_sensitive {
            functions.sort_unstable_by_key(|&(context, _)| context);
            context_table.extend(functions.iter().map(|&(context, _)| context));
            (0..).zip(functions.into_iter().map(|(_, samples)| samples)).collect()
        } else {
            let key = |context: &Context| name_places[context.function().index()].into();
            functions.into_iter().map(|(context, samples)| (key(context), samples)).collect()
        };
        keyed.sort_by_cached_key(|&(key, samples)| (std::cmp::Reverse(samples.total), key));
        Self { profile, names, options, name_table, name_places, context_table, functions: keyed }
    }

    /// In the order in which a reader needs them.
    fn sections(&self) -> Vec<Section> {
        let (kind, options) = (self.profile.kind, self.options);
        let summary_flags = [
            (kind.partial, flag::PARTIAL),
            (kind.context_sensitive, flag::CONTEXT_SENSITIVE),
            (kind.flow_sensitive, flag::FLOW_SENSITIVE),
            (kind.preinlined, flag::PREINLINED),
            (options.vtables, flag::VTABLES),
        ];
        let md5 = options.md5 || self.name_table.iter().any(|&name| self.names.is_only_hash(name));
        let name_table = self.name_table(md5);
        let name_flags = [
            (md5, flag::MD5 | flag::FIXED_LENGTH_MD5),
            (!md5 && memchr::memmem::find(&name_table, b".__uniq.").is_some(), flag::UNIQUE_SUFFIX),
        ];
        let mut all = vec![
            Section::new(sections::SUMMARY, &summary_flags, self.summary()),
            Section::new(sections::NAMES, &name_flags, name_table),
        ];
        if !options.split || kind.context_sensitive {
            all.push(Section::new(sections::CONTEXTS, &[], self.context_table()));
        }
        if options.split {
            let (flat, nested): (Vec<Keyed>, Vec<Keyed>) =
                self.functions.iter().partition(|(_, samples)| samples.inlined.is_empty());
            all.extend(self.function_sections(&nested, false));
            all.extend(self.function_sections(&flat, true));
        } else {
            all.extend(self.function_sections(&self.functions, false));
        }
        let mut symbol_list = Vec::new();
        self.profile.symbol_list.iter().for_each(|symbol| put_c_string(&mut symbol_list, symbol));
        all.push(Section::new(sections::SYMBOL_LIST, &[], symbol_list));
        all.push(self.metadata_section());
        all
    }

    fn summary(&self) -> Vec<u8> {
        let (summary, mut out) = (self.profile.summary(), Vec::new());
        put(&mut out, [summary.total_count, summary.max_count, summary.max_function_count]);
        put(&mut out, [summary.num_counts, summary.num_functions, summary.cutoffs.len() as u64]);
        for entry in summary.cutoffs {
            put(&mut out, [entry.cutoff.into(), entry.min_count, entry.num_counts]);
        }
        out
    }

    fn name_table(&self, md5: bool) -> Vec<u8> {
        let mut out = Vec::new();
        put(&mut out, [self.name_table.len() as u64]);
        for &name in &self.name_table {
            if md5 {
                out.extend(self.names.hash(name).to_le_bytes());
            } else {
                put_c_string(&mut out, self.names.text(name));
            }
        }
        out
    }

    fn context_table(&self) -> Vec<u8> {
        let mut out = Vec::new();
        put(&mut out, [self.context_table.len() as u64]);
        for Context(frames) in &self.context_table {
            put(&mut out, [frames.len() as u64]);
            for frame in frames {
                self.put_name(&mut out, frame.name);
                put_location(&mut out, frame.location);
            }
        }
        out
    }

    #[inline]
    fn put_name(&self, out: &mut Vec<u8>, name: Name) {
        put(out, [self.name_places[name.index()].into()]);
    }

    /// Also returns each function's key with its offset.
    fn functions(&self, functions: &[Keyed]) -> (Vec<u8>, Vec<[u64; 2]>) {
        let (mut out, mut offsets) = (Vec::new(), Vec::new());
        for &(key, samples) in functions {
            offsets.push([key, out.len() as u64]);
            put(&mut out, [samples.head, key]);
            self.put_samples(&mut out, samples);
        }
        (out, offsets)
    }

    fn function_sections(&self, functions: &[Keyed], is_flat: bool) -> [Section; 2] {
        let (bytes, mut offsets) = self.functions(functions);
        // A compiler finds the contexts nested in a function by scanning the entries that follow
        // it.
        let is_ordered = self.profile.kind.context_sensitive;
        if is_ordered {
            offsets.sort_unstable();
        }
        let mut table = Vec::new();
        put(&mut table, [offsets.len() as u64]);
        offsets.into_iter().for_each(|entry| put(&mut table, entry));
        let flat = (is_flat, flag::FLAT);
        [
            Section::new(sections::OFFSETS, &[flat, (is_ordered, flag::ORDERED)], table),
            Section::new(sections::FUNCTIONS, &[flat], bytes),
        ]
    }

    fn put_samples(&self, out: &mut Vec<u8>, samples: &Samples) {
        put(out, [samples.total, samples.lines.len() as u64]);
        for (location, count, calls) in samples.lines_with_calls() {
            put_location(out, location);
            put(out, [count]);
            self.put_targets(out, &calls);
        }
        self.put_inlined(out, samples, Self::put_samples);
        if self.options.vtables {
            put(out, [by_location(&samples.vtables).count() as u64]);
            for vtables in by_location(&samples.vtables) {
                put_location(out, vtables[0].0.location);
                self.put_targets(out, vtables);
            }
        }
    }

    #[inline]
    fn put_targets(&self, out: &mut Vec<u8>, targets: &[(Call, u64)]) {
        put(out, [targets.len() as u64]);
        for &(call, count) in targets {
            self.put_name(out, call.target);
            put(out, [count]);
        }
    }

    fn put_inlined(
        &self,
        out: &mut Vec<u8>,
        samples: &Samples,
        put_callee: fn(&Self, &mut Vec<u8>, &Samples),
    ) {
        put(out, [samples.inlined.len() as u64]);
        for (call, callee) in &samples.inlined {
            put_location(out, call.location);
            self.put_name(out, call.target);
            put_callee(self, out, callee);
        }
    }

    fn has_attributes(&self) -> bool {
        self.profile.kind.context_sensitive || self.profile.kind.preinlined
    }

    fn metadata_section(&self) -> Section {
        let has_checksums = self.profile.kind.probe_based;
        let mut out = Vec::new();
        if has_checksums || self.has_attributes() {
            for &(key, samples) in &self.functions {
                put(&mut out, [key]);
                self.put_metadata(&mut out, samples);
            }
        }
        let flags = [(has_checksums, flag::CHECKSUMS), (self.has_attributes(), flag::ATTRIBUTES)];
        Section::new(sections::METADATA, &flags, out)
    }

    fn put_metadata(&self, out: &mut Vec<u8>, samples: &Samples) {
        if self.profile.kind.probe_based {
            put(out, [samples.checksum]);
        }
        if self.has_attributes() {
            put(out, [samples.attributes.into()]);
        }
        if !self.profile.kind.context_sensitive {
            self.put_inlined(out, samples, Self::put_metadata);
        }
    }
}
