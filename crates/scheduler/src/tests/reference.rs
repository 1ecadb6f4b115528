//! A slow reference scheduler, run in step with the real one. For each decision it works out the
//! shares and the line from nothing, and asks the engine about every waiting job.
//!
//! Where a reservation lies is a guess about the future, with no one right answer. So the reference is
//! told that, and which holders are firm. It checks that a job does fit there when it is due.

use std::cmp::Reverse;

use apportion_engine::{LeaseId, PoolId};
use fastrand::Rng;

use super::host::{LONG, ORDERS, secs};
use super::world::{World, seeds};
use super::{FIRM, SEEN};
use crate::{Holder, JobId, Limit, Order, QueueSpec, ReservationStatus};

const QUEUES: [&str; 5] = ["p", "p.a", "p.b", "c", "d"];
const CORE: u64 = 10_000;

#[derive(Clone, Copy, PartialEq)]
enum Work {
    OneSize,
    Unlike,
    OfLimitedUsers,
    /// Two of the three users are in a limited group too.
    OfALimitedGroup,
    /// Half of the jobs are pinned to a pool, and in every other run users are limited.
    Pinned,
}

struct Queue {
    path: &'static str,
    weight: u64,
    cores_guaranteed: u64,
    most_cores: Option<u64>,
    most_cores_a_user: Option<u64>,
    most_cores_for_the_group: Option<u64>,
    offset: i32,
}

impl Queue {
    fn any(path: &'static str, work: Work, random: &mut Rng) -> Self {
        let cores_guaranteed = if path == "p" { 12 } else { 3 * random.u64(..3) };
        let offset = i32::from(path == "d" && random.u8(..4) == 0);
        let most_cores = (path.len() == 1 && random.u8(..5) == 0).then_some(14);
        let limits_users = matches!(work, Work::OfLimitedUsers | Work::OfALimitedGroup);
        let most_cores_a_user = (limits_users && path.len() == 1).then_some(12);
        let most_cores_for_the_group =
            most_cores_a_user.filter(|_| work == Work::OfALimitedGroup).map(|it| it + 1);
        let weight = random.u64(1..=3);
        Self {
            path,
            weight,
            cores_guaranteed,
            most_cores,
            most_cores_a_user,
            most_cores_for_the_group,
            offset,
        }
    }

    fn spec(&self) -> QueueSpec {
        let spec = QueueSpec::new(self.path).weight(self.weight).priority_offset(self.offset);
        let spec = spec.preemption_delay(secs(LONG));
        let spec = self.most_cores.into_iter().fold(spec, |spec, cores| spec.max("cpu", cores));
        let group =
            self.most_cores_for_the_group.map(|cores| Limit::group("team").max("cpu", cores));
        let user = self.most_cores_a_user.map(|cores| Limit::user("*").max("cpu", cores));
        let spec = group.into_iter().chain(user).fold(spec, QueueSpec::limit);
        match self.cores_guaranteed {
            0 => spec,
            cores => spec.guaranteed("cpu", cores),
        }
    }
}

/// The cluster as it was partway through a pass.
struct Reference<'a> {
    world: &'a World,
    order: Order,
    queues: &'a [Queue],
    /// The holders that a release has not been enough for.
    firm: &'a [JobId],
    /// Those that may be in the way of a job.
    reservations: &'a [ReservationStatus],
    /// The jobs that had started by then, in order, and those that the pass went on to start.
    earlier: &'a [JobId],
    later: &'a [JobId],
}

