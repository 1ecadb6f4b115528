//! The preemption that a queue has to ask for.

use apportion_scheduler::{Event, Job, Limit, Order, Preemption, QueueSpec, Reclaim};

use crate::host::{Host, LONG, secs};

fn gpus(host: &Host, queue: &str, count: u64) -> Job {
    Job::new(host.request(&[("gpu", &count.to_string())])).queue(queue)
}

fn split(reclaim: Reclaim, [owner, small]: [u64; 2]) -> Host {
    let queues = [
        QueueSpec::new("root").preemption_reclaim(reclaim),
        QueueSpec::new("owner").guaranteed("gpu", owner).guaranteed("cpu", 2),
        QueueSpec::new("small").guaranteed("gpu", small),
    ];
    Host::new(Order::Fair, &["cpu:16; gpu:8"], queues)
}

#[test]
fn strict_reclaim_takes_from_any_borrower() {
    type Trick = fn(Job) -> Job;
    let borrowers: [(u64, Trick); 3] =
        [(8, |it| it), (1, |it| it.priority(9)), (1, |it| it.preemptible(false))];
    for (reclaim, start) in [(Reclaim::Guarantee, None), (Reclaim::Strict, Some(30))] {
        for (size, trick) in borrowers {
            let mut host = split(reclaim, [7, 1]);
            (0..8 / size).for_each(|_| _ = host.submit(trick(gpus(&host, "small", size)), LONG));
            host.pass();
            let owner = host.submit(gpus(&host, "owner", 7), LONG);
            host.run_to(1000);
            assert_eq!(host.start_of(owner), start, "{reclaim:?} {size}");
            assert!(host.victims.len() <= 7);
        }
    }
}

#[test]
fn strict_reclaim_counts_only_the_contested_resources() {
    for (reclaim, start) in [(Reclaim::Guarantee, None), (Reclaim::Strict, Some(30))] {
        let mut host = split(reclaim, [7, 1]);
        host.load("owner", 1, 2, LONG);
        (0..8).for_each(|_| _ = host.submit(gpus(&host, "small", 1), LONG));
        host.pass();
        let job =
            host.submit(Job::new(host.request(&[("cpu", "1"), ("gpu", "1")])).queue("owner"), LONG);
        host.run_to(1000);
        assert_eq!(host.start_of(job), start);
    }
}

#[test]
fn work_within_a_guarantee_can_opt_out_and_so_can_a_whole_queue() {
    let mut host = split(Reclaim::Strict, [4, 4]);
    let open = host.submit(gpus(&host, "small", 4).priority(9), LONG);
    (0..4).for_each(|_| _ = host.submit(gpus(&host, "small", 1).preemptible(false), LONG));
    host.pass();
    host.submit(gpus(&host, "owner", 1), LONG);
    host.run_to(1000);
    assert_eq!(host.victims, [open]);

    let owner = QueueSpec::new("owner").guaranteed("gpu", 8).preemption_reclaim(Reclaim::Share);
    let mut host = Host::new(
        Order::Fair,
        &["gpu:8"],
        [owner, QueueSpec::new("system").preemption(Preemption::Disabled)],
    );
    host.submit(gpus(&host, "system", 8), LONG);
    host.pass();
    host.submit(gpus(&host, "owner", 1), LONG);
    host.run_to(1000);
    assert_eq!(host.victims, []);
}

#[test]
fn share_reclaim_goes_on_to_the_fair_share_and_rests() {
    for (reclaim, running) in [(Reclaim::Strict, [1, 7]), (Reclaim::Share, [4, 4])] {
        let mut host = split(reclaim, [1, 1]);
        for queue in ["small", "owner"] {
            (0..12).for_each(|_| _ = host.submit(gpus(&host, queue, 1), LONG));
            host.pass();
        }
        host.run_to(10_000);
        assert_eq!(
            (host.running_in(["owner", "small"]), host.victims.len()),
            (running, running[0])
        );
    }
    let queues =
        [QueueSpec::new("root").preemption_reclaim(Reclaim::Share), QueueSpec::new("b").weight(3)];
    let mut host = Host::new(Order::Fair, &["cpu:12"], queues);
    for queue in ["a", "b"] {
        host.load(queue, 20, 1, LONG);
        host.pass();
    }
    host.run_to(10_000);
    assert_eq!((host.running_in(["a", "b"]), host.victims.len()), ([3, 9], 9));
}

