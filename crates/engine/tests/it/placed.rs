//! Requests that are made from others: for just what a dry run showed, or for only their particulars.

use apportion_engine::{Engine, Kind, PoolSpec, Request, Schema};
use fastrand::Rng;

use crate::support::cluster;

fn any_request(engine: &Engine, random: &mut Rng) -> Request {
    let request = engine.request().take("cpu", 1);
    let request = match random.u8(..7) {
        0 => request.any("ports", 2).exact("ports", 9..=9),
        1 => request.run("ports", 2),
        2 => request.fresh("ports", 1).any("slots", 1),
        3 => request.take("gpu", "0.4").device_memory("gpu", "30Gi"),
        4 => request.shares("gpu", 2, "0.3"),
        5 => request.take("gpu", 1).any("ports", 1).same_group("socket"),
        _ => request.take("fpga", 1),
    };
    let request = match random.u8(..4) {
        0 => request.members(2).distinct_pools(),
        1 => request.members_between(1, 3),
        2 => request.with(&engine.request().any("ports", 1).build().unwrap()),
        _ => request,
    };
    request.build().unwrap()
}

fn engine() -> Engine {
    let schema = Schema::builder().scalar("cpu").ids("ports").names("slots").devices("gpu");
    let engine = Engine::builder().schema(schema.build().unwrap()).build().unwrap();
    engine.add_resource("fpga", Kind::Devices).unwrap();
    for name in ["a", "b", "c"] {
        let pool = PoolSpec::new("cpu:16; ports:[1-12]; slots:{x,y,z}; gpu:4; fpga:3")
            .group("socket", "ports:[1-6]; gpu:[0-1]")
            .group("socket", "ports:[7-12]; gpu:[2-3]")
            .device_memory("gpu", "80Gi");
        engine.add_pool(name, pool).unwrap();
    }
    engine
}

#[test]
fn what_a_dry_run_showed_is_granted_though_the_engine_would_now_choose_otherwise() {
    let (engine, mut random, mut differing) = (engine(), Rng::with_seed(1), 0);
    for _ in 0..500 {
        let others: Vec<_> = (0..6)
            .filter_map(|_| engine.try_allocate(&any_request(&engine, &mut random)).ok())
            .collect();
        let request = any_request(&engine, &mut random);
        let Ok(shown) = engine.claim(&request).dry_run() else { continue };
        drop(others);
        differing += usize::from(engine.claim(&request).dry_run().unwrap() != shown);
        let placed = engine.request().placed_as(&request, &shown).build().unwrap();
        let lease = engine.try_allocate(&placed).unwrap();
        assert_eq!(lease.placements(), shown);
        engine.ledger().audit().unwrap();
    }
    assert!(differing > 200, "{differing}");
}

#[test]
fn where_amounts_suffice_the_particulars_settle_whether_a_member_fits() {
    let (engine, mut random, mut refused) = (engine(), Rng::with_seed(2), 0);
    for _ in 0..500 {
        let _others: Vec<_> = (0..12)
            .filter_map(|_| engine.try_allocate(&any_request(&engine, &mut random)).ok())
            .collect();
        let whole = any_request(&engine, &mut random);
        let counts = Vec::from_iter((0..whole.asks().len()).map(|it| usize::from(it == 0)));
        let member = engine.request().part_of(&whole, &counts).build().unwrap();
        let alone = engine.request().particulars_of(&whole, 0).build().unwrap();
        for pool in engine.snapshot().pools() {
            let [member_fits, alone_fits] =
                [&member, &alone].map(|it| engine.claim(it).on(pool.id()).dry_run().is_ok());
            let mut amounts = engine.schema().resources().zip(member.total_units());
            let suffice = amounts.all(|(resource, &units)| units <= pool.free_units(resource));
            assert!(alone_fits || !member_fits);
            if suffice && member.asks()[0].is_particular() {
                assert_eq!(alone_fits, member_fits);
                refused += usize::from(!alone_fits);
            }
        }
    }
    assert!(refused > 50, "{refused}");
}

#[test]
fn particulars_are_equal_whatever_the_other_amounts_and_the_pools() {
    let (engine, pools) = cluster(["cpu:4; gpu:2; ports:[1-4]"]);
    let port = |port| engine.request().exact("ports", port..=port);
    let [one, same, other] =
        [port(1), port(1).take("cpu", 2).take("gpu", "0.5").pool(pools[0]).members(2), port(2)]
            .map(|it| engine.request().particulars_of(&it.build().unwrap(), 0).build().unwrap());
    assert!(one == same && one != other);
    assert!(engine.request().particulars_of(&one, 1).build().is_err());
}

#[test]
fn it_is_refused_once_another_has_those_ids() {
    let (engine, _) = cluster(["ports:[1-4]"; 2]);
    let request = engine.request().any("ports", 1).build().unwrap();
    let shown = engine.claim(&request).dry_run().unwrap();
    let placed = engine.request().placed_as(&request, &shown).build().unwrap();
    let _other = engine.try_allocate(&request).unwrap();
    assert!(engine.try_allocate(&placed).is_err());
}

#[test]
fn placements_that_a_request_would_not_take_are_an_error() {
    let (engine, pools) = cluster(["gpu:2; ports:[1-4]"; 2]);
    let new = || engine.request().take("gpu", 1);
    let shown = engine.claim(&new().any("ports", 2).build().unwrap()).dry_run().unwrap();
    for other in [
        new().any("ports", 1),
        new().any("ports", 1).exact("ports", 4..=4),
        new().any("ports", 2).take("gpu", 1),
        new().any("ports", 2).devices("gpu", [1]),
        new().any("ports", 2).members(2),
        new().any("ports", 2).pool(pools[1]),
    ] {
        let error =
            engine.request().placed_as(&other.build().unwrap(), &shown).build().unwrap_err();
        assert!(error.to_string().contains("not what the members ask for"), "{error}");
    }
}
