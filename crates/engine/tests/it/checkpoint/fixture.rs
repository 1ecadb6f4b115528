//! The format itself: a stored file, and the example in the documentation.

use std::fmt::Write;

use apportion_engine::{Engine, Kind, PoolSpec, Quota, Schema};

use super::{VERSION_1, seal};
use crate::common::envelope::VERSION_2;
use crate::support::{ask, checkpoint_of};

/// An engine that uses every part of version 1.
pub(super) fn every_feature() -> Engine {
    let schema = Schema::builder().scalar("cpu").bytes("memory").ids("ports").names("nics");
    let schema = schema.devices("gpu").devices("fpga").build().unwrap();
    let engine = Engine::builder().schema(schema).max_pools(4).max_devices(64).build().unwrap();
    let gone = engine.add_pool("gone", "cpu:1").unwrap();
    let large =
        "cpu:32; memory:4Ti; ports:[0-9, 4294967290-4294967295]; nics:{eth0, eth1}; gpu:64; fpga:1";
    let large = PoolSpec::new(large).label("zone", "zürich").label("empty", "");
    let large = engine.add_pool("large", large).unwrap();
    let small = engine.add_pool("small", "cpu:2; gpu:2").unwrap();
    engine.remove_pool(gone).unwrap();
    engine.set_queue("root", Quota::new().max("cpu", "20.5").max("fpga", 0)).unwrap();
    engine.set_queue("root.ml.train", Quota::new().max("gpu", 8)).unwrap();
    engine.set_queue("root.old", Quota::new()).unwrap();

    let web = engine
        .request()
        .take_all("cpu:0.5; memory:1Gi; ports:[4294967295-4294967295]; nics:{eth1}");
    let web = web.any("ports", 2).queue("root.old").build().unwrap();
    let workers = engine.request().shares("gpu", 2, "0.25").members(2).build().unwrap();
    let gang = engine
        .request()
        .devices("gpu", [63])
        .with(&workers)
        .queue("root.ml.train")
        .build()
        .unwrap();
    let (fpga, stray) = (ask(&engine, "fpga:1"), ask(&engine, "cpu:3; ports:[80-80]"));
    drop(engine.try_allocate(&fpga).unwrap());
    let grants = [
        engine.claim(&web).key("web/ключ").try_grant(),
        engine.claim(&gang).on_each(&[large, small, large]).try_grant(),
        engine.claim(&fpga).key("").try_grant(),
        engine.claim(&stray).on(small).adopt(),
    ];
    assert!(grants.iter().all(Result::is_ok));
    engine.remove_queue("root.old").unwrap();
    engine.disable_device(large, "gpu", 1).unwrap();
    engine.cordon(small).unwrap();
    engine
}

/// An engine that uses every part that version 2 adds.
fn real_hardware() -> Engine {
    let schema = Schema::builder().scalar("cpu").ids("cores").devices("gpu").build().unwrap();
    let engine = Engine::builder().schema(schema).max_pools(4).max_devices(8).build().unwrap();
    let added = [
        ("fpga", Kind::Devices),
        ("nics", Kind::Names),
        ("vlans", Kind::Ids),
        ("licences", Kind::Scalar),
        ("hugepages", Kind::Bytes),
    ];
    added.into_iter().for_each(|(name, kind)| _ = engine.add_resource(name, kind).unwrap());
    let node = PoolSpec::new("cpu:8; cores:[0-7]; gpu:4; fpga:2; nics:{ib0, ib1}; vlans:[10-19]; licences:3; hugepages:1Gi")
        .taint("reserved", "mł")
        .taint("spot", "")
        .group("socket", "cores:[0-3]; gpu:[0-1]; nics:{ib0}")
        .group("socket", "cores:[4-7]; gpu:[2-3]; nics:{ib1}; fpga:[0-1]")
        .group("nvlink", "gpu:[2-3]")
        .device_memory("gpu", "80Gi")
        .device_memory("fpga", "16Gi");
    let node = engine.add_pool("node", node).unwrap();
    engine.add_pool("plain", "cpu:1").unwrap();
    engine
        .set_queue("root", Quota::new().max("cpu", 4).max("licences", "2.5").max("vlans", 3))
        .unwrap();

    let any = || engine.request().tolerate_all().queue("root");
    let train = any().shares("gpu", 2, "0.25").device_memory("gpu", "60Gi").same_group("nvlink");
    let train =
        train.fresh("cores", 2).fresh("nics", 1).apart("job").apart("ключ").build().unwrap();
    let pair = any()
        .take("fpga", "0.5")
        .device_memory("fpga", "1Gi")
        .fresh("vlans", 1)
        .take("licences", 1);
    let pair = pair.take("hugepages", "2Mi").members(2).build().unwrap();
    assert!(engine.claim(&train).key("train").try_grant().is_ok());
    assert!(engine.claim(&pair).keys(&["pair/0", "pair/1"]).try_grant_each().is_ok());
    engine.disable_device(node, "fpga", 1).unwrap();
    engine
}

