//! Which core a measurement is pinned to.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

thread_local! {
    static ASSIGNED: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The core for what this thread measures.
pub(crate) fn own_core() -> usize {
    ASSIGNED.get().or_else(|| allowed_cores().pop()).expect("a process may run on some core")
}

fn allowed_cores() -> Vec<usize> {
    let status = fs::read_to_string("/proc/self/status").expect("/proc is mounted");
    let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
    parse_list(list.expect("Linux lists the allowed cores").trim())
}

fn parse_list(list: &str) -> Vec<usize> {
    let number = |text: &str| text.parse::<usize>().expect("a core has a number");
    let ranges = list.split(',').map(|range| range.split_once('-').unwrap_or((range, range)));
    ranges.flat_map(|(first, last)| number(first)..=number(last)).collect()
}

/// Maps `items` in one thread per core. Each thread pins its measurements to a core of its own.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let results = Mutex::new(Vec::new());
    let take_items = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { break };
            let result = work(item);
            results.lock().expect("pushing does not panic").push((index, result));
        }
    };
    // A container's quota may allow fewer cores than its affinity.
    let usable = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        for core in allowed_cores().into_iter().take(usable) {
            scope.spawn(move || {
                ASSIGNED.set(Some(core));
                take_items();
            });
        }
    });
    let mut results = results.into_inner().expect("pushing does not panic");
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_ranges_and_single_cores() {
        assert_eq!(parse_list("0-2,5,8-9"), [0, 1, 2, 5, 8, 9]);
    }

    #[test]
    fn keeps_the_order_of_items() {
        assert_eq!(in_parallel(&[1, 2, 3, 4, 5], |n| n * 2), [2, 4, 6, 8, 10]);
    }
}
