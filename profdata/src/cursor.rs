//! Bounds-checked reading of binary profiles. Offsets always count from the start of the file.

use crate::error::{Error, Result};
use byteorder::{BigEndian, ByteOrder, LittleEndian};

/// The byte order of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endian {
    Little,
    Big,
}

impl Endian {
    /// Reads the first 8 bytes.
    #[inline]
    pub fn u64(self, bytes: &[u8]) -> u64 {
        match self {
            Self::Little => LittleEndian::read_u64(bytes),
            Self::Big => BigEndian::read_u64(bytes),
        }
    }

    /// Reads the first 4 bytes.
    #[inline]
    pub fn u32(self, bytes: &[u8]) -> u32 {
        match self {
            Self::Little => LittleEndian::read_u32(bytes),
            Self::Big => BigEndian::read_u32(bytes),
        }
    }

    /// Reads the first 2 bytes.
    #[inline]
    pub fn u16(self, bytes: &[u8]) -> u16 {
        match self {
            Self::Little => LittleEndian::read_u16(bytes),
            Self::Big => BigEndian::read_u16(bytes),
        }
    }

    /// The 64-bit words of `bytes`.
    #[inline]
    pub fn words(self, bytes: &[u8]) -> impl ExactSizeIterator<Item = u64> {
        bytes.as_chunks::<8>().0.iter().map(move |word| self.u64(word))
    }
}

/// A position in a file, or in a section of it.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    rest: &'a [u8],
    /// The file offset at which `rest` ends.
    end: usize,
    /// Reading past the end of a section is reported as corruption, and past the end of the file as
    /// truncation.
    in_section: bool,
    pub endian: Endian,
}

impl<'a> Cursor<'a> {
    pub fn new(file: &'a [u8], endian: Endian) -> Self {
        Self { rest: file, end: file.len(), in_section: false, endian }
    }

    /// A little-endian cursor at `offset`, where the file says that `what` begins.
    pub fn at(file: &'a [u8], offset: u64, what: &str) -> Result<Self> {
        let mut cursor = Self::new(file, Endian::Little);
        let cut_off = |_| {
            Error::cut_off(file.len(), format!("it ends before {what}, due at offset {offset}"))
        };
        cursor.take(offset, what).map_err(cut_off)?;
        Ok(cursor)
    }

    #[inline]
    pub fn offset(&self) -> usize {
        self.end - self.rest.len()
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline]
    pub fn take(&mut self, len: u64, what: &str) -> Result<&'a [u8]> {
        let taken = usize::try_from(len).ok().and_then(|len| self.rest.split_off(..len));
        taken.ok_or_else(|| self.too_short(len, what))
    }

    /// The next `len` bytes, as a cursor that cannot leave them.
    #[inline]
    pub fn section(&mut self, len: u64, what: &str) -> Result<Self> {
        let rest = self.take(len, what)?;
        Ok(Self { rest, end: self.offset(), in_section: true, endian: self.endian })
    }

    #[inline]
    pub fn u64(&mut self, what: &str) -> Result<u64> {
        Ok(self.endian.u64(self.take(8, what)?))
    }

    #[inline]
    pub fn u32(&mut self, what: &str) -> Result<u32> {
        Ok(self.endian.u32(self.take(4, what)?))
    }

    #[inline]
    pub fn u16(&mut self, what: &str) -> Result<u16> {
        Ok(self.endian.u16(self.take(2, what)?))
    }

    /// The next `count` 64-bit words.
    #[inline]
    pub fn words(
        &mut self,
        count: u64,
        what: &str,
    ) -> Result<impl ExactSizeIterator<Item = u64> + use<'a>> {
        Ok(self.endian.words(self.take(count.saturating_mul(8), what)?))
    }

    #[inline]
    pub fn leb128(&mut self, what: &str) -> Result<u64> {
        let start = *self;
        leb128::read::unsigned(&mut self.rest).map_err(|error| match error {
            leb128::read::Error::Overflow => {
                Error::damaged(start.offset(), format_args!("{what} has too many digits"))
            }
            leb128::read::Error::IoError(_) => self.too_short(1, what),
        })
    }

    /// The bytes up to the next zero, which is passed over.
    pub fn c_string(&mut self, what: &str) -> Result<&'a [u8]> {
        let len = memchr::memchr(0, self.rest).unwrap_or(self.rest.len());
        Ok(&self.take(len as u64 + 1, what)?[..len])
    }

    /// Skips zero bytes.
    pub fn skip_padding(&mut self) {
        let whole = 64
            * self.rest.as_chunks::<64>().0.iter().take_while(|&chunk| chunk == &[0; 64]).count();
        let zeros = whole + self.rest[whole..].iter().take_while(|&&byte| byte == 0).count();
        self.rest = &self.rest[zeros..];
    }

    #[cold]
    fn too_short(self, len: u64, what: &str) -> Error {
        let cause = format!("{len} bytes are needed for {what}, and {} are left", self.rest.len());
        if self.in_section {
            Error::damaged(self.offset(), cause)
        } else {
            Error::cut_off(self.offset(), cause)
        }
    }
}

/// The bytes that bring `len` up to a multiple of eight.
#[inline]
pub(crate) fn padding(len: u64) -> u64 {
    len.wrapping_neg() % 8
}

#[inline]
pub fn put_leb128(out: &mut Vec<u8>, number: u64) {
    let _infallible = leb128::write::unsigned(out, number);
}
