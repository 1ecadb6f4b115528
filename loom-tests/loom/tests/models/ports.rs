//! Ids, whose pages are cells beside the pool's own.

use engine::{Engine, PoolId, Schema, Watch};
use shim::{explore, race};

use crate::rig::*;

fn node(capacity: &str) -> (Engine, PoolId) {
    let engine = engine(Schema::builder().scalar("cpu").ids("ports"));
    let [pool] = add_pools(&engine, [capacity]);
    (engine, pool)
}

fn any_port(engine: &Engine) -> Option<u32> {
    let request = engine.request().any("ports", 1).build().unwrap();
    let grant = engine.claim(&request).try_grant().ok()?;
    grant.placements()[0].ids(engine.schema().resource("ports")?).first()
}

fn port(engine: &Engine, port: u32) -> Granted {
    grant(engine.claim(&engine.request().exact("ports", port..=port).build().unwrap()))
}

#[test]
fn two_requests_for_any_port_get_different_ones() {
    explore(2, [(Some(80), Some(81)), (Some(81), Some(80))], || {
        let (engine, _) = node("ports:[80-81]");
        let ports = race(&engine, any_port, any_port);
        settle(&engine);
        ports
    });
}

#[test]
fn one_of_two_requests_for_the_same_port_gets_it() {
    explore(1, [(true, false), (false, true)], || {
        let (engine, _) = node("ports:[80-81]");
        let granted = race(&engine, |it| port(it, 81).is_ok(), |it| port(it, 81).is_ok());
        settle(&engine);
        granted
    });
}

#[test]
fn a_request_for_a_port_races_its_release() {
    explore(2, [(true, false), (false, true)], || {
        let (engine, _) = node("ports:[80-81]");
        let held = port(&engine, 80).unwrap();
        let (during, _) = race(&engine, |it| port(it, 80), move |it| release(it, held));
        let after = port(&engine, 80);
        settle(&engine);
        (during.is_ok(), after.is_ok())
    });
}

#[test]
fn a_port_that_is_released_during_a_shrink_is_not_granted_again() {
    explore(2, [(Some(81), None)], || {
        let (engine, pool) = node("ports:[80-81]");
        let held = port(&engine, 80).unwrap();
        let shrink = move |it: &Engine| it.resize_pool(pool, "ports:[81-81]").unwrap();
        race(&engine, shrink, move |it| release(it, held));
        let ports = (any_port(&engine), any_port(&engine));
        settle(&engine);
        ports
    });
}

#[test]
fn adopting_a_port_races_allocating_it() {
    explore(1, [(true, false), (false, true)], || {
        let (engine, pool) = node("ports:[80-80]");
        let adopt = move |it: &Engine| {
            let request = it.request().exact("ports", 80..=80).build().unwrap();
            it.claim(&request).on(pool).adopt().is_ok()
        };
        let granted = race(&engine, adopt, |it| any_port(it).is_some());
        settle(&engine);
        granted
    });
}

/// The second port is past the pages, so it replaces the details that the scanner may be reading.
#[test]
fn ledger_races_the_replacement_of_a_pools_details() {
    explore(2, [0, 1, 2], || {
        let (engine, _) = node("ports:[80-80, 9000-9000]");
        let (ledger, _) = race(&engine, Engine::ledger, |it| (any_port(it), any_port(it)));
        audited(&ledger);
        ledger.leases().len()
    });
}

/// The two ports are on different pages, and one of them is free at every instant.
#[test]
fn a_port_that_moves_between_pages_causes_no_refusal() {
    explore(2, [true, false], || {
        let (engine, pool) = node("ports:[80-80, 500-500]");
        let held = port(&engine, 80).unwrap();
        let named = move |it: &Engine| {
            grant(it.claim(&it.request().any("ports", 1).build().unwrap()).on(pool))
        };
        let shift = move |it: &Engine| {
            it.resize(held, &it.request().exact("ports", 500..=500).build().unwrap())
        };
        let (taken, shifted) = race(&engine, named, shift);
        assert!(taken.is_ok());
        settle(&engine);
        shifted.is_ok()
    });
}

#[test]
fn a_search_is_not_misled_by_a_port_that_moves_between_pages() {
    explore(2, [Some(80), Some(500)], || {
        let (engine, _) = node("ports:[80-80, 500-500]");
        let held = port(&engine, 80).unwrap();
        let shift = move |it: &Engine| {
            it.resize(held, &it.request().exact("ports", 500..=500).build().unwrap())
        };
        race(&engine, any_port, shift).0
    });
}

/// The victim brings the pool into the transaction before the search comes to it.
#[test]
fn an_eviction_is_not_misled_by_a_port_that_moves_between_pages() {
    explore(1, [true], || {
        let (engine, pool) = node("cpu:1; ports:[80-80, 500-500]");
        let (victim, held) = (take(&engine, 1, pool).unwrap(), port(&engine, 80).unwrap());
        let evict = move |it: &Engine| {
            grant(it.claim(&it.request().any("ports", 1).build().unwrap()).evicting(&[victim]))
        };
        let shift = move |it: &Engine| {
            it.resize(held, &it.request().exact("ports", 500..=500).build().unwrap())
        };
        race(&engine, evict, shift).0.is_ok()
    });
}

#[test]
fn a_view_has_a_pool_and_its_pages_at_one_instant() {
    explore(2, [(0, 2), (1, 1)], || {
        let (engine, _) = node("ports:[80-81]");
        let look = |it: &Engine| {
            let (ports, mut seen) = (it.schema().resource("ports").unwrap(), None);
            it.changed(&mut Watch::new(), |_, pool| {
                seen = pool.map(|it| (it.lease_count(), it.free_ids(ports).len()))
            });
            seen.unwrap()
        };
        race(&engine, look, any_port).0
    });
}

/// The pool's pages move down to take in the port, which is free both before and after.
#[test]
fn adopting_a_port_races_a_resize_that_adds_it() {
    explore(2, [Some(80)], || {
        let (engine, pool) = node("ports:[80-80]");
        let adopt = move |it: &Engine| {
            it.claim(&it.request().exact("ports", 70..=70).build().unwrap()).on(pool).adopt()
        };
        let (adopted, ()) =
            race(&engine, adopt, move |it| it.resize_pool(pool, "ports:[70-70, 80-80]").unwrap());
        let (_, next) = (adopted.unwrap(), any_port(&engine));
        settle(&engine);
        next
    });
}

#[test]
fn taking_a_port_races_the_move_of_its_page() {
    explore(2, [Some(70), Some(80)], || {
        let (engine, pool) = node("ports:[80-80]");
        let (taken, ()) = race(&engine, any_port, move |it| {
            it.resize_pool(pool, "ports:[70-70, 80-80]").unwrap()
        });
        assert_eq!(any_port(&engine).zip(taken).map(|(a, b)| a + b), Some(150));
        settle(&engine);
        taken
    });
}

#[test]
fn a_resize_that_loses_its_port_takes_another() {
    explore(1, [Some(80), Some(81)], || {
        let (engine, pool) = node("cpu:1; ports:[80-81]");
        let held = take(&engine, 1, pool).unwrap();
        let resize = move |it: &Engine| {
            it.resize(held, &it.request().any("ports", 1).build().unwrap()).unwrap()
        };
        let (_, taken) = race(&engine, resize, any_port);
        settle(&engine);
        taken
    });
}
