//! Snapshots against writers, and against each other.

use engine::Engine;
use shim::{explore, race, race3};

use crate::rig::*;

fn look(engine: &Engine) -> Vec<u64> {
    used(&engine.snapshot())
}

#[test]
fn allocate_races_snapshot() {
    explore(2, [(vec![0], vec![1]), (vec![1], vec![1])], || {
        let (engine, [pool]) = cluster([1]);
        let (taken, seen) = race(&engine, move |it| take(it, 1, pool), look);
        taken.unwrap();
        (seen, settle(&engine))
    });
}

#[test]
fn a_snapshot_sees_all_of_a_gang_or_none() {
    explore(2, [vec![0, 0], vec![1, 1]], || {
        let (engine, _) = cluster([1, 1]);
        let (placed, seen) = race(&engine, |it| grant(it.claim(&gang(it, 2))), look);
        assert!(placed.is_ok() && settle(&engine) == [1, 1]);
        seen
    });
}

/// The scan reads the first pool before the last.
#[test]
fn a_snapshot_sees_no_commit_without_those_before_it() {
    explore(2, [vec![0, 0, 0], vec![1, 0, 0], vec![1, 0, 1], vec![1, 0, 2]], || {
        let (engine, [a, _, c]) = cluster([1, 1, 2]);
        let in_turn = move |it: &_| [a, c, c].map(|pool| take(it, 1, pool).unwrap());
        let (_, seen) = race(&engine, in_turn, look);
        assert_eq!(settle(&engine), [1, 0, 2]);
        seen
    });
}

#[test]
fn snapshot_races_snapshot_and_is_no_older_than_its_call() {
    explore(2, [vec![0], vec![1]], || {
        let (engine, [pool]) = cluster([1]);
        let take_and_look = move |it: &_| take(it, 1, pool).map(|_| look(it));
        let (own, other) = race(&engine, take_and_look, look);
        assert_eq!(own, Ok(vec![1]));
        other
    });
}

/// The slow scanner's cut is published for it, and the slots that it is reading are recycled.
#[test]
fn a_scanner_is_overtaken_by_two_cuts() {
    explore(2, [vec![0, 0], vec![1, 0], vec![1, 1]], || {
        let (engine, [a, b]) = cluster([1, 1]);
        let overtake = move |it: &Engine| {
            [a, b].map(|pool| (it.snapshot(), take(it, 1, pool).unwrap()).0.sequence())
        };
        let (seen, [first, second]) = race(&engine, look, overtake);
        assert!(first < second && second <= engine.last_snapshot().sequence());
        seen
    });
}

#[test]
fn two_scanners_and_a_gang_race() {
    explore(1, [(0, 0), (0, 2), (2, 0), (2, 2)], || {
        let (engine, _) = cluster([1, 1]);
        engine.snapshot();
        let total = |it: &_| look(it).iter().sum::<u64>();
        let (placed, a, b) = race3(&engine, |it| grant(it.claim(&gang(it, 2))), total, total);
        assert!(placed.is_ok() && settle(&engine) == [1, 1]);
        (a, b)
    });
}
