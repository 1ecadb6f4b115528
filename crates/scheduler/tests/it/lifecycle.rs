//! Threads, other users of the engine, lost nodes, reloads and restarts.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use apportion_engine::Engine;
use apportion_scheduler::{
    Event, Job, Limit, Order, QueueConfig, QueueSpec, RejectionKind, Scheduler, Takeover,
};

use crate::host::{Host, LONG, ORDERS, cluster, secs};

#[test]
fn threads_submit_while_a_parked_driver_passes_and_reloads() {
    let engine = cluster(&["cpu:4"]);
    let driver = thread::current();
    let mut scheduler =
        Scheduler::builder(&engine).on_input(move || driver.unpark()).build().unwrap();
    let job = Job::new(engine.request().take("cpu", 1).build().unwrap());
    let mut started = Vec::new();
    thread::scope(|scope| {
        for queue in ["a", "b", "c"] {
            let (handle, job) = (scheduler.handle(), job.clone().queue(queue));
            scope.spawn(move || (0..200).for_each(|_| _ = handle.submit(job.clone())));
        }
        for round in 0.. {
            if round % 8 == 0 {
                let queue = QueueSpec::new(["a", "b"][round / 8 % 2]).max("cpu", 1 + round % 3);
                scheduler.reload(QueueConfig::new([queue]).unwrap()).unwrap();
            }
            for event in scheduler.pass(secs(0)) {
                if let Event::Started { job, .. } = event {
                    started.push(job.to_u64());
                    scheduler.complete(job);
                }
            }
            match scheduler.next_due() {
                None if started.len() == 600 => break,
                None => thread::park(),
                Some(_) => {}
            }
        }
    });
    started.sort_unstable();
    assert_eq!(started, Vec::from_iter(0..600));
    assert_eq!(engine.ledger().leases().count(), 0);
}

#[test]
fn every_job_is_accounted_for_while_another_thread_adds_and_removes_pools() {
    let engine = cluster(&["cpu:1"]);
    let mut host = Host::of(&engine, Scheduler::builder(&engine).build().unwrap());
    let stop = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !stop.load(Ordering::Relaxed) {
                let pool = engine.add_pool("flapping", "cpu:4").unwrap();
                thread::yield_now();
                engine.remove_pool(pool).unwrap();
            }
        });
        for _ in 0..300 {
            host.load("a", 1, 1, LONG);
            host.pass();
        }
        stop.store(true, Ordering::Relaxed);
    });
    host.pass();
    let lost = host.others.iter().filter(|event| matches!(event, Event::Lost { .. })).count();
    assert_eq!(lost + host.scheduler.waiting() + host.scheduler.running(), 300);
    assert_eq!(host.scheduler.running(), engine.ledger().leases().count());
}

#[test]
fn a_release_by_another_user_of_the_engine_is_noticed() {
    for order in ORDERS {
        let mut host = Host::new(order, &["cpu:4"], [QueueSpec::new("q").max("cpu", 1)]);
        let request = host.engine.request().take("cpu", 1).queue("root.q").build().unwrap();
        let theirs = host.engine.try_allocate(&request).unwrap();
        let jobs = [host.submit(Job::new(request), 1), host.load("a", 1, 4, 1)[0]];
        host.run_to(5);
        assert!(host.starts.is_empty() && host.scheduler.next_due().is_some());
        drop(theirs);
        host.run_to(10);
        assert_eq!((host.done.len(), host.scheduler.next_due()), (jobs.len(), None));
    }
}

#[test]
fn a_job_that_only_other_users_leases_block_reserves_nothing() {
    let mut host = Host::new(Order::Easy, &["cpu:4"], []);
    let _theirs = host.engine.try_allocate(&host.request(&[("cpu", "1")])).unwrap();
    let [_, small] = [4, 3].map(|cores| host.submit(host.cores(cores), LONG));
    host.pass();
    assert_eq!(host.starts, [small]);
}

#[test]
fn a_lost_node_is_reported_once_with_the_whole_gang() {
    let mut host = Host::new(Order::Fair, &["cpu:4", "cpu:2"], []);
    let gang = host.engine.request().take("cpu", 2).members(3).build().unwrap();
    let gang = host.submit(Job::new(gang), LONG);
    let [large, small] = [4, 2].map(|cores| host.submit(host.cores(cores), LONG));
    host.pass();
    host.engine.remove_pool(host.engine.pool_id("n0").unwrap()).unwrap();
    host.run_to(1);
    host.scheduler.complete(gang);
    host.run_to(2);
    assert!(matches!(host.others[1..], [Event::Lost { job, .. }] if job == gang));
    assert_eq!(host.rejected[&large].kind(), RejectionKind::NeverFits);
    assert_eq!(Vec::from_iter(host.running.keys()), [&small]);
}

