//! Taints, groups, layouts, elastic gangs and added resources, through the scheduler.

use apportion_engine::{Kind, LeaseId, PoolSpec};
use apportion_scheduler::{Event, Job, JobId, Order, QueueSpec};
use fastrand::Rng;

use crate::host::{Host, LONG, ORDERS};
use crate::world::seeds;

fn with_owner() -> Host {
    Host::new(Order::Fair, &[], [QueueSpec::new("owner").guaranteed("gpu", 8)])
}

fn fill(host: &mut Host, count: usize) -> Vec<JobId> {
    let one = Job::new(host.engine.request().take("gpu", 1).tolerate_all().build().unwrap());
    let jobs = (0..count).map(|_| host.submit(one.clone(), LONG)).collect();
    host.pass();
    jobs
}

#[test]
fn a_job_waits_for_a_device_that_is_out_of_service() {
    for order in ORDERS {
        let mut host = Host::new(order, &["gpu:8"], []);
        let pool = host.engine.pool_id("n0").unwrap();
        host.submit(Job::new(host.request(&[("gpu", "1")])), 5);
        let [waiting, _] = [0; 2].map(|_| host.submit(Job::new(host.request(&[("gpu", "8")])), 1));
        host.pass();
        host.engine.disable_device(pool, "gpu", 7).unwrap();
        host.run_to(10);
        host.engine.enable_device(pool, "gpu", 7).unwrap();
        host.pass();
        assert_eq!((host.start_of(waiting), host.rejected.len()), (Some(10), 0));
    }
}

#[test]
fn victims_and_reservations_respect_taints() {
    let mut host = with_owner();
    let [open, tainted] =
        ["open", "tainted"].map(|name| host.engine.add_pool(name, "gpu:1").unwrap());
    let jobs = fill(&mut host, 2);
    host.engine.taint(tainted, "reserved", "").unwrap();
    host.submit(Job::new(host.request(&[("gpu", "1")])).queue("owner"), LONG);
    host.pass();
    assert_eq!(host.scheduler.reservations().next().unwrap().pools(), [open]);
    host.run_to(100);
    assert_eq!(host.victims, jobs[..1]);
}

#[test]
fn victims_are_taken_from_one_group() {
    let mut host = with_owner();
    host.engine
        .add_pool(
            "n",
            PoolSpec::new("gpu:4").group("socket", "gpu:[0,3]").group("socket", "gpu:[1-2]"),
        )
        .unwrap();
    let jobs = fill(&mut host, 4);
    let job = host.engine.request().take("gpu", 2).same_group("socket").build().unwrap();
    let job = host.submit(Job::new(job).queue("owner"), LONG);
    host.run_to(100);
    host.victims.sort();
    assert_eq!(host.start_of(job), Some(30));
    assert!(host.victims == jobs[1..3] || host.victims == [jobs[0], jobs[3]], "{:?}", host.victims);
}

#[test]
fn victims_are_taken_from_the_rack_that_needs_the_fewest() {
    let mut host = with_owner();
    for (name, rack) in [("a1", "a"), ("b1", "b"), ("b2", "b"), ("a2", "a")] {
        host.engine.add_pool(name, PoolSpec::new("gpu:2").label("rack", rack)).unwrap();
    }
    let jobs = fill(&mut host, 7);
    let gang = host.engine.request().take("gpu", 2).members(2).within("rack").build().unwrap();
    let gang = host.submit(Job::new(gang).queue("owner"), LONG);
    host.run_to(100);
    host.victims.sort();
    assert_eq!(
        (host.start_of(gang), &host.victims[..]),
        (Some(30), &[jobs[0], jobs[1], jobs[6]][..])
    );
}

fn members(host: &mut Host, pick: fn(&Event) -> Option<LeaseId>) -> Vec<LeaseId> {
    host.others.drain(..).filter_map(|event| pick(&event)).collect()
}

