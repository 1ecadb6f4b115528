//! Large jobs beside small ones that keep coming, and beside work that never ends.

use apportion_engine::PoolSpec;
use apportion_scheduler::{Holder, Job, JobId, Limit, Order, QueueSpec, Reclaim};

use crate::host::{Host, LONG, secs};
use crate::world::{add_zoned_pool, any_request, seeds};

/// Submits `small` every 7 s, to run for 45 s, until `large` starts or it is `limit`.
fn start_among(host: &mut Host, small: &Job, large: JobId, limit: u64) -> Option<u64> {
    while host.now < limit && host.start_of(large).is_none() {
        host.submit(small.clone(), 45);
        host.run_to(host.now + 7);
    }
    host.start_of(large)
}

#[test]
fn a_service_costs_a_large_job_only_its_own_node() {
    for order in [Order::Easy, Order::Fair] {
        for (service_estimate, small_estimate, arrival) in [None, Some(10), Some(LONG)]
            .into_iter()
            .flat_map(|it| [(it, None, 0), (it, Some(45), 0), (it, None, 700)])
        {
            let mut host = Host::new(order, &["cpu:4", "cpu:4"], []);
            let with = |job: Job, estimate: Option<u64>| {
                estimate.into_iter().map(secs).fold(job, Job::estimate)
            };
            let service = host.submit(with(host.cores(1), service_estimate), LONG);
            let small = with(host.cores(1), small_estimate);
            (0..7).for_each(|step| _ = host.submit(small.clone(), 10 + 5 * step));
            host.pass();
            while host.now < arrival {
                host.submit(small.clone(), 45);
                host.run_to(host.now + 7);
            }
            let large = host.submit(host.cores(4), 10);
            let start = start_among(&mut host, &small, large, arrival + 300);
            assert!(
                start.is_some() && host.running.contains_key(&service),
                "{order:?} {service_estimate:?} {small_estimate:?} {arrival}"
            );
        }
    }
}

#[test]
fn each_of_many_hosts_is_kept_for_the_large_job_that_is_pinned_to_it() {
    const HOSTS: usize = 80;
    for order in [Order::Easy, Order::Fair] {
        let mut host = Host::new(order, &["cpu:4"; HOSTS], []);
        let engine = host.engine.clone();
        let job = |cores: u64, number: usize| {
            let pool = engine.pool_id(&format!("n{number}")).unwrap();
            let request = engine.request().take("cpu", cores).pool(pool).build().unwrap();
            Job::new(request).queue(format!("q{}", number % 7))
        };
        (0..HOSTS).for_each(|number| _ = host.submit(job(1, number), 100 - number as u64));
        host.pass();
        let large = Vec::from_iter((0..HOSTS).map(|number| host.submit(job(4, number), LONG)));
        for now in (1..120).step_by(7) {
            (0..HOSTS).for_each(|number| _ = host.submit(job(1, number), 45));
            host.run_to(now);
        }
        let starts = Vec::from_iter(large.iter().map(|&job| host.start_of(job)));
        assert_eq!(starts, Vec::from_iter((0..HOSTS as u64).map(|it| Some(100 - it))), "{order:?}");
    }
}

#[test]
fn a_reservation_outwaits_long_jobs_instead_of_moving_for_ever() {
    let mut host = Host::new(Order::Fair, &["cpu:2"; 8], []);
    (1..=16).for_each(|step| _ = host.load("a", 1, 1, 200 * step));
    host.pass();
    let large = host.load("a", 1, 2, 10)[0];
    host.load("a", 200, 1, 3_200);
    host.run_to(10_000);
    assert!(host.start_of(large).is_some());
}

#[test]
fn work_that_may_pass_a_reservation_goes_elsewhere_if_it_can() {
    let mut host = Host::new(
        Order::Fair,
        &["cpu:8", "cpu:4"],
        [QueueSpec::new("owner").guaranteed("cpu", 12)],
    );
    host.load("a", 1, 1, 100);
    host.pass();
    let large = host.load("a", 1, 8, 10)[0];
    host.pass();
    for time in (1..200).step_by(20) {
        host.load("owner", 1, 1, 45);
        host.run_to(time);
        assert_eq!(host.scheduler.queue("root.owner").unwrap().waiting(), 0);
    }
    assert_eq!(host.start_of(large), Some(100));
}

