//! A run cut into slices of time, so that those in which a thread lost its core can be dropped.
//!
//! While one thread waits for a core, the others have the locks and the cache lines to themselves.
//! That flatters a single lock most.

use std::fs::File;
use std::io::{Read, Seek};
use std::time::{Duration, Instant};

use super::worker::Tally;

/// The share of a slice for which a thread may wait for a core. Waking from a lock takes some.
const TOLERANCE: f64 = 0.1;

/// Work a second.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rates {
    /// Allocations, refusals and releases.
    pub calls: f64,
    /// Allocations and refusals.
    pub orders: f64,
}

/// What one thread did in one slice.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slice {
    rates: Rates,
    /// For a core, rather than for a lock.
    waited: Duration,
}

/// Notes one thread's slices. Those of all threads begin together.
pub(super) struct Slicer {
    length: Duration,
    schedstat: Option<File>,
    last: Mark,
    slices: Vec<Slice>,
}

/// A thread's totals since the start of the run.
#[derive(Clone, Copy, Default)]
struct Mark {
    elapsed: Duration,
    waited: Duration,
    calls: u64,
    orders: u64,
}

impl Slicer {
    /// For the calling thread, before the run begins.
    pub(super) fn new(length: Duration) -> Self {
        let mut schedstat = File::open("/proc/thread-self/schedstat").ok();
        let waited = schedstat.as_mut().and_then(waited).unwrap_or_default();
        Self { length, schedstat, last: Mark { waited, ..Mark::default() }, slices: Vec::new() }
    }

    /// Closes the slices that have ended by `now`. If several have, they share one figure.
    #[inline]
    pub(super) fn advance(&mut self, start: Instant, now: Instant, tally: &Tally) {
        if now - start >= self.length * (self.slices.len() as u32 + 1) {
            self.close(start, tally);
        }
    }

    fn close(&mut self, start: Instant, tally: &Tally) {
        let Some(schedstat) = &mut self.schedstat else { return };
        // The core may be lost right here, on either side of the clock, so that counts against both
        // the slices that end and the next.
        let (Some(waited), elapsed, Some(waited_after)) =
            (waited(schedstat), start.elapsed(), waited(schedstat))
        else {
            return;
        };
        let mark = Mark { elapsed, waited, calls: tally.calls(), orders: tally.orders() };
        let last = std::mem::replace(&mut self.last, mark);
        let rate = |count: u64| count as f64 / (elapsed - last.elapsed).as_secs_f64();
        let rates =
            Rates { calls: rate(mark.calls - last.calls), orders: rate(mark.orders - last.orders) };
        let ended = (elapsed.as_nanos() / self.length.as_nanos()) as usize;
        self.slices.resize(ended, Slice { rates, waited: waited_after - last.waited });
    }

    /// There are none if the system does not say how long a thread has waited.
    pub(super) fn finish(self) -> Vec<Slice> {
        self.slices
    }
}

/// The time that a thread has spent ready to run but not running: the second field, on Linux.
fn waited(schedstat: &mut File) -> Option<Duration> {
    let mut bytes = [0; 80];
    schedstat.rewind().ok()?;
    let length = schedstat.read(&mut bytes).ok()?;
    let nanos = str::from_utf8(&bytes[..length]).ok()?.split(' ').nth(1)?.parse().ok()?;
    Some(Duration::from_nanos(nanos))
}

/// The sum over the threads for each slice, or `None` where one of them lost its core.
///
/// A wait of `excused` is the run's own doing. The first slice is left out, for its cold caches.
pub(super) fn combine(
    threads: &[Vec<Slice>],
    length: Duration,
    excused: Duration,
) -> Vec<Option<Rates>> {
    let limit = length.mul_f64(TOLERANCE) + excused;
    let add = |sum: Rates, Slice { rates, waited }| {
        let sum = Rates { calls: sum.calls + rates.calls, orders: sum.orders + rates.orders };
        (waited <= limit).then_some(sum)
    };
    let count = threads.iter().map(Vec::len).min().unwrap_or(0);
    (1..count).map(|at| threads.iter().map(|it| it[at]).try_fold(Rates::default(), add)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_is_dropped_if_any_thread_waited_longer_than_is_excused() {
        let rates = Rates { calls: 2.0, orders: 1.0 };
        let slice = |micros| Slice { rates, waited: Duration::from_micros(micros) };
        let threads = [[0, 50, 0, 900].map(slice).into(), [0, 50, 300, 0, 0].map(slice).into()];
        let kept = |excused| combine(&threads, Duration::from_millis(1), excused);
        let both = Some(Rates { calls: 4.0, orders: 2.0 });
        assert_eq!(kept(Duration::ZERO), [both, None, None]);
        assert_eq!(kept(Duration::from_micros(250)), [both, both, None]);
    }
}
