//! Callers' code may call the engine, be slow, or panic.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use apportion_engine::policy::{BestFit, FirstFit};
use apportion_engine::{Choice, Engine, Policy, PoolSpec, Search};

use crate::common::task::Task;
use crate::support::{ask, assert_idle, cluster, under_load};

struct Calling<F>(F);

impl<F: Fn(&mut Search<'_>) -> Option<Choice> + Send + Sync> Policy for Calling<F> {
    fn choose(&self, search: &mut Search<'_>) -> Option<Choice> {
        self.0(search)
    }
}

fn fail() {
    resume_unwind(Box::new("a caller's own fault"))
}

#[test]
fn snapshots_during_a_search_cost_it_no_second_attempt() {
    let (engine, _) = cluster(["cpu:1"; 9]);
    let (gang, asked) =
        (engine.request().take("cpu", 1).members(9).build().unwrap(), AtomicUsize::new(0));
    let filter = |_| (engine.snapshot(), asked.fetch_add(1, SeqCst)).1 < 9;
    drop(engine.claim(&gang).only(&filter).try_allocate().unwrap());
    assert_idle(&engine);
}

#[test]
fn a_labelled_best_fit_finishes_beside_a_reader_that_never_rests() {
    let engine = Engine::builder().policy(BestFit::exact()).build().unwrap();
    for n in 0..3000 {
        let spec = PoolSpec::new(format!("cpu:{}", 4000 - n)).label("zone", "a");
        engine.add_pool(&n.to_string(), spec).unwrap();
    }
    let request = engine.request().take("cpu", 1).label("zone", "a").build().unwrap();
    let lease = under_load(1, |_| || drop(engine.snapshot()), || engine.try_allocate(&request));
    assert_eq!(lease.unwrap().pool().index(), 2999);
}

#[test]
fn after_a_lost_race_only_the_members_that_no_longer_fit_are_placed_again() {
    let (engine, pools) = cluster(["cpu:1"; 6]);
    let (one, calls) = (ask(&engine, "cpu:1"), AtomicUsize::new(0));
    let policy = Calling(|search: &mut Search<'_>| {
        if calls.fetch_add(1, SeqCst) == 3 {
            _ = engine.claim(&one).on(pools[1]).try_grant().unwrap();
        }
        search.first_fit(0)
    });
    let gang = engine.request().take("cpu", 1).members(4).build().unwrap();
    let lease = engine.claim(&gang).policy(&policy).try_allocate().unwrap();
    assert!(lease.placements().iter().map(|it| it.pool().index()).eq([0, 4, 2, 3]));
    assert_eq!(calls.into_inner(), 5);
    engine.ledger().audit().unwrap();
}

/// The last member's search spoils the first member's pool, and then the rule must still hold.
#[test]
fn a_second_attempt_keeps_the_rules_of_the_gang() {
    type Rule =
        for<'e> fn(apportion_engine::RequestBuilder<'e>) -> apportion_engine::RequestBuilder<'e>;
    let rules: [(Rule, &str, [usize; 2]); 5] = [
        (|it| it.within("zone"), "take", [3, 2]),
        (|it| it.within("zone"), "relabel", [0, 1]),
        (|it| it.spread_over("zone"), "take", [2, 1]),
        (|it| it.label("zone", "a"), "relabel", [3, 2]),
        (|it| it.distinct_pools(), "take", [2, 1]),
    ];
    for (rule, spoil, expected) in rules {
        let (engine, pools) = cluster(["cpu:1", "cpu:1", "cpu:1", "cpu:1"]);
        pools
            .iter()
            .zip(["a", "b", "a", "a"])
            .for_each(|(&it, zone)| engine.relabel_pool(it, [("zone", zone)]).unwrap());
        let (one, calls) = (ask(&engine, "cpu:1"), AtomicUsize::new(0));
        let policy = Calling(|_: &mut Search<'_>| {
            match (calls.fetch_add(1, SeqCst), spoil) {
                (1, "take") => _ = engine.claim(&one).on(pools[0]).try_grant().unwrap(),
                (1, _) => engine.relabel_pool(pools[0], [("zone", "b")]).unwrap(),
                _ => {}
            }
            None
        });
        let gang = rule(engine.request().take("cpu", 1).members(2)).build().unwrap();
        let lease = engine.claim(&gang).policy(&policy).try_allocate().unwrap();
        assert!(lease.placements().iter().map(|it| it.pool().index()).eq(expected), "{lease:?}");
    }
}

