//! Gangs of unlike members, against trying every arrangement.

use apportion_engine::{Engine, PoolSpec, RefusalKind, Request};
use fastrand::Rng;

use crate::support::{ask, cluster};

fn gang(engine: &Engine, members: &[Request], is_distinct: bool) -> Request {
    let gang = members.iter().fold(engine.request(), |gang, member| gang.with(member));
    if is_distinct { gang.distinct_pools() } else { gang }.build().unwrap()
}

#[test]
fn two_fours_and_four_threes_fit_two_pools_of_ten() {
    let (engine, _) = cluster(["cpu:10"; 2]);
    let like = |cpus, count| engine.request().take("cpu", cpus).members(count).build().unwrap();
    let lease = engine.try_allocate(&gang(&engine, &[like(4, 2), like(3, 4)], false)).unwrap();
    assert_ne!(lease.placements()[0].pool(), lease.placements()[1].pool());
    assert_eq!(engine.lease(lease.id()).unwrap().placements(), lease.placements());
    engine.ledger().audit().unwrap();
}

#[derive(Clone, Copy, Debug)]
struct Pool {
    cpu: i32,
    /// In tenths.
    gpus: [i32; 2],
    is_fast: bool,
    members: usize,
}

#[derive(Clone, Copy, Debug)]
struct Member {
    cpu: i32,
    share: i32,
    needs_fast: bool,
}

fn fits(pools: &[Pool], members: &[Member], is_distinct: bool) -> bool {
    let [member, rest @ ..] = members else { return true };
    (0..pools.len()).flat_map(|at| [(at, 0), (at, 1)]).take(2 * pools.len()).any(|(at, gpu)| {
        let mut pools = pools.to_vec();
        let pool = &mut pools[at];
        (pool.cpu, pool.gpus[gpu], pool.members) =
            (pool.cpu - member.cpu, pool.gpus[gpu] - member.share, pool.members + 1);
        (pool.cpu >= 0 && pool.gpus[gpu] >= 0 && (gpu == 0 || member.share > 0))
            && (pool.is_fast || !member.needs_fast)
            && (pool.members == 1 || !is_distinct)
            && fits(&pools, rest, is_distinct)
    })
}

#[test]
fn a_small_gang_is_placed_exactly_when_some_arrangement_fits() {
    let (engine, mut outcomes) = (Engine::builder().max_pools(8).build().unwrap(), [0; 2]);
    for seed in 0..1500 {
        let mut rng = Rng::with_seed(seed);
        let is_distinct = seed % 7 == 0;
        let pools = (0..rng.usize(2..=if is_distinct { 6 } else { 3 })).map(|_| Pool {
            cpu: rng.i32(9..=11),
            gpus: [10, 10 * rng.i32(0..2)],
            is_fast: rng.u8(..4) > 0,
            members: 0,
        });
        let pools: Vec<_> = pools.collect();
        let ids: Vec<_> = (pools.iter().enumerate())
            .map(|(at, it)| {
                let spec = PoolSpec::new(format!("cpu:{}; gpu:{}", it.cpu, 1 + it.gpus[1] / 10));
                engine
                    .add_pool(&at.to_string(), spec.label("fast", it.is_fast.to_string()))
                    .unwrap()
            })
            .collect();
        let (mut members, mut parts) = (Vec::new(), Vec::new());
        for _ in 0..rng.usize(2..=4) {
            let (cpu, share) =
                if seed % 2 == 0 { (rng.i32(2..=6), 0) } else { (rng.i32(1..=3), rng.i32(3..=7)) };
            let (needs_fast, count) = (rng.u8(..4) == 0, rng.usize(1..=2));
            members.extend(std::iter::repeat_n(Member { cpu, share, needs_fast }, count));
            let part =
                engine.request().take_all(format!("cpu:{cpu}; gpu:0.{share}")).members(count);
            parts.push(if needs_fast { part.label("fast", "true") } else { part }.build().unwrap());
        }
        let result = engine.try_allocate(&gang(&engine, &parts, is_distinct));
        assert_eq!(result.is_ok(), fits(&pools, &members, is_distinct), "seed {seed}");
        assert!(result.as_ref().err().is_none_or(|refusal| refusal.is_certain()), "seed {seed}");
        if let Ok(lease) = &result {
            let (info, ledger) = (engine.lease(lease.id()).unwrap(), engine.ledger());
            ledger.audit().unwrap();
            for (at, (member, placement)) in members.iter().zip(lease.placements()).enumerate() {
                let pool = ledger.snapshot().pool(placement.pool()).unwrap();
                assert_eq!(info.units(at)[0], member.cpu as u64 * 10_000);
                assert!(!pool.is_overcommitted() && (!is_distinct || pool.lease_count() == 1));
                assert!(!member.needs_fast || pool.label("fast") == Some("true"));
            }
        }
        outcomes[usize::from(result.is_ok())] += 1;
        engine.remove_pools(ids).unwrap();
    }
    assert!(outcomes.iter().all(|&count| count > 300), "{outcomes:?}");
}

