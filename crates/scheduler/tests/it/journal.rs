//! A scheduler that goes on from another's journal.

use std::sync::Arc;

use apportion_engine::journal::Journal;
use apportion_engine::{Engine, PoolId};
use apportion_scheduler::{
    Filter, Job, JobSpec, JobStatus, QueueConfig, QueueSpec, Reservation, Scheduler,
    SchedulerBuilder,
};

use crate::deadlines::{NOTHING, by_priority, pass};
use crate::host::{ORDERS, cluster, secs};
use crate::preemptors::Crowd;
use crate::properties::run_with;
use crate::world::seeds;

/// From `everything`. They must never change.
const VERSION_1: &[u8] = include_bytes!("../fixtures/version-1.journal");
const VERSION_2: &[u8] = include_bytes!("../fixtures/version-2.journal");

/// A journal, and all its records.
pub(crate) struct Store(pub(crate) Journal, pub(crate) Vec<u8>);

impl Store {
    fn of(bytes: &[u8]) -> Self {
        let mut standby = Engine::builder().standby().unwrap();
        standby.replay(bytes).unwrap();
        Self(standby.promote(), bytes.to_vec())
    }

    /// Returns whether there was a record.
    pub(crate) fn record(&mut self, scheduler: &mut Scheduler) -> bool {
        scheduler.record(&mut self.0).unwrap().map(|it| it.write(&mut self.1).unwrap()).is_some()
    }

    /// Goes on with a new engine, from the bytes alone.
    fn crash(&mut self, scheduler: &mut Scheduler) -> SchedulerBuilder<'_> {
        self.record(scheduler);
        *self = Self::of(&self.1);
        self.resume()
    }

    fn resume(&self) -> SchedulerBuilder<'_> {
        Scheduler::builder(self.0.engine()).resume(&self.0)
    }

    pub(crate) fn cores(&self, count: u32) -> Job {
        Job::new(self.0.engine().request().take("cpu", count).build().unwrap())
    }
}

pub(crate) fn start(pools: &[&str], queues: QueueConfig) -> (Store, Scheduler) {
    let store = Store(cluster(pools).journal(), Vec::new());
    let scheduler = store.resume().queues(queues).build().unwrap();
    (store, scheduler)
}

/// Of the jobs whose leases the engine still has.
fn jobs(scheduler: &Scheduler, engine: &Engine) -> Vec<String> {
    let describe = |it: JobStatus<'_>| {
        let (spec, leases) = (it.job().unwrap().spec(engine).unwrap(), Vec::from_iter(it.leases()));
        format!(
            "{} {} {:?} {:?} {} {leases:?} {spec:?}",
            it.id(),
            it.queue(),
            it.state(),
            it.since(),
            it.attempt()
        )
    };
    scheduler
        .jobs()
        .filter(|it| it.leases().all(|lease| engine.is_live(lease)))
        .map(describe)
        .collect()
}

#[test]
fn random_workloads_keep_every_job_and_limit_through_crashes() {
    let mut crashes = 0;
    for (seed, order) in seeds().zip(ORDERS.into_iter().cycle()) {
        let (mut random, mut store) = (fastrand::Rng::with_seed(seed), None);
        run_with(seed, order, seed % 2 == 0, |host, queues| {
            let store = store.get_or_insert_with(|| Store(host.engine.journal(), Vec::new()));
            // Events that are still due would be lost with the scheduler, and this host counts on them.
            let is_at_rest = host.scheduler.next_due().is_none_or(|due| due > secs(host.now));
            let has_lost =
                host.scheduler.jobs().flat_map(|it| it.leases()).any(|it| !host.engine.is_live(it));
            if random.bool() {
                store.record(&mut host.scheduler);
            } else if is_at_rest && !has_lost && random.u8(..10) == 0 {
                let before = jobs(&host.scheduler, &host.engine);
                host.scheduler = store
                    .crash(&mut host.scheduler)
                    .order(order)
                    .queues(queues.clone())
                    .build()
                    .unwrap();
                host.engine = store.0.engine().clone();
                assert_eq!(jobs(&host.scheduler, &host.engine), before, "seed {seed}");
                crashes += 1;
            }
        });
    }
    assert!(crashes > 100, "{crashes}");
}