#[test]
fn a_member_whose_pool_leaves_the_gangs_zone_is_placed_again() {
    let (engine, pools) = cluster(["cpu:1"; 4]);
    pools.iter().for_each(|&it| engine.relabel_pool(it, [("zone", "a")]).unwrap());
    let calls = AtomicUsize::new(0);
    let policy = Calling(|_: &mut Search<'_>| {
        if calls.fetch_add(1, SeqCst) == 2 {
            engine.relabel_pool(pools[1], [("zone", "b")]).unwrap();
        }
        None
    });
    let gang = engine.request().take("cpu", 1).members(3).within("zone").build().unwrap();
    let lease = engine.claim(&gang).policy(&policy).try_allocate().unwrap();
    assert!(lease.placements().iter().map(|it| it.pool().index()).eq([0, 3, 2]), "{lease:?}");
}

#[test]
fn a_policy_may_make_keyed_and_administrative_calls() {
    let (engine, [pool]) = cluster(["cpu:2"]);
    let request = ask(&engine, "cpu:1");
    let policy = Calling(|_: &mut Search<'_>| {
        engine.relabel_pool(pool, [("seen", "yes")]).unwrap();
        let inner = engine.claim(&request).policy(&FirstFit::new()).key("job").try_grant();
        Some(Choice::new(inner.unwrap().pool()))
    });
    let claim = engine.claim(&request).policy(&policy).key("job");
    for claim in [claim, claim.only(&|_| true)] {
        let grant = claim.try_grant().unwrap();
        assert!(!grant.is_new());
        engine.release(grant.id()).unwrap();
    }
    assert_idle(&engine);
}

#[test]
fn a_policy_may_look_at_a_pool_that_has_grown_since_the_gang_took_it() {
    let (engine, [pool]) = cluster(["gpu:8"]);
    let calls = AtomicUsize::new(0);
    let policy = Calling(|search: &mut Search<'_>| {
        if calls.fetch_add(1, SeqCst) == 1 {
            engine.resize_pool(pool, "gpu:16").unwrap();
        }
        search.min_by_key(|pool| pool.free("gpu"))
    });
    let gang = engine.request().take("gpu", 1).members(2).build().unwrap();
    let _lease = engine.claim(&gang).policy(&policy).try_allocate().unwrap();
    assert_eq!(engine.snapshot().pool(pool).unwrap().free("gpu").to_string(), "14");
}

#[test]
fn a_panic_in_a_policy_or_a_filter_leaves_nothing_taken() {
    let (engine, _) = cluster(["cpu:1"; 2]);
    let gang = engine.request().take("cpu", 1).members(2).distinct_pools().build().unwrap();
    let filter = |pool: apportion_engine::PoolId| pool.index() == 0 || (fail(), true).1;
    let policy = Calling(|_: &mut Search<'_>| (fail(), None).1);
    let claim = engine.claim(&gang).key("job");
    for broken in [claim.only(&filter), claim.policy(&policy)] {
        assert!(catch_unwind(AssertUnwindSafe(|| broken.try_grant())).is_err());
        assert_idle(&engine);
        assert!(claim.try_allocate().unwrap().is_new());
    }
}

#[test]
fn a_waker_that_panics_harms_neither_the_engine_nor_other_waiters() {
    let (engine, _) = cluster(["cpu:2"]);
    let held = engine.try_allocate(&ask(&engine, "cpu:2")).unwrap();
    let request = ask(&engine, "cpu:1");
    let pair = || {
        (Task::waiting_with(engine.claim(&request), fail), Task::waiting(engine.claim(&request)))
    };
    let finish = |(mut broken, mut sound): (Task<'_>, Task<'_>)| {
        assert!(sound.is_woken());
        [broken.poll().unwrap(), sound.poll().unwrap()]
    };
    let tasks = pair();
    let added = engine.add_pool("new", "cpu:2").unwrap();
    let _first = finish(tasks);
    let tasks = pair();
    held.release().unwrap();
    let _second = finish(tasks);
    assert_ne!(engine.add_pool("newer", "cpu:2").unwrap().index(), added.index());
    assert_eq!(engine.pool_id("new"), Some(added));
    engine.ledger().audit().unwrap();
}

#[test]
fn a_waker_may_administer_the_engine_and_wait_on_it() {
    let (engine, [pool]) = cluster(["cpu:1"]);
    engine.cordon(pool).unwrap();
    let (request, inner) = (ask(&engine, "cpu:1"), engine.clone());
    let mut task = Task::waiting_with(engine.claim(&request), move || {
        let other = inner.add_pool("other", "gpu:1").unwrap();
        inner.cordon(other).unwrap();
        drop(Task::waiting(inner.claim(&ask(&inner, "gpu:1"))));
    });
    engine.uncordon(pool).unwrap();
    assert!(engine.pool_id("other").is_some() && task.poll().is_some());
}
