//! Preemption while the pools, the limits and the reservations change.

use apportion_scheduler::{
    Event, Job, JobId, Limit, Order, QueueConfig, QueueSpec, Reclaim, Reservation,
};

use crate::host::{Host, LONG, secs};

fn owner(cores: u64) -> QueueSpec {
    QueueSpec::new("owner").guaranteed("cpu", cores)
}

#[test]
fn victims_make_up_for_what_a_pool_holds_beyond_its_capacity() {
    for (staying, start, victims) in [(3, Some(30), 5), (4, None, 0)] {
        let mut host = Host::new(Order::Fair, &["cpu:8"], [owner(2)]);
        host.submit(host.cores(staying).queue("a").preemptible(false), LONG);
        host.load("a", 8 - staying as usize, 1, LONG);
        host.pass();
        host.engine.resize_pool(host.engine.pool_id("n0").unwrap(), "cpu:5").unwrap();
        let job = host.load("owner", 1, 2, LONG)[0];
        host.run_to(1000);
        assert_eq!((host.start_of(job), host.victims.len()), (start, victims));
    }
}

#[test]
fn a_reservation_on_an_overfull_pool_waits_for_all_that_must_end() {
    let mut host = Host::new(Order::Easy, &["cpu:4"], []);
    _ = [10, 20, 30, 40].map(|run| host.submit(host.cores(1).estimate(secs(run)), run));
    host.pass();
    host.engine.resize_pool(host.engine.pool_id("n0").unwrap(), "cpu:2").unwrap();
    let jobs = [1, 1].map(|cores| host.submit(host.cores(cores).estimate(secs(100)), 100));
    host.pass();
    let expected = jobs.map(|job| host.scheduler.job(job).unwrap().expected_start());
    host.run_to(100);
    assert_eq!(jobs.map(|job| host.start_of(job)), [30, 40].map(Some));
    assert_eq!(expected, [30, 40].map(|it| Some(secs(it))));
}

/// A job of the owner's, and the victim that it has waited for since 30 s.
fn under_way(describe: fn(Job) -> Job) -> (Host, JobId, JobId) {
    let mut host = Host::new(Order::Fair, &["cpu:4; gpu:2"], [owner(4)]);
    let job = Job::new(host.request(&[("cpu", "4"), ("gpu", "2")]));
    let victim = host.submit(job.clone().queue("a"), LONG);
    host.pass();
    let job = host.submit(describe(job.queue("owner").user("ada")), LONG);
    host.obedient = false;
    host.run_to(35);
    assert_eq!(host.victims, [victim]);
    (host, job, victim)
}

#[test]
fn a_victim_is_reprieved_once_its_preemptor_cannot_use_the_room() {
    for change in 0..8 {
        let (mut host, job, victim) = under_way(|it| it);
        let (engine, pool) = (&host.engine, host.engine.pool_id("n0").unwrap());
        let mut reload = |spec| host.scheduler.reload(QueueConfig::new([spec]).unwrap()).unwrap();
        match change {
            0 => engine.cordon(pool).unwrap(),
            1 => engine.taint(pool, "broken", "disk").unwrap(),
            2 => engine.resize_pool(pool, "cpu:3; gpu:2").unwrap(),
            3 => engine.disable_device(pool, "gpu", 1).unwrap(),
            4 => reload(QueueSpec::new("owner").max("cpu", 2)),
            5 => reload(owner(4).limit(Limit::user("*").max("cpu", 2))),
            6 => _ = host.scheduler.handle().adopt(host.cores(1).preemptible(false), [pool]),
            _ => _ = host.scheduler.reserve(Reservation::pools([pool], secs(40)..secs(999))),
        }
        host.run_to(500);
        let is_reprieve = |it: &Event| matches!(it, Event::Reprieved { job, .. } if *job == victim);
        assert!(host.others.iter().any(is_reprieve), "change {change}");
        assert_eq!((host.start_of(job), host.victims.len()), (None, 1), "change {change}");
    }
}

#[test]
fn a_preemptor_starts_before_maintenance_only_if_it_will_end_in_time() {
    for (stop, start) in [(40, Some(40)), (41, None)] {
        let (mut host, job, victim) = under_way(|it| it.estimate(secs(60)));
        let maintenance = Reservation::pools(host.engine.pool_id("n0"), secs(100)..secs(999));
        host.scheduler.reserve(maintenance).unwrap();
        host.scheduler.reload(QueueConfig::new([owner(4)]).unwrap()).unwrap();
        host.run_to(stop);
        host.requeue(victim);
        host.run_to(998);
        assert_eq!(host.start_of(job), start);
    }
}