/// Even members cannot fill odd pools, but only trying every arrangement shows it.
#[test]
fn a_search_that_is_cut_short_says_so() {
    let engine = Engine::builder().build().unwrap();
    (0..12)
        .for_each(|n| _ = engine.add_pool(&n.to_string(), format!("cpu:{}", 101 + 2 * n)).unwrap());
    let members: Vec<_> =
        (0..29).map(|n| ask(&engine, &format!("cpu:{}", 18 + 2 * n + 4 * (n / 28)))).collect();
    let refusal = engine.try_allocate(&gang(&engine, &members, false)).unwrap_err();
    assert_eq!((refusal.kind(), refusal.is_certain()), (RefusalKind::NotNow, false));
    assert_eq!(refusal.to_string(), "no room now in the cluster (not every arrangement was tried)");
}

#[test]
fn shares_of_named_devices_leave_the_search_its_steps() {
    let engine = Engine::builder().build().unwrap();
    engine.add_pool("node", PoolSpec::new("gpu:8").device_memory("gpu", "80Gi")).unwrap();
    let share = |amount: &str| engine.request().take("gpu", amount);
    for device in 2..8 {
        let request = share(&format!("0.7{device}")).devices("gpu", [device]);
        let _ = engine.claim(&request.build().unwrap()).try_grant().unwrap();
    }
    // The search first puts both of these on one device, and must then back out of all the named ones.
    let fours = share("0.4").device_memory("gpu", "1Gi").members(2);
    let named = (0..24).map(|at| share("0.01").devices("gpu", [2 + at % 6]));
    let members = [fours].into_iter().chain(named).chain([share("0.3").members(4)]);
    let members = Vec::from_iter(members.map(|it| it.build().unwrap()));
    assert!(engine.try_allocate(&gang(&engine, &members, false)).is_ok());
}

#[test]
fn a_search_that_cannot_vary_the_ids_is_not_certain_either() {
    let (engine, _) = cluster(["ports:[1-2, 4-5, 7-8]"]);
    let run = |length| engine.request().run("ports", length).build().unwrap();
    let members = [run(2), run(2), ask(&engine, "ports:[1-1, 4-4]")];
    assert!(!engine.try_allocate(&gang(&engine, &members, false)).unwrap_err().is_certain());
}

#[test]
fn a_filter_is_told_the_members_that_stand_however_often_others_are_taken_back() {
    let (engine, pools) = cluster(["cpu:10"; 2]);
    let like = |cpus, count| engine.request().take("cpu", cpus).members(count).build().unwrap();
    let request = gang(&engine, &[like(4, 2), like(3, 4)], false);
    let has_room = |ask: usize, pool, earlier: &[(usize, _)]| {
        assert!(earlier.len() < 6);
        earlier.iter().filter(|it| it.1 == pool).map(|it| 4 - it.0).sum::<usize>() + 4 - ask <= 10
    };
    drop(engine.claim(&request).only_each(&has_room).try_allocate().unwrap());

    let not_last = |ask, pool, _: &[_]| ask == 0 || pool != pools[1];
    assert!(!engine.claim(&request).only_each(&not_last).try_grant().unwrap_err().is_certain());
    assert_eq!(engine.ledger().leases().len(), 0);
}
