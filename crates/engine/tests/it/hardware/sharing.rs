//! Device memory, taints, selectors, tags and fresh ports.

use apportion_engine::{ErrorKind, PoolSpec, RefusalKind};

use super::{engine_of, place, pool_of};
use crate::support::checkpoint_of;

fn gpus(count: usize, each: &str) -> PoolSpec {
    PoolSpec::new(format!("gpu:{count}")).device_memory("gpu", each)
}

#[test]
fn a_share_and_its_memory_bind_on_one_device() {
    let (engine, _) = engine_of([gpus(1, "40Gi"), gpus(2, "80Gi")]);
    let share = |part, bytes| {
        place(&engine, engine.request().take("gpu", part).device_memory("gpu", bytes))
    };
    let on = |pool, device| Some((pool, vec![device], "[]".to_owned()));
    assert_eq!(
        [share("0.25", "60Gi"), share("0.75", "60Gi"), share("0.25", "60Gi")],
        [on(1, 0), on(1, 1), None]
    );
    assert_eq!(
        [share("0.75", "1Gi"), share("0.5", "21Gi"), share("0.5", "20Gi")],
        [on(0, 0), None, on(1, 0)]
    );
}

#[test]
fn memory_alone_keeps_a_device_from_being_given_whole_and_the_reverse() {
    let (engine, _) = engine_of([gpus(1, "80Gi")]);
    let memory = engine.request().device_memory("gpu", "20Gi").build().unwrap();
    let whole = engine.request().take("gpu", 1).build().unwrap();
    let held: Vec<_> = std::iter::from_fn(|| engine.try_allocate(&memory).ok()).collect();
    assert!(held.len() == 4 && engine.try_allocate(&whole).is_err());
    drop(held);
    let _whole = engine.try_allocate(&whole).unwrap();
    assert!(engine.try_allocate(&memory).is_err());
}

#[test]
fn every_taint_must_be_tolerated_and_they_change_under_leases() {
    let node = || PoolSpec::new("cpu:8").taint("reserved", "ml");
    let (engine, [both, one]) = engine_of([node().taint("spot", ""), node()]);
    let cpu = || engine.request().take("cpu", 1);
    assert_eq!(pool_of(&engine, cpu()), None);
    assert_eq!(pool_of(&engine, cpu().tolerate_value("reserved", "web").tolerate("spot")), None);
    assert_eq!(
        pool_of(&engine, cpu().tolerate_value("reserved", "ml").tolerate("reserved")),
        Some(1)
    );
    assert_eq!(pool_of(&engine, cpu().tolerate("reserved").tolerate_value("spot", "")), Some(0));

    let (lease, plain) = (
        engine.try_allocate(&cpu().tolerate_all().build().unwrap()).unwrap(),
        cpu().build().unwrap(),
    );
    assert!(engine.try_allocate(&plain).is_err());
    engine.untaint(one, "reserved").unwrap();
    assert_eq!(engine.try_allocate(&plain).unwrap().pool(), one);
    engine.taint(both, "broken", "disk").unwrap();
    assert!(lease.pool() == both && engine.is_live(lease.id()));
}

#[test]
fn numbers_compare_as_integers_and_other_text_does_not_compare() {
    let values = ["9", "10", "-3", "7.5", "many", "+011"];
    let (engine, _) = engine_of(values.map(|value| PoolSpec::new("cpu:1").label("gen", value)));
    let allowed = |request: apportion_engine::RequestBuilder<'_>| {
        let request = request.take("cpu", 1).build().unwrap();
        let leases: Vec<_> = std::iter::from_fn(|| engine.try_allocate(&request).ok()).collect();
        leases.iter().map(|it| values[it.pool().index()]).collect::<Vec<_>>()
    };
    let any = || engine.request();
    assert_eq!(allowed(any().label_gt("gen", 9)), ["10", "+011"]);
    assert_eq!(allowed(any().label_lt("gen", 10)), ["9", "-3"]);
    assert_eq!(
        allowed(
            any().label_lt("gen", 11).any_of([any().label_lt("gen", 0), any().label_gt("gen", 9)])
        ),
        ["10", "-3"]
    );
    assert!(
        allowed(any().any_of([])).is_empty() && allowed(any().label_not_exists("gen")).is_empty()
    );
    assert_eq!(allowed(any().label_exists("gen")), values);
}

