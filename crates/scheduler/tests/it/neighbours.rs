//! A scheduler beside a host that uses the engine directly too.

use apportion_engine::{Engine, Quota};
use apportion_scheduler::{
    Event, Job, Order, QueueConfig, QueueSpec, RejectionKind, Scheduler, Takeover,
};

use crate::host::{Host, LONG, ORDERS, cluster};

fn beside(engine: &Engine) -> Host {
    Host::of(engine, Scheduler::builder(engine).build().unwrap())
}

fn max_cpu(engine: &Engine, path: &str) -> Option<String> {
    Some(engine.snapshot().queue(engine.queue_id(path)?)?.max("cpu")?.to_string())
}

#[test]
fn a_job_evicted_by_the_host_is_lost_whatever_takes_its_place() {
    for (order, cores) in ORDERS.into_iter().flat_map(|order| [1, 2, 3].map(|cores| (order, cores)))
    {
        let mut host = Host::new(order, &["cpu:4"], []);
        let job = host.submit(host.cores(2), LONG);
        host.pass();
        let (victim, evictor) =
            (host.running[&job].1.id(), host.request(&[("cpu", &cores.to_string())]));
        let _held = host.engine.claim(&evictor).evicting(&[victim]).try_allocate().unwrap();

        let events = host.scheduler.pass(Default::default());
        assert!(matches!(events[..], [Event::Lost { job: lost, .. }] if lost == job), "{events:?}");
    }
}

#[test]
fn the_hosts_quotas_outlast_building_and_reloading() {
    let engine = cluster(&["cpu:8"]);
    engine.set_queue("root", Quota::new().max("cpu", 6)).unwrap();
    engine.set_queue("root.ml", Quota::new().max("cpu", 4)).unwrap();
    let mut host = beside(&engine);
    host.load("ml", 1, 1, 1);
    host.load("passing", 1, 1, 1);
    host.run_to(5);
    assert_eq!(host.done.len(), 2);

    host.scheduler.reload(QueueConfig::default()).unwrap();
    assert_eq!(
        [max_cpu(&engine, "root"), max_cpu(&engine, "root.ml")],
        [Some("6".into()), Some("4".into())]
    );
    assert_eq!(engine.queue_id("root.passing"), None);

    host.load("other", 8, 1, LONG);
    host.pass();
    assert_eq!(host.scheduler.running(), 6);
}

#[test]
fn a_job_cannot_escape_its_requests_queue() {
    let engine = cluster(&["cpu:8"]);
    let in_queue = |path| {
        engine.set_queue(path, Quota::new().max("cpu", 4)).unwrap();
        Job::new(engine.request().take("cpu", 1).queue(path).build().unwrap())
    };
    let jobs =
        [in_queue("ml"), in_queue("root.ML"), in_queue("root.gone"), in_queue("root.a").queue("b")];
    let agreeing = in_queue("root.a").queue("A");
    engine.remove_queue("root.gone").unwrap();

    let mut host = beside(&engine);
    let (ids, agreeing) = (jobs.map(|job| host.submit(job, LONG)), host.submit(agreeing, LONG));
    host.pass();
    assert_eq!(ids.map(|id| host.rejected[&id].kind()), [RejectionKind::Invalid; 4]);
    assert_eq!(host.starts, [agreeing]);
}

#[test]
fn a_lease_cannot_be_adopted_with_another_engines_request() {
    let (engine, other) = (cluster(&["cpu:8"]), cluster(&[]));
    let _held = engine.try_allocate(&engine.request().take("cpu", 1).build().unwrap()).unwrap();
    let foreign = Job::new(other.request().take("cpu", 1).build().unwrap());
    let built =
        Scheduler::builder(&engine).take_over(|_| Takeover::AdoptAs(foreign.clone())).build();
    assert!(built.unwrap_err().to_string().ends_with("its request is another engine's"));
}

