//! Which core a measurement is pinned to.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

thread_local! {
    static ASSIGNED: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The core for what this thread measures.
pub(crate) fn own_core() -> usize {
    ASSIGNED.get().or_else(|| allowed_cores().pop()).expect("a process may run on some core")
}

fn allowed_cores() -> Vec<usize> {
    pgokit_measure::allowed_cores().expect("Linux tells the allowed cores")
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
    fn keeps_the_order_of_items() {
        assert_eq!(in_parallel(&[1, 2, 3, 4, 5], |n| n * 2), [2, 4, 6, 8, 10]);
    }
}
