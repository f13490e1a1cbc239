//! Makes front-end profiles fit their clang, although raw version 10 does not say which that is.
//!
//! clang 22 clears the top four bits of front-end hashes, and looks for such *masked* hashes only in
//! a profile of version 13, which older tools refuse. In older profiles it looks for the whole hash.
//!
//! A short function's hash is a sequence of small six-bit codes, whose top bits are clear anyway. The
//! other hashes are random, so enough of those prove the masking. With fewer, the profile stays at an
//! older version, and lookups find each such record under all 16 hashes that it may have had.

/// With this many, an older clang is mistaken for a newer one once in 2^32 programs.
const ENOUGH_RANDOM_HASHES: usize = 8;
const KEPT_BITS: u32 = 60;
const LAST_CODE: u64 = 33;

/// A function's name and hash.
pub type Key<'a> = (&'a [u8], u64);

fn is_from_clang((name, _): &Key) -> bool {
    !name.starts_with(b"_R")
}

/// Whether no hash shows that it is not masked.
pub fn may_be_masked<'a>(functions: impl Iterator<Item = Key<'a>>) -> bool {
    functions.filter(is_from_clang).all(|(_, hash)| hash >> KEPT_BITS == 0)
}

pub fn are_surely_masked<'a>(functions: impl Iterator<Item = Key<'a>> + Clone) -> bool {
    let is_list = |hash: u64| {
        let mut rests = (0..10).map(|code| hash >> (6 * code)).take_while(|&rest| rest != 0);
        rests.all(|rest| (1..=LAST_CODE).contains(&(rest & 63)))
    };
    // Functions of the same structure have the same hash, which is evidence only once.
    let random =
        functions.clone().filter(is_from_clang).map(|(_, hash)| hash).filter(|&it| !is_list(it));
    may_be_masked(functions)
        && std::collections::HashSet::<u64>::from_iter(random).len() >= ENOUGH_RANDOM_HASHES
}

/// The other hashes that the function may have had before masking. A random hash may look like a
/// sequence of codes, but is hardly ever a short one.
pub fn unmasked(function: Key) -> impl Iterator<Item = u64> + use<> {
    let hash = function.1;
    let count = if is_from_clang(&function) && hash >> 32 != 0 { 15 } else { 0 };
    (1..=count).map(move |top: u64| top << KEPT_BITS | hash)
}
