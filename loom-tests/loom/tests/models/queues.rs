//! Quotas, and changes to the tree of queues.

use engine::RefusalKind::{OverQuota, UnknownQueue};
use engine::{Engine, PoolId, QueueId, Quota};
use shim::{explore, race};

use crate::rig::*;

fn queue(engine: &Engine, path: &str, max: Option<u32>) -> QueueId {
    engine.set_queue(path, max.map_or(Quota::new(), |max| Quota::new().max("cpu", max))).unwrap()
}

fn charge(engine: &Engine, queue: QueueId, pool: PoolId) -> Granted {
    grant(engine.claim(&cpus(engine, 1)).on(pool).queue(queue))
}

#[test]
fn charges_race_for_the_last_of_a_parents_quota() {
    explore(2, [(None, Some(OverQuota)), (Some(OverQuota), None)], || {
        let (engine, [a, b]) = cluster([1, 1]);
        queue(&engine, "root", Some(1));
        let [x, y] = ["root.x", "root.y"].map(|path| queue(&engine, path, None));
        let (x, y) = race(&engine, move |it| charge(it, x, a), move |it| charge(it, y, b));
        assert_eq!(settle(&engine), [x.is_ok(), y.is_ok()].map(u64::from));
        (x.err(), y.err())
    });
}

#[test]
fn charge_races_refund() {
    explore(2, [(None, vec![0, 1]), (Some(OverQuota), vec![0, 0])], || {
        let (engine, [a, b]) = cluster([1, 1]);
        let root = queue(&engine, "root", Some(1));
        let held = charge(&engine, root, a).unwrap();
        let (charged, _) =
            race(&engine, move |it| charge(it, root, b), move |it| release(it, held));
        (charged.err(), settle(&engine))
    });
}

#[test]
fn charge_races_ledger() {
    explore(2, [vec![0], vec![1]], || {
        let (engine, [pool]) = cluster([1]);
        let root = queue(&engine, "root", Some(1));
        audited(&race(&engine, Engine::ledger, move |it| charge(it, root, pool).unwrap()).0)
    });
}

#[test]
fn adding_a_cap_races_allocate() {
    explore(2, [(None, vec![2]), (Some(OverQuota), vec![1])], || {
        let (engine, [pool]) = cluster([3]);
        let leaf = queue(&engine, "root.x", None);
        charge(&engine, leaf, pool).unwrap();
        let (charged, _) =
            race(&engine, move |it| charge(it, leaf, pool), |it| queue(it, "root", Some(1)));
        assert_eq!(charge(&engine, leaf, pool), Err(OverQuota));
        (charged.err(), settle(&engine))
    });
}

#[test]
fn adding_a_cap_races_release() {
    explore(2, [(None, Some(OverQuota))], || {
        let (engine, [pool]) = cluster([2]);
        let leaf = queue(&engine, "root.x", None);
        let held = charge(&engine, leaf, pool).unwrap();
        race(&engine, move |it| release(it, held), |it| queue(it, "root", Some(1)));
        let refusals = (charge(&engine, leaf, pool).err(), charge(&engine, leaf, pool).err());
        assert_eq!(settle(&engine), [1]);
        refusals
    });
}

#[test]
fn removing_a_queue_races_allocate() {
    explore(2, [(None, 1), (Some(UnknownQueue), 0)], || {
        let (engine, [pool]) = cluster([1]);
        let root = queue(&engine, "root", Some(1));
        let remove = |it: &Engine| it.remove_queue("root").unwrap();
        let (charged, ()) = race(&engine, move |it| charge(it, root, pool), remove);
        let draining = engine.snapshot().queues().count();
        settle(&engine);
        (charged.err(), draining)
    });
}

#[test]
fn adding_a_cap_races_ledger() {
    explore(2, [true, false], || {
        let (engine, [pool]) = cluster([1]);
        charge(&engine, queue(&engine, "root.x", None), pool).unwrap();
        let (ledger, root) = race(&engine, Engine::ledger, |it| queue(it, "root", Some(1)));
        assert_eq!(audited(&ledger), [1]);
        ledger.snapshot().queue(root).unwrap().max("cpu").is_some()
    });
}

/// The cap moves from the leaf to the root and falls. There is room for the charge under each tree.
#[test]
fn a_charge_is_judged_by_one_tree_or_the_other() {
    explore(2, [None], || {
        let (engine, [pool]) = cluster([3]);
        let leaf = queue(&engine, "root.x", Some(2));
        charge(&engine, leaf, pool).unwrap();
        let replace = |it: &Engine| {
            it.replace_queues([("root", Quota::new().max("cpu", 2)), ("root.x", Quota::new())])
                .unwrap()
        };
        let (charged, ()) = race(&engine, move |it| charge(it, leaf, pool), replace);
        assert_eq!((charge(&engine, leaf, pool), settle(&engine)), (Err(OverQuota), vec![2]));
        charged.err()
    });
}

/// The victim is in the leaf and its successor in a sibling, so the root never has room for two.
#[test]
fn nobody_takes_the_quota_in_the_middle_of_an_eviction() {
    explore(2, [Some(OverQuota)], || {
        let (engine, [a, b]) = cluster([1, 1]);
        queue(&engine, "root", Some(1));
        let [x, y] = ["root.x", "root.y"].map(|path| queue(&engine, path, Some(1)));
        let held = charge(&engine, x, a).unwrap();
        let shift =
            move |it: &Engine| grant(it.claim(&cpus(it, 1)).queue(y).evicting(&[held])).unwrap();
        race(&engine, move |it| charge(it, x, b), shift).0.err()
    });
}