#[test]
fn cancelling_frees_the_place_in_line_or_the_lease() {
    let mut host = Host::new(Order::Fcfs, &["cpu:2"], []);
    let [running, head, last, unseen] =
        [1, 2, 2, 1].map(|cores| host.submit(host.cores(cores), LONG));
    host.scheduler.cancel(unseen);
    host.pass();
    [head, running, head].into_iter().for_each(|job| host.scheduler.cancel(job));
    host.pass();
    assert_eq!(host.starts, [running, last]);
    assert_eq!(host.others.iter().filter(|it| matches!(it, Event::Cancelled { .. })).count(), 3);
}

#[test]
fn a_reload_keeps_usage_and_credits_a_removed_queue() {
    let capped = |name, cores| QueueSpec::new(name).max("cpu", cores);
    let mut host =
        Host::new(Order::Fair, &["cpu:9"], [capped("a", 4), capped("gone", 1), capped("idle", 1)]);
    host.load("a", 8, 1, 10);
    host.load("gone", 2, 1, 10);
    let large = host.load("a", 1, 3, 10)[0];
    host.pass();
    host.scheduler.reload(QueueConfig::new([capped("a", 2)]).unwrap()).unwrap();
    host.pass();
    assert_eq!(host.running_in(["a", "gone"]), [4, 1]);
    assert_eq!(host.rejected[&large].kind(), RejectionKind::OverQueueMax);
    host.run_to(10);
    assert_eq!(host.running_in(["a", "gone"]), [2, 1]);
    host.run_to(99);
    assert_eq!(host.done.len(), 10);
    let snapshot = host.engine.snapshot();
    assert!(snapshot.queues().all(|queue| queue.lease_count() == 0 && queue.path() != "root.idle"));
}

#[test]
fn a_scheduler_on_a_restored_engine_takes_over_its_running_work() {
    let queues = || [QueueSpec::new("a").limit(Limit::user("ada").max("cpu", 2))];
    let mut old = Host::new(Order::Fair, &["cpu:8"], queues());
    old.submit(old.cores(2).queue("a").user("ada").key("ada/1"), LONG);
    old.submit(old.cores(1).queue("made.up").key("other"), LONG);
    old.pass();
    let _unqueued = old.engine.try_allocate(&old.request(&[("cpu", "1")])).unwrap();
    let mut saved = Vec::new();
    old.engine.checkpoint(&mut saved).unwrap();

    let engine = Engine::builder().restore(&saved[..]).unwrap();
    let by_default = Scheduler::builder(&engine).build().unwrap();
    assert_eq!(by_default.running(), 2);
    let ada = Job::new(engine.request().take("cpu", 2).build().unwrap()).queue("a").user("ada");
    let builder = Scheduler::builder(&engine).queues(QueueConfig::new(queues()).unwrap());
    let builder = builder.take_over(|lease| match lease.key() {
        Some("ada/1") => Takeover::AdoptAs(ada.clone()),
        Some(_) => Takeover::Adopt,
        None => Takeover::Leave,
    });
    let mut host = Host::of(&engine, builder.build().unwrap());
    let next = host.submit(ada.clone(), LONG);
    host.pass();
    assert_eq!((host.running_in(["a", "made.up"]), host.start_of(next)), ([1, 1], None));
    for event in &host.others {
        if let Event::Recovered { job, .. } = event {
            host.scheduler.complete(*job);
        }
    }
    host.pass();
    assert_eq!((&host.starts[..], engine.ledger().leases().count()), (&[next][..], 2));
}

#[test]
fn a_key_that_is_in_use_is_rejected_and_the_first_lease_stays() {
    let mut host = Host::new(Order::Fair, &["cpu:8"], []);
    let [first, second] = [0; 2].map(|_| host.submit(host.cores(1).key("same"), LONG));
    host.pass();
    assert_eq!(host.rejected[&second].kind(), RejectionKind::Invalid);
    assert!(host.engine.is_live(host.running[&first].1.id()));
}

const _: fn() = || {
    fn may_be_shared<T: Send + Sync>() {}
    may_be_shared::<Scheduler>();
};
