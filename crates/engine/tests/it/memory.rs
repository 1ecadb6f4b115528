//! What the hot path allocates. The target `scale` checks that memory stays flat between threads.

use allocation_counter::measure;
use apportion_engine::policy::{AnyFit, BestFit, FirstFit, Spread};
use apportion_engine::{Claim, Engine, Kind, LeaseStatus, Policy, PoolSpec, Quota, Watch};
use apportion_metrics::Buckets;

use crate::support::{ask, checkpoint_of, cluster};

/// The allocations in a second batch of `work`, after the first has filled the caches.
fn steady(mut work: impl FnMut()) -> u64 {
    let mut batch = || measure(|| (0..150).for_each(|_| work())).count_total;
    batch();
    batch()
}

#[test]
fn leases_of_one_member_allocate_nothing_however_they_are_placed_and_ended() {
    let engine = Engine::builder().metrics(Buckets::default()).build().unwrap();
    let pool = engine.add_pool("node", "cpu:8; memory:8Gi; gpu:4; ports:[1-9]").unwrap();
    engine.set_queue("root", Quota::new().max("cpu", 8)).unwrap();
    let queue = engine.set_queue("root.ml.train", Quota::new().max("gpu", 4)).unwrap();
    let policies: [&dyn Policy; 4] =
        [&FirstFit::new(), &AnyFit::new(1), &BestFit::exact(), &Spread::sampled(1)];
    for bag in ["cpu:1; memory:1Gi", "cpu:1; gpu:0.25", "gpu:2", "cpu:1; ports:2", "ports:[3-4]"] {
        let request = ask(&engine, bag);
        let any = engine.claim(&request);
        let placed =
            policies.map(|policy| any.policy(policy)).into_iter().chain([any, any.on(pool)]);
        for claim in placed.flat_map(|claim: Claim<'_>| {
            [claim, claim.queue(queue), claim.key("job"), claim.only(&|_| true)]
        }) {
            assert_eq!(steady(|| drop(claim.try_allocate().unwrap())), 0, "{claim:?}");
            assert_eq!(
                steady(|| engine.release(claim.try_grant().unwrap().id()).unwrap()),
                0,
                "{claim:?}"
            );
        }
    }
}

#[test]
fn labels_evictions_and_refusals_allocate_nothing() {
    let (engine, [pool]) = cluster(["cpu:1"]);
    engine.relabel_pool(pool, [("zone", "a")]).unwrap();
    let request =
        engine.request().take("cpu", 1).label("zone", "a").prefer("rack", "1").build().unwrap();
    let mut holder = engine.claim(&request).try_grant().unwrap().id();
    assert_eq!(
        steady(|| holder = engine.claim(&request).evicting(&[holder]).try_grant().unwrap().id()),
        0
    );

    let (queue, large) =
        (engine.set_queue("root", Quota::new().max("cpu", 0)).unwrap(), ask(&engine, "cpu:2"));
    let any = engine.claim(&request);
    for claim in [any, any.on(pool), any.queue(queue), engine.claim(&large)] {
        assert_eq!(steady(|| assert!(claim.try_grant().is_err())), 0, "{claim:?}");
    }
}

#[test]
fn many_labels_and_many_victims_allocate_nothing() {
    let (engine, [pool]) = cluster(["cpu:17"]);
    engine.relabel_pool(pool, [("a", "1"), ("b", "1"), ("c", "1")]).unwrap();
    let cpu = || engine.request().take("cpu", 1);
    let three = cpu().label("a", "1").label("b", "1").label("c", "1").build().unwrap();
    let one_of_three = cpu().label_in("a", ["0", "1", "2"]).build().unwrap();
    for request in [&three, &one_of_three] {
        assert_eq!(steady(|| drop(engine.try_allocate(request).unwrap())), 0);
    }
    let all = ask(&engine, "cpu:17");
    let evict_all = || {
        let victims = [(); 17].map(|()| engine.claim(&three).try_grant().unwrap().id());
        drop(engine.claim(&all).evicting(&victims).try_allocate().unwrap());
    };
    assert_eq!(steady(evict_all), 0);
}

