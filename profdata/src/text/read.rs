//! Parses text profiles.

use super::symbols::UNKNOWN_SYMBOL;
use super::trailer;
use crate::error::{Error, ErrorKind, Result};
use crate::format::Format;
use crate::lines::{content_lines, decimal, in_radix};
use crate::profile::{Profile, Trace};
use crate::record::{Record, Site, VALUE_KINDS, ValueCount, ValueKind, name_hash};
use pgokit_io::decoded;
use std::iter::Peekable;

pub(crate) fn read(file: &[u8]) -> Result<Profile> {
    let text = decoded(file);
    let lines = content_lines(&text).peekable();
    let mut parser = Parser { lines, number: 1, line: &[], profile: Profile::default() };
    parser.header()?;
    while parser.lines.peek().is_some() {
        let record = parser.record()?;
        parser.profile.records.push(record);
    }
    let mut profile = parser.profile;
    profile.format = Some(Format::Text);
    profile.trailer = trailer::read(&text);
    for names in [&mut profile.vtable_names, &mut profile.other_names] {
        names.sort_unstable();
        names.dedup();
    }
    Ok(profile)
}

struct Parser<'a, I: Iterator<Item = (usize, &'a [u8])>> {
    lines: Peekable<I>,
    /// The line read last, and its number.
    line: &'a [u8],
    number: usize,
    profile: Profile,
}

impl<'a, I: Iterator<Item = (usize, &'a [u8])>> Parser<'a, I> {
    fn next(&mut self, what: &str) -> Result<&'a [u8]> {
        (self.number, self.line) = self.lines.next().ok_or_else(|| {
            let cause = format!("the text profile is cut off: {what} should follow");
            let error = Error::new(ErrorKind::CutOff, cause);
            error.on_line(self.number).fix("complete the record, or make the profile again")
        })?;
        Ok(self.line)
    }

    fn next_is(&mut self, test: impl Fn(&[u8]) -> bool) -> bool {
        self.lines.peek().is_some_and(|(_, line)| test(line))
    }

    fn unexpected(&self, what: &str) -> Error {
        Error::unexpected_line(what, self.line, self.number)
    }

    /// The next line as a number that `parse` accepts.
    fn number<T>(&mut self, what: &str, parse: impl Fn(&[u8]) -> Option<T>) -> Result<T> {
        parse(self.next(what)?).ok_or_else(|| self.unexpected(what))
    }

    fn header(&mut self) -> Result<()> {
        while self.next_is(|line| line.starts_with(b":")) {
            let flag = self.next("a flag")?[1..].to_ascii_lowercase();
            let kind = &mut self.profile.kind;
            match &flag[..] {
                b"fe" => {}
                b"ir" => kind.ir = true,
                b"csir" => (kind.ir, kind.context_sensitive) = (true, true),
                b"entry_first" => kind.entry_first = true,
                b"not_entry_first" => kind.entry_first = false,
                b"instrument_loop_entries" => kind.loop_entries = true,
                b"single_byte_coverage" => kind.single_byte_coverage = true,
                b"temporal_prof_traces" => self.traces()?,
                _ => return Err(self.unexpected("a flag such as :ir, :fe, :csir or :entry_first")),
            }
        }
        Ok(())
    }

    fn traces(&mut self) -> Result<()> {
        self.profile.kind.temporal = true;
        let count = self.number("the number of traces", integer)?;
        self.profile.traces_seen = self.number("the number of traces seen", integer)?;
        for _ in 0..count {
            let weight = self.number("a trace's weight", integer)?;
            let names =
                self.next("a trace")?.split(|&byte| byte == b',').filter(|name| !name.is_empty());
            let functions = names.map(<[u8]>::trim_ascii).map(name_hash).collect();
            self.profile.traces.push(Trace { weight, functions });
        }
        Ok(())
    }

    fn record(&mut self) -> Result<Record> {
        let name = self.next("a function's name")?;
        let hash = self.number("a function's hash", integer)?;
        let len = self.number("a number of counters above zero", |line| {
            decimal(line).filter(|&len| len > 0)
        })?;
        let counters = (0..len).map(|_| self.number("a count", decimal)).collect::<Result<_>>()?;
        let mut record = Record::new(name, hash, counters);
        if self.next_is(|line| bitmap_len(line).is_some()) {
            for _ in 0..self.number("the size of a bitmap", bitmap_len)? {
                let byte = |line: &[u8]| integer(line)?.try_into().ok();
                record.bitmap.push(self.number("a byte of a bitmap", byte)?);
            }
        }
        if self.next_is(|line| decimal(line).is_some()) {
            self.value_data(&mut record)?;
        }
        Ok(record)
    }

    fn value_data(&mut self, record: &mut Record) -> Result<()> {
        let in_range =
            |line: &[u8]| decimal(line).filter(|kinds| (1..=VALUE_KINDS as u64).contains(kinds));
        for _ in
            0..self.number("a function's name, or a number of value kinds from 1 to 3", in_range)?
        {
            let kind = self.number("a value kind from 0 to 2, each at most once", |line| {
                let &kind = ValueKind::ALL.get(usize::try_from(decimal(line)?).ok()?)?;
                record.sites(kind).is_empty().then_some(kind)
            })?;
            let len = self.number("the number of value sites", decimal)?;
            record.set_sites(kind, (0..len).map(|_| self.site(kind)).collect::<Result<_>>()?);
        }
        Ok(())
    }

    fn site(&mut self, kind: ValueKind) -> Result<Site> {
        const WHAT: &str = "a value and its count, as VALUE:COUNT";
        let len = self.number("the number of values at a site", decimal)?;
        let entry = |_| {
            let line = self.next(WHAT)?;
            self.entry(kind, line).ok_or_else(|| self.unexpected(WHAT))
        };
        (0..len).map(entry).collect()
    }

    fn entry(&mut self, kind: ValueKind, line: &[u8]) -> Option<ValueCount> {
        let colon = line.iter().rposition(|&byte| byte == b':').filter(|&colon| colon > 0)?;
        let (value, count) = (&line[..colon], decimal(&line[colon + 1..])?);
        let names = match kind {
            ValueKind::MemorySize => return Some(ValueCount { value: decimal(value)?, count }),
            _ if value == UNKNOWN_SYMBOL => return Some(ValueCount { value: 0, count }),
            ValueKind::VTable => &mut self.profile.vtable_names,
            _ => &mut self.profile.other_names,
        };
        names.push(value.to_vec());
        Some(ValueCount { value: name_hash(value), count })
    }
}

/// A number whose prefix gives its radix, as in C.
fn integer(digits: &[u8]) -> Option<u64> {
    match digits {
        [b'0', b'x' | b'X', rest @ ..] => in_radix(rest, 16),
        [b'0', b'b' | b'B', rest @ ..] => in_radix(rest, 2),
        [b'0', b'o', rest @ ..] => in_radix(rest, 8),
        [b'0', ..] => in_radix(digits, 8),
        _ => decimal(digits),
    }
}

/// Parses the `$N` that starts a bitmap. Swift's function names also begin with `$`, so the number
/// must be checked too.
fn bitmap_len(line: &[u8]) -> Option<u64> {
    integer(line.strip_prefix(b"$")?.trim_ascii())
}
