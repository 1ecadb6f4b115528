//! The measure of a share, now and over time.

use std::collections::BTreeMap;

use apportion_calc::Single;
use apportion_scheduler::{Job, JobId, Order, QueueConfig, QueueSpec, Scheduler};

use crate::host::{Host, LONG, cluster, secs};

const HOUR: u64 = 3_600;

/// The part of 40 days that goes to ten-hour jobs, against ten-minute ones. Each fills the cluster.
fn long_jobs_part(queues: &[QueueSpec], label: fn(Job, &str) -> Job) -> f64 {
    let mut host = Host::new(Order::Fair, &["cpu:4"], queues.to_vec());
    let mut load = |name, count, run| -> Vec<JobId> {
        (0..count).map(|_| host.submit(label(host.cores(4), name), run)).collect()
    };
    let (long, _) = (load("a", 100, 10 * HOUR), load("b", 6_000, HOUR / 6));
    for day in 1..=40 {
        host.run_to(day * 24 * HOUR);
        // The past outlasts a reload.
        if day % 10 == 0 {
            host.scheduler.reload(QueueConfig::new(queues.to_vec()).unwrap()).unwrap();
        }
    }
    long.iter().filter(|job| host.done.contains(job)).count() as f64 * 10.0 / (40.0 * 24.0)
}

#[test]
fn queues_get_like_time_by_their_past_usage_and_weight() {
    let by_queue: fn(Job, &str) -> Job = |job, name| job.queue(name);
    let with = |name| QueueSpec::new(name).fairshare_halflife(secs(48 * HOUR));
    assert!(long_jobs_part(&[], by_queue) > 0.95);
    for (queues, part) in [(vec![with("root")], 0.5), (vec![with("a"), with("b").weight(3)], 0.25)]
    {
        let found = long_jobs_part(&queues, by_queue);
        assert!((found - part).abs() < 0.06, "{found}, not {part}");
    }
}

#[test]
fn so_do_the_users_of_a_leaf() {
    let queue = QueueSpec::new("default").fairshare_halflife(secs(48 * HOUR));
    let found = long_jobs_part(&[queue], |job, name| job.user(name));
    assert!((found - 0.5).abs() < 0.06, "{found}");
}

#[test]
fn among_many_users_a_start_puts_all_of_that_users_unlike_jobs_back() {
    const USERS: usize = 100;
    let queue = QueueSpec::new("default").fairshare_halflife(secs(48 * HOUR));
    let mut host = Host::new(Order::Fair, &["cpu:100"], [queue]);
    let mut users = BTreeMap::new();
    // The later users have so many kinds of job that some must share a line.
    for (user, kind) in (0..USERS).flat_map(|user| (0..2 + user / 2).map(move |kind| (user, kind)))
    {
        users.insert(
            host.submit(host.cores(100 - kind as u64 % 50).user(user.to_string()), HOUR),
            user,
        );
    }
    host.run_to((USERS as u64 - 1) * HOUR);
    assert_eq!(Vec::from_iter(host.starts.iter().map(|job| users[job])), Vec::from_iter(0..USERS));
}

#[test]
fn an_end_ranks_its_queue_again_though_its_user_has_no_other_job() {
    let owner = QueueSpec::new("owner").guaranteed("cpu", 4).fairshare_halflife(secs(48 * HOUR));
    let mut host = Host::new(Order::Fair, &["cpu:4"], [owner]);
    let [first, second] =
        ["ann", "bob"].map(|user| host.submit(host.cores(4).queue("owner").user(user), 10));
    let other = host.load("other", 1, 4, 10)[0];
    host.run_to(5);
    // This brings the ranks up to date, so that nothing but the end can change them.
    host.load("other", 1, 4, 10);
    host.pass();
    host.run_to(20);
    assert_eq!(host.starts, [first, second, other]);
}

#[test]
fn jobs_that_start_together_are_shared_out_and_the_past_fades() {
    for (idle, running) in [(0, [0, 8]), (100 * HOUR, [4, 4])] {
        let mut host = Host::new(
            Order::Fair,
            &["cpu:8"],
            [QueueSpec::new("root").fairshare_halflife(secs(HOUR))],
        );
        host.load("a", 8, 1, HOUR);
        host.run_to(HOUR + idle);
        ["a", "b"].into_iter().for_each(|queue| _ = host.load(queue, 8, 1, LONG));
        host.pass();
        assert_eq!(host.running_in(["a", "b"]), running);
    }
}

#[test]
fn the_host_chooses_the_calculator() {
    let engine = cluster(&["cpu:12; memory:12Gi"]);
    assert!(Scheduler::builder(&engine).calculator(Single::new(99)).build().is_err());
    for (resource, running) in [("cpu", [3, 3]), ("memory", [2, 6])] {
        let engine = cluster(&["cpu:12; memory:12Gi"]);
        let calculator = Single::new(engine.schema().resource(resource).unwrap().index());
        let mut host =
            Host::of(&engine, Scheduler::builder(&engine).calculator(calculator).build().unwrap());
        for (queue, memory) in [("a", "3Gi"), ("b", "1Gi")].repeat(12) {
            host.submit(
                Job::new(host.request(&[("cpu", "1"), ("memory", memory)])).queue(queue),
                LONG,
            );
        }
        host.pass();
        assert_eq!(host.running_in(["a", "b"]), running, "{resource}");
    }
}
