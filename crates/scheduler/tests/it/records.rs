//! A journal's record holds all that has changed in the scheduler, and little else.

use std::collections::BTreeMap;

use apportion_engine::journal::Journal;
use apportion_scheduler::{Event, Job, QueueConfig, Reservation, Scheduler};

use crate::deadlines::{by_priority, pass};
use crate::host::{Host, ORDERS, secs};
use crate::journal::{Store, start};
use crate::preemptors::Crowd;
use crate::properties::run_with;
use crate::world::seeds;

/// Checks that a journal which has followed the changes has the values of one that begins now.
fn compare(host: &mut Host, followed: &mut Journal, seed: u64) {
    let mut fresh = host.engine.journal();
    let [followed, fresh] = [followed, &mut fresh].map(|journal| {
        host.scheduler.record(journal).unwrap();
        // These two move with time, and are stored only now and then.
        let all = journal.values("scheduler/").filter(|it| !it.0.ends_with("clocks"));
        let all = all.filter(|it| !it.0.ends_with("usage"));
        all.map(|(key, value)| (key.to_owned(), String::from_utf8(value.into()).unwrap()))
            .collect::<BTreeMap<_, _>>()
    });
    assert_eq!(followed, fresh, "seed {seed}");
}

#[test]
fn records_miss_no_change_in_random_workloads() {
    for (seed, order) in seeds().flat_map(|seed| ORDERS.map(|order| (seed, order))) {
        let (mut random, mut journal, mut has_passed) =
            (fastrand::Rng::with_seed(seed), None, true);
        run_with(seed, order, seed % 2 == 0, |host, _| {
            let journal = journal.get_or_insert_with(|| host.engine.journal());
            has_passed = !has_passed;
            if has_passed && random.bool() {
                compare(host, journal, seed);
            } else if host.now < 80 && random.u8(..20) == 0 {
                let time = secs(host.now + 5)..secs(host.now + 15);
                let amount = Reservation::amount(host.request(&[("cpu", "2")]), time);
                _ = host.scheduler.reserve(amount);
            }
            host.scheduler.record(journal).unwrap();
        });
    }
}

#[test]
fn records_miss_no_change_among_preemptors() {
    for seed in 0..5 * seeds().end {
        let mut crowd = Crowd::new(seed);
        let mut journal = crowd.host.engine.journal();
        crowd.stop_victims(seed, |crowd| {
            compare(&mut crowd.host, &mut journal, seed);
            crowd.host.scheduler.record(&mut journal).unwrap();
            crowd.submit("p.a");
            None
        });
    }
}

/// The bytes in the record of one `change`, on a cluster of 20 pools and on one of 200.
fn sizes<T>(
    queues: &QueueConfig,
    prepare: impl Fn(&Store, &mut Scheduler, usize) -> T,
    change: impl Fn(&mut Scheduler, T),
) -> [usize; 2] {
    [20, 200].map(|pools| {
        let (mut store, mut scheduler) = start(&vec!["cpu:2"; pools], queues.clone());
        let prepared = prepare(&store, &mut scheduler, pools);
        store.record(&mut scheduler);
        let before = store.1.len();
        change(&mut scheduler, prepared);
        pass(&mut scheduler, 2);
        assert!(store.record(&mut scheduler));
        store.1.len() - before
    })
}

#[test]
fn one_victims_answer_takes_as_many_bytes_however_many_wait() {
    for is_gang in [false, true] {
        let prepare = |store: &Store, scheduler: &mut Scheduler, pools| {
            (0..2 * pools).for_each(|_| _ = scheduler.submit(store.cores(1)));
            pass(scheduler, 0);
            let (members, jobs) = if is_gang { (pools, 1) } else { (1, pools) };
            let request = store.0.engine().request().take("cpu", 2).members(members);
            let job = Job::new(request.build().unwrap()).priority(1);
            (0..jobs).for_each(|_| _ = scheduler.submit(job.clone()));
            let events = scheduler.pass(secs(1));
            assert_eq!(events.len(), 2 * pools);
            let Event::Preempt { job, .. } = events[0] else { panic!("{events:?}") };
            job
        };
        let [few, many] = sizes(&by_priority(), prepare, |it, victim| it.requeue(victim));
        assert!(many < 2 * few, "{few} and {many}");
    }
}

#[test]
fn one_reservations_end_takes_as_many_bytes_however_many_stay() {
    let pools = |store: &Store, count| {
        Vec::from_iter((0..count).map(|it| store.0.engine().pool_id(&format!("n{it}")).unwrap()))
    };
    let advances = |store: &Store, scheduler: &mut Scheduler, count| {
        let reserve = |pool| scheduler.reserve(Reservation::pools([pool], secs(10)..secs(20)));
        pools(store, count)
            .into_iter()
            .map(reserve)
            .map(Result::unwrap)
            .fold(None, |_, it| Some(it))
    };
    let cancel = |it: &mut Scheduler, id: Option<_>| assert!(it.cancel_reservation(id.unwrap()));
    let [few, many] = sizes(&QueueConfig::default(), advances, cancel);
    assert!(many < 2 * few, "{few} and {many}");

    let holders = |store: &Store, scheduler: &mut Scheduler, count| {
        let mut submit = |cores: u32, time| {
            let request = |pool| store.0.engine().request().take("cpu", cores).pool(pool).build();
            let jobs = pools(store, count).into_iter().map(|it| Job::new(request(it).unwrap()));
            let ids = Vec::from_iter(jobs.map(|it| scheduler.submit(it)));
            pass(scheduler, time);
            ids
        };
        let [_, small, large] = [1, 1, 2].map(|cores| submit(cores, 0));
        small.into_iter().for_each(|job| scheduler.complete(job));
        pass(scheduler, 1);
        assert_eq!(scheduler.reservations().count(), count);
        large[0]
    };
    let [few, many] = sizes(&QueueConfig::default(), holders, |it, large| it.cancel(large));
    assert!(many < 2 * few, "{few} and {many}");
}
