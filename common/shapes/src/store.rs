//! The container format for shapes. Each module's shapes are compressed separately, so that a
//! compiler has to decompress only those that it needs.

use crate::error::Error;
use crate::shape::{NamedShape, Shape};
use crate::wire::Function;
use flate2::Compression;
use flate2::read::{DeflateDecoder, DeflateEncoder};
use serde::{Deserialize, Serialize};
use std::io::Read;
use std::sync::OnceLock;

const MAGIC: &[u8; 8] = b"PGOSHAPE";
/// The magic of the recipe that `pgokit optimize` appends to a profile, after any shapes.
const RECIPE_MAGIC: &[u8; 4] = b"PGOK";
const VERSION: u32 = 1;
const HEADER_BYTES: usize = 24;
/// No module's shapes come near this size once inflated.
const MAX_INFLATED_BYTES: u64 = 1 << 28;

#[derive(Default, Serialize, Deserialize)]
struct Body<'a> {
    /// A sorted lookup table. Each entry has the low four bytes of a name hash and then the index
    /// of a module, both big-endian.
    directory: &'a [u8],
    /// Each module's key and its deflated functions.
    #[serde(borrow)]
    modules: Vec<(u32, &'a [u8])>,
}

#[derive(Default)]
pub struct Store<'a> {
    body: Body<'a>,
    inflated: Vec<OnceLock<Option<Vec<Function>>>>,
}

/// Encodes one module's contribution to the shapes section.
pub fn encode_module(key: u32, shapes: &[NamedShape]) -> Vec<u8> {
    let functions = shapes.iter().map(|(name, shape)| (key, Function::of(*name, shape)));
    encode(functions.collect(), Compression::fast())
}

/// `functions` come with their modules' keys.
pub fn encode(mut functions: Vec<(u32, Function)>, level: Compression) -> Vec<u8> {
    functions.sort_unstable_by_key(|(module, function)| (*module, function.key()));
    let (mut directory, mut modules) = (Vec::new(), Vec::new());
    for (index, group) in (0_u64..).zip(functions.chunk_by(|a, b| a.0 == b.0)) {
        let group_functions = Vec::from_iter(group.iter().map(|(_, function)| function));
        directory.extend(group_functions.iter().map(|it| (it.key().0 << 32 | index).to_be_bytes()));
        let plain = postcard::to_stdvec(&group_functions).expect("plain data serializes");
        let (mut deflate, mut packed) = (DeflateEncoder::new(&plain[..], level), Vec::new());
        deflate.read_to_end(&mut packed).expect("memory can be read");
        modules.push((group[0].0, packed));
    }
    directory.sort_unstable();
    let body = Body {
        directory: directory.as_flattened(),
        modules: modules.iter().map(|(key, packed)| (*key, &packed[..])).collect(),
    };
    let body = postcard::to_stdvec(&body).expect("plain data serializes");
    let (checksum, length) = (crc32fast::hash(&body), body.len() as u64);
    let fields = [VERSION, checksum].map(u32::to_le_bytes);
    [MAGIC, fields.as_flattened(), &length.to_le_bytes(), &body].concat()
}

impl<'a> Store<'a> {
    /// Opens the shapes in the trailer of an indexed profile. An empty trailer gives an empty
    /// store.
    pub fn open(trailer: &'a [u8]) -> Result<Self, Error> {
        Self::split_trailer(trailer).map(|(store, _)| store)
    }

    /// Like [`Self::open`], but also returns the bytes after the shapes.
    pub fn split_trailer(trailer: &'a [u8]) -> Result<(Self, &'a [u8]), Error> {
        if trailer.starts_with(RECIPE_MAGIC) || trailer.iter().all(|&byte| byte == 0) {
            Ok((Self::default(), trailer))
        } else {
            Self::split_first(trailer)
        }
    }

    /// The store that `bytes` start with, and what follows it.
    pub(crate) fn split_first(bytes: &'a [u8]) -> Result<(Self, &'a [u8]), Error> {
        let (header, rest) = bytes.split_at_checked(HEADER_BYTES).ok_or(Error::Damaged)?;
        if !header.starts_with(MAGIC) {
            return Err(Error::Damaged);
        }
        let [version, checksum, length, high_length] =
            std::array::from_fn(|index| u32::from_le_bytes(header.as_chunks().0[2 + index]));
        if version > VERSION {
            return Err(Error::Newer(version));
        }
        let (body, rest) = rest.split_at_checked(length as usize).ok_or(Error::Damaged)?;
        if version != VERSION || high_length != 0 || crc32fast::hash(body) != checksum {
            return Err(Error::Damaged);
        }
        let body: Body = postcard::from_bytes(body).map_err(|_| Error::Damaged)?;
        Ok((Self { inflated: body.modules.iter().map(|_| OnceLock::new()).collect(), body }, rest))
    }

    pub fn is_empty(&self) -> bool {
        self.body.modules.is_empty()
    }

    fn functions(&self, module: usize) -> Option<&[Function]> {
        let inflate = || {
            let mut plain = Vec::new();
            let decoder = DeflateDecoder::new(self.body.modules[module].1);
            decoder.take(MAX_INFLATED_BYTES).read_to_end(&mut plain).ok()?;
            postcard::from_bytes(&plain).ok()
        };
        self.inflated.get(module)?.get_or_init(inflate).as_deref()
    }

    pub(crate) fn all(&self) -> Result<Vec<(u32, Function)>, Error> {
        let mut all = Vec::new();
        for (index, &(key, _)) in self.body.modules.iter().enumerate() {
            let functions = self.functions(index).ok_or(Error::Damaged)?;
            all.extend(functions.iter().map(|function| (key, function.clone())));
        }
        Ok(all)
    }

    fn locate(&self, name_hash: u64, cfg_hash: u64) -> Option<(u32, &Function)> {
        let entries = self.body.directory.as_chunks().0;
        let start = entries.partition_point(|&entry| u64::from_be_bytes(entry) < name_hash << 32);
        let entries = entries[start..].iter().copied().map(u64::from_be_bytes);
        let entries = entries.take_while(|entry| *entry >> 32 == name_hash & 0xffff_ffff);
        entries.map(|entry| entry as u32 as usize).find_map(|module| {
            let functions = self.functions(module)?;
            let index =
                functions.binary_search_by_key(&(name_hash, cfg_hash), Function::key).ok()?;
            Some((self.body.modules[module].0, &functions[index]))
        })
    }

    pub fn find(&self, name_hash: u64, cfg_hash: u64) -> Option<Shape> {
        self.locate(name_hash, cfg_hash)?.1.shape()
    }

    /// The key of the module that a function was in.
    pub fn module_of(&self, name_hash: u64, cfg_hash: u64) -> Option<u32> {
        self.locate(name_hash, cfg_hash).map(|(key, _)| key)
    }

    pub fn module(&self, key: u32) -> Vec<NamedShape> {
        let index = self.body.modules.binary_search_by_key(&key, |&(key, _)| key).ok();
        let functions = index.and_then(|index| self.functions(index)).unwrap_or_default();
        functions.iter().filter_map(|it| Some((it.key().0, it.shape()?))).collect()
    }
}
