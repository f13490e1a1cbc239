//! Parses sample profiles in text.

use super::keywords::{ATTRIBUTES, CHECKSUM, FLAT, VTABLES};
use crate::names::{Name, Names};
use crate::profile::{Context, Frame, SampleProfile, add};
use crate::samples::{
    Call, Location, Losses, MAX_DEPTH, MAX_LINE, SHOULD_BE_INLINED, Samples, too_deep,
};
use pgokit_io::decoded;
use pgokit_profdata::lines::{decimal, is_content, numbered_lines};
use pgokit_profdata::{Error, Result};

/// What a line should have been.
type Expected = &'static str;

const HEADER: Expected = "a function, as NAME:TOTAL:HEAD";
const BODY: Expected = "LINE[.DISCRIMINATOR]: with a line up to 65535, then a count or NAME:TOTAL";

pub fn read(file: &[u8], names: &mut Names, losses: &mut Losses) -> Result<SampleProfile> {
    let text = decoded(file);
    let mut parser =
        Parser { names, losses, profile: SampleProfile::default(), outermost: None, open: vec![] };
    for (number, indented) in numbered_lines(&text) {
        let unindented = indented.trim_ascii_start();
        let (depth, line) = (indented.len() - unindented.len(), unindented.trim_ascii_end());
        if !is_content(line) {
            continue;
        }
        if parser.open.len() > MAX_DEPTH {
            return Err(too_deep().on_line(number));
        }
        let parsed = if depth == 0 { parser.header(line) } else { parser.body(depth, line) };
        parsed.map_err(|expected| Error::unexpected_line(expected, line, number))?;
    }
    parser.close_to(0);
    Ok(parser.profile)
}

struct Parser<'a> {
    names: &'a mut Names,
    losses: &'a mut Losses,
    profile: SampleProfile,
    /// The context of the first open function.
    outermost: Option<Context>,
    /// The functions whose lines are being read, each inlined into the one before it.
    open: Vec<(Call, Samples)>,
}