#[test]
fn waiting_jobs_keep_their_ids_and_places_even_if_no_pass_has_seen_them() {
    let (mut store, mut scheduler) = start(&["cpu:1"], QueueConfig::default());
    let ids = [0, 0, 5, 0].map(|priority| scheduler.submit(store.cores(1).priority(priority)));
    assert_eq!(pass(&mut scheduler, 100), ["start job-2/1 on 0"]);
    scheduler.cancel(ids[3]);
    scheduler.submit(store.cores(1).priority(1));
    assert!(store.record(&mut scheduler) && !store.record(&mut scheduler));

    scheduler = store.crash(&mut scheduler).build().unwrap();
    assert_eq!((scheduler.now(), scheduler.submit(store.cores(1)).to_u64()), (secs(100), 5));
    assert_eq!(pass(&mut scheduler, 200), ["recovered job-2/1 on 0"]);
    let places =
        scheduler.jobs().map(|it| (it.id().to_u64(), it.place_in_line(), it.since().as_secs()));
    assert!(places.eq([
        (0, Some(1), 100),
        (1, Some(2), 100),
        (2, None, 100),
        (4, Some(0), 100),
        (5, Some(3), 200)
    ]));
    scheduler.complete(scheduler.handle().job_id(2));
    assert_eq!(pass(&mut scheduler, 201), ["start job-4/1 on 0"]);
}

#[test]
fn preemptors_that_share_a_pool_still_get_their_ports_and_devices() {
    // With the last seed, no new search finds an arrangement as good as the stored one.
    for seed in (0..5 * seeds().end).chain([5554]) {
        let mut crowd = Crowd::new(seed);
        let (nominated, mut store) =
            (crowd.nominated(), Store(crowd.host.engine.journal(), Vec::new()));
        let builder = store.crash(&mut crowd.host.scheduler).queues(crowd.queues.clone());
        crowd.host.scheduler = builder.build().unwrap();
        crowd.host.engine = store.0.engine().clone();
        crowd.host.victims.clear();
        crowd.host.pass();
        assert!(crowd.nominated().is_superset(&nominated), "seed {seed}");
        crowd.host.others.clear();
        crowd.stop_victims(seed, |_| None);
    }
}

#[test]
fn a_preemption_goes_on_and_only_its_silent_victim_is_asked_again() {
    let (mut store, mut scheduler) = start(&["cpu:2"], by_priority());
    let victims = [0; 2].map(|_| scheduler.submit(store.cores(1)));
    pass(&mut scheduler, 0);
    scheduler.submit(store.cores(2).priority(1));
    assert_eq!(pass(&mut scheduler, 1).len(), 2);
    scheduler.requeue(victims[0]);

    scheduler =
        store.crash(&mut scheduler).queues(by_priority()).grace_period(secs(5)).build().unwrap();
    assert_eq!(pass(&mut scheduler, 100), ["recovered job-1/1 on 0", "preempt job-1/1"]);
    assert_eq!(pass(&mut scheduler, 105), ["overdue job-1/1"]);
    scheduler.handle().complete_attempt(scheduler.handle().job_id(1), 1);
    assert_eq!(
        (pass(&mut scheduler, 106), scheduler.waiting()),
        (vec!["start job-2/1 on 0".into()], 1)
    );
}

#[test]
fn an_unconfirmed_start_has_its_whole_time_again() {
    let mut store = Store(cluster(&["cpu:2", "cpu:1"]).journal(), Vec::new());
    let mut scheduler = store.resume().start_timeout(secs(10)).build().unwrap();
    let [confirmed, _] = [0; 2].map(|_| scheduler.submit(store.cores(1)));
    pass(&mut scheduler, 0);
    store.record(&mut scheduler);
    scheduler.handle().confirm(confirmed, 1);
    scheduler = store.crash(&mut scheduler).start_timeout(secs(10)).build().unwrap();
    assert_eq!((pass(&mut scheduler, 500).len(), pass(&mut scheduler, 509)), (2, vec![]));
    assert_eq!(pass(&mut scheduler, 510), ["unconfirmed job-1/1", "start job-1/2 on 1"]);
}

#[test]
fn a_large_job_keeps_the_pool_that_is_draining_for_it() {
    let (mut store, mut scheduler) = start(&["cpu:4"; 2], QueueConfig::default());
    let small = [0; 8].map(|_| scheduler.submit(store.cores(1).queue("small")));
    pass(&mut scheduler, 0);
    scheduler.submit(store.cores(4).queue("large"));
    (0..4).for_each(|_| _ = scheduler.submit(store.cores(1).queue("other")));
    pass(&mut scheduler, 1);
    let kept = |it: &Scheduler| {
        it.reservations().flat_map(|it| it.pools().to_vec()).map(PoolId::index).collect::<Vec<_>>()
    };
    let pool = kept(&scheduler)[0];
    scheduler.complete(small[4 * pool]);
    assert_eq!(pass(&mut scheduler, 2), NOTHING);

    scheduler = store.crash(&mut scheduler).build().unwrap();
    assert!(pass(&mut scheduler, 3).iter().all(|it| it.starts_with("recovered")));
    assert_eq!(kept(&scheduler)[0], pool);
}

