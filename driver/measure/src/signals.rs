//! Turns SIGINT, SIGTERM and SIGHUP into an error, so that running commands are stopped cleanly.

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The error returned when a signal interrupts the work. It holds the signal's number.
#[derive(Debug)]
pub struct Interrupted(pub i32);

impl std::fmt::Display for Interrupted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// The last signal that was caught. The default value installs no handlers.
#[derive(Default)]
pub struct Signals(Arc<AtomicUsize>);

impl Signals {
    pub fn catch() -> Result<Self> {
        let caught = Self::default();
        let status = procfs::process::Process::myself().and_then(|process| process.status());
        let is_under_nohup = status.is_ok_and(|status| status.sigign & 1 << (SIGHUP - 1) != 0);
        for signal in [SIGINT, SIGTERM].into_iter().chain((!is_under_nohup).then_some(SIGHUP)) {
            signal_hook::flag::register_usize(signal, caught.0.clone(), signal as usize)?;
        }
        Ok(caught)
    }

    pub fn check(&self) -> Result<()> {
        match self.0.load(Relaxed) {
            0 => Ok(()),
            signal => Err(Interrupted(signal as i32).into()),
        }
    }
}
