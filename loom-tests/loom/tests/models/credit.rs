//! Wallets: spending, refunding and recalling credit. A maximum of 100 is enough for a loan.

use engine::RefusalKind::{OverQuota, UnknownQueue};
use engine::{Engine, LeaseId, PoolId, QueueId, Quota};
use shim::{explore, race};

use crate::rig::*;

/// Two large pools, and a queue with one CPU charged. Each handle that a race uses has credit.
fn with_credit() -> (Engine, [PoolId; 2], QueueId, LeaseId) {
    let (engine, pools) = cluster([100, 100]);
    limit(&engine, 100);
    let queue = engine.set_queue("root.x", Quota::new()).unwrap();
    let held = charge(&engine, queue, 1, pools[0]).unwrap();
    let on_second_handle = |_| release(&engine, charge(&engine, queue, 1, pools[1]).unwrap());
    engine.claim(&cpus(&engine, 1)).on(pools[0]).only(&on_second_handle).dry_run().unwrap();
    (engine, pools, queue, held)
}

fn limit(engine: &Engine, max: u32) {
    engine.set_queue("root", Quota::new().max("cpu", max)).unwrap();
}

fn charge(engine: &Engine, queue: QueueId, count: u32, pool: PoolId) -> Granted {
    grant(engine.claim(&cpus(engine, count)).on(pool).queue(queue))
}

#[test]
fn spending_credit_races_its_recall_for_the_last_of_a_quota() {
    explore(2, [(None, Some(OverQuota)), (Some(OverQuota), None)], || {
        let (engine, [a, b], queue, _) = with_credit();
        let (small, large) =
            race(&engine, move |it| charge(it, queue, 1, a), move |it| charge(it, queue, 99, b));
        audited(&engine.ledger());
        (small.err(), large.err())
    });
}

#[test]
fn credit_in_another_wallet_causes_no_refusal() {
    explore(2, [vec![2, 98]], || {
        let (engine, [a, b], queue, _) = with_credit();
        race(
            &engine,
            move |it| charge(it, queue, 1, a).unwrap(),
            move |it| charge(it, queue, 98, b).unwrap(),
        );
        audited(&engine.ledger())
    });
}

/// A charge of 7 is more than a wallet has, so it closes that one and goes to the accounts.
#[test]
fn closing_a_wallet_races_a_recall() {
    explore(1, [vec![8, 92]], || {
        let (engine, [a, b], queue, _) = with_credit();
        let twice = move |it: &Engine| charge(it, queue, 7, a).unwrap();
        race(&engine, twice, move |it| charge(it, queue, 92, b).unwrap());
        audited(&engine.ledger())
    });
}

#[test]
fn opening_a_wallet_races_a_charge_that_needs_all_the_rest() {
    explore(2, [vec![1, 99]], || {
        let (engine, [a, b]) = cluster([100, 100]);
        limit(&engine, 100);
        let queue = engine.set_queue("root.x", Quota::new()).unwrap();
        race(
            &engine,
            move |it| charge(it, queue, 1, a).unwrap(),
            move |it| charge(it, queue, 99, b).unwrap(),
        );
        audited(&engine.ledger())
    });
}

#[test]
fn a_refund_to_a_wallet_races_its_recall() {
    explore(2, [None, Some(OverQuota)], || {
        let (engine, [_, b], queue, held) = with_credit();
        let (_, all) =
            race(&engine, move |it| release(it, held), move |it| charge(it, queue, 100, b));
        audited(&engine.ledger());
        assert_ne!(all.is_ok(), charge(&engine, queue, 100, b).is_ok());
        all.err()
    });
}

#[test]
fn no_credit_is_spent_after_the_maximum_has_fallen() {
    explore(1, [(true, vec![2, 0]), (false, vec![1, 0])], || {
        let (engine, [a, _], queue, _) = with_credit();
        let lower = |it: &Engine| (limit(it, 1), used(&it.snapshot())).1;
        let (charged, seen) = race(&engine, move |it| charge(it, queue, 1, a), lower);
        assert_eq!(charge(&engine, queue, 1, a), Err(OverQuota));
        audited(&engine.ledger());
        (charged.is_ok(), seen)
    });
}

#[test]
fn spending_credit_races_the_removal_of_its_queue() {
    explore(1, [(None, 2), (Some(UnknownQueue), 1)], || {
        let (engine, [a, _], queue, _) = with_credit();
        let (charged, ()) = race(
            &engine,
            move |it| charge(it, queue, 1, a),
            |it| it.remove_queue("root.x").unwrap(),
        );
        let ledger = engine.ledger();
        audited(&ledger);
        (charged.err(), ledger.snapshot().queue(queue).unwrap().lease_count())
    });
}

#[test]
fn a_ledger_races_spending_and_a_recall() {
    explore(1, [vec![1, 0], vec![2, 0], vec![2, 98]], || {
        let (engine, [a, b], queue, _) = with_credit();
        let both = move |it: &Engine| {
            (charge(it, queue, 1, a).unwrap(), charge(it, queue, 98, b).unwrap())
        };
        audited(&race(&engine, Engine::ledger, both).0)
    });
}

/// The lease moves from a wallet that the recall has read to one that it has yet to read.
#[test]
fn a_recall_is_not_misled_by_a_lease_that_moves_between_wallets() {
    explore(1, [vec![1, 999]], || {
        let (engine, [a, b]) = cluster([1, 999]);
        limit(&engine, 1000);
        let [x, y] = ["root.x", "root.y"].map(|path| engine.set_queue(path, Quota::new()).unwrap());
        let borrow =
            |_| [x, y].iter().all(|&it| release(&engine, charge(&engine, it, 1, b).unwrap()));
        engine.claim(&cpus(&engine, 1)).on(a).only(&borrow).dry_run().unwrap();
        assert!(borrow(a));
        let held = charge(&engine, x, 1, a).unwrap();
        let shift = move |it: &Engine| (release(it, held), charge(it, y, 1, a).unwrap());
        let root = engine.queue_id("root").unwrap();
        race(&engine, move |it| charge(it, root, 999, b).unwrap(), shift);
        audited(&engine.ledger())
    });
}
