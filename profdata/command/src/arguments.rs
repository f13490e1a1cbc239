//! Translates LLVM's command-line conventions, such as single-dash long options and response files,
//! into what clap accepts.

use crate::input_lists::path_of;
use clap::{Arg, ArgAction, Command};
use pgokit_io::decoded;
use pgokit_profdata::source::Source;
use pgokit_profdata::{Error, ErrorKind, Result};
use std::ffi::OsString;
use std::path::PathBuf;

/// More response files than this are taken for a cycle.
const MAX_RESPONSE_FILES: usize = 1000;

/// Lets each switch take `=true` or `=false`, and each value start with a dash.
pub fn in_llvm_style(command: Command) -> Command {
    command.mut_args(|argument| match argument.get_action() {
        ArgAction::SetTrue => argument
            .action(ArgAction::Set)
            .num_args(0..=1)
            .require_equals(true)
            .value_name("BOOL")
            .default_value("false")
            .default_missing_value("true")
            .hide_default_value(true)
            .hide_possible_values(true)
            .value_parser(clap::builder::BoolishValueParser::new()),
        _ if argument.is_positional() => argument,
        _ => argument.allow_hyphen_values(true),
    })
}

/// Expands `@file` arguments, and gives each long option two dashes and each short option one. Also
/// returns the response files that were read.
pub fn normalize(command: &Command, words: Vec<OsString>) -> Result<(Vec<OsString>, Vec<PathBuf>)> {
    let (mut words, files) = expand(words)?;
    let subcommand = words.first().and_then(|name| command.find_subcommand(name));
    let options: Vec<&Arg> = subcommand.into_iter().flat_map(Command::get_arguments).collect();
    let mut is_value = false;
    for word in words.iter_mut().take_while(|word| *word != "--") {
        let bytes = word.as_encoded_bytes();
        let was_value = std::mem::take(&mut is_value);
        let (Some(rest), false) = (bytes.strip_prefix(b"-"), was_value) else { continue };
        let rest = rest.strip_prefix(b"-").unwrap_or(rest);
        let name = rest.split(|&byte| byte == b'=').next().unwrap_or_default();
        let option = options.iter().find(|option| {
            let aliases = option.get_all_aliases().unwrap_or_default();
            option.get_long().into_iter().chain(aliases).any(|long| long.as_bytes() == name)
                || option.get_short().is_some_and(|letter| name == [letter as u8])
        });
        is_value = name == rest && option.is_some_and(|option| option.is_allow_hyphen_values_set());
        let is_letter_with_number = name.len() > 1 && name[1..].iter().all(u8::is_ascii_digit);
        *word = match name {
            b"help-hidden" | b"help-list" | b"help-list-hidden" => "--help".into(),
            _ if name.len() <= 1 || option.is_none() && is_letter_with_number => {
                path_of(&[b"-", rest].concat()).into()
            }
            _ => path_of(&[b"--", rest].concat()).into(),
        };
    }
    Ok((words, files))
}

fn expand(mut pending: Vec<OsString>) -> Result<(Vec<OsString>, Vec<PathBuf>)> {
    pending.reverse();
    let (mut words, mut files) = (Vec::new(), Vec::new());
    while let Some(word) = pending.pop() {
        let path = word.as_encoded_bytes().strip_prefix(b"@").map(path_of);
        // As in LLVM, a word that names no file is left as it is.
        let Some(path) = path.filter(|path| path.exists()) else {
            words.push(word);
            continue;
        };
        let refuse = |cause, fix| Error::new(ErrorKind::WrongFormat, cause).fix(fix).in_file(&path);
        files.push(path.clone());
        if files.len() > MAX_RESPONSE_FILES {
            let cause = "response files include each other without end";
            return Err(refuse(cause, "remove the cycle"));
        }
        let source = Source::open(&path)?;
        let newline = |&byte: &u8| if byte == b'\r' { b'\n' } else { byte };
        let text: Vec<u8> = decoded(source.bytes()).iter().map(newline).collect();
        let split = shlex::bytes::split(&text)
            .ok_or_else(|| refuse("a quote is not closed", "close it, or escape it with \\"))?;
        pending.extend(split.iter().rev().map(|word| path_of(word).into()));
    }
    Ok((words, files))
}