impl Reference<'_> {
    /// The job to start next. The real scheduler's `choice` is taken to have room.
    fn next(&self, choice: Option<JobId>) -> Option<JobId> {
        let mut waiting = [&self.world.waiting(), self.later].concat();
        waiting.retain(|&job| self.is_within_maxima(job));
        let is_free =
            |job| self.fits(job, |pool| self.is_open(pool, job)) && !self.is_kept_out(job);
        let may_start = |&job: &JobId| Some(job) == choice || is_free(job);
        match self.order {
            Order::Fcfs => {
                // What is kept under a maximum may leave enough for a job, which can then hold up the line.
                let may_stop_it = |job| choice.is_none() && !self.fits(job, |_| true);
                waiting.retain(|&job| {
                    Some(job) == choice || !self.is_kept_out(job) || may_stop_it(job)
                });
                self.first(&waiting).filter(may_start)
            }
            // Shares change, so a job that has kept its room through a release goes out of turn.
            Order::Fair if choice.is_some_and(|it| self.firm.contains(&it)) => {
                choice.filter(|it| waiting.contains(it))
            }
            _ => self.first(&Vec::from_iter(waiting.into_iter().filter(may_start))),
        }
    }

    fn is_within_maxima(&self, job: JobId) -> bool {
        let cores = self.world.requests[&job].total_units()[0];
        self.maxima(job).all(|(counts, most)| self.used(counts, 0) + cores <= most * CORE)
    }

    /// Each maximum that a job is under: which jobs count towards it, and its cores.
    fn maxima(&self, job: JobId) -> impl Iterator<Item = (impl Fn(JobId) -> bool, u64)> {
        let user = self.world.users[&job];
        self.queues.iter().filter(move |it| self.is_in(it, job)).flat_map(move |queue| {
            let all = [
                (0..3, queue.most_cores),
                (0..2, queue.most_cores_for_the_group),
                (user..user + 1, queue.most_cores_a_user),
            ];
            all.into_iter().filter(move |it| it.0.contains(&user)).filter_map(
                move |(users, most)| {
                    let counts = move |other| {
                        self.is_in(queue, other) && users.contains(&self.world.users[&other])
                    };
                    Some((counts, most?))
                },
            )
        })
    }

    fn fits(&self, job: JobId, allows: impl Fn(PoolId) -> bool + Sync) -> bool {
        let World { host, requests, .. } = self.world;
        let leases: Vec<_> = self.later.iter().map(|job| host.running[job].1.id()).collect();
        host.engine.claim(&requests[&job]).evicting(&leases).only(&allows).dry_run().is_ok()
    }

    fn is_open(&self, pool: PoolId, job: JobId) -> bool {
        !self.reservations.iter().any(|it| it.pools().contains(&pool) && self.binds(it, job))
    }

    /// Whether room under one of its maxima is kept for another job.
    fn is_kept_out(&self, job: JobId) -> bool {
        let shares = |it| self.maxima(job).any(|(counts, _)| counts(holder(it)));
        self.reservations.iter().any(|it| shares(it) && self.binds(it, job))
    }

    /// A job need not respect its own reservation, one that it ends in time for, or under EASY that of a
    /// job behind it.
    fn binds(&self, kept: &ReservationStatus, job: JobId) -> bool {
        let end = self.world.estimates[&job].map(|it| secs(self.world.host.now + it));
        let passes = self.order != Order::Fair && self.first(&[job, holder(kept)]) == Some(job);
        !(holder(kept) == job || passes || end.is_some() && end <= kept.start())
    }

    fn first(&self, jobs: &[JobId]) -> Option<JobId> {
        if self.order == Order::Fair {
            return self.first_below("", jobs);
        }
        let offset = |job| self.queues.iter().find(|it| self.is_in(it, job)).unwrap().offset;
        let priority = |job| self.world.priorities[&job] + offset(job);
        jobs.iter().copied().min_by_key(|&job| (Reverse(priority(job)), job))
    }

    fn first_below(&self, path: &str, jobs: &[JobId]) -> Option<JobId> {
        let own = jobs.iter().copied().filter(|job| self.world.queues[job] == path);
        let is_child = |it: &&Queue| it.path.rsplit_once('.').unwrap_or_default().0 == path;
        let children = self.queues.iter().filter(is_child);
        let firsts =
            children.filter_map(|it| Some((self.rank(it), self.first_below(it.path, jobs)?)));
        let own = own.min_by_key(|&job| (Reverse(self.world.priorities[&job]), job));
        // Only queues that have never been served can tie, and then any of them may go first.
        let first = firsts.map(|(rank, job)| (rank, self.later.first() != Some(&job), job)).min();
        own.or(first.map(|(.., job)| job))
    }

    /// Under its guarantee, then by offset, then by dominant share over weight, then served longest ago.
    fn rank(&self, queue: &Queue) -> impl Ord + use<> {
        let snapshot = self.world.host.engine.snapshot();
        let used = |at| self.used(|job| self.is_in(queue, job), at);
        let capacity = snapshot.capacity_units().into_iter().enumerate().filter(|it| it.1 > 0);
        // The scale is a multiple of every capacity and weight, so equal shares stay equal.
        let share = capacity.map(|(at, all)| used(at) * 120 * 10 * CORE / all).max().unwrap();
        let served = self.earlier.iter().rposition(|&job| self.is_in(queue, job));
        let is_satisfied = used(0) >= queue.cores_guaranteed * CORE;
        (is_satisfied, Reverse(queue.offset), share / queue.weight, served)
    }

    fn used(&self, counts: impl Fn(JobId) -> bool, resource: usize) -> u64 {
        let World { host, requests, .. } = self.world;
        let runs = |job: &&JobId| counts(**job) && host.running.contains_key(job);
        self.earlier.iter().filter(runs).map(|job| requests[job].total_units()[resource]).sum()
    }

    fn is_in(&self, queue: &Queue, job: JobId) -> bool {
        self.world.queues.get(&job).is_some_and(|path| path.starts_with(queue.path))
    }
}

fn holder(kept: &ReservationStatus) -> JobId {
    let &Holder::Job(job) = kept.holder() else { panic!("nobody preempts or reserves ahead") };
    job
}

