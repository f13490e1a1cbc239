//! A profile as stock `llvm-profdata` reads it. This shares no code with the product, so that it
//! can be the oracle.

use std::collections::BTreeMap;
use std::path::Path;
use std::str::FromStr;

use crate::llvm;

/// How often each value (a function's name, or a size) was seen at one site.
pub type ValueSite = BTreeMap<String, u64>;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TextRecord {
    pub name: String,
    pub hash: u64,
    pub counters: Vec<u64>,
    pub bitmap: Vec<u8>,
    pub call_sites: Vec<ValueSite>,
    pub size_sites: Vec<ValueSite>,
    pub vtable_sites: Vec<ValueSite>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextProfile {
    /// The header's flags, such as `ir`.
    pub flags: Vec<String>,
    /// Sorted by name, then hash.
    pub records: Vec<TextRecord>,
}

impl TextProfile {
    /// A profile of any format, or a folder of them, as `llvm-profdata-22` reads it.
    #[track_caller]
    pub fn read(path: impl AsRef<Path>) -> Self {
        Self::merged([path])
    }

    /// The sum of several profiles, as `llvm-profdata-22` computes it.
    #[track_caller]
    pub fn merged(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let merge = llvm("llvm-profdata", 22).words("merge --text -o -");
        Self::parse(&merge.args(paths.into_iter().map(|p| p.as_ref().to_owned())).run().stdout)
    }

    /// Parses the output of `llvm-profdata merge --text`, with its comments in place.
    pub fn parse(text: &str) -> Self {
        let lines: Vec<&str> = text.lines().collect();
        let starts = (1..lines.len()).filter(|&at| lines[at] == "# Func Hash:");
        let mut records: Vec<TextRecord> =
            starts.map(|at| parse_record(lines[at - 1], &lines[at..])).collect();
        records.sort();
        let flags = lines.iter().filter_map(|line| line.strip_prefix(':'));
        Self { flags: flags.map(str::to_owned).collect(), records }
    }

    /// The function of this name. A static function is also found without its file's name.
    pub fn find(&self, name: &str) -> Option<&TextRecord> {
        let is_static = |record: &&TextRecord| record.name.rsplit(';').next() == Some(name);
        let exact = self.records.iter().find(|record| record.name == name);
        exact.or_else(|| self.records.iter().find(is_static))
    }

    /// Like [`Self::find`], for a function that must be there.
    #[track_caller]
    pub fn function(&self, name: &str) -> &TextRecord {
        let Some(record) = self.find(name) else {
            let names: Vec<&str> = self.records.iter().take(50).map(|r| r.name.as_str()).collect();
            panic!("the profile has no function {name}; it begins with {names:?}");
        };
        record
    }

    /// The sum of all counters.
    pub fn total(&self) -> u64 {
        self.records.iter().flat_map(|r| &r.counters).fold(0, |sum, &n| sum.saturating_add(n))
    }
}

fn parse_record(name: &str, lines: &[&str]) -> TextRecord {
    let mut fields = lines.iter().copied().filter(|line| !line.starts_with('#')).peekable();
    let mut record =
        TextRecord { name: name.to_owned(), hash: number(fields.next()), ..TextRecord::default() };
    record.counters = (0..number::<usize>(fields.next())).map(|_| number(fields.next())).collect();
    if let Some(length) = fields.next_if(|line| line.starts_with('$')) {
        for _ in 0..number::<usize>(length.strip_prefix('$')) {
            let digits = fields.next().unwrap_or_default().trim_start_matches("0x");
            record.bitmap.push(u8::from_str_radix(digits, 16).expect("a bitmap byte is hex"));
        }
        // An empty line separates a bitmap from the value sites that belong to the same record.
        if lines.iter().skip_while(|line| !line.is_empty()).nth(1) == Some(&"# Num Value Kinds:") {
            fields.next_if(|line| line.is_empty());
        }
    }
    let kinds = fields.next().filter(|line| !line.is_empty()).map_or(0, |n| number(Some(n)));
    for _ in 0..kinds {
        let sites = match number::<u32>(fields.next()) {
            0 => &mut record.call_sites,
            1 => &mut record.size_sites,
            2 => &mut record.vtable_sites,
            kind => panic!("{name} has values of the unknown kind {kind}"),
        };
        *sites = (0..number::<usize>(fields.next())).map(|_| parse_site(&mut fields)).collect();
    }
    record
}

fn parse_site<'a>(fields: &mut impl Iterator<Item = &'a str>) -> ValueSite {
    let mut site = ValueSite::new();
    for _ in 0..number::<usize>(fields.next()) {
        let entry = fields.next().and_then(|line| line.rsplit_once(':'));
        let (value, count) = entry.expect("a value is followed by its count");
        // Several targets can share the name "** External Symbol **".
        *site.entry(value.to_owned()).or_default() += number::<u64>(Some(count));
    }
    site
}

fn number<T: FromStr>(field: Option<&str>) -> T {
    let parsed = field.and_then(|text| text.parse().ok());
    parsed.unwrap_or_else(|| panic!("expected a number in a text profile, found {field:?}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scratch;

    #[test]
    fn reads_what_stock_writes() {
        let dir = Scratch::new();
        let text = ":ir\na.c;f\n7\n2\n5\n0\n2\n0\n2\n1\ng:4\n0\n1\n1\n2\n8:3\n16:1\n\n\
                    g\n9\n1\n4\n$1\n0x2a\n1\n1\n1\n1\n4:2\n\nh\n1\n1\n1\n$1\n0x1\n";
        let profile = TextProfile::read(dir.write("in.proftext", text));
        let site = |values: &[(&str, u64)]| -> ValueSite {
            values.iter().map(|&(value, count)| (value.to_owned(), count)).collect()
        };
        let f = profile.function("f");
        assert_eq!(profile.flags, ["ir"]);
        assert_eq!((f.hash, f.counters.as_slice()), (7, [5, 0].as_slice()));
        assert_eq!(f.call_sites, [site(&[("g", 4)]), site(&[])]);
        assert_eq!(f.size_sites, [site(&[("8", 3), ("16", 1)])]);
        assert_eq!(profile.function("g").bitmap, [0x2a]);
        assert_eq!(profile.function("g").size_sites, [site(&[("4", 2)])]);
        assert_eq!(profile.total(), 10);
    }
}
