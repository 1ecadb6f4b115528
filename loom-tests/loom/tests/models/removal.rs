//! Removing a pool, with its leases, in one step.

use engine::Engine;
use engine::RefusalKind::UnknownPool;
use shim::{explore, race};

use crate::rig::*;

#[test]
fn removal_races_allocate() {
    explore(2, [(None, 1), (Some(UnknownPool), 0)], || {
        let (engine, [pool]) = cluster([1]);
        let (taken, lost) =
            race(&engine, move |it| take(it, 1, pool), move |it| it.remove_pool(pool).unwrap());
        assert!(lost.iter().map(|lease| lease.id()).eq(taken));
        assert!(settle(&engine).is_empty());
        (taken.err(), lost.len())
    });
}

#[test]
fn removal_races_the_release_of_a_gang() {
    explore(2, [(true, 0), (false, 1)], || {
        let (engine, [_, b]) = cluster([1, 1]);
        let held = grant(engine.claim(&gang(&engine, 2))).unwrap();
        let (released, lost) =
            race(&engine, move |it| release(it, held), move |it| it.remove_pool(b).unwrap());
        assert_eq!(settle(&engine), [0]);
        (released, lost.len())
    });
}

#[test]
fn a_stale_id_never_reaches_the_pool_that_takes_its_place() {
    explore(1, [None, Some(UnknownPool)], || {
        let (engine, [pool]) = cluster([1]);
        let replace = move |it: &Engine| it.remove_pool(pool).and(it.add_pool("new", "cpu:1"));
        let (taken, new) = race(&engine, move |it| take(it, 1, pool), replace);
        assert_eq!(new.unwrap().index(), pool.index());
        assert_eq!(settle(&engine), [0]);
        taken.err()
    });
}

/// The first lease makes the removal scan, and the second may begin once the scan has passed.
#[test]
fn a_lease_that_begins_during_the_scan_is_lost_too() {
    explore(2, [1, 2], || {
        let (engine, [pool]) = cluster([2]);
        take(&engine, 1, pool).unwrap();
        let (late, lost) =
            race(&engine, move |it| take(it, 1, pool), move |it| it.remove_pool(pool).unwrap());
        assert_eq!(lost.len(), 1 + usize::from(late.is_ok()));
        assert!(settle(&engine).is_empty());
        lost.len()
    });
}

#[test]
fn a_gang_that_begins_during_the_scan_is_lost_too() {
    explore(1, [1, 2], || {
        let (engine, [a, _]) = cluster([2, 1]);
        take(&engine, 1, a).unwrap();
        let (lost, late) =
            race(&engine, move |it| it.remove_pool(a).unwrap(), |it| grant(it.claim(&gang(it, 2))));
        assert_eq!((lost.len(), settle(&engine)), (1 + usize::from(late.is_ok()), vec![0]));
        lost.len()
    });
}

#[test]
fn a_ledger_has_a_pool_with_all_its_leases_or_neither() {
    explore(1, [(vec![2], 2), (vec![], 0)], || {
        let (engine, [pool]) = cluster([2]);
        let _ = [1, 1].map(|count| take(&engine, count, pool).unwrap());
        let (ledger, _) = race(&engine, Engine::ledger, move |it| it.remove_pool(pool).unwrap());
        (audited(&ledger), ledger.leases().len())
    });
}

#[test]
fn a_name_and_its_pool_appear_together() {
    explore(2, [(false, 0, false), (false, 0, true), (false, 1, true), (true, 1, true)], || {
        let (engine, []) = cluster([]);
        let look = |it: &Engine| {
            (it.pool_id("a").is_some(), it.snapshot().pools().count(), it.pool_id("a").is_some())
        };
        race(&engine, look, |it| it.add_pool("a", "cpu:1").unwrap()).0
    });
}
