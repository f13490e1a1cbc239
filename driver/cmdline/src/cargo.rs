//! Reads and extends a Cargo command line.

use std::ffi::OsString;

pub struct CargoCall<'a> {
    arguments: &'a [OsString],
    /// The arguments before any `--`. One that is not UTF-8 is empty here.
    own: Vec<&'a str>,
}

impl<'a> CargoCall<'a> {
    pub fn new(arguments: &'a [OsString]) -> Self {
        let own = arguments.iter().take_while(|word| *word != "--");
        Self { arguments, own: own.map(|word| word.to_str().unwrap_or_default()).collect() }
    }

    pub fn subcommand(&self) -> Option<&'a str> {
        self.own.first().copied()
    }

    pub fn has(&self, switch: &str) -> bool {
        self.own.contains(&switch)
    }

    /// Whether the short flag is given, alone or in a group such as `-qr`.
    pub fn has_short(&self, letter: char) -> bool {
        let groups = self.own.iter().filter_map(|word| word.strip_prefix('-'));
        let switches = |group: &'a str| group.chars().take_while(|&it| "qvr".contains(it));
        groups.flat_map(switches).any(|switch| switch == letter)
    }

    /// The value of each `FLAG VALUE` and `FLAG=VALUE`, with the index of the argument that holds
    /// it.
    fn positions(&self, flag: &str) -> Vec<(usize, &'a str)> {
        let value = |(index, word): (usize, &&'a str)| match word.strip_prefix(flag)? {
            "" => Some((index + 1, *self.own.get(index + 1)?)),
            rest => Some((index, rest.strip_prefix('=')?)),
        };
        self.own.iter().enumerate().filter_map(value).collect()
    }

    pub fn values(&self, flag: &str) -> Vec<&'a str> {
        self.positions(flag).into_iter().map(|(_, value)| value).collect()
    }

    /// The arguments with a `--config` added for each `KEY=VALUE` setting. They go right after the
    /// user's last `--config`, so that they override it and reach the same subcommand.
    pub fn with_settings(&self, settings: Vec<String>) -> Vec<OsString> {
        let users = self.positions("--config").pop().or_else(|| self.positions("--profile").pop());
        let (before, after) = self.arguments.split_at(users.map_or(0, |(index, _)| index + 1));
        let ours = settings.into_iter().flat_map(|setting| ["--config".into(), setting.into()]);
        before.iter().cloned().chain(ours).chain(after.iter().cloned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words;

    #[test]
    fn our_settings_follow_the_last_of_cargos_own() {
        let arguments = words("--config a=1 run --config=b=2 -q -- --config c=3");
        let call = CargoCall::new(&arguments);
        assert_eq!(call.values("--config"), ["a=1", "b=2"]);
        assert_eq!(
            call.with_settings(vec!["d=4".into()]),
            words("--config a=1 run --config=b=2 --config d=4 -q -- --config c=3")
        );
    }
}