#[test]
fn a_guarantee_comes_back_even_from_room_that_the_queue_once_lost() {
    let mut host =
        Host::new(Order::Fair, &["cpu:8"], [owner(4), QueueSpec::new("b").guaranteed("cpu", 4)]);
    let first = host.load("owner", 2, 4, LONG);
    host.pass();
    let preemptor = host.load("b", 1, 4, LONG)[0];
    host.run_to(100);
    first.into_iter().for_each(|job| host.scheduler.cancel(job));
    host.submit(host.cores(4).queue("b").priority(1), LONG);
    host.run_to(200);
    let job = host.load("owner", 1, 4, LONG)[0];
    host.run_to(10_000);
    assert_eq!((host.start_of(job), &host.victims[1..]), (Some(230), &[preemptor][..]));
}

#[test]
fn shares_even_out_again_when_a_node_goes() {
    let root = QueueSpec::new("root").preemption_reclaim(Reclaim::Share);
    let mut host = Host::new(Order::Fair, &["cpu:4"; 2], [root]);
    for queue in ["a", "b"] {
        host.load(queue, 8, 1, LONG);
        host.run_to(host.now + 100);
    }
    host.engine.remove_pool(host.engine.pool_id("n0").unwrap()).unwrap();
    host.pass();
    host.run_to(10_000);
    assert_eq!((host.running_in(["a", "b"]), host.victims.len()), ([2, 2], 6));
}

#[test]
fn a_device_that_was_adopted_twice_comes_back() {
    let mut host =
        Host::new(Order::Fair, &["gpu:1"], [QueueSpec::new("owner").guaranteed("gpu", 1)]);
    let (job, pool) = (Job::new(host.request(&[("gpu", "1")])), host.engine.pool_id("n0").unwrap());
    let adopted = [0; 2].map(|_| host.scheduler.handle().adopt(job.clone(), [pool]));
    let job = host.submit(job.queue("owner"), LONG);
    host.run_to(30);
    host.victims.sort();
    assert_eq!((host.start_of(job), &host.victims[..]), (Some(30), &adopted[..]));
}

#[test]
fn a_harmless_change_calls_nothing_off_beside_an_advance_reservation() {
    let queues = [owner(3), QueueSpec::new("other").guaranteed("cpu", 3)];
    let mut host = Host::new(Order::Fair, &["cpu:6", "memory:1Gi"], queues);
    host.load("a", 1, 4, LONG);
    host.pass();
    let amount = Reservation::amount(host.request(&[("cpu", "3")]), secs(5)..secs(900));
    host.scheduler.reserve(amount.queue("owner")).unwrap();
    host.obedient = false;
    let jobs = [("other", 1), ("owner", 3)].map(|(queue, cores)| {
        host.run_to(host.now + 1);
        host.load(queue, 1, cores, LONG)[0]
    });
    host.run_to(40);
    host.engine.remove_pool(host.engine.pool_id("n1").unwrap()).unwrap();
    host.pass();
    assert!(!host.others.iter().any(|it| matches!(it, Event::Reprieved { .. })));
    host.requeue(host.victims[0]);
    host.pass();
    assert_eq!(jobs.map(|job| host.start_of(job)), [Some(40); 2]);
}

#[test]
fn losing_an_elastic_gang_does_not_lift_the_bar_on_taking_its_room_back() {
    let root = QueueSpec::new("root").preemption_reclaim(Reclaim::Share);
    let mut host = Host::new(Order::Fair, &["cpu:4", "cpu:4", "memory:1Gi"], [root]);
    let (engine, pool) = (host.engine.clone(), host.engine.pool_id("n0").unwrap());
    let cores = |count: u32| engine.request().take("cpu", count);
    let least = cores(4).members(2).build().unwrap();
    let more = engine.request().take("memory", "256Mi").members_between(1, 2).build().unwrap();
    let gang = engine.request().with(&least).with(&more).build().unwrap();
    let gang = host.submit(Job::new(gang).queue("a"), LONG);
    for (queue, count) in [("b", 4), ("a", 1)] {
        host.run_to(host.now + 100);
        host.submit(Job::new(cores(count).pool(pool).build().unwrap()).queue(queue), LONG);
    }
    host.run_to(10_000);
    assert_eq!(host.victims, [gang]);
}

#[test]
fn a_queue_that_one_loss_leaves_under_its_guarantee_takes_the_room_back() {
    let root = QueueSpec::new("root").preemption_reclaim(Reclaim::Share);
    let mut host = Host::new(Order::Fair, &["cpu:4", "cpu:4"], [root, owner(1)]);
    let (engine, pool) = (host.engine.clone(), host.engine.pool_id("n0").unwrap());
    let cores = |count: u32| engine.request().take("cpu", count);
    let gang = host.submit(Job::new(cores(4).members(2).build().unwrap()).queue("owner"), LONG);
    let [borrower, small] = [("b", 4), ("owner", 1)].map(|(queue, count)| {
        host.run_to(host.now + 100);
        host.submit(Job::new(cores(count).pool(pool).build().unwrap()).queue(queue), LONG)
    });
    host.run_to(10_000);
    assert_eq!((host.start_of(small), &host.victims[..]), (Some(230), &[gang, borrower][..]));
}
