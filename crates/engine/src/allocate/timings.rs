//! The engine's latency histograms.

use std::cell::Cell;
use std::time::Instant;

use apportion_metrics::{Buckets, Histogram};

/// Reading the time twice costs about as much as an allocation, so only one in this many is timed.
pub(crate) const TIMED_ONE_IN: u32 = 64;

thread_local! {
    static ALLOCATIONS: Cell<u32> = const { Cell::new(0) };
}

pub(crate) struct Timings {
    pub(crate) allocation: Histogram,
    pub(crate) snapshot: Histogram,
}

/// Records the time until it is dropped.
pub(crate) struct Timer<'a>(&'a Histogram, Instant);

impl Timings {
    pub(crate) fn new(buckets: Buckets) -> Self {
        Self {
            allocation: Histogram::with_buckets(buckets.clone()),
            snapshot: Histogram::with_buckets(buckets),
        }
    }

    #[inline]
    pub(crate) fn sample_allocation(&self) -> Option<Timer<'_>> {
        let count = ALLOCATIONS.replace(ALLOCATIONS.get().wrapping_add(1));
        count.is_multiple_of(TIMED_ONE_IN).then(|| Timer(&self.allocation, Instant::now()))
    }

    pub(crate) fn time_snapshot(&self) -> Timer<'_> {
        Timer(&self.snapshot, Instant::now())
    }
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        self.0.observe(self.1.elapsed());
    }
}
