//! Seeded numbers and damage.

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) % limit
    }

    /// A copy of `file` with up to three faults.
    pub fn damaged(&mut self, file: &[u8]) -> Vec<u8> {
        let mut file = file.to_vec();
        for _ in 0..=self.below(3) {
            let place = self.below(file.len() as u64) as usize;
            match self.below(8) {
                0 => file.truncate(place + 1),
                1 => file.iter_mut().skip(place / 8 * 8).take(8).for_each(|byte| *byte = 0xff),
                2 => file[place] = b"0123456789\n$: @"[self.below(15) as usize],
                _ => file[place] ^= 1 << self.below(8),
            }
        }
        file
    }
}
