use std::hint::black_box;

#[inline(never)]
fn mix(x: u32, rounds: u32) -> u32 {
    (0..rounds).fold(x, |x, round| black_box(x.rotate_left(5) ^ round))
}

#[inline(never)]
fn step(x: u32) -> u32 {
    if x.is_multiple_of(64) { mix(x, 3) ^ mix(x, 2) } else { black_box(mix(black_box(x), 4)) + 1 }
}

fn main() {
    let millions: u32 = std::env::args().nth(1).unwrap().parse().unwrap();
    println!("{}", (0..millions * 1_000_000).fold(0, |sum: u32, x| sum.wrapping_add(step(x))));
}
