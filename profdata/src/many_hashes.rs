//! The hashes of many names at once.
//!
//! Every step of MD5 (RFC 1321) waits for the one before it, which leaves most of a core idle. Here
//! several names go through the steps side by side, in loops that the compiler turns into vector
//! code. For a large profile that takes a third of the time of hashing them in turn.

use std::array::from_fn;

use crate::record::name_hash;

const LANES: usize = 16;
const BLOCK_BYTES: usize = 64;
/// Longer names are too rare to fill the lanes.
const MOST_BLOCKS: usize = 16;
/// A name is followed by one marking byte, by zeros, and by its length in eight bytes.
const LEAST_PADDING: usize = 9;

/// One 32-bit word of each name's state or block.
type Words = [u32; LANES];

/// The [`name_hash`] of each name.
pub(crate) fn name_hashes<'a>(names: impl Iterator<Item = &'a [u8]>) -> Vec<u64> {
    let sines: [u32; 64] =
        from_fn(|step| ((step as f64 + 1.0).sin().abs() * 2_f64.powi(32)) as u32);
    let mut hashes = Vec::with_capacity(names.size_hint().0);
    // Names wait, with their places, until there are enough with their number of blocks.
    let mut waiting: [Vec<(usize, &[u8])>; MOST_BLOCKS + 1] = Default::default();
    for name in names {
        let blocks = (name.len() + LEAST_PADDING).div_ceil(BLOCK_BYTES);
        let Some(alike) = waiting.get_mut(blocks) else {
            hashes.push(name_hash(name));
            continue;
        };
        alike.push((hashes.len(), name));
        hashes.push(0);
        if alike.len() == LANES {
            let done = side_by_side(from_fn(|lane| alike[lane].1), blocks, &sines);
            alike.drain(..).zip(done).for_each(|((place, _), hash)| hashes[place] = hash);
        }
    }
    waiting.into_iter().flatten().for_each(|(place, name)| hashes[place] = name_hash(name));
    hashes
}

fn side_by_side(names: [&[u8]; LANES], blocks: usize, sines: &[u32; 64]) -> [u64; LANES] {
    let mut state = [0x6745_2301, 0xefcd_ab89, 0x98ba_dcfe, 0x1032_5476].map(|word| [word; LANES]);
    for block in 0..blocks {
        let mut padded = [[0; BLOCK_BYTES]; LANES];
        for (bytes, name) in padded.iter_mut().zip(names) {
            if let Some(rest) = name.get(block * BLOCK_BYTES..) {
                let length = rest.len().min(BLOCK_BYTES);
                bytes[..length].copy_from_slice(&rest[..length]);
                if length < BLOCK_BYTES {
                    bytes[length] = 0x80;
                }
            }
            if block + 1 == blocks {
                bytes[BLOCK_BYTES - 8..].copy_from_slice(&(8 * name.len() as u64).to_le_bytes());
            }
        }
        let mut message = [[0; LANES]; 16];
        for (lane, bytes) in padded.iter().enumerate() {
            for (words, &word) in message.iter_mut().zip(bytes.as_chunks().0) {
                words[lane] = u32::from_le_bytes(word);
            }
        }
        compress(&mut state, &message, sines);
    }
    from_fn(|lane| u64::from(state[0][lane]) | u64::from(state[1][lane]) << 32)
}

fn compress(state: &mut [Words; 4], message: &[Words; 16], sines: &[u32; 64]) {
    let mut next = *state;
    // Each round takes the message's words in another order.
    let inputs = |round: usize, first: usize, stride: usize| {
        move |step: usize| (&message[(first + stride * step) % 16], sines[16 * round + step])
    };
    round(&mut next, [7, 12, 17, 22], inputs(0, 0, 1), |b, c, d| b & c | !b & d);
    round(&mut next, [5, 9, 14, 20], inputs(1, 1, 5), |b, c, d| b & d | c & !d);
    round(&mut next, [4, 11, 16, 23], inputs(2, 5, 3), |b, c, d| b ^ c ^ d);
    round(&mut next, [6, 10, 15, 21], inputs(3, 0, 7), |b, c, d| c ^ (b | !d));
    for (sum, word) in state.as_flattened_mut().iter_mut().zip(next.as_flattened()) {
        *sum = sum.wrapping_add(*word);
    }
}

#[inline(always)]
fn round<'a>(
    [a, b, c, d]: &mut [Words; 4],
    rotations: [u32; 4],
    input: impl Fn(usize) -> (&'a Words, u32),
    mix: impl Fn(u32, u32, u32) -> u32 + Copy,
) {
    for first in [0, 4, 8, 12] {
        step(a, [b, c, d], rotations[0], input(first), mix);
        step(d, [a, b, c], rotations[1], input(first + 1), mix);
        step(c, [d, a, b], rotations[2], input(first + 2), mix);
        step(b, [c, d, a], rotations[3], input(first + 3), mix);
    }
}

#[inline(always)]
fn step(
    a: &mut Words,
    [b, c, d]: [&Words; 3],
    rotation: u32,
    (words, sine): (&Words, u32),
    mix: impl Fn(u32, u32, u32) -> u32,
) {
    for lane in 0..LANES {
        let sum = a[lane].wrapping_add(words[lane]).wrapping_add(sine);
        let sum = sum.wrapping_add(mix(b[lane], c[lane], d[lane]));
        // Written as two added shifts: compilers do not vectorize rotations for SSE2.
        a[lane] = b[lane].wrapping_add(sum << rotation).wrapping_add(sum >> (32 - rotation));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_every_length_have_the_librarys_hash() {
        let text: Vec<u8> = (0..1200_u32).map(|index| (index * index / 7) as u8).collect();
        let names = || (0..1100).map(|length| &text[length % 50..][..length]);
        assert_eq!(name_hashes(names()), Vec::from_iter(names().map(name_hash)));
    }
}
