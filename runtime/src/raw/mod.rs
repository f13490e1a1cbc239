//! The runtime's contact with the machine, the kernel, the linker and the C library.

mod exports;
mod lock;
pub mod memory;
pub mod os;
pub mod sections;
pub mod x86_64;

pub use lock::Lock;

#[cfg(not(test))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    x86_64::trap()
}
