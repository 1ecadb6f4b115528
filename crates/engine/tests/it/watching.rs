//! Watches and snapshots, which find what has changed by the same dirty marks.

use std::collections::BTreeMap;
use std::sync::Mutex;

use apportion_engine::{Choice, Engine, Policy, PoolView, Search, Watch};
use fastrand::Rng;

use crate::support::{ask, cluster};

#[derive(Default)]
struct Mirror {
    watch: Watch,
    pools: BTreeMap<usize, String>,
}

fn note(pools: &mut BTreeMap<usize, String>, index: usize, pool: Option<PoolView<'_>>) {
    match pool {
        Some(pool) => pools.insert(index, format!("{pool:?} {}", pool.is_cordoned())),
        None => pools.remove(&index),
    };
}

impl Mirror {
    fn update(&mut self, engine: &Engine) -> usize {
        let mut visits = 0;
        engine.changed(&mut self.watch, |index, pool| {
            (note(&mut self.pools, index, pool), visits += 1).0
        });
        visits
    }

    #[track_caller]
    fn assert_matches(&self, engine: &Engine) {
        let mut expected = BTreeMap::new();
        engine
            .snapshot()
            .pools()
            .for_each(|pool| note(&mut expected, pool.id().index(), Some(pool)));
        assert!(self.pools == expected);
    }
}

#[test]
fn readers_that_look_at_different_times_each_see_every_change_and_nothing_else() {
    let (engine, mut rng) = (Engine::builder().max_pools(600).build().unwrap(), Rng::with_seed(1));
    let add = |n: usize| engine.add_pool(&n.to_string(), "cpu:99; ports:[1-999]").unwrap();
    let mut pools: Vec<_> = (0..530).map(add).collect();
    let (request, mut leases) = (ask(&engine, "cpu:1; ports:1"), Vec::new());
    let mut mirrors = [(); 2].map(|()| (Mirror::default(), pools.len()));
    for round in 0..400 {
        let at = rng.usize(..pools.len());
        match rng.u8(..6) {
            0 => pools[at] = engine.remove_pool(pools[at]).map(|_| add(1000 + round)).unwrap(),
            1 if !leases.is_empty() => drop(leases.swap_remove(rng.usize(..leases.len()))),
            _ => leases.push(engine.claim(&request).on(pools[at]).try_allocate().unwrap()),
        }
        for (mirror, most) in &mut mirrors {
            *most += 2;
            if rng.u8(..20) == 0 {
                assert!(mirror.update(&engine) <= std::mem::take(most));
                mirror.assert_matches(&engine);
            }
        }
    }
    engine.ledger().audit().unwrap();
}

#[test]
fn a_pool_whose_place_is_reused_between_two_looks_is_reported_gone_first() {
    let (engine, [old]) = cluster(["cpu:1"]);
    let (mut watch, mut seen) = (Watch::new(), Vec::new());
    engine.changed(&mut watch, |_, _| {});
    engine.remove_pool(old).unwrap();
    let new = engine.add_pool("new", "cpu:1").unwrap();
    engine.changed(&mut watch, |index, pool| seen.push((index, pool.map(|it| it.id()))));
    assert_eq!(seen, [(0, None), (0, Some(new))]);
}

#[test]
fn a_view_does_not_move_while_it_is_looked_at() {
    let (engine, _) = cluster(["ports:[1-4]"]);
    let (ports, mut seen) = (engine.schema().resource("ports").unwrap(), Vec::new());
    engine.changed(&mut Watch::new(), |_, pool| {
        _ = engine.claim(&ask(&engine, "ports:3")).try_grant().unwrap();
        seen.extend(pool.map(|it| (it.free_units(ports), it.free_ids(ports).len())));
    });
    assert_eq!(seen, [(4, 4)]);
}

struct Watching<F>(Mutex<Mirror>, F);

impl<F: Fn() + Send + Sync> Policy for Watching<F> {
    fn choose(&self, search: &mut Search<'_>) -> Option<Choice> {
        self.1();
        let Mirror { watch, pools } = &mut *self.0.lock().unwrap();
        search.changed(watch, |index, pool| note(pools, index, pool));
        None
    }
}

#[test]
fn a_policys_watch_recovers_from_what_a_failed_gang_showed_it() {
    let (engine, pools) = cluster(["cpu:2"; 3]);
    pools
        .iter()
        .zip(["a", "b", "b"])
        .for_each(|(&it, zone)| engine.relabel_pool(it, [("zone", zone)]).unwrap());
    let held = Mutex::new(vec![
        engine.claim(&ask(&engine, "cpu:2")).on(pools[2]).try_allocate().ok(),
        None,
        None,
    ]);
    let policy = Watching(Mutex::default(), || drop(held.lock().unwrap().pop()));
    let bound = engine.request().take("cpu", 1).pool(pools[2]).build().unwrap();
    let gang =
        engine.request().take("cpu", 1).members(2).with(&bound).within("zone").build().unwrap();
    drop(engine.claim(&gang).policy(&policy).dry_run());
    let mut mirror = policy.0.into_inner().unwrap();
    mirror.update(&engine);
    mirror.assert_matches(&engine);
}
