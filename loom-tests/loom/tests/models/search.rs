//! Searches, which lower the index's bounds, against the commits that raise them.

use engine::policy::Spread;
use engine::{Engine, Schema};
use shim::{explore, race};

use crate::rig::*;

#[test]
fn lowering_races_release() {
    explore(2, [(true, vec![1]), (false, vec![0])], || {
        let (engine, [pool]) = cluster([1]);
        let held = take(&engine, 1, pool).unwrap();
        let (found, _) = race(&engine, |it| take_anywhere(it, 1), move |it| release(it, held));
        (found.is_ok(), settle(&engine))
    });
}

#[test]
fn a_search_finds_the_room_that_its_own_thread_has_released() {
    explore(2, [vec![1, 1]], || {
        let (engine, [a, b]) = cluster([1, 1]);
        let [_, held] = [a, b].map(|pool| take(&engine, 1, pool).unwrap());
        let again = move |it: &_| release(it, held) && take_anywhere(it, 1).is_ok();
        let (found, too_large) = race(&engine, again, |it| take_anywhere(it, 2));
        assert!(found && too_large.is_err());
        settle(&engine)
    });
}

/// The first release may be frozen half way up the index when the second passes it.
#[test]
fn a_raise_overtakes_another() {
    explore(2, [vec![1, 0], vec![0, 1]], || {
        let (engine, [a, b]) = cluster([1, 1]);
        let [first, second] = [a, b].map(|pool| take(&engine, 1, pool).unwrap());
        take_anywhere(&engine, 1).unwrap_err();
        let again = move |it: &_| release(it, second) && take_anywhere(it, 1).is_ok();
        assert_eq!(race(&engine, move |it| release(it, first), again), (true, true));
        settle(&engine)
    });
}

/// If marks did not say whose they are, the second search's would let the first's lowering through.
#[test]
fn two_lowerings_race_a_release() {
    explore(2, [vec![0]], || {
        let (engine, [pool]) = cluster([1]);
        let held = take(&engine, 1, pool).unwrap();
        let search = |it: &_| take_anywhere(it, 2).unwrap_err();
        race(&engine, search, move |it| (release(it, held), search(it)));
        settle(&engine)
    });
}

/// One pool has the CPU and another the memory, so no bound rules the request out.
#[test]
fn remembering_a_miss_races_release() {
    explore(2, [(true, false), (false, true)], || {
        let engine = engine(Schema::builder().scalar("cpu").scalar("memory"));
        let [_, _, c] = add_pools(&engine, ["cpu:1", "memory:1", "cpu:1; memory:1"]);
        let both = |it: &Engine| it.request().take_all("cpu:1; memory:1").build().unwrap();
        let held = grant(engine.claim(&both(&engine)).on(c)).unwrap();
        let search = move |it: &Engine| grant(it.claim(&both(it))).is_ok();
        let (during, _) = race(&engine, search, move |it| release(it, held));
        (during, search(&engine))
    });
}

#[test]
fn search_races_the_addition_of_a_pool() {
    explore(2, [(true, vec![1, 1, 1]), (false, vec![1, 1, 0])], || {
        let (engine, pools) = cluster([1, 1]);
        assert!(pools.iter().all(|&pool| take(&engine, 1, pool).is_ok()));
        let add = |it: &Engine| it.add_pool("new", "cpu:1").unwrap();
        let (found, _) = race(&engine, |it| take_anywhere(it, 1), add);
        (found.is_ok(), settle(&engine))
    });
}

/// A sample may find the new pool before its capacity is noted, and rank it as having none.
#[test]
fn a_sampled_search_races_the_addition_of_a_pool() {
    explore(1, [(true, vec![1]), (false, vec![0])], || {
        let (engine, []) = cluster([]);
        let request = engine.request().take("cpu", 1).policy(Spread::sampled(1)).build().unwrap();
        let add = |it: &Engine| it.add_pool("new", "cpu:1").unwrap();
        let (found, _) = race(&engine, move |it| grant(it.claim(&request)), add);
        (found.is_ok(), settle(&engine))
    });
}

/// No race: lowering a node must not lose the flag that says that it has misses.
#[test]
fn a_miss_is_forgotten_after_its_node_has_been_lowered() {
    explore(0, [true], || {
        let engine = engine(Schema::builder().scalar("cpu").scalar("memory"));
        let [a, _, c] = add_pools(&engine, ["cpu:4", "memory:1", "cpu:1; memory:1"]);
        let both = engine.request().take_all("cpu:1; memory:1").build().unwrap();
        let held = grant(engine.claim(&both).on(c)).unwrap();
        grant(engine.claim(&both)).unwrap_err();
        take(&engine, 2, a).and(take_anywhere(&engine, 3)).unwrap_err();
        race(&engine, move |it| release(it, held), |_| ());
        grant(engine.claim(&both)).is_ok()
    });
}

/// The new pool is below a node at which the search is about to remember a miss.
#[test]
fn remembering_a_miss_races_the_addition_of_a_pool() {
    explore(2, [(true, false), (false, true)], || {
        let engine = engine(Schema::builder().scalar("cpu").scalar("memory"));
        add_pools(&engine, ["cpu:1", "memory:1", "cpu:1"]);
        let both = engine.request().take_all("cpu:1; memory:1").build().unwrap();
        let search = move |it: &Engine| grant(it.claim(&both)).is_ok();
        let (during, _) =
            race(&engine, search.clone(), |it| it.add_pool("new", "cpu:1; memory:1").unwrap());
        (during, search(&engine))
    });
}
