//! Beginning and ending leases on one pool.

use engine::RefusalKind::{NotNow, UnknownLease};
use engine::Schema;
use shim::{explore, race, race3};

use crate::rig::*;

#[test]
fn allocate_races_allocate_for_the_last_cpu() {
    explore(2, [(None, Some(NotNow)), (Some(NotNow), None)], || {
        let (engine, [pool]) = cluster([1]);
        let (a, b) = race(&engine, move |it| take(it, 1, pool), move |it| take(it, 1, pool));
        assert_eq!(settle(&engine), [1]);
        (a.err(), b.err())
    });
}

#[test]
fn allocate_races_allocate_with_room_for_both() {
    explore(2, [vec![3]], || {
        let (engine, [pool]) = cluster([3]);
        let (a, b) = race(&engine, move |it| take(it, 1, pool), move |it| take(it, 2, pool));
        assert_ne!(a.unwrap(), b.unwrap());
        settle(&engine)
    });
}

#[test]
fn allocate_races_allocate_for_a_share_of_a_device() {
    explore(2, [(true, false), (false, true)], || {
        let engine = engine(Schema::builder().scalar("cpu").devices("gpu"));
        add_pools(&engine, ["gpu:2"]);
        let share = |it: &engine::Engine| {
            grant(it.claim(&it.request().take("gpu", "0.6").build().unwrap())).is_ok()
        };
        assert!(share(&engine));
        let granted = race(&engine, share, share);
        settle(&engine);
        granted
    });
}

#[test]
fn allocate_races_release() {
    explore(2, [(None, vec![1]), (Some(NotNow), vec![0])], || {
        let (engine, [pool]) = cluster([1]);
        let held = take(&engine, 1, pool).unwrap();
        let (taken, released) =
            race(&engine, move |it| take(it, 1, pool), move |it| release(it, held));
        assert!(released);
        (taken.err(), settle(&engine))
    });
}

#[test]
fn release_races_release_of_the_same_lease() {
    explore(2, [(true, false), (false, true)], || {
        let (engine, [pool]) = cluster([2]);
        let [held, _] = [1, 1].map(|count| take(&engine, count, pool).unwrap());
        let released = race(&engine, move |it| release(it, held), move |it| release(it, held));
        assert_eq!(settle(&engine), [1]);
        released
    });
}

#[test]
fn release_races_release_of_another_lease() {
    explore(2, [(true, true)], || {
        let (engine, [pool]) = cluster([3]);
        let [a, b] = [1, 2].map(|count| take(&engine, count, pool).unwrap());
        let released = race(&engine, move |it| release(it, a), move |it| release(it, b));
        assert_eq!(settle(&engine), [0]);
        released
    });
}

#[test]
fn release_races_the_reuse_of_its_record() {
    explore(2, [(true, false), (false, true)], || {
        let (engine, [a, b]) = cluster([1, 2]);
        let held = take(&engine, 1, a).unwrap();
        let reuse = move |it: &_| (release(it, held), take(it, 2, b).unwrap()).0;
        let released = race(&engine, move |it| release(it, held), reuse);
        assert_eq!(settle(&engine), [0, 2]);
        released
    });
}

#[test]
fn a_lease_is_dead_to_whoever_has_its_room() {
    explore(2, [(true, false), (false, false), (false, true)], || {
        let (engine, [pool]) = cluster([1]);
        let held = take(&engine, 1, pool).unwrap();
        let look = move |it: &engine::Engine| (take(it, 1, pool).is_ok(), it.is_live(held));
        race(&engine, look, move |it| release(it, held)).0
    });
}

#[test]
fn a_description_races_the_reuse_of_its_record() {
    explore(2, [None, Some(1)], || {
        let (engine, [pool]) = cluster([2]);
        let held = take(&engine, 1, pool).unwrap();
        let reuse = move |it: &_| assert!(release(it, held) && take(it, 2, pool).is_ok());
        let (described, ()) = race(&engine, move |it| it.lease(held), reuse);
        described.map(|lease| whole(lease.units(0)[0]))
    });
}