#[test]
fn a_policy_is_shown_only_the_constraints_that_it_can_read() {
    let (engine, _) = engine_of([]);
    let request =
        engine.request().label_exists("a").label("b", "1").label_gt("c", 1).build().unwrap();
    assert!(request.asks()[0].constraints().iter().map(|it| it.key()).eq(["b"]));
}

#[test]
fn requests_that_make_no_sense_say_why() {
    let (engine, _) = engine_of([]);
    let (any, worker) =
        (|| engine.request(), engine.request().members_between(1, 2).build().unwrap());
    let cases = [
        (any().any_of([any().take("cpu", 1)]), "an alternative has only conditions on labels"),
        (any().any_of([any().label("", "x")]), "a label's key cannot be empty"),
        ((0..17).fold(any(), |inner, _| any().any_of([inner])), "nest at most 16 deep"),
        (any().device_memory("ports", "1Gi"), "ports is not a kind of device"),
        (any().device_memory("gpu", "0.5"), "0.5 of gpu memory"),
        (any().fresh("ports", 1).run("ports", 2), "cannot go with"),
        (any().fresh("cpu", 1), "cpu takes an amount"),
        (any().apart(""), "a tag cannot be empty"),
        (any().members_between(3, 2), "from 3 to 2 members"),
        (any().members_between(0, 2), "at least one member"),
        (any().members_between(1, usize::MAX), "at most 4096 members"),
        (any().with(&worker).with(&worker), "only one kind of member"),
        (any().with(&worker).apart("job"), "go on the requests that are added"),
        (
            ["a", "b", "c", "d", "e"].iter().fold(any(), |it, kind| it.same_group(kind)),
            "at most 4 kinds",
        ),
    ];
    for (request, cause) in cases {
        let error = request.build().unwrap_err();
        assert!(
            matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Limit)
                && error.to_string().contains(cause),
            "{error}"
        );
    }
}

#[test]
fn leases_with_one_tag_never_share_a_pool() {
    let (engine, [first, _]) = engine_of([PoolSpec::new("cpu:8"), PoolSpec::new("cpu:8")]);
    let replica = engine.request().take("cpu", 1).apart("db").build().unwrap();
    let mut held = [(); 2].map(|()| engine.try_allocate(&replica).unwrap());
    held[0].resize(&engine.request().take("cpu", 2).build().unwrap()).unwrap();
    assert_eq!(engine.try_allocate(&replica).unwrap_err().kind(), RefusalKind::NotNow);
    assert_eq!(engine.claim(&replica).on(first).adopt().unwrap_err().kind(), RefusalKind::Invalid);
    assert_eq!(pool_of(&engine, engine.request().apart("cache")), Some(0));
    assert_eq!(
        engine.claim(&replica).evicting(&[held[1].id()]).try_allocate().unwrap().pool(),
        held[1].pool()
    );
}

#[test]
fn fresh_ports_go_round_through_a_restart() {
    let (engine, _) = engine_of([PoolSpec::new("ports:[80-82, 60000-60001]")]);
    let next = |engine: &apportion_engine::Engine, count| {
        let request = engine.request().fresh("ports", count).build().unwrap();
        engine.try_allocate(&request).unwrap().ids("ports").to_string()
    };
    assert_eq!(
        [1, 1, 2, 3].map(|count| next(&engine, count)),
        ["[80]", "[81]", "[82, 60000]", "[80-81, 60001]"]
    );
    let restored =
        apportion_engine::Engine::builder().restore(&checkpoint_of(&engine)[..]).unwrap();
    assert_eq!(next(&restored, 1), "[82]");
}
