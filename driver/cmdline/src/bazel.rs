//! Reads and extends a Bazel command line.

use std::ffi::OsString;

/// The commands that run actions or describe them. All must see the same options, or Bazel discards
/// its analysis.
const BUILDING: [&str; 5] = ["build", "test", "run", "aquery", "cquery"];
/// The commands whose own arguments may be one of those words.
const OTHERS: [&str; 4] = ["help", "query", "fetch", "canonicalize-flags"];

pub struct BazelCall<'a> {
    arguments: &'a [OsString],
    /// The index of the command, which follows the startup options.
    command: usize,
}

impl<'a> BazelCall<'a> {
    /// `None` unless the call builds.
    pub fn new(arguments: &'a [OsString]) -> Option<Self> {
        let is_among = |word: &OsString, names: &[&str]| names.iter().any(|name| word == name);
        let command =
            arguments.iter().position(|it| is_among(it, &BUILDING) || is_among(it, &OTHERS))?;
        is_among(&arguments[command], &BUILDING).then_some(Self { arguments, command })
    }

    pub fn tests(&self) -> bool {
        self.arguments[self.command] == "test"
    }

    /// The last value of an option of the command.
    pub fn value(&self, flag: &str) -> Option<&'a str> {
        crate::CargoCall::new(&self.arguments[self.command..]).values(flag).pop()
    }

    /// The options go right after the command, where the user's own override them.
    pub fn with_options(&self, options: Vec<OsString>) -> Vec<OsString> {
        let (before, after) = self.arguments.split_at(self.command + 1);
        [before, &options, after].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words;

    #[test]
    fn options_go_between_the_command_and_its_arguments() {
        let arguments = words("--batch --output_base /b run --x=1 :test -- --x=2");
        let call = BazelCall::new(&arguments).unwrap();
        assert_eq!((call.tests(), call.value("--x")), (false, Some("1")));
        let extended = words("--batch --output_base /b run --y --x=1 :test -- --x=2");
        assert_eq!(call.with_options(words("--y")), extended);
        assert!(["help build", "clean"].iter().all(|it| BazelCall::new(&words(it)).is_none()));
    }
}
