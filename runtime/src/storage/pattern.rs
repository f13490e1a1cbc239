//! Turns a pattern such as `LLVM_PROFILE_FILE` into the raw file's name.

use crate::sys::startup::StartupInfo;
use crate::sys::text::PathBuffer;
use crate::sys::{Result, elf, paths, task};

/// Placeholders for the parts of a name that are known only when the file is opened.
const PROCESS_ID: u8 = 1;
const POOL_INDEX: u8 = 2;

/// A file name pattern that is expanded except for the process id and the pool index.
pub struct Pattern {
    text: PathBuffer,
    /// The length of the working directory that was prepended to a relative pattern.
    pub added_bytes: usize,
    /// The N of `%Nm`; zero without `%m`.
    pub pool: u64,
    /// Whether it has `%c`, which asks LLVM's runtime for what we always do.
    pub is_continuous: bool,
}

impl Pattern {
    pub fn new() -> Result<Self> {
        Ok(Self { text: PathBuffer::new()?, added_bytes: 0, pool: 0, is_continuous: false })
    }

    pub fn set(&mut self, pattern: &[u8], signature: u64, startup: &StartupInfo) {
        let temporary = startup.variable(b"TMPDIR").unwrap_or(b"/tmp");
        // `-fprofile-continuous` puts `%c` before the name.
        let name = pattern.strip_prefix(b"%c").unwrap_or(pattern);
        let start = if name.starts_with(b"%t") { temporary } else { name };
        self.text.clear();
        if !start.starts_with(b"/") {
            self.add_current_folder(startup);
        }
        (self.added_bytes, self.pool, self.is_continuous) = (self.text.as_bytes().len(), 0, false);
        let (text, mut bytes) = (&mut self.text, pattern.iter().copied());
        while let Some(byte) = bytes.next() {
            if byte != b'%' {
                text.push(&[byte]);
                continue;
            }
            let (mut number, mut letter) = (0_u32, bytes.next());
            while let Some(digit @ b'0'..=b'9') = letter {
                number = number.saturating_mul(10).saturating_add((digit - b'0').into());
                letter = bytes.next();
            }
            match letter {
                Some(b'%') => _ = text.push(b"%"),
                Some(b'p') => _ = text.push(&[PROCESS_ID]),
                Some(b'h') => task::with_host_name(|name| _ = text.push(name)),
                Some(b't') => _ = text.push(temporary).push(b"/"),
                Some(b'b') => push_build_id(text),
                Some(b'c') => self.is_continuous = true,
                Some(b'm') => {
                    self.pool = number.max(1).into();
                    text.push_number(signature).push(&[b'_', POOL_INDEX]);
                }
                // LLVM drops unknown letters too.
                _ => {}
            }
        }
    }

    /// Takes an absolute path, in which nothing is expanded.
    pub fn set_path(&mut self, path: &[u8]) {
        self.text.clear().push(path);
        (self.added_bytes, self.pool) = (path.len(), 0);
    }

    /// Makes the name absolute, so that a later `chdir` does not move the file. A seccomp filter
    /// may forbid `getcwd`, so in a sandbox `$PWD` is used, if it really names the working
    /// directory. Failing that, the name stays relative, as it does in LLVM.
    fn add_current_folder(&mut self, startup: &StartupInfo) {
        if !task::is_sandboxed() {
            self.text.set_to_current_folder();
        } else if let Some(folder @ [b'/', ..]) = startup.variable(b"PWD") {
            let identity = |path| paths::status(path).map(|status| status.identity);
            let named = self.text.push(folder).as_path().and_then(identity);
            if named.is_err() || named != identity(c".") {
                self.text.clear();
            }
        }
        if !self.text.as_bytes().is_empty() {
            self.text.push(b"/");
        }
    }

    /// Each further `attempt` gives another name, if the pattern has a `%m`.
    pub fn expand(&self, process: u64, attempt: u64, path: &mut PathBuffer) {
        let (folder, pattern) =
            self.text.as_bytes().split_at_checked(self.added_bytes).unwrap_or_default();
        path.clear().push(folder);
        for &byte in pattern {
            match byte {
                PROCESS_ID => path.push_number(process),
                POOL_INDEX => path.push_number(process % self.pool.max(1) + attempt * self.pool),
                _ => path.push(&[byte]),
            };
        }
    }
}

fn push_build_id(text: &mut PathBuffer) {
    let digit = |value: u8| b"0123456789abcdef"[usize::from(value & 15)];
    for &byte in elf::build_id() {
        text.push(&[digit(byte >> 4), digit(byte)]);
    }
}
