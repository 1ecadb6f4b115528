//! Removing pools is one step.

use apportion_engine::{Engine, ErrorKind, LeaseStatus, Quota};

use crate::support::{ask, assert_idle, checkpoint_of, cluster, race, under_load};

#[test]
fn many_pools_go_together_and_each_lost_lease_is_listed_once() {
    let (engine, [a, b, c]) = cluster(["cpu:4; ports:[1-9]"; 3]);
    engine.set_queue("root", Quota::new().max("cpu", 100)).unwrap();
    let request = || engine.request().take("cpu", 1).any("ports", 1).queue("root");
    let gang =
        engine.try_allocate(&request().members(3).distinct_pools().build().unwrap()).unwrap();
    let [lost, kept] =
        [b, c].map(|pool| engine.try_allocate(&request().pool(pool).build().unwrap()).unwrap());

    let (revision, listed) = (engine.revision(), engine.remove_pools([b, a, b]).unwrap());
    assert!(listed.iter().map(|it| it.id()).eq([gang.id(), lost.id()]));
    assert_eq!(
        [&gang, &lost, &kept].map(|it| it.status()),
        [LeaseStatus::Lost, LeaseStatus::Lost, LeaseStatus::Live]
    );
    assert_eq!((engine.revision(), engine.pool_id("node-0")), (revision + 1, None));
    assert_eq!(engine.remove_pools([c, a]).unwrap_err().kind(), ErrorKind::UnknownPool);
    kept.release().unwrap();
    assert_idle(&engine);
}

#[test]
fn leases_that_began_or_ended_since_the_last_removal_are_accounted_for() {
    let (engine, [a, b, c]) = cluster(["cpu:4"; 3]);
    let request = ask(&engine, "cpu:1");
    let on = |pool| engine.claim(&request).on(pool).try_allocate().unwrap();
    let (_first, ended, old) = (on(a), on(b), on(b));
    engine.remove_pool(a).unwrap();
    drop(ended);
    let (elsewhere, new) = (on(c), on(b));
    let mut expected = [old.id(), new.id()];
    expected.sort();
    assert!(engine.remove_pool(b).unwrap().iter().map(|it| it.id()).eq(expected));
    assert_eq!(elsewhere.status(), LeaseStatus::Live);
}

#[test]
fn a_checkpoint_has_a_pool_with_all_its_leases_or_neither() {
    for _ in 0..20 {
        let (engine, [pool]) = cluster(["cpu:300"]);
        let request = ask(&engine, "cpu:1");
        (0..300).for_each(|_| _ = engine.claim(&request).try_grant().unwrap());
        let (_, stored) =
            race(|| engine.remove_pool(pool).unwrap(), || [(); 4].map(|()| checkpoint_of(&engine)));
        for bytes in stored {
            let ledger = Engine::builder().restore(&bytes[..]).unwrap().ledger();
            assert_eq!(ledger.leases().len(), 300 * ledger.snapshot().pools().count());
        }
    }
}

#[test]
fn a_busy_pool_can_be_removed() {
    let (engine, []) = cluster([]);
    let request = ask(&engine, "cpu:1");
    let churn = |_| {
        let (mut held, engine, request) = (std::collections::VecDeque::new(), &engine, &request);
        move || {
            held.push_front(engine.try_allocate(request));
            held.truncate(50);
        }
    };
    under_load(2, churn, || {
        for _ in 0..50 {
            let pool = engine.add_pool("node", "cpu:1000").unwrap();
            let own = engine.try_allocate(&request).unwrap();
            assert!(engine.remove_pool(pool).unwrap().iter().any(|lost| lost.id() == own.id()));
            assert_idle(&engine);
        }
    });
}
