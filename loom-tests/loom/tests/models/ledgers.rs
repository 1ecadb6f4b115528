//! Listing the leases at one instant, while their records are recycled.

use engine::Engine;
use shim::{explore, race};

use crate::rig::*;

#[test]
fn ledger_races_allocate() {
    explore(2, [vec![0], vec![1]], || {
        let (engine, [pool]) = cluster([1]);
        audited(&race(&engine, Engine::ledger, move |it| take(it, 1, pool).unwrap()).0)
    });
}

#[test]
fn ledger_races_release_and_the_reuse_of_the_record() {
    explore(2, [vec![1], vec![0], vec![2]], || {
        let (engine, [pool]) = cluster([2]);
        let held = take(&engine, 1, pool).unwrap();
        let reuse = move |it: &_| assert!(release(it, held) && take(it, 2, pool).is_ok());
        let (ledger, ()) = race(&engine, Engine::ledger, reuse);
        assert_eq!(settle(&engine), [2]);
        audited(&ledger)
    });
}

/// The gang's records are a chain, which the other thread's snapshot frees for reuse.
#[test]
fn checkpoint_races_the_reuse_of_a_chain() {
    explore(2, [vec![1, 1], vec![0, 0], vec![0, 2]], || {
        let (engine, [_, b]) = cluster([1, 2]);
        let held = grant(engine.claim(&gang(&engine, 2))).unwrap();
        let checkpoint = |it: &Engine| {
            let mut bytes = Vec::new();
            it.checkpoint(&mut bytes).map(|()| bytes).unwrap()
        };
        let reuse = move |it: &Engine| (release(it, held), it.snapshot(), take(it, 2, b).unwrap());
        let (bytes, _) = race(&engine, checkpoint, reuse);
        audited(&Engine::builder().restore(&bytes[..]).unwrap().ledger())
    });
}

#[test]
fn ledger_races_a_snapshot_that_wants_no_leases() {
    explore(2, [vec![1]], || {
        let (engine, [pool]) = cluster([1]);
        take(&engine, 1, pool).unwrap();
        audited(&race(&engine, Engine::ledger, Engine::snapshot).0)
    });
}
