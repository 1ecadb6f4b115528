//! Notes a finding without borrowing mutably.

use std::sync::atomic::{AtomicU64, Ordering};

/// The last period, such as an outline of the cluster, in which something held. Periods are never 0.
///
/// Atomic only because the engine wants its filters `Sync`, so Relaxed will do.
#[derive(Default)]
pub(crate) struct Stamp(AtomicU64);

impl Stamp {
    pub(crate) fn set(&self, period: u64) {
        self.0.store(period, Ordering::Relaxed);
    }

    pub(crate) fn is(&self, period: u64) -> bool {
        self.0.load(Ordering::Relaxed) == period
    }
}