#[test]
fn groups_taints_and_comparisons_allocate_nothing() {
    let (engine, [pool]) = cluster(["cpu:1"]);
    engine.add_resource("fpga", Kind::Scalar).unwrap();
    let node =
        PoolSpec::new("cpu:1; gpu:4; ports:[1-8]; fpga:1").label("gen", "9").taint("spot", "");
    engine
        .update_pool(
            pool,
            node.group("socket", "gpu:[2-3]; ports:[5-8]").device_memory("gpu", "1Gi"),
        )
        .unwrap();
    let job = || engine.request().take("gpu", 2).any("ports", 2).tolerate("spot");
    for request in
        [job().same_group("socket"), job().prefer_group("socket"), job().label_gt("gen", 8)]
    {
        let request = request.build().unwrap();
        for claim in [engine.claim(&request), engine.claim(&request).only(&|_| true)] {
            assert_eq!(steady(|| drop(claim.try_allocate().unwrap())), 0, "{claim:?}");
        }
    }
    for request in [job().same_group("island"), job().exact("ports", 9..=9), engine.request()] {
        let request = request.build().unwrap();
        for claim in [engine.claim(&request), engine.claim(&request).on(pool)] {
            assert_eq!(steady(|| assert!(claim.try_grant().is_err())), 0, "{claim:?}");
        }
    }
}

#[test]
fn tags_of_ended_leases_do_not_pile_up() {
    let (engine, _) = cluster(["cpu:1"]);
    let work = |tag: u32| {
        drop(engine.try_allocate(&engine.request().apart(&tag.to_string()).build().unwrap()))
    };
    (0..100).for_each(work);
    assert!(measure(|| (100..2000).for_each(work)).bytes_current < 1000);
}

#[test]
fn a_nearly_full_quota_allocates_nothing() {
    let (engine, _) = cluster(["cpu:8"]);
    engine.set_queue("root", Quota::new().max("cpu", 1)).unwrap();
    engine.set_queue("root.a.b", Quota::new()).unwrap();
    let request = engine.request().take("cpu", 1).queue("root.a.b").build().unwrap();
    let twice = || assert!([(); 2].map(|()| engine.try_allocate(&request))[1].is_err());
    assert_eq!(steady(twice), 0);
}

#[test]
fn the_light_questions_allocate_nothing() {
    let (engine, _) = cluster(["cpu:8"]);
    engine.set_queue("root", Quota::new()).unwrap();
    let request = ask(&engine, "cpu:1");
    let lease = engine.try_allocate(&request).unwrap();
    let mut watch = Watch::new();
    engine.snapshot();
    let ask_all = || {
        assert!(engine.is_live(lease.id()) && lease.status() == LeaseStatus::Live);
        assert!(engine.queue_id("root").is_some() && engine.pool_id("node-0").is_some());
        assert_eq!((engine.revision(), engine.evictions()), (2, 0));
        assert_eq!(engine.last_snapshot().sequence(), 1);
        drop(engine.try_allocate(&request).unwrap());
        engine.changed(&mut watch, |_, pool| assert!(pool.is_some()));
    };
    assert_eq!(steady(ask_all), 0);
}

#[test]
fn a_restored_engine_takes_memory_for_its_leases_and_not_for_their_ids() {
    let restored_bytes = |stride: usize| {
        let (engine, _) = cluster(["cpu:1000000"]);
        let request = ask(&engine, "cpu:1");
        let ids: Vec<_> =
            (0..40 * stride).map(|_| engine.try_allocate(&request).unwrap()).collect();
        let kept: Vec<_> = ids.into_iter().step_by(stride).collect();
        let (bytes, mut restored) = (checkpoint_of(&engine), None);
        let info = measure(|| restored = Engine::builder().restore(&bytes[..]).ok());
        assert!(kept.iter().all(|lease| restored.as_ref().unwrap().is_live(lease.id())));
        info.bytes_max
    };
    assert!(restored_bytes(4096) < 2 * restored_bytes(1));
}

#[test]
fn keys_of_ended_leases_do_not_pile_up() {
    let (engine, _) = cluster(["cpu:1"]);
    let (request, mut keys) = (ask(&engine, "cpu:1"), (0..).map(|key: u32| key.to_string()));
    let mut batch = |count| {
        let work = |key: String| drop(engine.claim(&request).key(&key).try_allocate().unwrap());
        measure(|| keys.by_ref().take(count).for_each(work))
    };
    batch(10_000);
    let later = batch(50_000);
    assert!(later.bytes_current < 10_000, "{later:?}");
}

#[test]
fn a_dropped_engine_leaves_nothing_behind() {
    let life = || {
        let (engine, [pool]) = cluster(["cpu:8; ports:[1-9]"]);
        engine.relabel_pool(pool, [("zone", "a")]).unwrap();
        let lease = engine.claim(&ask(&engine, "cpu:1; ports:2")).key("job").try_allocate();
        drop((engine.ledger(), engine, lease));
    };
    life();
    let second = measure(life);
    assert!(second.bytes_total > 0 && second.bytes_current == 0, "{second:?}");
}
