//! Refusals at the edges: adoption, resizing, and preferred devices.

use apportion_engine::{Quota, RefusalKind};

use crate::support::{ask, cluster};

#[test]
fn adoption_doubles_up_on_each_working_device_before_it_uses_a_disabled_one() {
    let (engine, [pool]) = cluster(["gpu:3"]);
    engine.disable_device(pool, "gpu", 0).unwrap();
    let (request, gpu) = (ask(&engine, "gpu:1"), engine.schema().resource("gpu").unwrap());
    let adopt = || engine.claim(&request).on(pool).adopt();
    let device = |_| adopt().unwrap().placements()[0].devices(gpu).next().unwrap();
    assert_eq!([(); 6].map(device), [1, 2, 1, 2, 0, 0]);
    assert_eq!(adopt().unwrap_err().kind(), RefusalKind::Limit);
}

#[test]
fn a_removed_queue_adopts_nothing_but_its_leases_can_be_resized() {
    let (engine, [pool]) = cluster(["cpu:8"]);
    let (queue, request) = (engine.set_queue("old", Quota::new()).unwrap(), ask(&engine, "cpu:2"));
    let claim = engine.claim(&request).on(pool).queue(queue);
    let mut lease = claim.try_allocate().unwrap();
    engine.remove_queue("old").unwrap();
    assert_eq!(claim.adopt().unwrap_err().kind(), RefusalKind::UnknownQueue);
    lease.resize(&ask(&engine, "cpu:1")).unwrap();
}

#[test]
fn a_refused_resize_names_what_it_lacks_and_nothing_that_it_holds_already() {
    let (engine, [pool]) = cluster(["cpu:8; memory:8"]);
    let mut lease = engine.try_allocate(&ask(&engine, "cpu:8; memory:2")).unwrap();
    let other = engine.try_allocate(&ask(&engine, "memory:5")).unwrap();
    engine.resize_pool(pool, "cpu:4; memory:8").unwrap();
    let larger = engine.request().take_all("cpu:8; memory:4").label("no", "such").build().unwrap();
    let refusal = lease.resize(&larger).unwrap_err();
    assert_eq!(refusal.to_string(), r#"no room now on pool "node-0": needs 4 memory, 3 available"#);
    drop(other);
    lease.resize(&larger).unwrap();
}

#[test]
fn a_preferred_device_does_not_cost_a_gang_its_place() {
    let (engine, [pool]) = cluster(["gpu:3"]);
    let gang = engine.request().shares("gpu", 2, "0.5").members(3).build().unwrap();
    assert!(engine.claim(&gang).on(pool).device(0).device(1).try_allocate().is_ok());
}

#[test]
fn an_explanation_counts_only_the_devices_that_were_named() {
    let (engine, _) = cluster(["gpu:4"]);
    let request = engine.request().devices("gpu", [3, 4]).build().unwrap();
    let refusal = engine.snapshot().explain(&request).refusal().unwrap().to_string();
    assert_eq!(refusal, "never fits in the cluster: needs 2 gpu, 1 available");
}
