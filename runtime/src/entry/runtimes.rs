//! Lets the runtimes of a process's modules tell each other of bare threads.

use crate::process::directory::{self, BareThreads};
use crate::sys::elf;
use core::mem::transmute;
use core::ops::ControlFlow;

/// A module's [`directory::expect`]. Runtimes of different releases may call each other's.
type Expect = extern "C" fn(BareThreads) -> BareThreads;

/// The sizes of a note's name and descriptor, its type, and its name.
const NOTE: [u32; 4] = [4, 4, 1, u32::from_le_bytes(*b"PGO\0")];

// Runtimes export nothing, so they find each other by this note. It has the offset of their `Expect`.
core::arch::global_asm!(
    r#"
    .section .note.pgokit, "aR", %note
    .balign 4
    .4byte {}, {}, {}, {}, {} - .
    .text
    "#,
    const NOTE[0],
    const NOTE[1],
    const NOTE[2],
    const NOTE[3],
    sym directory::expect,
);

/// Visits the runtime of each module, in the order of loading.
fn for_each_runtime(mut visit: impl FnMut(Expect) -> ControlFlow<()>) {
    elf::for_each_module(&mut |module| {
        let found = module.notes().find_map(|note| note.strip_prefix(&NOTE)?.first());
        let Some(offset) = found else { return ControlFlow::Continue(()) };
        let address = core::ptr::from_ref(offset).addr().wrapping_add_signed(*offset as i32 as _);
        // SAFETY: only a runtime has this note, and its module stays loaded during the visit.
        visit(unsafe { transmute::<usize, Expect>(address) })
    });
}

pub(super) fn tell_all(threads: BareThreads) {
    // A linker script may have dropped our own note.
    directory::expect(threads);
    for_each_runtime(|expect| {
        expect(threads);
        ControlFlow::Continue(())
    });
}

/// For a library. If any module has been told before, so has the oldest.
pub(super) fn ask_oldest() {
    for_each_runtime(|expect| {
        directory::expect(expect(BareThreads::None));
        ControlFlow::Break(())
    });
}