#[test]
fn a_higher_priority_preempts_in_its_own_queue_if_that_is_enabled() {
    let a = || QueueSpec::new("a");
    for (pool, queue) in [
        ("cpu:2", a()),
        ("cpu:9", a().max("cpu", 2)),
        ("cpu:9", a().limit(Limit::user("*").max_apps(2))),
    ] {
        for is_enabled in [false, true] {
            let mut host = Host::new(
                Order::Fair,
                &[pool],
                [QueueSpec::new("root").preemption_priority(is_enabled), queue.clone()],
            );
            let [low, _] = [0, 5]
                .map(|priority| host.submit(host.cores(1).queue("a").priority(priority), LONG));
            host.pass();
            let [high, _] = [1000, 0]
                .map(|priority| host.submit(host.cores(1).queue("a").priority(priority), LONG));
            host.run_to(1000);
            assert_eq!(host.start_of(high), is_enabled.then_some(30), "{queue:?}");
            assert_eq!(host.victims, Vec::from_iter(is_enabled.then_some(low)));
        }
    }
}

#[test]
fn a_victim_first_has_its_least_run_time() {
    let queues = [
        QueueSpec::new("root").preemption_min_runtime(secs(600)),
        QueueSpec::new("b").guaranteed("cpu", 1),
    ];
    let mut host = Host::new(Order::Fair, &["cpu:1"], queues);
    host.load("a", 1, 1, LONG);
    host.run_to(60);
    let job = host.load("b", 1, 1, LONG)[0];
    host.run_to(10_000);
    assert_eq!(host.start_of(job), Some(600));
}

#[cfg(feature = "yaml")]
#[test]
fn the_properties_are_read_from_a_file() {
    let text = "partitions:\n- name: default\n  queues:\n  - name: root\n    properties: {fairshare.halflife: 48h, \
        preemption.reclaim: Share, preemption.priority: enabled, preemption.minruntime: 10m}\n    queues:\n    \
        - {name: a, properties: {fairshare.halflife: 0, preemption.reclaim: always}}\n";
    let file = apportion_scheduler::QueueFile::parse(text).unwrap();
    let root = QueueSpec::new("root")
        .fairshare_halflife(secs(48 * 3600))
        .preemption_reclaim(Reclaim::Share);
    let root = root.preemption_priority(true).preemption_min_runtime(secs(600));
    let config = file.partition(None).unwrap();
    assert_eq!(
        Vec::from_iter(config.queues().cloned()),
        [root, QueueSpec::new("a").fairshare_halflife(secs(0))]
    );
    assert_eq!(file.warnings().len(), 1);
}

#[test]
fn shares_near_the_root_are_settled_first() {
    let root = QueueSpec::new("root").preemption_reclaim(Reclaim::Share);
    let mut host = Host::new(Order::Fair, &["cpu:16"], [root]);
    for queue in ["a.x", "a.y", "b"] {
        host.load(queue, 16, 1, LONG);
        host.pass();
    }
    host.run_to(10_000);
    assert_eq!((host.running_in(["a.x", "a.y", "b"]), host.victims.len()), ([4, 4, 8], 12));
}

#[test]
fn a_least_run_time_does_not_shield_what_a_gang_has_grown_by() {
    let young = QueueSpec::new("a").preemption_min_runtime(secs(600));
    let mut host =
        Host::new(Order::Fair, &["cpu:3"], [young, QueueSpec::new("owner").guaranteed("cpu", 1)]);
    let elastic = host.engine.request().take("cpu", 1).members_between(1, 2).build().unwrap();
    host.submit(Job::new(elastic).queue("a"), LONG);
    host.load("b", 1, 1, LONG);
    host.pass();
    host.load("owner", 1, 1, LONG);
    host.run_to(30);
    assert!(host.victims.is_empty() && matches!(host.others.last(), Some(Event::Shrink { .. })));
}

#[test]
fn nobody_is_stopped_for_a_share_that_fits_in_free_room() {
    let queues = [QueueSpec::new("b").preemption_reclaim(Reclaim::Share)];
    let mut host = Host::new(Order::Fair, &["cpu:6"], queues);
    host.load("a", 1, 4, LONG);
    host.pass();
    host.submit(host.cores(4).queue("b").priority(2), LONG);
    let small = host.load("b", 1, 2, LONG)[0];
    host.run_to(1000);
    assert_eq!((host.start_of(small), host.victims.len()), (Some(30), 0));
}