impl Parser<'_> {
    fn close_to(&mut self, depth: usize) {
        while self.open.len() > depth
            && let Some((call, mut samples)) = self.open.pop()
        {
            samples.normalize(self.losses);
            if let Some((_, caller)) = self.open.last_mut() {
                caller.inlined.push((call, samples));
            } else if let Some(context) = self.outermost.take() {
                add(&mut self.profile.functions, context, samples, self.losses);
            }
        }
    }

    fn header(&mut self, line: &[u8]) -> Result<(), Expected> {
        self.close_to(0);
        let (rest, head) = name_and_count(line).ok_or(HEADER)?;
        let (name, total) = name_and_count(rest).ok_or(HEADER)?;
        let has_context = name.starts_with(b"[");
        let is_first = self.profile.functions.is_empty();
        if !is_first && has_context != self.profile.kind.context_sensitive {
            return Err("a [context] for either all functions or none");
        }
        self.profile.kind.context_sensitive = has_context;
        let context = if has_context {
            self.context(name).ok_or("a context, as [CALLER:LINE @ NAME]")?
        } else {
            Context::of(self.name(name)?)
        };
        let call = Call { location: Location::default(), target: context.function() };
        self.open.push((call, Samples { total, head, ..Samples::default() }));
        self.outermost = Some(context);
        Ok(())
    }

    fn name(&mut self, text: &[u8]) -> Result<Name, Expected> {
        // The binary formats store names as C strings.
        if text.contains(&0) {
            return Err("a name without a zero byte");
        }
        Ok(self.names.add_text(text))
    }

    fn context(&mut self, text: &[u8]) -> Option<Context> {
        const SEPARATOR: &[u8] = b" @ ";
        let mut rest = text.strip_prefix(b"[")?.strip_suffix(b"]")?;
        let mut frames = Vec::new();
        while let Some(end) = rest.windows(SEPARATOR.len()).position(|part| part == SEPARATOR) {
            let colon = memchr::memrchr(b':', &rest[..end])?;
            let name = self.name(&rest[..colon]).ok()?;
            frames.push(Frame { name, location: caller_location(&rest[colon + 1..end])? });
            rest = &rest[end + SEPARATOR.len()..];
        }
        if rest.is_empty() {
            return None;
        }
        frames.push(Frame { name: self.name(rest).ok()?, location: Location::default() });
        Some(Context(frames.into()))
    }

    fn body(&mut self, depth: usize, line: &[u8]) -> Result<(), Expected> {
        self.close_to(depth);
        let Some((_, samples)) = self.open.last_mut() else { return Err(HEADER) };
        if line.starts_with(b"!") {
            return self.metadata(line);
        }
        let (location, rest) = split_at(line, b':');
        let location = parse_location(location).filter(|at| at.line <= MAX_LINE).ok_or(BODY)?;
        let rest = rest.unwrap_or_default().trim_ascii_start();
        let (first_word, targets) = split_at(rest, b' ');
        if let Some(count) = decimal(first_word) {
            samples.lines.push((location, count));
            return self.targets(location, targets, |samples| &mut samples.calls);
        }
        if first_word == VTABLES && targets.is_some() {
            return self.targets(location, targets, |samples| &mut samples.vtables);
        }
        let (name, total) = name_and_count(rest).ok_or(BODY)?;
        let call = Call { location, target: self.name(name)? };
        self.open.push((call, Samples { total, ..Samples::default() }));
        Ok(())
    }

    fn innermost(&mut self) -> &mut Samples {
        let last = self.open.len() - 1;
        &mut self.open[last].1
    }

    /// Reads `NAME:COUNT NAME:COUNT`. A name may hold spaces and colons of its own.
    fn targets(
        &mut self,
        location: Location,
        text: Option<&[u8]>,
        list: impl Fn(&mut Samples) -> &mut Vec<(Call, u64)>,
    ) -> Result<(), Expected> {
        let mut rest = text.unwrap_or_default().trim_ascii_start();
        while !rest.is_empty() {
            let mut ends = memchr::memchr_iter(b' ', rest).chain([rest.len()]);
            let (end, (name, count)) = ends
                .find_map(|end| Some((end, name_and_count(&rest[..end])?)))
                .ok_or("targets, as NAME:COUNT")?;
            let call = Call { location, target: self.name(name)? };
            list(self.innermost()).push((call, count));
            rest = rest[end..].trim_ascii_start();
        }
        Ok(())
    }

    fn metadata(&mut self, line: &[u8]) -> Result<(), Expected> {
        const METADATA: Expected = "!CFGChecksum: NUMBER, !Attributes: NUMBER or !Flat";
        let value = |text: &[u8]| decimal(text.trim_ascii()).ok_or(METADATA);
        if let Some(text) = line.strip_prefix(CHECKSUM) {
            let checksum = value(text)?;
            self.innermost().checksum = checksum;
            self.profile.kind.probe_based |= checksum != 0;
        } else if let Some(text) = line.strip_prefix(ATTRIBUTES) {
            let attributes = u32::try_from(value(text)?).or(Err(METADATA))?;
            self.innermost().attributes = attributes;
            self.profile.kind.preinlined |= attributes & SHOULD_BE_INLINED != 0;
        } else if line != FLAT {
            return Err(METADATA);
        }
        Ok(())
    }
}

/// What comes before the first `separator`, and what comes after it if there is one.
#[inline]
fn split_at(text: &[u8], separator: u8) -> (&[u8], Option<&[u8]>) {
    match text.iter().position(|&byte| byte == separator) {
        Some(place) => (&text[..place], Some(&text[place + 1..])),
        None => (text, None),
    }
}

/// `NAME:COUNT`.
#[inline]
fn name_and_count(text: &[u8]) -> Option<(&[u8], u64)> {
    let (name, count) = text.split_at(text.iter().rposition(|byte| !byte.is_ascii_digit())?);
    if name.is_empty() { None } else { Some((name, decimal(count.strip_prefix(b":")?)?)) }
}

#[inline]
fn parse_location(text: &[u8]) -> Option<Location> {
    let number = |digits| u32::try_from(decimal(digits)?).ok();
    let (line, discriminator) = split_at(text, b'.');
    Some(Location { line: number(line)?, discriminator: discriminator.map_or(Some(0), number)? })
}

/// In a context, a call may lie above its function's first line, as one in a macro can.
fn caller_location(text: &[u8]) -> Option<Location> {
    match text.strip_prefix(b"-") {
        Some(rest) => {
            parse_location(rest).map(|at| Location { line: at.line.wrapping_neg(), ..at })
        }
        None => parse_location(text),
    }
}