/// Everything about an engine, by name. It leaves out what is zero, and the ids.
pub(super) fn describe(engine: &Engine) -> String {
    let (ledger, schema, mut text) = (engine.ledger(), engine.schema(), String::new());
    let snapshot = ledger.snapshot();
    ledger.audit().unwrap();
    let resources = || schema.resources().map(|it| (it, schema.name(it)));
    let spell = |resource: apportion_engine::Resource, ids: &_| match resource.kind() {
        Kind::Names => format!(" {:?}", engine.names(resource, ids)),
        Kind::Ids => format!(" {ids}"),
        _ => String::new(),
    };
    for pool in snapshot.pools() {
        let labels: Vec<_> = pool.labels().collect();
        writeln!(text, "pool {} {labels:?} cordoned={}", pool.name(), pool.is_cordoned()).unwrap();
        pool.taints().for_each(|taint| writeln!(text, "  taint {taint:?}").unwrap());
        for group in pool.groups() {
            let members = resources().filter(|&(it, _)| !group.members(it).is_empty());
            let members = members.map(|(it, name)| match it.kind() {
                Kind::Devices => format!(" {name} {}", group.members(it)),
                _ => format!(" {name}{}", spell(it, group.members(it))),
            });
            writeln!(text, "  group {}:{}", group.kind(), members.collect::<String>()).unwrap();
        }
        for (it, name) in resources().filter(|&(it, _)| pool.device_memory(it) > 0) {
            writeln!(text, "  {name} memory {}", pool.device_memory(it)).unwrap();
        }
        for (it, name) in
            resources().filter(|&(it, _)| pool.capacity_units(it) + pool.used_units(it) > 0)
        {
            let (used, capacity) = (pool.used_units(it), pool.capacity_units(it));
            let disabled = (0..64).filter(|&at| pool.is_device_disabled(it, at));
            let disabled: String = disabled.map(|at| format!(" without {at}")).collect();
            writeln!(
                text,
                "  {name} {used} of {capacity}{}{disabled}",
                spell(it, pool.capacity_ids(it))
            )
            .unwrap();
        }
    }
    for queue in snapshot.queues() {
        let maxima: Vec<_> =
            resources().filter_map(|(it, name)| Some((name, queue.max_units(it)?))).collect();
        writeln!(text, "queue {} {maxima:?} draining={}", queue.path(), queue.is_draining())
            .unwrap();
    }
    let mut leases: Vec<_> = ledger.leases().collect();
    leases.sort_by_key(|lease| lease.id());
    for lease in leases {
        let queue = lease.queue().map(|id| snapshot.queue(id).unwrap().path());
        writeln!(text, "lease {:?} {queue:?}", lease.key()).unwrap();
        for (member, placement) in lease.placements().iter().enumerate() {
            let pool = snapshot.pool(placement.pool()).unwrap().name();
            lease.tags(member).for_each(|tag| writeln!(text, "  {member} apart {tag}").unwrap());
            for (it, name) in resources().filter(|&(it, _)| lease.device_memory(member, it) > 0) {
                writeln!(text, "  {member} {name} memory {}", lease.device_memory(member, it))
                    .unwrap();
            }
            for ((it, name), units) in resources().zip(lease.units(member)).filter(|it| *it.1 > 0) {
                let devices: String = placement.devices(it).map(|at| format!(" #{at}")).collect();
                writeln!(
                    text,
                    "  {member} on {pool}: {name} {units}{}{devices}",
                    spell(it, placement.ids(it))
                )
                .unwrap();
            }
        }
    }
    text
}

pub(super) const CONTENTS: &str = r#"pool large [("empty", ""), ("zone", "zürich")] cordoned=false
  cpu 5000 of 320000
  memory 1073741824 of 4398046511104
  ports 3 of 16 [0-9, 4294967290-4294967295]
  nics 1 of 2 ["eth0", "eth1"]
  gpu 15000 of 630000 without 1
  fpga 10000 of 10000
pool small [] cordoned=true
  cpu 30000 of 20000
  ports 1 of 0 []
  gpu 5000 of 20000
