//! Groups, device memory, taints, tags, fresh ids, separate leases and added resources.

use engine::{
    Engine, Kind, LeaseId, PoolId, PoolSpec, Quota, RefusalKind, Request, RequestBuilder, Schema,
};
use shim::{explore, race};

use crate::rig::*;

fn node(spec: PoolSpec) -> (Engine, PoolId) {
    let engine = engine(Schema::builder().scalar("cpu").ids("cores").devices("gpu"));
    let pool = engine.add_pool("node", spec).unwrap();
    (engine, pool)
}

fn allocating(request: RequestBuilder<'_>) -> impl Fn(&Engine) -> Granted + Clone + Send + use<> {
    let request = request.build().unwrap();
    move |it| grant(it.claim(&request))
}

/// Races two calls for something of which there is one, and says whether each got it.
fn contest(engine: &Engine, request: RequestBuilder<'_>) -> (bool, bool) {
    let allocate = allocating(request);
    let (first, second) = race(engine, allocate.clone(), allocate);
    settle(engine);
    (first.is_ok(), second.is_ok())
}

const ONE_WINS: [(bool, bool); 2] = [(true, false), (false, true)];

#[test]
fn two_shares_cannot_both_have_one_devices_memory() {
    explore(1, ONE_WINS, || {
        let (engine, _) = node(PoolSpec::new("gpu:1").device_memory("gpu", 80));
        contest(&engine, engine.request().take("gpu", "0.25").device_memory("gpu", 60))
    });
}

#[test]
fn two_leases_with_one_tag_cannot_both_have_a_pool() {
    explore(1, ONE_WINS, || {
        let (engine, _) = cluster([2]);
        contest(&engine, engine.request().take("cpu", 1).apart("db"))
    });
}

#[test]
fn a_tag_passes_from_a_release_to_an_allocation() {
    explore(1, [true, false], || {
        let (engine, _) = cluster([2]);
        let allocate = allocating(engine.request().take("cpu", 1).apart("db"));
        let held = allocate(&engine).unwrap();
        let (granted, _) = race(&engine, allocate, move |it| assert!(release(it, held)));
        settle(&engine);
        granted.is_ok()
    });
}

#[test]
fn a_fresh_id_is_not_the_one_that_a_race_has_just_released() {
    explore(1, [(0, 1), (1, 0)], || {
        let (engine, _) = node(PoolSpec::new("cores:[0-2]"));
        let request = engine.request().fresh("cores", 1).build().unwrap();
        let once =
            move |it: &Engine| it.try_allocate(&request).unwrap().ids("cores").first().unwrap();
        race(&engine, once.clone(), once)
    });
}

fn sockets(first: u32, second: u32) -> PoolSpec {
    let socket = |gpu, core| format!("gpu:[{gpu}]; cores:[{core}]");
    PoolSpec::new("gpu:2; cores:[0-1]")
        .group("socket", socket(0, first))
        .group("socket", socket(1, second))
}

fn in_one_socket(engine: &Engine) -> Request {
    engine.request().take("gpu", 1).any("cores", 1).same_group("socket").build().unwrap()
}

fn gpu_and_core(engine: &Engine, request: &Request) -> Option<(usize, u32)> {
    let grant = engine.claim(request).try_grant().ok()?;
    grant.devices("gpu").next().zip(grant.ids("cores").first())
}

#[test]
fn a_group_is_chosen_by_the_topology_that_stands_at_the_commit() {
    explore(1, [(Some((0, 0)), true), (Some((0, 1)), false), (Some((0, 1)), true)], || {
        let (engine, pool) = node(sockets(0, 1));
        let request = in_one_socket(&engine);
        let regroup = move |it: &Engine| {
            it.update_pool(pool, sockets(1, 0)).unwrap();
            it.snapshot().pool(pool).unwrap().lease_count() == 1
        };
        race(&engine, move |it| gpu_and_core(it, &request), regroup)
    });
}

/// One socket is free before the move and the other after it, but a main line from before and a page
/// from after show neither.
#[test]
fn a_search_is_not_misled_by_a_lease_that_moves_between_groups() {
    explore(1, [true], || {
        let (engine, _) = node(sockets(0, 1));
        let socket =
            |at: u32| engine.request().devices("gpu", [at as usize]).exact("cores", at..=at);
        let (held, moved) = (allocating(socket(0))(&engine).unwrap(), socket(1).build().unwrap());
        let request = in_one_socket(&engine);
        let (found, _) = race(
            &engine,
            move |it| gpu_and_core(it, &request),
            move |it| it.resize(held, &moved).is_ok(),
        );
        found.is_some()
    });
}

#[test]
fn whoever_has_seen_the_first_taint_gets_nothing_on_its_pool() {
    explore(1, [(false, false), (false, true), (true, false)], || {
        let (engine, [pool]) = cluster([1]);
        let look = move |it: &Engine| {
            let is_seen = it.snapshot().pool(pool).unwrap().taints().len() == 1;
            (is_seen, take(it, 1, pool).is_ok())
        };
        race(&engine, look, move |it| it.taint(pool, "broken", "").unwrap()).0
    });
}

#[test]
fn a_pool_whose_tolerated_taint_changes_is_found() {
    explore(1, [true], || {
        let (engine, _) = node(PoolSpec::new("cpu:1").taint("a", ""));
        let pool = engine.pool_id("node").unwrap();
        let allocate = allocating(engine.request().take("cpu", 1).tolerate("a").tolerate("b"));
        race(&engine, allocate, move |it| {
            it.update_pool(pool, PoolSpec::new("cpu:1").taint("b", "")).unwrap()
        })
        .0
        .is_ok()
    });
}