#[test]
fn past_usage_still_counts_against_a_queue_and_a_user() {
    let queues =
        || QueueConfig::new([QueueSpec::new("root").fairshare_halflife(secs(1000))]).unwrap();
    for describe in [|job: Job, name: &str| job.queue(name), |job: Job, name: &str| job.user(name)]
    {
        let (mut store, mut scheduler) = start(&["cpu:1"], queues());
        let first = scheduler.submit(describe(store.cores(1), "heavy"));
        pass(&mut scheduler, 0);
        store.record(&mut scheduler);
        scheduler.complete(first);
        pass(&mut scheduler, 1000);
        scheduler = store.crash(&mut scheduler).queues(queues()).build().unwrap();
        ["heavy", "light"]
            .into_iter()
            .for_each(|name| _ = scheduler.submit(describe(store.cores(1), name)));
        assert_eq!(pass(&mut scheduler, 1001), ["start job-2/1 on 0"]);
    }
}

#[test]
fn work_that_went_with_its_pool_before_the_record_is_reported() {
    let (mut store, mut scheduler) = start(&["cpu:1"; 2], QueueConfig::default());
    let (engine, pool) = (store.0.engine().clone(), store.0.engine().pool_id("n0").unwrap());
    let pinned = Job::new(engine.request().take("cpu", 1).pool(pool).build().unwrap());
    let pair =
        Job::new(engine.request().take("cpu", "0.1").members(2).distinct_pools().build().unwrap());
    let half = Job::new(engine.request().take("cpu", "0.5").build().unwrap());
    [half, pair.separate_leases(true), pinned]
        .into_iter()
        .for_each(|job| _ = scheduler.submit(job));
    pass(&mut scheduler, 0);
    store.record(&mut scheduler);
    engine.remove_pool(pool).unwrap();
    scheduler = store.crash(&mut scheduler).build().unwrap();
    assert_eq!(
        pass(&mut scheduler, 1),
        ["recovered job-1/1 on 1", "rejected job-2", "lost job-0", "memberlost job-1"]
    );
    assert_eq!(store.crash(&mut scheduler).build().unwrap().jobs().len(), 1);
}

struct Never;

impl Filter for Never {
    fn allows(&self, _: usize, _: PoolId, _: &[(usize, PoolId)]) -> bool {
        false
    }
}

#[test]
fn a_filter_must_be_given_back() {
    let (mut store, mut scheduler) = start(&["cpu:1"], QueueConfig::default());
    scheduler.submit(store.cores(1).filter(Arc::new(Never)));
    let error = store.crash(&mut scheduler).build().unwrap_err().to_string();
    assert!(error.starts_with("job-0 had a filter"), "{error}");
    let mut scheduler =
        store.resume().revive(|_, job| job.filter(Arc::new(Never))).build().unwrap();
    assert_eq!((pass(&mut scheduler, 0), scheduler.waiting()), (vec![], 1));
}