/// Whether a job fits on its reserved pools once the estimates have run out that end by `due`.
fn is_true(world: &World, job: JobId, pools: &[PoolId], due: u64) -> bool {
    let World { host, requests, estimates, .. } = world;
    // The only estimate that the world does not list is a service's, of five seconds.
    let end = |job| Some(host.start_of(job)? + estimates.get(&job).copied().unwrap_or(Some(5))?);
    let gone = host.running.iter().filter(|(job, _)| end(**job).is_some_and(|end| end <= due));
    let leases: Vec<LeaseId> = gone.map(|(_, (_, grant))| grant.id()).collect();
    let claim = host.engine.claim(&requests[&job]).evicting(&leases);
    claim.only(&|pool| pools.contains(&pool)).dry_run().is_ok()
}

/// Returns how many starts, and how many reservations' times, were checked.
fn run(seed: u64, order: Order, work: Work) -> [usize; 2] {
    let mut random = Rng::with_seed(seed);
    let limits =
        if work == Work::Pinned && seed.is_multiple_of(2) { Work::OfLimitedUsers } else { work };
    let queues = QUEUES.map(|path| Queue::any(path, limits, &mut random));
    let mut world = World::new(order, seed, queues.iter().map(Queue::spec));
    let (mut starts, mut dues) = (0, 0);
    if work == Work::Pinned {
        world.use_up_selector_bits();
    }
    world.host.pass();
    for now in 0..120 {
        world.host.advance(now);
        for _ in 0..random.u8(..3) {
            let queue = QUEUES[random.usize(1..QUEUES.len())];
            if work == Work::OneSize {
                let request = world.host.request(&[("cpu", "3")]);
                world.submit(request, queue, random.i32(0..2), random.u64(1..25));
            } else if work == Work::Pinned && random.bool() {
                world.arrive_pinned(queue, 2, 1..25);
            } else {
                world.arrive(queue, 2, 1..25);
            }
        }
        let before = &Vec::from_iter(world.host.scheduler.reservations());
        world.lose_a_node_sometimes();
        let from = world.host.starts.len();
        SEEN.take();
        FIRM.take();
        world.host.pass();
        let (after, seen) = (Vec::from_iter(world.host.scheduler.reservations()), SEEN.take());

        let (world, queues, firm, to) = (&world, &queues, &FIRM.take(), world.host.starts.len());
        for count in from..=to {
            let (earlier, later) = world.host.starts.split_at(count);
            // A job that was refused waits for the next round, even if that reservation has gone.
            let so_far = seen.iter().take_while(|it| it.0.is_none_or(|job| !later.contains(&job)));
            let reservations = &match later {
                [] => after.clone(),
                _ => so_far.map(|it| &it.1).chain(before).cloned().collect(),
            };
            let reference = Reference { world, order, queues, firm, reservations, earlier, later };
            let choice = later.first().copied();
            assert_eq!(choice, reference.next(choice), "seed {seed}, {order:?} at {now}");
        }
        starts += to - from;
        for kept in after.iter().filter(|it| !it.pools().is_empty()) {
            if let Some(due) = kept.start() {
                let is_true = is_true(world, holder(kept), kept.pools(), due.as_secs());
                assert!(is_true, "seed {seed}, {order:?} at {now}: {kept:?}");
                dues += 1;
            }
        }
    }
    [starts, dues]
}

#[test]
fn jobs_of_one_size_start_in_the_order_of_the_reference() {
    let runs = seeds().flat_map(|seed| ORDERS.map(|order| run(seed, order, Work::OneSize)));
    let starts: usize = runs.map(|[starts, _]| starts).sum();
    assert!(starts > 3_000, "{starts}");
}

/// The `pinned` seeds reach states that few others do.
fn check(work: Work, pinned: &[u64]) {
    let seeds = seeds().chain(pinned.iter().copied());
    let runs = seeds.flat_map(|seed| ORDERS.map(|order| run(seed, order, work)));
    let [starts, dues] = runs.fold([0, 0], |sum, run| [sum[0] + run[0], sum[1] + run[1]]);
    assert!(starts > 3_000 && dues > 3_000, "{starts}, {dues}");
}

#[test]
fn unlike_jobs_start_in_the_order_of_the_reference_and_reserved_times_are_true() {
    // A skipped class gets room, a class passes what bound others, or two holders trade a maximum.
    check(Work::Unlike, &[134, 143, 147, 565, 807, 1749, 1973, 3361, 5121, 5378]);
}

#[test]
fn jobs_of_limited_users_start_in_the_order_of_the_reference() {
    // A job waits for two limits, gives up its pools for a limit, passes one that waits, or sleeps for a
    // holder whose plan is upset.
    check(Work::OfLimitedUsers, &[31, 56, 331, 686, 1323, 2351, 2636, 2827, 3536, 3871, 5066]);
}

#[test]
fn pinned_jobs_start_in_the_order_of_the_reference() {
    // Two queues tie; a pinned job loses its reservation, or is listed, just as its pool has room; or a
    // holder has room, behind another that is outranked or though none can be kept for it.
    check(Work::Pinned, &[2847, 8943, 9551, 10042, 10121]);
}

#[test]
fn jobs_of_a_limited_group_start_in_the_order_of_the_reference() {
    // A holder is due at once, behind a smaller job that its reservation keeps out.
    check(Work::OfALimitedGroup, &[924, 1964]);
}