/// The first pool always has room, though it is rewritten while the search reads it.
#[test]
fn a_search_races_a_write_to_the_line_that_it_reads() {
    explore(2, [vec![3, 0]], || {
        let (engine, [a, b]) = cluster([3, 1]);
        let held = take(&engine, 1, b).unwrap();
        let churn = move |it: &_| take(it, 1, a).is_ok() && release(it, held);
        let (found, churned) = race(&engine, |it| take_anywhere(it, 2), churn);
        assert!(found.is_ok() && churned, "{found:?}");
        settle(&engine)
    });
}

#[test]
fn three_allocations_race_for_two_cpus() {
    explore(1, [0, 1, 2], || {
        let (engine, [pool]) = cluster([2]);
        let one = move |it: &_| take(it, 1, pool).is_ok();
        let granted: [bool; 3] = race3(&engine, one, one, one).into();
        assert_eq!(settle(&engine), [2]);
        assert_eq!(granted.iter().filter(|&&granted| granted).count(), 2);
        granted.iter().position(|granted| !granted).unwrap()
    });
}

#[test]
fn evict_races_release() {
    explore(2, [(None, false, vec![2]), (Some(UnknownLease), true, vec![0])], || {
        let (engine, [pool]) = cluster([2]);
        let victim = take(&engine, 1, pool).unwrap();
        let evict = move |it: &engine::Engine| grant(it.claim(&cpus(it, 2)).evicting(&[victim]));
        let (placed, released) = race(&engine, evict, move |it| release(it, victim));
        (placed.err(), released, settle(&engine))
    });
}

#[test]
fn evict_races_evict() {
    explore(2, [(None, Some(UnknownLease)), (Some(UnknownLease), None)], || {
        let (engine, [pool]) = cluster([1]);
        let victim = take(&engine, 1, pool).unwrap();
        let evict =
            move |it: &engine::Engine| grant(it.claim(&cpus(it, 1)).evicting(&[victim])).err();
        let refusals = race(&engine, evict, evict);
        assert_eq!(settle(&engine), [1]);
        refusals
    });
}

#[test]
fn nobody_takes_the_room_in_the_middle_of_an_eviction() {
    explore(2, [(None, Some(NotNow))], || {
        let (engine, [pool]) = cluster([1]);
        let victim = take(&engine, 1, pool).unwrap();
        let evict = move |it: &engine::Engine| grant(it.claim(&cpus(it, 1)).evicting(&[victim]));
        let (placed, taken) = race(&engine, evict, |it| take_anywhere(it, 1));
        assert_eq!(settle(&engine), [1]);
        (placed.err(), taken.err())
    });
}

#[test]
fn resize_races_allocate() {
    explore(2, [(true, false), (false, true)], || {
        let (engine, [pool]) = cluster([2]);
        let held = take(&engine, 1, pool).unwrap();
        let grow = move |it: &engine::Engine| it.resize(held, &cpus(it, 2)).is_ok();
        let (grown, taken) = race(&engine, grow, move |it| take(it, 1, pool).is_ok());
        assert_eq!(engine.is_live(held), !grown);
        assert_eq!(settle(&engine), [2]);
        (grown, taken)
    });
}

#[test]
fn resize_races_release() {
    explore(2, [(None, false, vec![1]), (Some(UnknownLease), true, vec![0])], || {
        let (engine, [pool]) = cluster([2]);
        let held = take(&engine, 2, pool).unwrap();
        let shrink = move |it: &engine::Engine| it.resize(held, &cpus(it, 1)).err();
        let (refusal, released) = race(&engine, shrink, move |it| release(it, held));
        (refusal.map(|refusal| refusal.kind()), released, settle(&engine))
    });
}
