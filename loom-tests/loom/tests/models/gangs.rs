//! Commits over several pools, and the threads that help them.

use engine::Engine;
use shim::{explore, race};

use crate::rig::*;

fn pair(engine: &Engine) -> Granted {
    grant(engine.claim(&gang(engine, 2)))
}

#[test]
fn gang_races_single() {
    explore(2, [(true, false, vec![1, 1]), (false, true, vec![0, 1])], || {
        let (engine, [_, b]) = cluster([1, 1]);
        let (gang, single) = race(&engine, pair, move |it| take(it, 1, b));
        (gang.is_ok(), single.is_ok(), settle(&engine))
    });
}

#[test]
fn gangs_race_for_the_same_pools_in_opposite_orders() {
    explore(1, [(true, false), (false, true)], || {
        let (engine, [a, b]) = cluster([1, 1]);
        let on = |pools: [_; 2]| move |it: &Engine| grant(it.claim(&gang(it, 2)).on_each(&pools));
        let (first, second) = race(&engine, on([a, b]), on([b, a]));
        assert_eq!(settle(&engine), [1, 1]);
        (first.is_ok(), second.is_ok())
    });
}

/// Once the second pool is taken, the gang may still mark the first.
#[test]
fn a_doomed_gang_causes_no_refusal() {
    explore(2, [(true, false, false), (false, true, true)], || {
        let (engine, [_, b]) = cluster([1, 1]);
        let singles = move |it: &_| (take(it, 1, b).is_ok(), take_anywhere(it, 1).is_ok());
        let (gang, (second, first)) = race(&engine, pair, singles);
        assert_eq!(settle(&engine), [1, 1]);
        (gang.is_ok(), second, first)
    });
}

/// The helper dooms the gang, starts to help it, and wakes after its owner has moved on.
#[test]
fn a_late_helper_of_a_failed_commit_does_no_harm() {
    explore(2, [vec![1, 1, 1], vec![0, 1, 1]], || {
        let (engine, [a, b, c]) = cluster([1, 1, 1]);
        let owner = move |it: &Engine| {
            (grant(it.claim(&gang(it, 2)).on_each(&[a, b])), take(it, 1, c).unwrap()).0
        };
        let helper = move |it: &_| (take(it, 1, b), take(it, 2, a));
        let (gang, (single, _)) = race(&engine, owner, helper);
        assert_ne!(gang.is_ok(), single.is_ok());
        settle(&engine)
    });
}

/// The owner goes on to end the lease and to reuse its descriptor, slots and record.
#[test]
fn a_late_helper_of_a_finished_commit_does_no_harm() {
    explore(2, [vec![1, 2]], || {
        let (engine, [a, b]) = cluster([2, 2]);
        let owner = move |it: &_| release(it, pair(it).unwrap()) && take(it, 2, b).is_ok();
        assert_eq!(race(&engine, owner, move |it| take(it, 1, a).is_ok()), (true, true));
        settle(&engine)
    });
}

#[test]
fn release_races_release_of_a_gang() {
    explore(2, [(true, false), (false, true)], || {
        let (engine, _) = cluster([1, 1]);
        let held = pair(&engine).unwrap();
        let released = race(&engine, move |it| release(it, held), move |it| release(it, held));
        assert_eq!(settle(&engine), [0, 0]);
        released
    });
}