/// From 1 to 2, the slices pass through 0.
#[test]
fn a_pool_whose_number_stays_in_range_is_found() {
    explore(1, [true], || {
        let (engine, pool) = node(PoolSpec::new("cpu:1").label("gen", "1"));
        let allocate = allocating(engine.request().take("cpu", 1).label_gt("gen", 0));
        race(&engine, allocate, move |it| it.relabel_pool(pool, [("gen", "2")]).unwrap()).0.is_ok()
    });
}

fn grant_each(engine: &Engine, keys: &[&str]) -> Result<Vec<LeaseId>, RefusalKind> {
    let grants = engine.claim(&gang(engine, 2)).keys(keys).try_grant_each();
    grants.map(|all| all.iter().map(|it| it.id()).collect()).map_err(|refusal| refusal.kind())
}

#[test]
fn a_ledger_sees_all_of_a_gangs_separate_leases_or_none() {
    explore(1, [0, 2], || {
        let (engine, _) = cluster([1, 1]);
        let count = |it: &Engine| {
            let ledger = it.ledger();
            audited(&ledger);
            ledger.leases().len()
        };
        let (granted, seen) = race(&engine, |it| grant_each(it, &[]), count);
        assert!(granted.is_ok() && settle(&engine) == [1, 1]);
        seen
    });
}

#[test]
fn separate_leases_that_lose_a_race_leave_no_records_behind() {
    explore(1, [[1, 2]], || {
        let (engine, [_, b]) = cluster([1, 2]);
        let (granted, taken) = race(&engine, |it| grant_each(it, &[]), move |it| take(it, 1, b));
        assert!(taken.is_ok() && granted.unwrap().into_iter().all(|id| engine.is_live(id)));
        <[u64; 2]>::try_from(settle(&engine)).unwrap()
    });
}

#[test]
fn two_calls_with_the_same_keys_get_the_same_leases() {
    explore(1, [true], || {
        let (engine, _) = cluster([2, 2]);
        let (first, second) =
            race(&engine, |it| grant_each(it, &["a", "b"]), |it| grant_each(it, &["a", "b"]));
        first.is_ok() && first == second && settle(&engine) == [1, 1]
    });
}

#[test]
fn a_removal_loses_only_the_separate_lease_that_is_on_its_pool() {
    explore(1, [(true, 1), (false, 0)], || {
        let (engine, [_, b]) = cluster([1, 1]);
        let early = take(&engine, 0, b).unwrap();
        let remove = move |it: &Engine| {
            it.remove_pool(b).unwrap().iter().filter(|it| it.id() != early).count()
        };
        let (granted, lost) = race(&engine, |it| grant_each(it, &[]), remove);
        assert_eq!(settle(&engine), [lost as u64]);
        (granted.is_ok(), lost)
    });
}

#[test]
fn an_elastic_gang_takes_what_a_race_leaves() {
    explore(1, [(1, true), (2, false)], || {
        let (engine, [_, b]) = cluster([1, 1]);
        let request = engine.request().take("cpu", 1).members_between(1, 2).build().unwrap();
        let grow = move |it: &Engine| it.claim(&request).try_grant_each().unwrap().len();
        let (members, taken) = race(&engine, grow, move |it| take(it, 1, b));
        assert_eq!(settle(&engine), [1, 1]);
        (members, taken.is_ok())
    });
}

fn add_fpgas(engine: &Engine, pools: &[PoolId]) {
    engine.add_resource("fpga", Kind::Scalar).unwrap();
    pools.iter().for_each(|&pool| engine.resize_pool(pool, "cpu:1; fpga:1").unwrap());
}

#[test]
fn a_ledger_has_every_resource_that_its_leases_hold() {
    explore(1, [(1, 0), (2, 0), (2, 1)], || {
        let (engine, pools) = cluster([1]);
        let look = |it: &Engine| {
            let ledger = it.ledger();
            audited(&ledger);
            (
                ledger.snapshot().schema().len(),
                ledger.leases().map(|it| whole(it.units(0)[1])).sum::<u64>(),
            )
        };
        let add = move |it: &Engine| {
            add_fpgas(it, &pools);
            allocating(it.request().take("fpga", 1))(it).unwrap()
        };
        race(&engine, look, add).0
    });
}

#[test]
fn two_charges_cannot_both_have_the_quota_of_an_added_resource() {
    explore(1, ONE_WINS, || {
        let (engine, pools) = cluster([1, 1]);
        add_fpgas(&engine, &pools);
        engine.set_queue("root", Quota::new().max("fpga", 1)).unwrap();
        let request = engine.request().take("fpga", 1).queue("root").build().unwrap();
        let on = |pool| {
            let request = request.clone();
            move |it: &Engine| grant(it.claim(&request).on(pool)).is_ok()
        };
        let granted = race(&engine, on(pools[0]), on(pools[1]));
        settle(&engine);
        granted
    });
}

#[test]
fn the_first_charge_of_an_added_resource_races_its_first_maximum() {
    explore(1, [Ok(()), Err(RefusalKind::OverQuota)], || {
        let (engine, pools) = cluster([1]);
        add_fpgas(&engine, &pools);
        engine.set_queue("root", Quota::new()).unwrap();
        let allocate = allocating(engine.request().take("fpga", 1).queue("root"));
        let (granted, _) = race(&engine, allocate, |it| {
            it.set_queue("root", Quota::new().max("fpga", 0)).unwrap()
        });
        settle(&engine);
        granted.map(drop)
    });
}