#[test]
fn an_elastic_gang_grows_into_idle_room_and_shrinks_before_anything_is_killed() {
    let grown = |event: &Event| {
        if let Event::Grown { grant, .. } = event { Some(grant.id()) } else { None }
    };
    let shrunk =
        |event: &Event| if let Event::Shrink { member, .. } = event { Some(*member) } else { None };
    for (order, queue) in [
        (Order::Fair, "owner"),
        (Order::Fair, "plain"),
        (Order::Easy, "plain"),
        (Order::Fcfs, "plain"),
    ] {
        let mut host =
            Host::new(order, &["gpu:1"; 6], [QueueSpec::new("owner").guaranteed("gpu", 2)]);
        let gang = host
            .engine
            .request()
            .take("gpu", 1)
            .members_between(2, 9)
            .distinct_pools()
            .build()
            .unwrap();
        let gang = host.submit(Job::new(gang), 500);
        fill(&mut host, 1);
        assert_eq!(
            (host.running[&gang].1.placements().len(), members(&mut host, grown).len()),
            (2, 3)
        );

        let one = Job::new(host.request(&[("gpu", "1")])).queue(queue);
        let jobs = [0; 2].map(|_| host.submit(one.clone(), 50));
        host.run_to(30);
        let leaving = members(&mut host, shrunk);
        leaving.iter().for_each(|&member| host.scheduler.release_member(gang, member));
        host.pass();
        assert_eq!((leaving.len(), host.victims.len()), (2, 0), "{order:?} {queue}");
        assert_eq!(jobs.map(|job| host.start_of(job)), [Some(30); 2]);

        host.run_to(100);
        let again = members(&mut host, grown);
        host.engine.remove_pool(host.engine.lease(again[0]).unwrap().pool()).unwrap();
        host.pass();
        assert!(
            matches!(host.others[..], [Event::MemberLost { member, .. }] if member == again[0])
        );
        assert_eq!((again.len(), host.scheduler.job(gang).unwrap().leases().count()), (2, 3));
        host.run_to(500);
        assert_eq!((host.engine.ledger().leases().count(), host.scheduler.running()), (1, 1));
    }
}

#[test]
fn no_room_idles_that_an_elastic_gang_could_grow_into() {
    let mut wanting = 0;
    for (seed, order) in seeds().zip(ORDERS.into_iter().cycle()) {
        let (mut host, mut random) = (Host::new(order, &["cpu:8"; 6], []), Rng::with_seed(seed));
        let engine = host.engine.clone();
        let cores = |count: u64| engine.request().take("cpu", count);
        let gangs = [2, 3, 5].map(|size| {
            let gang = cores(size).members_between(1, 9).build().unwrap();
            (host.submit(Job::new(gang), LONG), cores(size).build().unwrap())
        });
        (0..12).for_each(|_| _ = host.load("a", 1, random.u64(1..=3), random.u64(1..25)));
        for now in 0..25 {
            host.run_to(now);
            for (gang, member) in gangs.iter().filter(|_| host.scheduler.waiting() == 0) {
                if host.scheduler.job(*gang).unwrap().leases().count() < 9 {
                    assert!(engine.claim(member).dry_run().is_err(), "seed {seed} at {now}");
                    wanting += 1;
                }
            }
        }
    }
    assert!(wanting > 500, "{wanting}");
}

#[test]
fn a_resource_that_is_added_later_has_its_configured_maximum() {
    for order in ORDERS {
        let mut host = Host::new(order, &["cpu:2"], [QueueSpec::new("a").max("fpga", "2.00001")]);
        let old = host.cores(1);
        (0..3).for_each(|_| _ = host.submit(old.clone(), 10));
        host.pass();
        (0..70)
            .for_each(|it| _ = host.engine.add_resource(&format!("r{it}"), Kind::Scalar).unwrap());
        host.engine.add_resource("fpga", Kind::Devices).unwrap();
        host.engine.add_pool("new", "fpga:4").unwrap();
        let fpga = Job::new(host.request(&[("fpga", "1")])).queue("a");
        (0..3).for_each(|_| _ = host.submit(fpga.clone(), 50));
        host.submit(old, 10);
        host.run_to(30);
        assert_eq!((host.running_in(["a"]), host.done.len()), ([2], 4));
        host.run_to(200);
        assert_eq!(host.done.len(), 7);
    }
}
