//! The sets of pools that bear a label, against the administrator who changes them.

use engine::{Engine, PoolId, PoolSpec};
use shim::{explore, race};

use crate::rig::*;

/// Races a request for any of `zones` against the move of the only pool from old to new.
/// Returns whether it was granted, and whether that was before the move.
fn relabel_against(zones: &[&str]) -> (bool, bool) {
    let (engine, []) = cluster([]);
    let pool = engine.add_pool("node", PoolSpec::new("cpu:1").label("zone", "old")).unwrap();
    let request = engine.request().take("cpu", 1).label_in("zone", zones).build().unwrap();
    let relabel = move |it: &Engine| {
        it.relabel_pool(pool, [("zone", "new")]).map(|()| used(&it.snapshot()) == [1]).unwrap()
    };
    race(&engine, move |it| grant(it.claim(&request)).is_ok(), relabel)
}

#[test]
fn nothing_is_granted_under_a_label_that_has_gone() {
    explore(2, [(true, true), (false, false)], || relabel_against(&["old"]));
}

/// The search reads the new label's list first, and the old one's when the pool has left it.
#[test]
fn a_pool_that_moves_between_two_allowed_labels_is_found() {
    explore(1, [true], || relabel_against(&["new", "old"]).0);
}

fn zoned<const N: usize>(zones: [&str; N]) -> (Engine, [PoolId; N]) {
    let (engine, pools) = cluster([1; N]);
    pools.iter().zip(zones).for_each(|(&pool, zone)| relabel(&engine, pool, zone));
    (engine, pools)
}

fn relabel(engine: &Engine, pool: PoolId, zone: &str) {
    engine.relabel_pool(pool, [("zone", zone)]).unwrap();
}

fn search(engine: &Engine, zone: &str) -> Option<usize> {
    let request = engine.request().take("cpu", 1).label("zone", zone).build().unwrap();
    engine.claim(&request).try_grant().ok().map(|grant| grant.pool().index())
}

#[test]
fn a_pool_is_not_listed_for_the_label_of_the_next_in_its_place() {
    explore(2, [vec![], vec![false]], || {
        let (engine, [old]) = zoned(["x"]);
        let request = engine.request().take("cpu", 1).label_not_in("zone", ["x"]).build().unwrap();
        let replace = move |it: &Engine| {
            it.remove_pool(old).unwrap();
            it.add_pool("new", PoolSpec::new("cpu:1").label("zone", "y")).unwrap()
        };
        let list = move |it: &Engine| it.pools_allowed(request.asks()[0].selector());
        race(&engine, list, replace).0.into_iter().map(|it| it == old).collect::<Vec<_>>()
    });
}

/// The second pool's new definition reuses the row of the first's old one, which may be being read.
#[test]
fn a_labelled_search_races_the_redefinition_of_two_pools() {
    explore(2, [Some(0)], || {
        let (engine, [a, b]) = zoned(["x", "y"]);
        let redefine = move |it: &Engine| {
            (it.relabel_pool(a, [("zone", "x"), ("rack", "1")]).unwrap(), relabel(it, b, "z"))
        };
        race(&engine, |it| search(it, "x"), redefine).0
    });
}

/// The second pool to bear the label turns its list into a bitset.
#[test]
fn a_request_that_found_no_label_finds_it_once_it_is_there() {
    explore(2, [(Some(2), false), (None, true)], || {
        let (engine, [a, _, c]) = zoned(["x", "y", "y"]);
        take(&engine, 1, a).unwrap();
        let request = engine.request().take("cpu", 1).label("zone", "x").build().unwrap();
        let again = request.clone();
        let look =
            move |it: &Engine| it.claim(&request).try_grant().ok().map(|it| it.pool().index());
        let (during, ()) = race(&engine, look, move |it| relabel(it, c, "x"));
        (during, grant(engine.claim(&again)).is_ok())
    });
}

#[test]
fn whoever_has_seen_a_new_label_is_judged_by_it() {
    explore(1, [(false, false), (false, true), (true, true)], || {
        let (engine, [pool]) = zoned(["old"]);
        let request = engine.request().take("cpu", 1).label("zone", "new").build().unwrap();
        let look = move |it: &Engine| {
            let is_seen = it.snapshot().pool(pool).unwrap().label("zone") == Some("new");
            (is_seen, grant(it.claim(&request).on(pool)).is_ok())
        };
        race(&engine, look, move |it| relabel(it, pool, "new")).0
    });
}

#[test]
fn whoever_has_seen_a_label_go_gets_nothing_under_it() {
    explore(1, [(false, false), (false, true), (true, false)], || {
        let (engine, [pool]) = zoned(["old"]);
        let request = engine.request().take("cpu", 1).label("zone", "old").build().unwrap();
        let look = move |it: &Engine| {
            let is_seen = it.snapshot().pool(pool).unwrap().label("zone") == Some("new");
            (is_seen, grant(it.claim(&request).on(pool)).is_ok())
        };
        race(&engine, look, move |it| relabel(it, pool, "new")).0
    });
}
