//! Changes to a pool, against the calls that use it.

use engine::Engine;
use engine::RefusalKind::NeverFits;
use shim::{explore, race};

use crate::rig::*;

#[test]
fn shrinking_races_allocate() {
    explore(2, [(None, vec![2]), (Some(NeverFits), vec![0])], || {
        let (engine, [pool]) = cluster([2]);
        let shrink = move |it: &Engine| it.resize_pool(pool, "cpu:1").unwrap();
        let (taken, ()) = race(&engine, move |it| take(it, 2, pool), shrink);
        assert_eq!(engine.snapshot().pool(pool).unwrap().is_overcommitted(), taken.is_ok());
        (taken.err(), settle(&engine))
    });
}

#[test]
fn growing_races_search() {
    explore(2, [(true, vec![2]), (false, vec![0])], || {
        let (engine, [pool]) = cluster([1]);
        let grow = move |it: &Engine| it.resize_pool(pool, "cpu:2").unwrap();
        let (found, ()) = race(&engine, |it| take_anywhere(it, 2), grow);
        let again = take_anywhere(&engine, 2);
        assert!(found.is_ok() || release(&engine, again.unwrap()));
        (found.is_ok(), settle(&engine))
    });
}

/// The capacity is in one cell, and what is free in another.
#[test]
fn resizing_races_ledger() {
    explore(2, [1, 3], || {
        let (engine, [pool]) = cluster([1]);
        take(&engine, 1, pool).unwrap();
        let grow = move |it: &Engine| it.resize_pool(pool, "cpu:3").unwrap();
        let (ledger, ()) = race(&engine, Engine::ledger, grow);
        assert_eq!(audited(&ledger), [1]);
        whole(ledger.snapshot().capacity_units()[0])
    });
}

#[test]
fn nothing_is_granted_after_a_cordon() {
    explore(2, [(true, vec![1]), (false, vec![0])], || {
        let (engine, [pool]) = cluster([1]);
        let cordon = move |it: &Engine| it.cordon(pool).map(|()| used(&it.snapshot())).unwrap();
        let (taken, seen) = race(&engine, |it| take_anywhere(it, 1), cordon);
        (taken.is_ok(), seen)
    });
}

/// The search would otherwise say that no pool is large enough for what one has just granted.
#[test]
fn the_ceiling_rises_before_a_pool_grows() {
    explore(2, [true, false], || {
        let (engine, [pool]) = cluster([1]);
        let twice = move |it: &Engine| (take(it, 2, pool), take_anywhere(it, 2));
        let ((named, searched), ()) =
            race(&engine, twice, move |it| it.resize_pool(pool, "cpu:2").unwrap());
        assert!(named.is_err() || searched != Err(NeverFits));
        named.is_ok()
    });
}
