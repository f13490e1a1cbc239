//! `patterns WORK SIZE` picks releases out of lines of text, and finds those with similar names.

use regex_lite::Regex;
use semver::{Version, VersionReq};

const NAMES: [&str; 6] = ["parser", "sparse", "späher", "linker", "liner", "x"];
const SUFFIXES: [&str; 5] = ["", "", "-rc.1", "-beta.12+build.5", ".7"];
const REQUIREMENTS: [&str; 5] = ["^1.2", "~0.3.1", ">=1.0.0-beta, <3", "2.*", "=0.0.4"];

fn line(number: usize) -> String {
    let (name, suffix) = (NAMES[number % 6], SUFFIXES[number / 7 % 5]);
    format!("Released {name} v{}.{}.{}{suffix} today", number % 4, number % 5, number % 9)
}

fn main() {
    let size: usize = std::env::args().nth(2).and_then(|it| it.parse().ok()).expect("a size");
    let release = Regex::new(r"(?i)\breleased\s+(\S{2,9}) v([0-9][\w.+-]*)(?: today|$)").unwrap();
    let requirements = REQUIREMENTS.map(|text| VersionReq::parse(text).unwrap());
    let (mut versions, mut checksum) = (Vec::new(), 0.0);
    for line in (0..300 * size).map(line) {
        let Some(found) = release.captures(&line) else { continue };
        match Version::parse(&found[2]) {
            Ok(version) => versions.push(version),
            Err(error) => checksum += error.to_string().len() as f64,
        }
        for name in NAMES {
            checksum += strsim::jaro_winkler(&found[1], name);
            checksum += strsim::osa_distance(&found[1], name) as f64;
        }
    }
    versions.sort();
    let newest = requirements.iter().filter_map(|it| versions.iter().rfind(|v| it.matches(v)));
    println!("{checksum:.3} {:?}", Vec::from_iter(newest.map(Version::to_string)));
}