#[test]
fn a_job_whose_key_is_unusable_preempts_nobody() {
    let queues = ["a", "b"].map(|name| QueueSpec::new(name).guaranteed("cpu", 1));
    let mut host = Host::new(Order::Fair, &["cpu:2"], queues);
    host.submit(host.cores(1).queue("a").key("taken"), LONG);
    host.load("a", 1, 1, LONG);
    host.pass();
    for key in ["taken".to_owned(), "k".repeat(5000)] {
        host.submit(host.cores(1).queue("b").key(key), LONG);
    }
    host.run_to(100);
    assert_eq!((host.rejected.len(), host.victims.len()), (2, 0));
}

#[test]
fn an_earlier_schedulers_id_ends_no_job() {
    let mut old = Host::new(Order::Fair, &["cpu:4"], []);
    let stale = old.submit(old.cores(1), 1);
    old.run_to(5);
    let mut host = beside(&old.engine);
    assert_eq!(host.submit(host.cores(1), LONG).to_u64(), stale.to_u64());
    host.pass();
    host.scheduler.complete(stale);
    host.pass();
    assert_eq!((host.scheduler.running(), host.scheduler.job(stale).is_none()), (1, true));
}

#[test]
fn a_key_that_is_submitted_twice_runs_once_on_a_full_cluster() {
    let mut host = Host::new(Order::Fair, &["cpu:1"], []);
    host.submit(host.cores(1), 10);
    let [first, second] = [0; 2].map(|_| host.submit(host.cores(1).key("same"), 10));
    host.run_to(100);
    assert_eq!((host.start_of(first), host.start_of(second)), (Some(10), None));
    assert_eq!(host.rejected[&second].kind(), RejectionKind::Invalid);
}

#[test]
fn the_hosts_cap_binds_in_any_letter_case() {
    for queues in [vec![], vec![QueueSpec::new("ml").weight(2)]] {
        let engine = cluster(&["cpu:8"]);
        engine.set_queue("root.ML", Quota::new().max("cpu", 3)).unwrap();
        let scheduler = Scheduler::builder(&engine).queues(QueueConfig::new(queues).unwrap());
        let mut host = Host::of(&engine, scheduler.build().unwrap());
        ["root.ML", "ml.child"].into_iter().for_each(|queue| _ = host.load(queue, 4, 1, LONG));
        host.pass();
        assert_eq!((host.scheduler.running(), max_cpu(&engine, "root.ML")), (3, Some("3".into())));
        assert_eq!(engine.queue_id("root.ml"), None);
    }
}

#[test]
fn what_the_configuration_drops_across_a_restart_is_gone() {
    let queues = ["root", "idle", "busy"].map(|name| QueueSpec::new(name).max("cpu", 2));
    let mut old = Host::new(Order::Fair, &["cpu:8"], queues);
    old.engine.set_queue("root.hosts", Quota::new().max("cpu", 1)).unwrap();
    old.load("busy", 1, 1, LONG);
    old.pass();
    let mut saved = Vec::new();
    old.engine.checkpoint(&mut saved).unwrap();

    let engine = Engine::builder().restore(&saved[..]).unwrap();
    let _host = beside(&engine);
    let maxima = ["root", "root.busy", "root.hosts"].map(|path| max_cpu(&engine, path));
    assert_eq!(maxima, [None, Some("2".into()), Some("1".into())]);
    assert_eq!(engine.queue_id("root.idle"), None);
}

#[test]
fn a_keyed_lease_that_the_host_resizes_is_followed() {
    for is_seen in [true, false] {
        let mut host = Host::new(Order::Fair, &["cpu:4"], []);
        let job = host.submit(host.cores(1).key("web"), 10);
        host.pass();
        _ = host.engine.resize(host.running[&job].1.id(), &host.request(&[("cpu", "3")])).unwrap();
        if is_seen {
            host.pass();
            assert_eq!(host.scheduler.queue("root").unwrap().used_units()[0], 30_000);
        }
        host.now = 10;
        host.pass();
        assert!(!host.others.iter().any(|event| matches!(event, Event::Lost { .. })));
        assert_eq!((host.done.len(), host.engine.ledger().leases().count()), (1, 0));
    }
}
