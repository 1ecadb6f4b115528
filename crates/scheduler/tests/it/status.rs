//! Asking about jobs.

use apportion_scheduler::{
    Event, Job, JobState, JobStatus, Limit, Order, QueueConfig, QueueSpec, Reason, Scheduler,
};

use crate::host::{Host, LONG, ORDERS, cluster, secs};

#[test]
fn each_waiting_job_has_a_place_a_reason_and_an_expected_start() {
    let mut host = Host::new(Order::Easy, &["cpu:4"], []);
    let jobs = [(3, 100), (4, 50), (1, 500), (4, 10)]
        .map(|(cores, run)| host.submit(host.cores(cores).estimate(secs(run)), run));
    host.pass();
    let describe = |it: JobStatus<'_>| {
        (
            it.state(),
            it.place_in_line(),
            it.reason().map(|it| it.to_string()),
            it.expected_start().map(|it| it.as_secs()),
        )
    };
    let waits = |place, reason: &str, start| {
        (JobState::Waiting, Some(place), Some(reason.to_owned()), Some(start))
    };
    let expected = [
        (JobState::Running, None, None, None),
        waits(0, "waits for room: needs 4 cpu, 1 available", 100),
        waits(1, "the room is kept for job-1", 150),
        waits(2, "waits for room: needs 4 cpu, 1 available", 650),
    ];
    assert_eq!(Vec::from_iter(host.scheduler.jobs().map(describe)), expected);
    assert_eq!(jobs.map(|job| describe(host.scheduler.job(job).unwrap())), expected);
    host.run_to(1000);
    assert_eq!(jobs.map(|job| host.start_of(job)), [0, 100, 150, 650].map(Some));
    assert!(host.scheduler.job(jobs[0]).is_none());
}

#[test]
fn limits_and_turns_are_data() {
    let queues = [
        QueueSpec::new("a").max("cpu", 2),
        QueueSpec::new("b").limit(Limit::user("*").max_apps(1)),
    ];
    let mut host = Host::new(Order::Fcfs, &["cpu:8"], queues);
    let [_, capped] = [0; 2].map(|_| host.submit(host.cores(2).queue("a"), LONG));
    let [_, limited] = [0; 2].map(|_| host.submit(host.cores(1).queue("b").user("ada"), LONG));
    let [_, behind, huge] = [8, 1, 9].map(|cores| host.submit(host.cores(cores), LONG));
    host.pass();
    let reason = |job| host.scheduler.job(job).unwrap().reason().unwrap();
    let Reason::Maximum(shortage) = reason(capped) else { panic!("{}", reason(capped)) };
    assert_eq!(
        (shortage.queue(), shortage.resource(), shortage.asked()),
        (Some("root.a"), Some("cpu"), 2.into())
    );
    assert_eq!(
        reason(limited).to_string(),
        "waits for a limit: no more apps may run for user \"ada\" in queue root.b"
    );
    assert_eq!(
        (reason(behind), host.scheduler.job(behind).unwrap().expected_start()),
        (Reason::Turn, None)
    );
    let shortage = host.rejected[&huge].shortage().unwrap();
    assert_eq!(
        (shortage.resource(), shortage.asked(), shortage.available()),
        (Some("cpu"), 9.into(), 8.into())
    );
}

#[test]
fn victims_and_growth_are_reasons_and_events_carry_keys() {
    let engine = cluster(&["cpu:1"]);
    let queues = QueueConfig::new([QueueSpec::new("b").guaranteed("cpu", 1)]).unwrap();
    let mut scheduler =
        Scheduler::builder(&engine).queues(queues).wait_for_growth(true).build().unwrap();
    let cores = |count: u64| Job::new(engine.request().take("cpu", count).build().unwrap());
    let victim = scheduler.submit(cores(1).key("victim"));
    let mut events = scheduler.pass(secs(0));
    let [owner, huge] = [(1, "owner"), (2, "huge")]
        .map(|(count, key)| scheduler.submit(cores(count).queue("b").key(key)));
    [0, 30].into_iter().for_each(|time| events.extend(scheduler.pass(secs(time))));
    assert_eq!(scheduler.job(victim).unwrap().state(), JobState::Stopping);
    assert_eq!(scheduler.job(owner).unwrap().reason(), Some(Reason::Victims));
    assert!(matches!(scheduler.job(huge).unwrap().reason(), Some(Reason::Growth(_))));
    scheduler.cancel(victim);
    events.extend(scheduler.pass(secs(31)));
    assert_eq!(
        Vec::from_iter(events.iter().filter_map(Event::key)),
        ["victim", "victim", "victim", "owner"]
    );
}

#[test]
fn an_expected_start_counts_the_jobs_ahead_under_a_limit() {
    let a = || QueueSpec::new("a");
    for queue in [a().max("cpu", 4), a().limit(Limit::user("*").max("cpu", 4)), a().max_apps(1)] {
        for order in ORDERS {
            let mut host = Host::new(order, &["cpu:16"], [queue.clone()]);
            let job = host.cores(3).queue("a").user("ada").estimate(secs(100));
            let [_, jobs @ ..] = [0; 4].map(|_| host.submit(job.clone(), 100));
            host.pass();
            let expected = jobs.map(|job| host.scheduler.job(job).unwrap().expected_start());
            assert_eq!(expected, [100, 200, 300].map(|it| Some(secs(it))), "{order:?}");
        }
    }
}

#[test]
fn a_job_whose_port_is_taken_says_so_and_is_expected_when_that_is_free() {
    for order in ORDERS {
        let mut host = Host::new(order, &["ports:[80-90]"], []);
        let job = Job::new(host.engine.request().exact("ports", 80..=80).build().unwrap());
        let [_, job] = [0; 2].map(|_| host.submit(job.clone().estimate(secs(100)), 100));
        host.pass();
        let job = host.scheduler.job(job).unwrap();
        assert_eq!(
            (job.reason().unwrap().to_string(), job.expected_start()),
            ("waits for room: a pool does not have ports 80 free".to_owned(), Some(secs(100)))
        );
    }
}

#[test]
fn an_expected_start_counts_what_is_over_a_lowered_maximum() {
    let mut host = Host::new(Order::Easy, &["cpu:16"], []);
    let job = host.cores(1).queue("a");
    _ = [10, 20, 30].map(|run| host.submit(job.clone().estimate(secs(run)), run));
    host.pass();
    host.scheduler.reload(QueueConfig::new([QueueSpec::new("a").max("cpu", 1)]).unwrap()).unwrap();
    let job = host.submit(job, 10);
    host.pass();
    assert_eq!(host.scheduler.job(job).unwrap().expected_start(), Some(secs(30)));
}
