//! File names and messages, without allocation.

use super::call::{Errno, Result};
use super::file::File;
use super::{arena, paths, sections};
use core::ffi::CStr;

/// The longest path that Linux takes, with its final zero.
pub const CAPACITY: usize = 4096;

/// A fixed-capacity path. Text beyond the capacity is truncated, after which [`Self::as_path`]
/// fails. The buffer is too large for a small thread stack, so it is allocated in the arena.
pub struct PathBuffer {
    length: usize,
    bytes: &'static mut [u8; CAPACITY],
}

impl PathBuffer {
    pub fn new() -> Result<Self> {
        Ok(Self { length: 0, bytes: arena::zeros()? })
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.bytes.get(..self.length).unwrap_or_default()
    }

    pub fn as_path(&self) -> Result<&CStr> {
        CStr::from_bytes_until_nul(self.bytes).or(Err(Errno::ENAMETOOLONG))
    }

    pub fn clear(&mut self) -> &mut Self {
        self.set_length(0);
        self
    }

    fn set_length(&mut self, length: usize) {
        self.length = length;
        if let Some(end) = self.bytes.get_mut(length) {
            *end = 0;
        }
    }

    pub fn push(&mut self, text: &[u8]) -> &mut Self {
        for &byte in text {
            if let Some(place) = self.bytes.get_mut(self.length) {
                *place = byte;
                self.set_length(self.length + 1);
            }
        }
        self
    }

    pub fn push_number(&mut self, number: u64) -> &mut Self {
        for power in (0..=number.checked_ilog10().unwrap_or(0)).rev() {
            self.push(&[b'0' + (number / 10_u64.pow(power) % 10) as u8]);
        }
        self
    }

    /// Not for use in a sandbox. Leaves the text empty if the folder has no name.
    pub fn set_to_current_folder(&mut self) {
        let length = paths::current_folder(self.bytes).unwrap_or(0);
        self.set_length(if self.bytes[0] == b'/' { length } else { 0 });
    }

    /// The link in `/proc` that leads to an open file.
    pub fn set_to_link_of(&mut self, descriptor: usize) -> &mut Self {
        self.clear().push(b"/proc/self/fd/").push_number(descriptor as u64)
    }

    /// Not for use in a sandbox. Leaves the text empty if `link` is none.
    pub fn set_to_target_of(&mut self, link: &Self) {
        let length = link.as_path().and_then(|link| paths::read_link(link, self.bytes));
        self.set_length(length.unwrap_or(0));
    }

    /// Makes each folder that leads to this path.
    pub fn create_folders(&mut self, mode: u32) {
        for index in 1..self.length.min(CAPACITY) {
            if self.bytes[index] == b'/' {
                self.bytes[index] = 0;
                if let Ok(folder) = self.as_path() {
                    paths::create_folder(folder, mode);
                }
                self.bytes[index] = b'/';
            }
        }
    }
}

/// The part of a path up to and with its last slash.
pub fn folder_of(mut path: &[u8]) -> &[u8] {
    while let [rest @ .., last] = path
        && *last != b'/'
    {
        path = rest;
    }
    path
}

/// Writes one line to standard error, with a single `write` unless it is long. Control characters
/// are replaced, so that a file name cannot send escape sequences to the terminal. The module's
/// message file gets a copy, if it exists.
#[inline(never)] // Keeps the buffer out of the caller's stack frame.
pub fn warn(parts: &[&[u8]]) {
    let copy = sections::message_file().and_then(|path| File::open_to_append(path).ok());
    let (mut buffer, mut length) = ([0; 400], 0);
    let text = parts.iter().copied().flatten();
    let shown = text.map(|&byte| if byte.is_ascii_control() { b'?' } else { byte });
    for byte in b"pgokit: ".iter().copied().chain(shown).chain([b'\n']) {
        buffer[length] = byte;
        length += 1;
        if length == buffer.len() || byte == b'\n' {
            copy.iter().for_each(|file| file.print(&buffer[..length]));
            File::borrowed(2).print(&buffer[..length]);
            length = 0;
        }
    }
}
