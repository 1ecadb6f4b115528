//! The six promises, on random clusters. A reference that asks the engine about every job, and about
//! every choice of victims, judges each pass.

use std::collections::BTreeSet;

use apportion_engine::{Engine, LeaseId, PoolId, PoolSpec, Request};
use apportion_metrics::{Buckets, render};
use apportion_scheduler::{Job, JobId, Limit, Order, QueueConfig, QueueSpec, Reason, Scheduler};
use fastrand::Rng;

use crate::host::{Host, LONG, cluster, secs};
use crate::world::{World, any_request, seeds};

#[test]
fn fcfs_agrees_with_a_reference_on_a_twin_engine() {
    for seed in seeds() {
        let (mut world, twin) =
            (World::new(Order::Fcfs, seed, []), World::new(Order::Fcfs, seed, []));
        let (mut twin, mut line) = (twin.host, Vec::new());
        let mut running: Vec<(JobId, LeaseId)> = Vec::new();
        twin.pass();
        world.host.pass();
        for now in 0..150 {
            world.host.advance(now);
            let request = any_request(&twin, &mut world.random.clone());
            world.arrive("a", 3, 1..20);
            line.push((*world.requests.keys().last().unwrap(), request));
            let before = world.host.starts.len();
            world.host.pass();

            running.retain(|(job, lease)| {
                world.host.running.contains_key(job) || twin.engine.release(*lease).is_err()
            });
            line.sort_by_key(|(job, _)| (-world.priorities[job], *job));
            let mut started = Vec::new();
            while let Some(Ok(grant)) =
                line.first().map(|(_, request)| twin.engine.claim(request).try_grant())
            {
                let (job, _) = line.remove(0);
                started.push((job, grant.pool().index()));
                running.push((job, grant.id()));
            }
            let ours = world.host.starts[before..]
                .iter()
                .map(|job| (*job, world.host.running[job].1.pool().index()));
            assert_eq!(Vec::from_iter(ours), started, "seed {seed} at {now}");
        }
    }
}

#[test]
fn nobody_starves() {
    for (seed, order) in seeds().zip([Order::Fair, Order::Easy].into_iter().cycle()) {
        let mut world = World::new(order, seed, []);
        let mut large = Vec::new();
        for now in (0..1_500).step_by(2) {
            world.host.advance(now);
            if [0, 40, 400].contains(&now) {
                let request =
                    world.host.engine.request().take("cpu", 8).members(world.random.usize(1..=2));
                large.push((
                    now,
                    world.submit(request.label("zone", "a").build().unwrap(), "a", 0, 20),
                ));
            }
            for _ in world.host.scheduler.waiting()..8 {
                world.arrive("a", 1, 5..60);
            }
            world.host.pass();
        }
        for (since, job) in large {
            assert!(
                world.host.start_of(job).is_some_and(|it| it < since + 1_000),
                "seed {seed}: {job} starves"
            );
        }
    }
}

#[test]
fn no_room_idles_and_every_reason_is_true() {
    let mut kept = 0;
    // In the last, a short job's start opens a reserved pool to a gang that was refused.
    let cases = seeds().zip([Order::Fair, Order::Easy].into_iter().cycle());
    for (seed, order) in cases.chain([(229, Order::Easy)]) {
        let mut world = World::new(order, seed, [QueueSpec::new("capped").max("cpu", 12)]);
        let has_pinned = seed % 4 >= 2;
        if has_pinned {
            world.use_up_selector_bits();
        }
        for now in 0..120 {
            world.host.advance(now);
            let arrive =
                if has_pinned && now % 2 == 0 { World::arrive_pinned } else { World::arrive };
            arrive(&mut world, ["a", "b", "capped"][now as usize % 3], 2, 1..40);
            world.lose_a_node_sometimes();
            world.host.pass();
            let Host { engine, scheduler, .. } = &world.host;
            let reserved: BTreeSet<PoolId> =
                scheduler.reservations().flat_map(|it| it.pools().to_vec()).collect();
            for job in world.waiting() {
                let (claim, status) =
                    (engine.claim(&world.requests[&job]), scheduler.job(job).unwrap());
                let (reason, is_capped) =
                    (status.reason().unwrap(), status.queue() == "root.capped");
                let cores = scheduler.queue(status.queue()).unwrap().used_units()[0]
                    + world.requests[&job].total_units()[0];
                let is_true = match reason {
                    Reason::Maximum(_) => is_capped && cores > 120_000,
                    Reason::Room { .. } => claim.dry_run().is_err(),
                    Reason::KeptFor(other) => {
                        kept += 1;
                        let is_needed = is_capped
                            || claim.only(&|pool| !reserved.contains(&pool)).dry_run().is_err();
                        other != job && claim.dry_run().is_ok() && is_needed
                    }
                    // Behind its own like, which it would have to pass.
                    Reason::Turn => world
                        .waiting()
                        .iter()
                        .any(|it| *it < job && world.requests[it] == world.requests[&job]),
                    _ => false,
                };
                assert!(is_true, "seed {seed} at {now}: {job} {reason}");
            }
        }
    }
    assert!(kept > 100, "{kept}");
}

