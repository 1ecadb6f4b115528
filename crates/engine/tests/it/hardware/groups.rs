//! Sockets and islands.

use apportion_engine::{Engine, ErrorKind, PoolSpec};

use super::{engine_of, place};

fn two_sockets() -> PoolSpec {
    let node = PoolSpec::new("cores:[0-63]; gpu:8; ports:[80-89]");
    node.group("socket", "cores:[0-31]; gpu:[0-3]").group("socket", "cores:[32-63]; gpu:[4-7]")
}

fn occupy(engine: &Engine, gpus: &[usize], cores: &str) {
    let request = engine.request().devices("gpu", gpus.iter().copied());
    place(engine, request.take_all(format!("cores:[{cores}]"))).unwrap();
}

#[test]
fn gpus_and_cores_come_from_one_socket_and_ports_from_anywhere() {
    let (engine, _) = engine_of([two_sockets()]);
    occupy(&engine, &[0, 1, 2], "");
    let job =
        || engine.request().take("gpu", 2).any("cores", 4).any("ports", 1).same_group("socket");
    assert_eq!(place(&engine, job()), Some((0, vec![4, 5], "[32-35]".into())));
    assert_eq!(place(&engine, job()), Some((0, vec![6, 7], "[36-39]".into())));
    assert_eq!(place(&engine, job()), None);
}

#[test]
fn the_group_that_is_left_with_the_least_is_taken() {
    let (engine, _) = engine_of([two_sockets()]);
    occupy(&engine, &[4, 5], "");
    let cores = engine.request().any("cores", 8).same_group("socket");
    assert_eq!(place(&engine, cores), Some((0, vec![], "[32-39]".into())));
    assert_eq!(
        place(&engine, engine.request().take("gpu", 2).same_group("socket")).unwrap().1,
        [6, 7]
    );
}

#[test]
fn a_group_is_not_left_with_an_idle_gpu_and_no_core() {
    let (engine, _) = engine_of([two_sockets()]);
    occupy(&engine, &[0], "0-27");
    let job = engine.request().take("gpu", 2).any("cores", 4).same_group("socket");
    assert_eq!(place(&engine, job).unwrap().1, [4, 5]);
}

#[test]
fn kinds_nest() {
    let islands = (0..4).map(|it| format!("gpu:[{}-{}]", 2 * it, 2 * it + 1));
    let (engine, _) = engine_of([islands.fold(two_sockets(), |node, it| node.group("nvlink", it))]);
    occupy(&engine, &[0, 3, 4], "");
    let pair = || engine.request().take("gpu", 2).any("cores", 1).same_group("socket");
    assert_eq!(place(&engine, pair().prefer_group("nvlink")), Some((0, vec![6, 7], "[32]".into())));
    assert_eq!(place(&engine, pair().same_group("nvlink")), None);
    assert_eq!(place(&engine, pair().prefer_group("nvlink")), Some((0, vec![1, 2], "[0]".into())));
}

#[test]
fn a_preference_takes_one_group_on_any_pool_and_then_the_fewest() {
    let pairs = (0..12).map(|it| format!("cores:[{}-{}]", 2 * it, 2 * it + 1));
    let node = pairs.fold(PoolSpec::new("cores:[0-23]"), |node, it| node.group("cache", it));
    let (engine, _) = engine_of([PoolSpec::new("cores:[0-1]"), node]);
    let cores = |count| engine.request().any("cores", count).prefer_group("cache");
    assert_eq!(place(&engine, cores(2)), Some((1, vec![], "[0-1]".into())));
    occupy(&engine, &[], "2, 4, 6");
    assert_eq!(place(&engine, cores(5)), Some((1, vec![], "[3, 8-11]".into())));
    assert_eq!(place(&engine, cores(14)), Some((1, vec![], "[5, 7, 12-23]".into())));
    assert_eq!(place(&engine, cores(2)), Some((0, vec![], "[0-1]".into())));
}

