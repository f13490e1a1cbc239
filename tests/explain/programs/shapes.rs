// Plain Rust, with no attributes. Each "runs" comment says how often its line runs.
enum Shape {
    Dot,
    Circle(u64),
    Box { width: u64, height: u64 },
}

fn is_prime(n: u64) -> bool {
    let mut divisor = 2;
    while divisor * divisor <= n {
        if n % divisor == 0 { // runs 117526
            return false; // runs 8769
        }
        divisor += 1; // runs 108757
    }
    true
}

fn describe(shape: &Shape, sizes: &[u64], out: &mut Vec<u64>) {
    match shape {
        Shape::Dot => out.clear(),
        Shape::Circle(radius) => out.push(sizes[*radius as usize % 7]),
        Shape::Box { width, height } => out.extend([*width, *height]),
    }
}

fn largest<T: PartialOrd + Copy>(items: &[T]) -> Option<T> {
    items.iter().copied().reduce(|a, b| if b > a { b } else { a })
}

fn main() {
    let limit: u64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let primes: Vec<u64> = (2..limit)
        .filter(|&n| is_prime(n))
        .collect();
    let shapes: Vec<Shape> = (0..limit / 10)
        .map(|n| match n % 10 {
            0 => Shape::Dot,
            1..=3 => Shape::Circle(n),
            _ => Shape::Box { width: n, height: limit },
        })
        .collect();
    let mut out = Vec::new();
    for shape in &shapes {
        describe(shape, &primes, &mut out);
    }
    let roots: Vec<f32> = out.iter().map(|&n| (n as f32).sqrt()).collect();
    println!("{:?} {:?}", largest(&primes), largest(&roots));
}
