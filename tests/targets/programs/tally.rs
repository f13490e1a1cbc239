//! A library whose symbols have other hashes on every target.

use std::hint::black_box;

pub trait Rule {
    fn holds(&self, number: u32) -> bool;
}

pub struct Multiple(pub u32);

impl Rule for Multiple {
    #[inline(never)]
    fn holds(&self, number: u32) -> bool {
        number % self.0 == 0 && black_box(true)
    }
}

#[inline(never)]
pub fn tally(rule: &dyn Rule, numbers: &[u32]) -> Vec<String> {
    let mut found = Vec::new();
    for &number in numbers {
        /* edit */
        if rule.holds(number) {
            found.push(number.to_string());
        } else if number % 4 != 1 {
            black_box(number);
        }
    }
    found
}