#[test]
fn a_lease_grows_within_its_socket() {
    let (engine, _) = engine_of([two_sockets()]);
    let job = |gpus| {
        engine.request().take("gpu", gpus).any("cores", 2).same_group("socket").build().unwrap()
    };
    let first = engine.try_allocate(&job(4)).unwrap();
    let mut lease = engine.try_allocate(&job(1)).unwrap();
    drop(first);
    lease.resize(&job(3)).unwrap();
    assert!(lease.devices("gpu").eq(4..7) && lease.ids("cores").to_string() == "[32-33]");
    assert!(lease.resize(&job(5)).is_err());
}

#[test]
fn groups_outlast_a_shrinking() {
    let (engine, [pool]) = engine_of([two_sockets()]);
    let four = || engine.request().take("gpu", 4).same_group("socket");
    engine.resize_pool(pool, "gpu:6").unwrap();
    assert_eq!([(); 2].map(|()| place(&engine, four()).is_some()), [true, false]);
    engine.resize_pool(pool, "gpu:8").unwrap();
    assert_eq!(place(&engine, four()).unwrap().1, [4, 5, 6, 7]);
}

#[test]
fn more_topologies_than_a_main_line_can_number_still_bind() {
    let engine = Engine::builder().build().unwrap();
    let add = |at: usize| {
        let spec =
            PoolSpec::new("gpu:3").group("island", "gpu:[1-2]").group(at.to_string(), "gpu:[0]");
        engine.add_pool(&at.to_string(), spec).unwrap()
    };
    let request = engine.request().take("gpu", 2).same_group("island").build().unwrap();
    for pool in (0..2100).map(add) {
        assert!(engine.claim(&request).on(pool).try_grant().unwrap().devices("gpu").eq(1..3));
    }
}

#[test]
fn a_description_that_contradicts_itself_names_the_cause_and_changes_nothing() {
    let (engine, [pool]) = engine_of([two_sockets()]);
    let node = || PoolSpec::new("cpu:4; cores:[0-7]; gpu:2; nics:{eth0}");
    let cases = [
        (
            node().group("s", "cores:[0-4]").group("s", "cores:[4-7]"),
            r#"two "s" groups overlap at cores 4"#,
        ),
        (
            node().group("s", "gpu:[0-1]").group("s", "gpu:[1]"),
            r#"two "s" groups overlap at gpu 1"#,
        ),
        (node().group("s", "gpu:[1-2]"), "the pool has no gpu 2"),
        (node().group("s", "cores:[6-9]"), "the pool has no cores 8"),
        (node().group("s", "nics:{eth1}"), r#"the pool has no nics "eth1""#),
        (node().group("s", "gpu:2"), "gpu takes indices, such as [0-3]"),
        (node().group("s", "cpu:2"), "only devices and ids have groups"),
        (node().group("s", "tpu:[0]"), r#"the schema has no "tpu""#),
        (node().group("s", ""), r#"a "s" group is empty"#),
        (node().group("", "gpu:[0]"), "a kind of group cannot be empty"),
        (node().device_memory("cpu", "1Gi"), "cpu is not a kind of device"),
        (node().device_memory("gpu", 0), "it must be more than 0"),
        (node().device_memory("gpu", "1Gi").device_memory("gpu", "2Gi"), "two sizes"),
        (PoolSpec::new("cpu:1").device_memory("gpu", "1Gi"), "has gpu memory, but no gpu"),
        (node().taint("a", "1").taint("a", "2"), r#"the taint "a" has two values"#),
        (node().taint("", "1"), "a taint's key cannot be empty"),
    ];
    let (before, revision) = (crate::support::checkpoint_of(&engine), engine.revision());
    for (spec, cause) in cases {
        for error in [
            engine.add_pool("new", spec.clone()).unwrap_err(),
            engine.update_pool(pool, spec).unwrap_err(),
        ] {
            assert!(
                error.kind() == ErrorKind::Invalid && error.to_string().contains(cause),
                "{error}"
            );
        }
    }
    assert_eq!((crate::support::checkpoint_of(&engine), engine.revision()), (before, revision));
}