#[test]
fn values_that_cannot_be_read_and_another_engines_journal_are_errors() {
    for (key, value, words) in [
        ("scheduler/format", "3", "reads up to 2"),
        ("scheduler/job/0", "{}", "missing field"),
        ("scheduler/job/99", "{}", "no job has had that number"),
        ("scheduler/holders", "[", "scheduler/holders"),
        ("scheduler/holder/0", "[", "scheduler/holder/0"),
        ("scheduler/victim/0", r#"{"job":0,"preemptor":99}"#, "its preemptor has no nomination"),
    ] {
        let mut store = Store::of(VERSION_1);
        store.0.set(key, value);
        let error = store.resume().build().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let (mut store, other) = (Store::of(VERSION_1), cluster(&[]));
    assert!(Scheduler::builder(&other).resume(&store.0).build().is_err());
    assert!(Scheduler::builder(&other).build().unwrap().record(&mut store.0).is_err());
}

fn every_setting(builder: SchedulerBuilder<'_>) -> Scheduler {
    let root = QueueSpec::new("root")
        .preemption_priority(true)
        .preemption_delay(secs(0))
        .fairshare_halflife(secs(100));
    builder.queues(QueueConfig::new([root]).unwrap()).start_timeout(secs(1000)).build().unwrap()
}

/// A scheduler that has some of all that is stored.
fn everything() -> (Store, Scheduler) {
    let mut store = Store(
        cluster(&["cpu:4; gpu:1", "cpu:4", "memory:8Gi", "memory:1Gi"]).journal(),
        Vec::new(),
    );
    let (mut scheduler, engine) = (every_setting(store.resume()), store.0.engine().clone());
    let elastic = engine.request().take("memory", "3Gi").members_between(1, 4).build().unwrap();
    let share = engine
        .request()
        .take("cpu", 4)
        .take("gpu", "0.5")
        .label_not_in("zone", ["x"])
        .build()
        .unwrap();
    let described = Job::new(share)
        .queue("ml")
        .user("ada")
        .groups(["lab"])
        .app("train")
        .key("ключ")
        .estimate(secs(500));
    for job in [described.preemptible(false), store.cores(2), store.cores(2), Job::new(elastic)] {
        scheduler.submit(job);
    }
    pass(&mut scheduler, 10);
    store.record(&mut scheduler);
    scheduler.reserve(Reservation::pools(engine.pool_id("n3"), secs(900)..secs(999))).unwrap();
    let amount = engine.request().take("memory", "2Gi").build().unwrap();
    scheduler.reserve(Reservation::amount(amount, secs(800)..secs(899)).queue("ml")).unwrap();
    scheduler.submit(store.cores(4).priority(1));
    let small = Job::new(engine.request().take("memory", "1.5Gi").build().unwrap());
    let small = scheduler.submit(small.estimate(secs(1)));
    pass(&mut scheduler, 60);
    let large = Job::new(engine.request().take("memory", "7Gi").build().unwrap());
    scheduler.submit(large.estimate(secs(1)).queue("web").preempts(false));
    pass(&mut scheduler, 60);
    scheduler.complete(small);
    scheduler.requeue(scheduler.handle().job_id(1));
    pass(&mut scheduler, 61);
    store.record(&mut scheduler);
    (store, scheduler)
}

#[test]
fn each_version_is_resumed_whole() {
    for bytes in [VERSION_1, VERSION_2] {
        check_is_everything(Store::of(bytes));
    }
}

#[test]
fn version_1_becomes_the_latest_at_the_first_record() {
    let mut store = Store::of(VERSION_1);
    let mut scheduler = every_setting(store.resume());
    store.record(&mut scheduler);
    assert_eq!(store.0.get("scheduler/format"), Some(&b"2"[..]));
    check_is_everything(Store::of(&store.1));
}

fn check_is_everything(mut store: Store) {
    let (made, original) = everything();
    let mut scheduler = every_setting(store.resume());
    let events = pass(&mut scheduler, 61);
    let recovered = ["job-0/1 on 0", "job-2/1 on 1", "job-3/1 on 2", "job-3/1 on 2"]
        .map(|it| format!("recovered {it}"));
    assert_eq!((&events[..4], &events[4..]), (&recovered[..], &["preempt job-2/1".to_owned()][..]));

    let describe = |scheduler: &Scheduler, store: &Store| {
        let jobs = scheduler.jobs().map(|it| {
            let spec = it.job().unwrap().spec(store.0.engine()).unwrap();
            format!(
                "{it:?} {:?} {:?} {} {spec:?}",
                it.since(),
                it.place_in_line(),
                it.leases().count()
            )
        });
        jobs.chain(scheduler.reservations().map(|it| format!("{it:?}")))
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(describe(&scheduler, &store), describe(&original, &made));
    store.record(&mut scheduler);
    let usage = |it: &Store| {
        serde_json::from_slice::<serde_json::Value>(it.0.get("scheduler/usage").unwrap()).unwrap()
    };
    let mean = |it: &Store| usage(it)["queues"]["root.ml"]["mean"].as_f64().unwrap();
    assert!(mean(&made) > 0.1 && (mean(&store) - mean(&made)).abs() < 1e-9);
    let later = Reservation::pools(store.0.engine().pool_id("n0"), secs(2000)..secs(2001));
    assert_eq!(scheduler.reserve(later).unwrap().to_string(), "reservation-2");
}

#[test]
fn a_job_goes_through_json_and_comes_back_the_same() {
    let text = r#"{"request":[{"take":["cpu","0.5"]},{"exact":["ports",[[80,81]]]},{"any_of":[[{"label_exists":"ssd"}]]},"tolerate_all"],"user":"ada","preempts":false}"#;
    let (engine, spec) = (cluster(&[]), serde_json::from_str::<JobSpec>(text).unwrap());
    let again = Job::from_spec(&engine, &spec).unwrap().spec(&engine).unwrap();
    assert_eq!(serde_json::to_string(&again).unwrap(), text);
    assert!(
        serde_json::from_str::<JobSpec>(r#"{"usr":"ada"}"#)
            .unwrap_err()
            .to_string()
            .contains("usr")
    );
}
