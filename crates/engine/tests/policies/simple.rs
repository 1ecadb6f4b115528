//! The policies other than `Fill`, against their definitions.

use std::collections::HashSet;

use apportion_engine::policy::{AnyFit, BestFit, FirstFit, Spread};
use apportion_engine::{Policy, PoolView, Schema};
use fastrand::Rng;

use crate::workload::{ARRIVALS, Run, cluster, percent_used, place};

/// Asserts that `policy` takes the first pool with the least key, of those that fit. `key` is given,
/// for CPUs and then GPUs, the units asked for, free, and in all; and the pool's leases.
#[track_caller]
fn assert_takes_least<K: Ord>(
    policy: impl Policy + 'static,
    key: impl Fn([[u64; 3]; 2], usize) -> K,
) {
    let (run, mut rng) = (Run::new(policy, 1), Rng::with_seed(1));
    let resources = ["cpu", "gpu"].map(|name| run.engine.schema().resource(name).unwrap());
    for _ in 0..ARRIVALS {
        let (request, snapshot) = (run.draw(&mut rng), run.engine.snapshot());
        let key = |pool: &PoolView<'_>| {
            let amounts = resources.map(|it| {
                [request.total_units()[it.index()], pool.free_units(it), pool.capacity_units(it)]
            });
            key(amounts, pool.lease_count())
        };
        let fits = |pool: &PoolView<'_>| run.engine.claim(request).on(pool.id()).dry_run().is_ok();
        let expected = snapshot.pools().filter(fits).min_by_key(key).map(|pool| pool.id());
        assert_eq!(run.engine.claim(request).try_grant().ok().map(|it| it.pool()), expected);
    }
}

#[test]
fn first_fit_takes_the_first_pool_that_fits() {
    assert_takes_least(FirstFit::new(), |_, _| ());
}

#[test]
fn best_fit_takes_the_pool_with_the_fewest_devices_and_then_scalars() {
    assert_takes_least(BestFit::exact(), |[[_, cpus, _], [_, gpus, _]], _| (gpus, cpus));
}

#[test]
fn spread_takes_the_pool_whose_busiest_resource_will_be_least_used() {
    assert_takes_least(Spread::exact(), |amounts, leases| {
        let asked = amounts.into_iter().filter(|[asked, ..]| *asked > 0);
        (asked.map(|[asked, free, all]| ((all - free + asked) << 32) / all).max(), leases)
    });
}

#[test]
fn sampled_policies_follow_their_seed() {
    fn check<P: Policy + 'static>(policy: fn(u64) -> P) {
        let placements = |seed| Run::new(policy(seed), 1).finish();
        assert_eq!(placements(1), placements(1));
        assert_ne!(placements(1), placements(2));
    }
    check(AnyFit::new);
    check(BestFit::sampled);
    check(Spread::sampled);
}

#[test]
fn sampled_best_fit_gathers_work_and_sampled_spread_scatters_it() {
    fn pools_used(policy: impl Policy + 'static) -> usize {
        let (engine, _) = cluster(Schema::standard(), policy, ["cpu:8"; 32]);
        (0..32).map(|_| place(&engine, "cpu:1")).collect::<HashSet<_>>().len()
    }
    let used = [pools_used(BestFit::sampled(1)), pools_used(Spread::sampled(1))];
    assert!(used[0] <= 10 && used[1] >= 24, "{used:?}");
}

#[test]
fn a_sampled_policy_finds_the_last_pool_with_room() {
    let (engine, _) = cluster(Schema::standard(), Spread::sampled(1), ["cpu:1"; 50]);
    (0..50).for_each(|_| _ = place(&engine, "cpu:1"));
    assert_eq!(percent_used(&engine, "cpu"), 100.0);
}

/// On this many pools, it fetches its samples before it knows whether they are there.
#[test]
fn a_sampled_policy_fills_a_large_cluster_that_has_lost_pools() {
    let (engine, pools) = cluster(Schema::standard(), Spread::sampled(1), ["cpu:1"; 1_200]);
    pools.iter().step_by(2).for_each(|&pool| _ = engine.remove_pool(pool).unwrap());
    (0..600).for_each(|_| _ = place(&engine, "cpu:1"));
    assert_eq!(percent_used(&engine, "cpu"), 100.0);
}
