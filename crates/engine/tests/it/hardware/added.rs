//! Resources that arrive while the engine runs.

use apportion_engine::policy::{BestFit, Fill, Spread};
use apportion_engine::{Engine, ErrorKind, Kind, Policy, Quota, RefusalKind, Schema};

use crate::support::{ask, assert_idle, checkpoint_of, cluster};

const KINDS: [(Kind, &str); 5] = [
    (Kind::Scalar, "2"),
    (Kind::Bytes, "2"),
    (Kind::Ids, "[7-8]"),
    (Kind::Names, "{a, b}"),
    (Kind::Devices, "2"),
];

#[test]
fn a_thousand_resources_of_every_kind_have_quotas_and_leave_the_rest_as_it_was() {
    let (engine, [pool]) = cluster(["cpu:8; gpu:2"]);
    let (old, gpu) = (ask(&engine, "cpu:1; gpu:1"), engine.schema().resource("gpu").unwrap());
    let (lease, mut capacity, mut quota) =
        (engine.try_allocate(&old).unwrap(), "cpu:8; gpu:2".to_owned(), Quota::new());
    let names: Vec<_> = (5..1024).map(|it| format!("r{it}")).collect();
    for (name, (kind, value)) in names.iter().zip(KINDS.into_iter().cycle()) {
        engine.add_resource(name, kind).unwrap();
        (capacity, quota) = (format!("{capacity}; {name}:{value}"), quota.max(name, 1));
    }
    assert_eq!(engine.add_resource("one more", Kind::Scalar).unwrap_err().kind(), ErrorKind::Limit);
    engine.resize_pool(pool, capacity).unwrap();
    engine.set_queue("root", quota).unwrap();

    let all = names
        .iter()
        .fold(engine.request().queue("root"), |it, name| it.take(name, 1))
        .build()
        .unwrap();
    let held = engine.try_allocate(&all).unwrap();
    for name in &names[names.len() - 5..] {
        let refusal = engine
            .try_allocate(&engine.request().take(name, 1).queue("root").build().unwrap())
            .unwrap_err();
        assert_eq!(
            (refusal.kind(), refusal.shortfall().unwrap().name()),
            (RefusalKind::OverQuota, &**name)
        );
    }
    assert!(engine.try_allocate(&old).unwrap().placements()[0].devices(gpu).eq([1]));
    let restored = Engine::builder().restore(&checkpoint_of(&engine)[..]).unwrap();
    assert_eq!(restored.lease(held.id()).unwrap().total_units(), all.total_units());
    drop((lease, held));
    assert_idle(&engine);
}

#[test]
fn adding_a_resource_again_is_nothing_unless_its_kind_differs() {
    let (engine, []) = cluster([]);
    let before = engine.snapshot();
    let fpga = engine.add_resource("fpga", Kind::Scalar).unwrap();
    assert_eq!(engine.add_resource("fpga", Kind::Scalar).unwrap(), fpga);
    assert_eq!(
        engine.add_resource("nvidia.com/gpu", Kind::Devices).ok(),
        engine.schema().resource("gpu")
    );
    assert!(
        engine.add_resource("fpga", Kind::Ids).is_err()
            && engine.add_resource("", Kind::Ids).is_err()
    );
    assert_eq!([before.schema().len(), engine.snapshot().schema().len()], [5, 6]);
    assert!(!before.explain(&ask(&engine, "fpga:1")).could_ever_fit());
    assert_eq!(engine.schema().to_builder().build().unwrap(), *engine.schema());
}

#[test]
fn a_restart_adds_it_again_unless_the_schema_now_declares_it() {
    let (engine, []) = cluster([]);
    engine.add_resource("fpga", Kind::Devices).unwrap();
    engine.add_pool("node", "fpga:2").unwrap();
    let id = engine
        .claim(&engine.request().devices("fpga", [1]).build().unwrap())
        .try_grant()
        .unwrap()
        .id();
    let restore =
        |schema: Schema| Engine::builder().schema(schema).restore(&checkpoint_of(&engine)[..]);
    let with = |kind| Schema::standard().to_builder().resource("fpga", kind).build().unwrap();
    for schema in [Schema::standard(), with(Kind::Devices), engine.schema().clone()] {
        assert!(restore(schema).unwrap().lease(id).unwrap().devices("fpga").eq([1]));
    }
    assert_eq!(restore(with(Kind::Scalar)).unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn policies_serve_requests_from_before_and_after() {
    let (engine, _) = cluster(["cpu:8"]);
    let (old, fill) = (ask(&engine, "cpu:1"), Fill::new());
    let policies: [&dyn Policy; 3] = [&BestFit::exact(), &Spread::exact(), &fill];
    let pool_for = |request, policy| {
        engine.claim(request).policy(policy).try_allocate().unwrap().pool().index()
    };
    assert_eq!(policies.map(|policy| pool_for(&old, policy)), [0; 3]);
    engine.add_resource("fpga", Kind::Scalar).unwrap();
    for (name, capacity) in [("a", "fpga:4"), ("b", "fpga:2"), ("c", "fpga:8")] {
        engine.add_pool(name, capacity).unwrap();
    }
    let new = ask(&engine, "fpga:1");
    assert_eq!(policies.map(|policy| pool_for(&new, policy))[..2], [2, 3]);
    assert_eq!(policies.map(|policy| pool_for(&old, policy)), [0; 3]);
}
