//! Symbols that may be missing. Stable Rust cannot name a weak symbol, so assembly does.

use super::arch::weak_address;

/// The address of a symbol, or zero if it is missing. Unless marked `anywhere`, the symbol must be
/// in this module.
macro_rules! address_of {
    (anywhere $symbol:expr) => {
        $crate::sys::symbols::unless_base($crate::sys::arch::weak_address!($symbol, ""))
    };
    ($symbol:expr) => {
        $crate::sys::symbols::unless_base($crate::sys::arch::weak_address!(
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

/// gold has the loader add the module's base to the zero of a missing symbol.
pub fn unless_base(address: usize) -> usize {
    if address == base() { 0 } else { address }
}
