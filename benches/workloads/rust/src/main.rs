//! Parses a service's JSON logs, searches and redacts them, and writes a report.

mod logs;

use std::collections::{BTreeMap, HashMap};
use std::process::ExitCode;

use regex::{Regex, RegexSet};
use serde_json::{Value, json};

use logs::Logs;

const TRAINING_ALERTS: &[&str] =
    &[r"(?i)timed? ?out", r"status=5\d\d", r"\b[a-z]+ta[a-z]+\b", r"took \d{4,}ms"];
const EVALUATION_ALERTS: &[&str] =
    &[r"(?i)refused|denied", r"status=4\d[34]", r"/v[23]/\w+/\d{3}\b", r"\b(?:[nt][ae]){3}"];

trait Stage {
    fn process(&mut self, event: &mut Value);
    fn report(&self) -> Value;
}

fn message(event: &Value) -> &str {
    event["message"].as_str().unwrap_or_default()
}

struct Alerts(RegexSet, Vec<u64>);

impl Stage for Alerts {
    fn process(&mut self, event: &mut Value) {
        for pattern in self.0.matches(message(event)) {
            self.1[pattern] += 1;
        }
    }

    fn report(&self) -> Value {
        json!(self.1)
    }
}

struct Latencies(Regex, BTreeMap<String, Vec<u32>>);

impl Stage for Latencies {
    fn process(&mut self, event: &mut Value) {
        let Some(found) = self.0.captures(message(event)) else { return };
        let route = format!("{} {}", &found["method"], &found["route"]);
        self.1.entry(route).or_default().extend(found["time"].parse::<u32>());
    }

    fn report(&self) -> Value {
        let median = |times: &[u32]| {
            let mut sorted = times.to_vec();
            sorted.sort_unstable();
            sorted.get(sorted.len() / 2).copied()
        };
        self.1.iter().map(|(route, times)| (route, median(times))).collect()
    }
}

struct Redaction(Regex, usize);

impl Stage for Redaction {
    fn process(&mut self, event: &mut Value) {
        let redacted = self.0.replace_all(message(event), "***@$domain").into_owned();
        self.1 += redacted.len();
        event["message"] = redacted.into();
    }

    fn report(&self) -> Value {
        json!(self.1)
    }
}

struct CommonWords(Regex, HashMap<String, u32>);

impl Stage for CommonWords {
    fn process(&mut self, event: &mut Value) {
        for word in self.0.find_iter(message(event)) {
            *self.1.entry(word.as_str().to_lowercase()).or_default() += 1;
        }
    }

    fn report(&self) -> Value {
        let mut ranked: Vec<_> = self.1.iter().map(|(word, count)| (count, word)).collect();
        ranked.sort();
        ranked.iter().rev().take(20).map(|entry| json!(entry)).collect()
    }
}

fn stages(alerts: &[&str]) -> Result<Vec<Box<dyn Stage>>, regex::Error> {
    let request = r"(?<method>[A-Z]+) /v\d/(?<route>[a-z]+)/\d+ .* took (?<time>\d+)ms";
    Ok(vec![
        Box::new(Alerts(RegexSet::new(alerts)?, vec![0; alerts.len()])),
        Box::new(Latencies(Regex::new(request)?, BTreeMap::new())),
        Box::new(Redaction(Regex::new(r"[\w.]+@(?<domain>[a-z]+\.example)")?, 0)),
        Box::new(CommonWords(Regex::new(r"\p{L}{4,}")?, HashMap::new())),
    ])
}

fn mix(checksum: u64, value: u64) -> u64 {
    (checksum ^ checksum >> 29 ^ value).wrapping_mul(0x100_0000_01b3)
}

fn scan(training: bool, size: u32) -> u64 {
    let alerts = if training { TRAINING_ALERTS } else { EVALUATION_ALERTS };
    let mut stages = stages(alerts).expect("the patterns are valid");
    let mut logs = Logs::new(training);
    let mut checksum = 0;
    for id in 0..size * 1000 {
        let output = match serde_json::from_str::<Value>(&logs.line(id)) {
            Ok(mut event) => {
                stages.iter_mut().for_each(|stage| stage.process(&mut event));
                event.to_string()
            }
            Err(error) => error.to_string(),
        };
        checksum = mix(checksum, output.len() as u64);
    }
    let report: Value = stages.iter().map(|stage| stage.report()).collect();
    format!("{report:#}").bytes().map(u64::from).fold(checksum, mix)
}

/// Long texts, literal searches and patterns that need other engines than those of `scan`.
fn search(size: u32) -> u64 {
    let mut logs = Logs::new(false);
    let text = String::from_iter((0..size * 100).map(|id| logs.line(id) + "\n"));
    let patterns = [
        "example",
        "GET|POST|PUT|status",
        r"(?m)\d+\}$",
        r"(\w+)\s+(\w+)\s+(\d{1,4})\b",
        r"(?s)[a-m].{14}[n-z]x",
    ];
    let compiled = patterns.map(|pattern| Regex::new(pattern).expect("the patterns are valid"));
    let lengths =
        compiled.iter().flat_map(|regex| regex.captures_iter(&text)).map(|found| found[0].len());
    let escaped =
        serde_json::to_vec_pretty(&Vec::from_iter(text.split(' '))).expect("text is JSON");
    lengths.map(|length| length as u64).fold(escaped.len() as u64, mix)
}

fn main() -> ExitCode {
    let mut arguments = std::env::args().skip(1);
    let (mode, size) = (arguments.next(), arguments.next().and_then(|size| size.parse().ok()));
    let (Some(mode @ ("train" | "eval" | "unlike")), Some(size)) = (mode.as_deref(), size) else {
        eprintln!("usage: logscan train|eval|unlike SIZE");
        return ExitCode::from(2);
    };
    let checksum = if mode == "unlike" { search(size) } else { scan(mode == "train", size) };
    println!("checksum {checksum:016x}");
    ExitCode::SUCCESS
}

/// The entry point for WebAssembly, which has no arguments or output without a system interface.
#[cfg(target_family = "wasm")]
#[unsafe(no_mangle)]
extern "C" fn run(training: bool, size: u32) -> u64 {
    scan(training, size)
}

/// Takes the place of the C library's function, from which every `HashMap` gets its keys, those
/// inside `regex` too. With fixed keys, every run takes the same branches.
///
/// # Safety
/// `buffer` must be valid for writing `length` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(buffer: *mut u8, length: usize, _flags: u32) -> isize {
    // SAFETY: the caller provides `length` writable bytes.
    unsafe { buffer.write_bytes(0x5a, length) };
    length as isize
}
