//! Symbols that may be missing. Stable Rust cannot name a weak symbol, so assembly does.

use super::arch::weak_address;

/// The address of a symbol, or zero if it is missing. Unless marked `anywhere`, the symbol must be
/// in this module.
macro_rules! address_of {
    (anywhere $symbol:expr) => {
        $crate::sys::symbols::zero_if_base($crate::sys::arch::weak_address!($symbol, ""))
    };
    ($symbol:expr) => {
        $crate::sys::symbols::zero_if_base($crate::sys::arch::weak_address!(
            $symbol,
            concat!(".hidden ", $symbol)
        ))
    };
}
pub(crate) use address_of;

/// Where the module is loaded. Addresses go into the file as offsets from here.
pub fn base() -> usize {
    weak_address!("__ehdr_start", ".hidden __ehdr_start")
}

/// With gold, a missing weak symbol is relocated to the module's base address instead of zero.
pub fn zero_if_base(address: usize) -> usize {
    if address == base() { 0 } else { address }
}