/// The lowest top priority and then the fewest members, of every set of victims that makes room.
fn least_harm(world: &World, request: &Request) -> Option<(Option<i32>, usize)> {
    let Host { engine, running, .. } = &world.host;
    let on_each_pool =
        engine.snapshot().pools().map(|it| it.id()).collect::<Vec<_>>().into_iter().flat_map(
            |pool| {
                let is_here = |job: &&JobId| {
                    world.requests.contains_key(job)
                        && running[job].1.placements().iter().any(|it| it.pool() == pool)
                };
                let here: Vec<_> = running.keys().filter(is_here).copied().collect();
                (0..1_u32 << here.len()).filter_map(move |set| {
                    let victims: Vec<_> = (0..here.len())
                        .filter(|at| set >> at & 1 != 0)
                        .map(|at| here[at])
                        .collect();
                    let leases: Vec<_> = victims.iter().map(|job| running[job].1.id()).collect();
                    engine
                        .claim(request)
                        .on(pool)
                        .evicting(&leases)
                        .dry_run()
                        .is_ok()
                        .then(|| harm(world, &victims))
                })
            },
        );
    on_each_pool.min()
}

fn harm(world: &World, victims: &[JobId]) -> (Option<i32>, usize) {
    (
        victims.iter().map(|job| world.priorities[job]).max(),
        victims.iter().map(|job| world.requests[job].members()).sum(),
    )
}

#[test]
fn a_guarantee_comes_back_with_the_least_harm_and_preemption_rests() {
    let mut preempted = 0;
    for seed in seeds().flat_map(|seed| 6 * seed..6 * seed + 6) {
        let owner = QueueSpec::new("owner").guaranteed("cpu", 40).guaranteed("gpu", 10);
        let mut world = World::new(Order::Fair, seed, [owner]);
        (0..60).for_each(|_| world.arrive("a", 3, LONG..LONG + 1));
        world.host.pass();
        // These have no right to any victim, and are ahead.
        let huge = world
            .host
            .engine
            .request()
            .take("cpu", 8)
            .pool(world.host.engine.pool_id("n0").unwrap());
        world.submit(huge.build().unwrap(), "owner", 9, LONG);
        let request = std::iter::repeat_with(|| any_request(&world.host, &mut world.random))
            .find(|it| it.members() == 1)
            .unwrap();
        let job = world.submit(request.clone(), "owner", 5, LONG);
        world.host.run_to(29);
        if world.host.start_of(job).is_none() {
            let (least, starts) = (least_harm(&world, &request), world.host.starts.len());
            world.host.run_to(LONG / 2);
            assert_eq!(world.host.start_of(job), Some(30), "seed {seed}");
            // A job that starts first changes the pools on which the least was worked out.
            if world.host.starts[starts] == job {
                assert_eq!(Some(harm(&world, &world.host.victims)), least, "seed {seed}");
                preempted += world.host.victims.len();
            }
        }
    }
    assert!(preempted > 30, "{preempted}");
}

#[test]
fn a_pass_tries_no_more_jobs_when_more_wait() {
    let attempts = |count: usize| {
        let (engine, mut random) = (cluster(&["cpu:16; gpu:4"; 4]), Rng::with_seed(1));
        let mut host = Host::of(
            &engine,
            Scheduler::builder(&engine).metrics(Buckets::default()).build().unwrap(),
        );
        for _ in 0..count {
            let (cpu, gpu) =
                (format!("{}m", random.u64(500..3_000)), format!("0.{}", random.u64(51..=80)));
            host.submit(Job::new(host.request(&[("cpu", &cpu), ("gpu", &gpu)])), random.u64(1..50));
        }
        for_each_completion(&mut host, "attempt")
    };
    let [few, many] = [200, 2_000].map(attempts);
    assert!(many < 3.0 && few < 3.0, "{few} and {many} attempts for each completion");
}

