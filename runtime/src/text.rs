//! File names and messages, without allocation.

use crate::module::Module;
use crate::raw::os;
use core::ffi::CStr;

/// The longest path that Linux takes, with its final zero.
const CAPACITY: usize = 4096;

/// Stand in a pattern for what is known only when a file is opened.
const PROCESS_ID: u8 = 1;
const POOL_INDEX: u8 = 2;

/// Text that is cut at its capacity, and then no longer serves as a path.
#[repr(C)]
pub struct Text {
    length: usize,
    bytes: [u8; CAPACITY],
}

impl Text {
    pub const fn new() -> Self {
        Self { bytes: [0; CAPACITY], length: 0 }
    }

    #[inline(never)]
    pub fn as_bytes(&self) -> &[u8] {
        self.bytes.get(..self.length).unwrap_or(&self.bytes)
    }

    pub fn as_path(&self) -> os::Result<&CStr> {
        os::until_zero(&self.bytes).ok_or(os::Errno::ENAMETOOLONG)
    }

    pub fn clear(&mut self) -> &mut Self {
        self.bytes.fill(0);
        self.length = 0;
        self
    }

    pub fn push(&mut self, text: &[u8]) -> &mut Self {
        for &byte in text {
            if let Some(place) = self.bytes.get_mut(self.length) {
                *place = byte;
                self.length += 1;
            }
        }
        self
    }

    pub fn push_number(&mut self, number: u64) -> &mut Self {
        if number >= 10 {
            self.push_number(number / 10);
        }
        self.push(&[b'0' + (number % 10) as u8])
    }

    /// Calls `visit` with each folder that leads to this path, outermost first.
    pub fn for_each_folder(&mut self, visit: &mut dyn FnMut(&CStr)) {
        for index in 1..self.length {
            let Some(separator @ b'/') = self.bytes.get_mut(index) else { continue };
            *separator = 0;
            self.as_path().into_iter().for_each(&mut *visit);
            self.bytes.get_mut(index).into_iter().for_each(|byte| *byte = b'/');
        }
    }
}

/// Writes one line to standard error.
pub fn say(parts: &[&[u8]]) {
    let mut line = [0; 1024];
    let bytes = [&b"pgokit: "[..]].into_iter().chain(parts.iter().copied()).flatten();
    let mut length = 0;
    for (place, &byte) in line[..1023].iter_mut().zip(bytes) {
        *place = if byte.is_ascii_control() { b'?' } else { byte };
        length += 1;
    }
    line[length.min(1023)] = b'\n';
    os::write_to_standard_error(&line[..=length.min(1023)]);
}

/// An absolute file name in which only the process id and the pool index are still open.
#[repr(C)]
pub struct Pattern {
    /// The N of `%Nm`; zero without `%m`.
    pub pool: u64,
    text: Text,
}

impl Pattern {
    pub const fn new() -> Self {
        Self { text: Text::new(), pool: 0 }
    }

    /// Fixes the current folder, so that a later `chdir` does not move the file.
    pub fn set(&mut self, pattern: &[u8], module: &Module) {
        self.pool = 0;
        let text = self.text.clear();
        let temporary = os::variable(b"TMPDIR=").unwrap_or(b"/tmp");
        let start = if pattern.starts_with(b"%t") { temporary } else { pattern };
        if !start.starts_with(b"/") {
            text.length = os::current_folder(&mut text.bytes);
            text.push(if text.length > 0 { b"/" } else { b"" });
        }
        let mut bytes = pattern.iter().copied();
        while let Some(byte) = bytes.next() {
            if byte != b'%' {
                text.push(&[byte]);
                continue;
            }
            let (mut number, mut letter) = (0_u64, bytes.next());
            while let Some(digit @ b'0'..=b'9') = letter {
                number = number.wrapping_mul(10).wrapping_add((digit - b'0').into());
                letter = bytes.next();
            }
            match letter {
                Some(b'%') => _ = text.push(b"%"),
                Some(b'p') => _ = text.push(&[PROCESS_ID]),
                Some(b'h') => _ = text.push(os::host_name(&mut [0; 390])),
                Some(b't') => _ = text.push(temporary).push(b"/"),
                Some(b'b') => {
                    let digit = |value: u8| b"0123456789abcdef"[usize::from(value & 15)];
                    module
                        .build_id
                        .iter()
                        .for_each(|&byte| _ = text.push(&[digit(byte >> 4), digit(byte)]));
                }
                Some(b'm') => {
                    self.pool = number.max(1);
                    text.push_number(module.signature).push(&[b'_', POOL_INDEX]);
                }
                // `%c` asks for what we always do. LLVM drops unknown letters too.
                _ => {}
            }
        }
    }

    /// Each further `attempt` gives another name, if the pattern has a `%m`.
    pub fn expand(&self, attempt: u64, path: &mut Text) {
        let process = os::process_id() as u64;
        path.clear();
        for &byte in self.text.as_bytes() {
            match byte {
                PROCESS_ID => path.push_number(process),
                POOL_INDEX => path.push_number(process % self.pool.max(1) + attempt * self.pool),
                _ => path.push(&[byte]),
            };
        }
    }
}