#[test]
fn jobs_that_want_different_pools_each_have_a_reservation() {
    for order in [Order::Easy, Order::Fair] {
        let mut host = Host::new(order, &[], []);
        let engine = host.engine.clone();
        let pools = ["x", "y"]
            .map(|it| engine.add_pool(it, PoolSpec::new("gpu:8").label("model", it)).unwrap());
        let gpus = |count: u64, model| {
            Job::new(engine.request().take("gpu", count).label("model", model).build().unwrap())
        };
        host.submit(gpus(8, "x"), LONG);
        host.submit(gpus(1, "y"), 20);
        host.pass();
        let [first, second] = ["x", "y"].map(|model| host.submit(gpus(8, model), 10));
        host.pass();
        let kept: Vec<_> =
            host.scheduler.reservations().map(|it| (it.holder().clone(), it.pools()[0])).collect();
        assert!(
            kept.contains(&(Holder::Job(first), pools[0]))
                && kept.contains(&(Holder::Job(second), pools[1]))
        );
        assert_eq!(start_among(&mut host, &gpus(1, "y"), second, 100), Some(20));
    }
}

#[test]
fn a_job_that_services_keep_out_does_not_starve_the_next() {
    let mut host = Host::new(Order::Fair, &["cpu:8", "cpu:8"], []);
    let services =
        host.engine.request().take("cpu", 1).members(2).distinct_pools().build().unwrap();
    host.submit(Job::new(services), LONG);
    (0..14).for_each(|step| _ = host.submit(host.cores(1), 10 + 3 * step));
    host.pass();
    let [_, next] = [8, 7].map(|cores| host.submit(host.cores(cores), 10));
    let small = host.cores(1);
    assert!(start_among(&mut host, &small, next, 600).is_some());
}

#[test]
fn a_gang_that_a_service_keeps_out_gives_up_its_idle_pools() {
    let mut host = Host::new(Order::Fair, &["cpu:4", "cpu:4"], []);
    host.submit(host.cores(1), 20_000);
    host.pass();
    let gang =
        host.submit(Job::new(host.engine.request().take("cpu", 4).members(2).build().unwrap()), 10);
    let small = host.submit(host.cores(4), 100);
    host.run_to(21_000);
    assert!(
        host.start_of(small).is_some_and(|start| (3_600..4_000).contains(&start)),
        "{:?}",
        host.start_of(small)
    );
    assert_eq!(host.start_of(gang), Some(20_000));
}

#[test]
fn a_pass_is_due_when_an_overrun_frees_the_room_that_was_kept() {
    for order in [Order::Easy, Order::Fair] {
        let mut host = Host::new(order, &["cpu:6"], []);
        for (cores, estimate) in [(2, 20), (3, LONG), (3, 20)] {
            host.submit(host.cores(cores).estimate(secs(estimate)), LONG);
        }
        let small = host.submit(host.cores(1), 10);
        host.run_to(10_000);
        let start = host.start_of(small);
        assert!(start.is_some_and(|it| (620..700).contains(&it)), "{order:?}: {start:?}");
    }
}

#[test]
fn passes_stop_being_due_where_nothing_ever_ends() {
    for seed in 0..20 * seeds().end {
        let mut random = fastrand::Rng::with_seed(seed);
        let limited = QueueSpec::new("a").limit(Limit::user("*").max("cpu", 4));
        let queues = [limited.guaranteed("cpu", 2).preemption_reclaim(Reclaim::Strict)];
        let mut host = Host::new([Order::Easy, Order::Fair][seed as usize % 2], &[], queues);
        (0..random.usize(2..4)).for_each(|index| add_zoned_pool(&host, index));
        for _ in 0..random.u8(3..16) {
            let job = Job::new(any_request(&host, &mut random)).priority(random.i32(0..3));
            let job = job.queue(["a", "b", "c"][random.usize(..3)]).user("ada");
            let estimate = [None, Some(20), Some(LONG)][random.usize(..3)];
            host.submit(estimate.into_iter().map(secs).fold(job, Job::estimate), LONG);
            host.run_to(host.now + random.u64(..40));
        }
        let mut passes = 0;
        while let Some(next) = host.next_moment().filter(|&it| it < LONG / 2) {
            host.run_to(next);
            passes += 1;
            assert!(passes < 200, "seed {seed}, at {next} s");
        }
    }
}