#[test]
fn a_pass_tries_few_jobs_that_a_label_or_a_port_keeps_from_a_pool() {
    for is_port in [false, true] {
        let (engine, mut random) = (Engine::builder().build().unwrap(), Rng::with_seed(1));
        for node in 0..200 {
            let spec = PoolSpec::new("cpu:16; memory:64; ports:[1-3]");
            engine
                .add_pool(&node.to_string(), spec.label("rack", (node % 100).to_string()))
                .unwrap();
        }
        let scheduler = Scheduler::builder(&engine).metrics(Buckets::default());
        let mut host = Host::of(&engine, scheduler.build().unwrap());
        for _ in 0..4_000 {
            let each =
                engine.request().take("cpu", random.u64(1..=12)).take("memory", random.u64(1..=48));
            let request = match is_port {
                true => each.exact("ports", 1..=1),
                false => each.label("rack", &random.u8(..100).to_string()),
            };
            host.submit(Job::new(request.build().unwrap()), random.u64(1..100));
        }
        let attempts = for_each_completion(&mut host, "attempt");
        assert!(attempts < 3.0, "{attempts} attempts for each completion");
    }
}

#[test]
fn a_pass_tries_few_of_many_unlike_gangs() {
    let (engine, mut random) = (cluster(&["cpu:16; memory:64"; 50]), Rng::with_seed(1));
    let scheduler = Scheduler::builder(&engine).metrics(Buckets::default());
    let mut host = Host::of(&engine, scheduler.build().unwrap());
    for _ in 0..1_000 {
        let each =
            engine.request().take("cpu", random.u64(1..=12)).take("memory", random.u64(1..=48));
        let gang = Job::new(each.members(random.usize(2..=8)).build().unwrap());
        host.submit(gang.estimate(secs(random.u64(50..500))), random.u64(1..50));
    }
    let attempts = for_each_completion(&mut host, "attempt");
    assert!(attempts < 8.0, "{attempts} attempts for each completion");
}

/// Each zone has a holder that a job ahead of it could pass, so not every refusal stands for every job.
#[test]
fn the_first_pass_leaves_few_of_limited_users_jobs_to_be_tried_later() {
    let (engine, mut random) = (Engine::builder().build().unwrap(), Rng::with_seed(1));
    for node in 0..100 {
        let spec = PoolSpec::new("cpu:16; memory:64").label("zone", (node % 10).to_string());
        engine.add_pool(&node.to_string(), spec).unwrap();
    }
    let queues = QueueConfig::new([QueueSpec::new("batch").limit(Limit::user("*").max("cpu", 99))]);
    let builder = Scheduler::builder(&engine).order(Order::Easy).queues(queues.unwrap());
    let mut host = Host::of(&engine, builder.metrics(Buckets::default()).build().unwrap());
    for _ in 0..4_000 {
        let each =
            engine.request().take("cpu", random.u64(1..=12)).take("memory", random.u64(1..=48));
        let job = Job::new(each.label("zone", &random.u8(..10).to_string()).build().unwrap());
        let job = job.queue("batch").user(random.u8(..100).to_string());
        host.submit(job.estimate(secs(LONG)), random.u64(1..1_000));
    }
    let attempts = for_each_completion(&mut host, "attempt");
    assert!(attempts < 8.0, "{attempts} attempts for each completion");
}

#[test]
fn a_pass_does_not_visit_the_jobs_that_a_reservation_keeps_out_of_a_maximum() {
    for order in [Order::Easy, Order::Fair] {
        let (engine, mut random) = (cluster(&["cpu:16"; 4]), Rng::with_seed(1));
        let queues = QueueConfig::new([QueueSpec::new("capped").max("cpu", 32)]).unwrap();
        let builder = Scheduler::builder(&engine).order(order).queues(queues);
        let mut host = Host::of(&engine, builder.metrics(Buckets::default()).build().unwrap());
        let first = engine.pool_id("n0").unwrap();
        let whole = Job::new(engine.request().take("cpu", 16).pool(first).build().unwrap());
        host.submit(whole.clone().queue("other"), LONG);
        host.pass();
        host.submit(whole.queue("capped"), 1);
        for _ in 0..1_000 {
            let cpu = format!("{}m", random.u64(500..3_000));
            host.submit(
                Job::new(host.request(&[("cpu", &cpu)])).queue("capped"),
                random.u64(1..50),
            );
        }
        let searches = for_each_completion(&mut host, "sort");
        assert!(searches < 10.0, "{order:?}: {searches} searches for each completion");
    }
}

/// How often a step is taken in the 100 seconds after the first pass.
fn for_each_completion(host: &mut Host, step: &str) -> f64 {
    let name = format!("apportion_scheduler_{step}_seconds_count ");
    let [before, after] = [0, 100].map(|time| {
        host.run_to(time);
        let text = render(&[&host.scheduler.metrics().unwrap()]).unwrap();
        let count = text.lines().find_map(|it| it.strip_prefix(&name));
        (count.unwrap().parse::<f64>().unwrap(), host.done.len() as f64)
    });
    (after.0 - before.0) / (after.1 - before.1)
}
