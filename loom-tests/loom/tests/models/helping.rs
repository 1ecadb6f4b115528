//! Commits that another thread finishes, which sends their cells away from home.

use engine::{Engine, Schema, Watch};
use shim::{explore, race, race3};

use crate::rig::*;

/// The owner may still be writing the home, while the helper commits twice more.
#[test]
fn a_late_owner_does_not_overwrite_what_came_after() {
    explore(2, [vec![7]], || {
        let (engine, [pool]) = cluster([7]);
        let twice = move |it: &Engine| [2, 4].map(|count| take(it, count, pool).unwrap());
        race(&engine, move |it| take(it, 1, pool).unwrap(), twice);
        settle(&engine)
    });
}

#[test]
fn a_cell_comes_home_while_it_is_read() {
    explore(1, [0, 1, 2, 3], || {
        let (engine, [pool]) = cluster([3]);
        let look = |it: &Engine| {
            let mut seen = 0;
            it.changed(&mut Watch::new(), |_, pool| {
                seen = whole(pool.unwrap().used_units(it.schema().resource("cpu").unwrap()));
                assert_eq!(pool.unwrap().lease_count(), seen.count_ones() as usize);
            });
            seen
        };
        let (_, _, seen) = race3(
            &engine,
            move |it| take(it, 1, pool).unwrap(),
            move |it| take(it, 2, pool).unwrap(),
            look,
        );
        assert_eq!(settle(&engine), [3]);
        seen
    });
}

/// The scan's cut is not published until after the helper has committed from the away slot.
#[test]
fn a_cell_that_is_away_still_keeps_its_image_for_a_cut() {
    explore(1, [vec![0], vec![1], vec![2], vec![3]], || {
        let (engine, [pool]) = cluster([3]);
        let (_, _, ledger) = race3(
            &engine,
            move |it| take(it, 1, pool).unwrap(),
            move |it| take(it, 2, pool).unwrap(),
            Engine::ledger,
        );
        assert_eq!(settle(&engine), [3]);
        audited(&ledger)
    });
}

#[test]
fn two_victims_end_at_one_instant() {
    explore(2, [(true, true), (true, false), (false, false)], || {
        let (engine, [a, b]) = cluster([1, 1]);
        let victims = [a, b].map(|pool| take(&engine, 1, pool).unwrap());
        let evict = move |it: &Engine| grant(it.claim(&cpus(it, 1)).evicting(&victims)).unwrap();
        race(&engine, move |it| (it.is_live(victims[0]), it.is_live(victims[1])), evict).0
    });
}

#[test]
fn a_dry_run_uses_no_room_that_was_never_free_at_once() {
    explore(2, [false], || {
        let (engine, [a, b]) = cluster([1, 1]);
        let held = take(&engine, 1, b).unwrap();
        let shift =
            move |it: &Engine| grant(it.claim(&cpus(it, 1)).on(a).evicting(&[held])).unwrap();
        race(&engine, |it| it.claim(&gang(it, 2)).dry_run().is_ok(), shift).0
    });
}

/// The fifth scalar is on a second line, and the pool has room for one of each throughout.
#[test]
fn a_refusal_rests_on_no_mixture_of_a_pools_lines() {
    explore(2, [true], || {
        let engine = engine(
            ["cpu", "a", "b", "c", "wide"]
                .iter()
                .fold(Schema::builder(), |it, name| it.scalar(name)),
        );
        let [pool] = add_pools(&engine, ["cpu:2; wide:2"]);
        let ask = |it: &Engine, bag| it.request().take_all(bag).build().unwrap();
        let held = grant(engine.claim(&ask(&engine, "wide:1"))).unwrap();
        let swap = move |it: &Engine| it.resize(held, &ask(it, "cpu:1")).unwrap();
        let (taken, _) =
            race(&engine, move |it| grant(it.claim(&ask(it, "cpu:1; wide:1")).on(pool)), swap);
        assert_eq!(settle(&engine), [2]);
        taken.is_ok()
    });
}
