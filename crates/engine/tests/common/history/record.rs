//! Threads that make random calls, and note when each began and returned.

use std::sync::Barrier;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use fastrand::Rng;

use super::calls::{Call, Caller, Mirror};
use super::check::{Event, is_linearizable};
use super::state::Step;

const THREADS: usize = 4;
const CALLS: usize = 80;

fn run(caller: &Caller, clock: &AtomicU64, mut rng: Rng) -> Vec<(u64, u64, Call)> {
    let mut mirror = Mirror::default();
    let timed = |_| {
        let start = clock.fetch_add(1, SeqCst);
        let call = caller.call(&mut rng, &mut mirror);
        (start, clock.fetch_add(1, SeqCst), call)
    };
    (0..CALLS).map(timed).collect()
}

/// Whether a call can have given any pool more room.
fn adds_room(call: &Call) -> bool {
    !call[0].only_observes() && !matches!(call[0], Step::Grant { victim: None, .. })
}

pub(crate) fn record_and_check(seeds: std::ops::Range<u64>) {
    let (mut overlapped, mut searches) = (0, 0);
    for seed in seeds {
        let ((caller, first), clock, start) =
            (Caller::new(), AtomicU64::new(2), Barrier::new(THREADS));
        let calls: Vec<_> = std::thread::scope(|scope| {
            let mut rng = Rng::with_seed(seed);
            let (caller, clock, start) = (&caller, &clock, &start);
            let spawn = |rng| scope.spawn(move || (start.wait(), run(caller, clock, rng)).1);
            let threads = [(); THREADS].map(|()| spawn(rng.fork()));
            threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
        });
        let mut events = vec![Event { start: 0, end: 1, step: first }];
        for &(mut start, end, ref call) in &calls {
            overlapped += usize::from(end > start + 1);
            if let [Step::NoRoom { .. }, _, ..] = call[..] {
                // A search may miss the room from a call that had not returned when it began.
                let unreturned = calls.iter().filter(|it| it.1 > start && adds_room(&it.2));
                start = unreturned.map(|it| it.0).fold(start, u64::min);
                searches += 1;
            }
            events.extend(call.iter().map(|step| Event { start, end, step: step.clone() }));
        }
        assert!(is_linearizable(events), "seed {seed} gave {calls:?}");
    }
    assert!(overlapped > 0 && searches > 0, "the histories prove nothing");
}
