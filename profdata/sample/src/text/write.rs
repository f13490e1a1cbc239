//! Writes sample profiles as text, byte for byte as LLVM does.

use super::keywords::{ATTRIBUTES, CHECKSUM, FLAT, VTABLES};
use crate::names::{Name, Names};
use crate::profile::SampleProfile;
use crate::samples::{Call, Location, Samples, at, by_location, find};
use std::io::{self, Write};

/// With `mark_flat`, each function without inlined callees gets a `!Flat` line. The names must be
/// sorted.
pub fn write(
    profile: &SampleProfile,
    names: &Names,
    mark_flat: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut writer = Writer { names, has_checksums: profile.kind.probe_based, text: Vec::new() };
    for (context, samples) in profile.hottest_first() {
        if profile.kind.context_sensitive {
            writer.put(b"[").put(&context.text(names)).put(b"]:").number(samples.total);
        } else {
            writer.name_and_count(context.function(), samples.total);
        }
        writer.put(b":").number(samples.head).put(b"\n").body(samples, 1);
        if mark_flat && samples.inlined.is_empty() {
            writer.indent(1).put(FLAT).put(b"\n");
        }
        out.write_all(&writer.text)?;
        writer.text.clear();
    }
    Ok(())
}

struct Writer<'a> {
    names: &'a Names,
    has_checksums: bool,
    text: Vec<u8>,
}

impl Writer<'_> {
    #[inline]
    fn put(&mut self, bytes: &[u8]) -> &mut Self {
        self.text.extend_from_slice(bytes);
        self
    }

    #[inline]
    fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.put(itoa::Buffer::new().format(number).as_bytes())
    }

    fn indent(&mut self, depth: usize) -> &mut Self {
        self.text.resize(self.text.len() + depth, b' ');
        self
    }

    fn name_and_count(&mut self, name: Name, count: u64) -> &mut Self {
        self.put(self.names.text(name)).put(b":").number(count)
    }

    fn start_line(&mut self, depth: usize, location: Location) -> &mut Self {
        self.indent(depth).number(location.line);
        if location.discriminator != 0 {
            self.put(b".").number(location.discriminator);
        }
        self.put(b": ")
    }

    fn body(&mut self, samples: &Samples, depth: usize) {
        for (location, count, calls) in samples.lines_with_calls() {
            self.start_line(depth, location).number(count);
            for (call, count) in calls {
                self.put(b" ").name_and_count(call.target, count);
            }
            self.put(b"\n").vtables(at(&samples.vtables, location), depth);
        }
        // LLVM repeats the vtables of a location that has a count too, which doubles them when
        // read.
        let has_count = |location| find(&samples.lines, &location).is_some();
        for callees in samples.inlined_by_location() {
            let location = callees[0].0.location;
            for (call, callee) in callees {
                self.start_line(depth, location).name_and_count(call.target, callee.total);
                self.put(b"\n").body(callee, depth + 1);
            }
            if !has_count(location) {
                self.vtables(at(&samples.vtables, location), depth);
            }
        }
        for vtables in by_location(&samples.vtables) {
            let location = vtables[0].0.location;
            if !has_count(location) && at(&samples.inlined, location).is_empty() {
                self.vtables(vtables, depth);
            }
        }
        if self.has_checksums {
            self.indent(depth).put(CHECKSUM).put(b" ").number(samples.checksum).put(b"\n");
        }
        if samples.attributes != 0 {
            self.indent(depth).put(ATTRIBUTES).put(b" ").number(samples.attributes).put(b"\n");
        }
    }

    fn vtables(&mut self, vtables: &[(Call, u64)], depth: usize) {
        let Some((first, _)) = vtables.first() else { return };
        self.start_line(depth, first.location).put(VTABLES).put(b" ");
        for (call, count) in vtables {
            self.name_and_count(call.target, *count).put(b" ");
        }
        self.put(b"\n");
    }
}