queue root [("cpu", 205000), ("fpga", 0)] draining=false
queue root.ml [] draining=false
queue root.ml.train [("gpu", 80000)] draining=false
queue root.old [] draining=true
lease Some("web/ключ") Some("root.old")
  0 on large: cpu 5000
  0 on large: memory 1073741824
  0 on large: ports 3 [0-1, 4294967295]
  0 on large: nics 1 ["eth1"]
lease None Some("root.ml.train")
  0 on large: gpu 10000 #63
  1 on small: gpu 5000 #0 #1
  2 on large: gpu 5000 #0 #1
lease Some("") None
  0 on large: fpga 10000 #0
lease None None
  0 on small: cpu 30000
  0 on small: ports 1 [80]
"#;

#[test]
fn the_version_1_fixture_restores_with_all_its_contents() {
    let engine = Engine::builder().restore(VERSION_1).unwrap();
    assert_eq!(describe(&engine), CONTENTS);
    assert_eq!(engine.schema(), every_feature().schema());
    assert_eq!(
        engine.lease_by_key("web/ключ").unwrap().id().to_string(),
        "5dd1a70a0000000000000002"
    );
    assert_eq!(checkpoint_of(&engine), VERSION_1, "a change to the format needs a new version");
}

const HARDWARE: &str = r#"pool node [] cordoned=false
  taint ("reserved", "mł")
  taint ("spot", "")
  group socket: cores [0-3] gpu [0-1] nics ["ib0"]
  group socket: cores [4-7] gpu [2-3] fpga [0-1] nics ["ib1"]
  group nvlink: gpu [2-3]
  gpu memory 85899345920
  fpga memory 17179869184
  cpu 0 of 80000
  cores 2 of 8 [0-7]
  gpu 5000 of 40000
  fpga 10000 of 10000 without 1
  nics 1 of 2 ["ib0", "ib1"]
  vlans 2 of 10 [10-19]
  licences 20000 of 30000
  hugepages 4194304 of 1073741824
pool plain [] cordoned=false
  cpu 0 of 10000
queue root [("cpu", 40000), ("vlans", 3), ("licences", 25000)] draining=false
lease Some("train") Some("root")
  0 apart job
  0 apart ключ
  0 gpu memory 64424509440
  0 on node: cores 2 [0-1]
  0 on node: gpu 5000 #2 #3
  0 on node: nics 1 ["ib0"]
lease Some("pair/0") Some("root")
  0 fpga memory 1073741824
  0 on node: fpga 5000 #0
  0 on node: vlans 1 [10]
  0 on node: licences 10000
  0 on node: hugepages 2097152
lease Some("pair/1") Some("root")
  0 fpga memory 1073741824
  0 on node: fpga 5000 #0
  0 on node: vlans 1 [11]
  0 on node: licences 10000
  0 on node: hugepages 2097152
"#;

#[test]
fn the_version_2_fixture_restores_with_all_its_contents() {
    let engine = Engine::builder().restore(VERSION_2).unwrap();
    assert_eq!([describe(&engine), describe(&real_hardware())], [HARDWARE; 2]);
    assert_eq!(checkpoint_of(&engine), VERSION_2, "a change to the format needs a new version");

    engine.release(engine.lease_by_key("train").unwrap().id()).unwrap();
    let fresh = engine.request().tolerate_all().fresh("cores", 1).fresh("nics", 1).build().unwrap();
    let lease = engine.try_allocate(&fresh).unwrap();
    assert_eq!((lease.ids("cores").first(), lease.names("nics")), (Some(2), vec!["ib1".into()]));
}

#[test]
fn the_documented_example_reads_as_documented() {
    let parts: [&[u8]; 6] = [
        b"\x08\x04",
        b"\x02\x03cpu\x00\x05ports\x02",
        b"\x01\x07\x00\x01",
        b"\x01\x01a\x00\x00\xa0\x9c\x01\x01\x50\x09",
        b"\x01\x01q\x00\x91\x4e\x00",
        b"\x01\x01\x01k\x01\x00\x88\x27\x01\x50\x00",
    ];
    let engine = Engine::builder().restore(&seal(1, &parts.concat())[..]).unwrap();
    let expected = r#"pool a [] cordoned=false
  cpu 5000 of 20000
  ports 1 of 10 [80-89]
queue q [("cpu", 10000)] draining=false
lease Some("k") Some("q")
  0 on a: cpu 5000
  0 on a: ports 1 [80]
"#;
    assert_eq!(describe(&engine), expected);
    engine.release("000000070000000000000001".parse().unwrap()).unwrap();
}
