//! What the scheduler knows of the pools, the queues and the jobs. Its methods keep the three in
//! agreement, and it decides nothing.

mod cluster;
mod jobs;
mod queues;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use apportion_engine::{
    Claim, Engine, Kind, LeaseId, LeaseInfo, Placement, PoolId, QueueId, Refusal, Request,
};

pub(crate) use self::cluster::{Changes, Cluster, Reach};
use self::jobs::{DeviceUse, Leases, Run, Shapes};
pub(crate) use self::jobs::{
    Ending, Granted, Home, Jobs, Part, Pools, Record, Schedule, Shape, pools_of,
};
#[cfg(feature = "journal")]
pub(crate) use self::queues::PastUsage;
pub use self::queues::QueueStatus;
pub(crate) use self::queues::{Accounts, Queues, Settings};
use crate::config::{ConfigError, QueueConfig, path};
use crate::model::filter::SharedFilter;
use crate::model::job::{Details, JobId};
use crate::model::keys::{JobKey, LimitKey, QueueKey};
use crate::model::rejection::Rejection;
use crate::model::units::{self, Shift, Units};

pub(crate) struct Cache {
    pub(crate) engine: Engine,
    pub(crate) cluster: Cluster,
    pub(crate) queues: Queues,
    pub(crate) accounts: Accounts,
    pub(crate) jobs: Jobs,
    shapes: Shapes,
    config: QueueConfig,
    settings: Settings,
    /// Whether the order tells one app from another.
    ranks_apps: bool,
    now: Duration,
    /// When the last pass was that had any input, or found the pools changed.
    pub(crate) active_at: Duration,
    /// Counts arrivals and starts. It orders them where times are equal.
    ticks: u64,
}

impl Cache {
    pub(crate) fn new(
        engine: &Engine,
        config: QueueConfig,
        settings: Settings,
        ranks_apps: bool,
    ) -> Result<Self, ConfigError> {
        let (schema, now) = (engine.schema(), Duration::ZERO);
        let mut queues = Queues::install(engine, schema, &config, settings.clone(), None, now)?;
        let cluster = Cluster::new(schema);
        queues.set_capacity(cluster.capacity(), now);
        let (engine, (accounts, jobs, shapes, ticks)) = (engine.clone(), Default::default());
        Ok(Self {
            engine,
            cluster,
            queues,
            accounts,
            jobs,
            shapes,
            config,
            settings,
            ranks_apps,
            now,
            active_at: now,
            ticks,
        })
    }

    pub(crate) fn now(&self) -> Duration {
        self.now
    }

    pub(crate) fn advance(&mut self, now: Duration) {
        self.now = self.now.max(now);
    }

    /// Has the jobs that were adopted before the time was known begin now.
    pub(crate) fn restart_clocks(&mut self) {
        self.queues.clear(Duration::ZERO);
        self.accounts.clear(Duration::ZERO);
        self.jobs.restart_clocks(self.now);
    }

    pub(crate) fn ticks(&self) -> u64 {
        self.ticks
    }

    /// Has whatever arrives or starts from now on come after `ticks`.
    #[cfg(feature = "journal")]
    pub(crate) fn skip_to(&mut self, ticks: u64) {
        self.ticks = self.ticks.max(ticks);
    }

    fn tick(&mut self) -> u64 {
        self.ticks += 1;
        self.ticks
    }

    pub(crate) fn look(&mut self) -> Changes {
        let changes = self.cluster.look(&self.engine, &self.queues[QueueKey::ROOT].used);
        if changes.is_reshaped {
            self.queues.set_capacity(self.cluster.capacity(), self.now);
        }
        changes
    }

    /// Whether the engine's other users hold leases.
    pub(crate) fn is_shared(&self) -> bool {
        *self.queues[QueueKey::ROOT].used != *self.cluster.used()
    }

    /// Replaces the queues, and takes in any resources that were added. The jobs are then counted
    /// under the old tree, until a [`recount`](Self::recount).
    pub(crate) fn install(&mut self, config: QueueConfig) -> Result<(), ConfigError> {
        let (schema, settings) = (self.engine.schema(), self.settings.clone());
        self.queues =
            Queues::install(&self.engine, schema, &config, settings, Some(&self.queues), self.now)?;
        if schema.len() > self.cluster.schema().len() {
            self.cluster.widen(schema);
        }
        self.queues.set_capacity(self.cluster.capacity(), self.now);
        self.config = config;
        Ok(())
    }

    /// The configuration, if the engine has more resources than when it was installed.
    pub(crate) fn outdated_config(&self) -> Option<QueueConfig> {
        let schema = self.engine.schema();
        (schema.len() > self.cluster.schema().len()).then(|| self.config.rounded_for(schema))
    }

    /// Gives back memory if most jobs have left. Returns whether a `recount` would free much more.
    pub(crate) fn shrink(&mut self) -> bool {
        if self.jobs.shrink() {
            self.shapes.sweep(&mut self.cluster);
        }
        self.accounts.len() > 4096 + 4 * (self.jobs.len() + self.queues.len())
    }

    /// Counts every job afresh, with no promises and no victims. Returns those that wait, by arrival.
    pub(crate) fn recount(&mut self) -> Vec<JobKey> {
        self.queues.clear(self.now);
        self.accounts.clear(self.now);
        let mut jobs: Vec<_> =
            self.jobs.iter().map(|(job, record)| (record.arrival, job)).collect();
        jobs.sort_unstable();
        for &(arrival, job) in &jobs {
            let (details, gang) = (Arc::clone(&self.jobs[job].details), self.jobs[job].gang);
            let home = self.find_home(&details, arrival, true).expect("the root always exists");
            self.jobs.set_home(job, home);
            self.queues.update(home.leaf, self.now, |it| it.waiting += usize::from(gang.is_none()));
            if self.jobs[job].run.is_some() {
                self.count_running(job);
            }
        }
        self.queues.take_created();
        jobs.into_iter().map(|(_, job)| job).filter(|&job| self.jobs[job].run.is_none()).collect()
    }

    /// A job that `is_known` is never refused. If its queue cannot be created, it goes in the root.
    fn find_home(
        &mut self,
        details: &Details,
        tick: u64,
        is_known: bool,
    ) -> Result<Home, Rejection> {
        let mut open = |details: &Details| {
            self.accounts.open(details, &mut self.queues, &self.engine, is_known, self.now)
        };
        let account = match open(details) {
            Err(_) if is_known => {
                open(&Details { queue: Some(path::ROOT.into()), ..details.clone() })?
            }
            opened => opened?,
        };
        let app = details
            .app
            .as_ref()
            .filter(|_| self.ranks_apps || self.accounts.account(account).counts_apps);
        Ok(self.accounts.join(account, app, tick, self.cluster.capacity().len()))
    }

    /// A queue's path as the engine spells it.
    pub(crate) fn queue_path(&self, queue: QueueId) -> Option<Arc<str>> {
        self.queues
            .path_of(queue)
            .or_else(|| Some(self.engine.snapshot().queue(queue)?.path().into()))
    }

    pub(crate) fn shape(&mut self, request: Request, filter: Option<&SharedFilter>) -> Arc<Shape> {
        self.shapes.of(request, filter, &self.engine, &mut self.cluster)
    }

    /// Adds a waiting job. One that `is_known` runs already, so its queue cannot be refused.
    pub(crate) fn add(
        &mut self,
        id: JobId,
        details: Arc<Details>,
        shape: Arc<Shape>,
        is_known: bool,
    ) -> Result<JobKey, Rejection> {
        let arrival = self.tick();
        let home = self.find_home(&details, arrival, is_known)?;
        self.queues.update(home.leaf, self.now, |queue| queue.waiting += 1);
        Ok(self.jobs.insert(Record {
            id,
            details,
            shape,
            arrival,
            since: self.now,
            home,
            gang: None,
            is_protected: false,
            attempt: 0,
            run: None,
        }))
    }

    /// Adds one more member of an elastic gang, which is to end when the gang does.
    pub(crate) fn add_member(&mut self, gang: JobKey, shape: Arc<Shape>) -> JobKey {
        let (arrival, record) = (self.tick(), &self.jobs[gang]);
        let estimate =
            record.end().map(|end| end.saturating_sub(self.now)).filter(|it| !it.is_zero());
        let details = Arc::new(Details { estimate, ..Details::clone(&record.details) });
        let app = details.app.as_ref().filter(|_| record.home.app.is_some());
        let home =
            self.accounts.join(record.home.account, app, arrival, self.cluster.capacity().len());
        let (id, attempt) = (record.id, record.attempt);
        let (since, gang, is_protected) = (self.now, Some(gang), false);
        self.jobs.insert(Record {
            id,
            details,
            shape,
            arrival,
            since,
            home,
            gang,
            is_protected,
            attempt,
            run: None,
        })
    }

    /// Forgets a job that does not run.
    pub(crate) fn remove(&mut self, job: JobKey) -> Record {
        let record = self.jobs.remove(job);
        if record.gang.is_none() {
            self.queues.update(record.home.leaf, self.now, |queue| queue.waiting -= 1);
        }
        self.accounts.leave(record.home);
        record
    }

    /// Runs a waiting job under what the scheduler has just been granted.
    pub(crate) fn start(&mut self, job: JobKey, granted: &Granted) {
        let mut leases = Leases::from_buf([granted.first.id()]);
        granted.others.iter().for_each(|it| leases.push(it.id()));
        let (pools, placements) = (granted.pools(), granted.iter().flat_map(|it| it.placements()));
        for (pool, amounts) in self.jobs[job].shape.on(&pools) {
            self.cluster.take(pool, amounts);
        }
        self.run(job, leases, pools, placements, self.now);
        let record = &self.jobs[job];
        for &DeviceUse { pool, lane, mask, share } in record.run.iter().flat_map(|run| &run.devices)
        {
            self.cluster.take_devices(pool, lane, mask, share);
        }
    }

    /// Runs a job under leases that the next look will see, in place of any that it had.
    pub(crate) fn adopt(&mut self, job: JobKey, leases: &[LeaseInfo], request: Option<Request>) {
        let Record { since, shape, .. } = &self.jobs[job];
        let (since, growth) = (*since, shape.growth.clone());
        self.stop(job, false);
        let mut shape = Shape::of_leases(leases, request);
        shape.growth = growth;
        self.jobs.set_shape(job, Arc::new(shape));
        let placements = leases.iter().flat_map(LeaseInfo::placements);
        let pools = placements.clone().map(Placement::pool).collect();
        self.run(job, leases.iter().map(LeaseInfo::id).collect(), pools, placements, since);
    }

    #[inline]
    fn run<'a>(
        &mut self,
        job: JobKey,
        leases: Leases,
        pools: Pools,
        placements: impl Iterator<Item = &'a Placement> + Clone,
        since: Duration,
    ) {
        let tick = self.tick();
        let (shape, mut devices) = (&self.jobs[job].shape, Vec::new());
        if !shape.is_simple {
            for resource in
                self.cluster.schema().resources().filter(|it| it.kind() == Kind::Devices)
            {
                let members = placements.clone().zip(shape.on(&pools));
                devices.extend(
                    members.filter_map(|(it, (_, units))| DeviceUse::of(resource, it, units)),
                );
            }
        }
        self.jobs.start(
            job,
            Run { leases, pools, devices: devices.into(), tick, is_victim: false },
            since,
        );
        self.count_running(job);
    }

    /// Moves a job from those that wait to those that run.
    #[inline]
    fn count_running(&mut self, job: JobKey) {
        let record = &self.jobs[job];
        let tick = record.run.as_ref().map_or(0, |run| run.tick);
        self.queues.update(record.home.leaf, self.now, |queue| queue.add(record, tick));
        let turn = self.queues[record.home.leaf].shares_between_apps().then_some(tick);
        self.accounts.start(job, record, turn, self.queues.measure(), self.now);
    }

    /// Makes a running job a waiting one. `is_released` says that the scheduler itself ended the lease.
    pub(crate) fn stop(&mut self, job: JobKey, is_released: bool) {
        let record = &self.jobs[job];
        if record.run.is_none() {
            return;
        }
        for (pool, amounts) in record.holdings().filter(|_| is_released) {
            self.cluster.give_back(pool, amounts);
        }
        self.queues.update(record.home.leaf, self.now, |queue| queue.remove(record));
        self.accounts.stop(job, record, self.queues.measure(), self.now);
        self.jobs.stop(job, self.now);
    }

    /// Gives a job that is not in line the shape of its request and its filter. False if it has no request.
    pub(crate) fn restore_shape(&mut self, job: JobKey) -> bool {
        let Record { shape, details, .. } = &self.jobs[job];
        let Some(request) = shape.whole_request().cloned() else { return false };
        let filter = SharedFilter::avoiding(&details.avoided, details.filter.as_ref());
        if shape.id == 0 || shape.filter() != filter.as_ref() {
            let shape = self.shape(request, filter.as_ref());
            self.jobs.set_shape(job, shape);
        }
        true
    }

    /// Counts a preemptor against its queues and limits, as if it ran already.
    pub(crate) fn promise(&mut self, job: JobKey) {
        let record = &self.jobs[job];
        self.queues.update(record.home.leaf, self.now, |it| {
            units::add(&mut it.promised, &record.shape.total)
        });
        self.accounts.charge(record);
    }

    pub(crate) fn withdraw_promise(&mut self, job: JobKey) {
        let record = &self.jobs[job];
        self.queues.update(record.home.leaf, self.now, |it| {
            units::sub(&mut it.promised, &record.shape.total)
        });
        self.accounts.credit(record);
    }

    /// Counts what a running job holds as leaving its queues and limits, or no longer.
    pub(crate) fn set_victim(&mut self, job: JobKey, is_victim: bool) {
        let (record, by): (_, Shift) =
            (&self.jobs[job], if is_victim { units::add } else { units::sub });
        self.queues
            .update(record.home.leaf, self.now, |it| by(&mut it.leaving, &record.shape.total));
        self.accounts.shift_leaving(record, by);
        self.jobs.set_victim(job, is_victim);
    }

    #[inline]
    pub(crate) fn limits_of(&self, job: JobKey) -> &[LimitKey] {
        &self.accounts.account(self.jobs[job].home.account).limits
    }

    pub(crate) fn is_short_of(&self, job: JobKey, limit: LimitKey) -> bool {
        !units::fits(&self.accounts.charge_of(&self.jobs[job]), &self.accounts.limit(limit).room())
    }

    /// Whether a job's limits have room for it, whoever that room is kept for.
    #[inline]
    pub(crate) fn is_within_limits(&self, job: JobKey) -> bool {
        self.short_limits(job).next().is_none()
    }

    /// Those of a job's limits that lack room for it.
    #[inline]
    pub(crate) fn short_limits(&self, job: JobKey) -> impl Iterator<Item = LimitKey> {
        self.limits_of(job).iter().copied().filter(move |&limit| self.is_short_of(job, limit))
    }

    /// When a limit should have room for a job, if the estimates say.
    pub(crate) fn when_within(&self, job: JobKey, limit: LimitKey) -> Option<Duration> {
        let (charge, limit) =
            (self.accounts.charge_of(&self.jobs[job]), self.accounts.limit(limit));
        let mut used = limit.used.clone();
        let is_enough = |&(_, job): &(Duration, JobKey)| {
            units::sub(&mut used[1..], &self.jobs[job].shape.total);
            units::fits(&charge, &units::minus(&limit.max, &used))
        };
        limit.endings.from(Duration::ZERO).find(is_enough).map(|(end, _)| end)
    }

    /// False if a pool lacks the amounts or the particulars for a whole job.
    pub(crate) fn may_fit_on(&self, job: JobKey, pool: usize) -> bool {
        let (shape, pool) = (&self.jobs[job].shape, self.cluster.at(pool));
        let may_have = |(key, id)| self.cluster.particulars.may_fit(key, id, &self.engine);
        units::fits(&shape.total, pool.free())
            && shape.particulars.zip(pool.id()).is_none_or(may_have)
    }

    /// Fails if a job could not run even alone.
    pub(crate) fn could_run(&mut self, job: JobKey) -> Result<(), Rejection> {
        let shape = &self.jobs[job].shape;
        for &limit in self.limits_of(job) {
            self.accounts.limit(limit).could_take(&shape.total, self.cluster.schema())?;
        }
        shape.could_fit(&self.engine, &mut self.cluster)
    }

    /// The leases of some of the jobs on `pools`, in order.
    pub(crate) fn leases_on(
        &self,
        pools: &[PoolId],
        wanted: impl Fn(&Record) -> bool,
    ) -> Vec<LeaseId> {
        let distinct: BTreeSet<_> = pools.iter().map(|pool| pool.index()).collect();
        let jobs =
            distinct.into_iter().flat_map(|pool| self.jobs.on(pool)).map(|job| &self.jobs[job]);
        let mut leases: Vec<_> =
            jobs.filter(|job| wanted(job)).flat_map(Record::leases).copied().collect();
        leases.sort_unstable();
        leases.dedup();
        leases
    }

    /// What a running job holds on each of its pools, in the lanes of `Pool::free_by_device`.
    pub(crate) fn footprints(&self, job: JobKey) -> BTreeMap<usize, Units> {
        let (record, mut all) = (&self.jobs[job], BTreeMap::new());
        for (id, amounts) in record.holdings().filter(|(id, _)| self.cluster.pool(*id).is_some()) {
            units::accumulate(all.entry(id.index()).or_default(), amounts);
        }
        for &DeviceUse { pool: id, lane, mask, share } in
            record.run.iter().flat_map(|run| &run.devices)
        {
            let Some((pool, held)) = self.cluster.pool(id).zip(all.get_mut(&id.index())) else {
                continue;
            };
            let lanes = pool.device_lanes(lane);
            held.resize(held.len().max(lanes.end), 0);
            let working = mask & !pool.disabled(lane);
            lanes
                .enumerate()
                .filter(|(device, _)| working >> device & 1 != 0)
                .for_each(|(_, it)| held[it] += share);
        }
        all
    }

    /// What adopted work holds of each of a pool's devices beyond the whole, in the same lanes.
    pub(crate) fn device_excess(&self, index: usize) -> Units {
        let (pool, jobs) =
            (self.cluster.at(index), || self.jobs.on(index).map(|it| &self.jobs[it]));
        // Only a job that was adopted has a shape with no id.
        if jobs().all(|job| job.shape.id != 0) {
            return Units::new();
        }
        let mut held = units::zeros(pool.free_by_device().len());
        let uses = jobs().flat_map(|job| &job.run).flat_map(|run| &run.devices);
        for &DeviceUse { lane, mask, share, .. } in uses.filter(|it| Some(it.pool) == pool.id()) {
            let own = pool.device_lanes(lane).enumerate().filter(|it| mask >> it.0 & 1 != 0);
            own.for_each(|(_, it)| held[it] += share);
        }
        held.iter().map(|it| it.saturating_sub(units::WHOLE_DEVICE)).collect()
    }

    /// A claim for a waiting job, with its filter.
    #[inline]
    pub(crate) fn claim(&self, job: JobKey) -> Claim<'_> {
        let shape = &self.jobs[job].shape;
        let request = shape.request.as_ref().expect("a job without one never waits");
        shape.filtered(self.claim_for(job, request))
    }

    /// A claim in a job's queue and under its key.
    #[inline]
    pub(crate) fn claim_for<'a>(&'a self, job: JobKey, request: &'a Request) -> Claim<'a> {
        let Record { home, details, gang, .. } = &self.jobs[job];
        let claim = self.engine.claim(request);
        let claim = self.queues[home.leaf].engine_id.into_iter().fold(claim, Claim::queue);
        let key = details.key.as_deref().filter(|_| gang.is_none() && !details.is_separate);
        key.into_iter().fold(claim, Claim::key)
    }

    /// Tries a job's claim, for one lease or for one a member.
    #[inline(always)]
    pub(crate) fn grant(&self, job: JobKey, claim: Claim<'_>) -> Result<Granted, Refusal> {
        let Record { details, shape, .. } = &self.jobs[job];
        if details.is_separate && shape.members > 1 {
            let mut others = claim.try_grant_each()?;
            return Ok(Granted { first: others.remove(0), others });
        }
        claim.try_grant().map(|first| Granted { first, others: Vec::new() })
    }
}

#[cfg(feature = "journal")]
impl Cache {
    /// Those that have gone are left out.
    pub(crate) fn pool_names(&self, pools: impl IntoIterator<Item = usize>) -> Vec<String> {
        pools
            .into_iter()
            .filter_map(|pool| self.engine.pool_name(self.cluster.at(pool).id()?))
            .collect()
    }

    /// Without its queue: the job names the same one, which a new scheduler may have yet to create.
    pub(crate) fn terms_of(&self, request: &Request) -> Option<Vec<apportion_engine::Term>> {
        let mut terms = self.engine.terms_of(request).ok()?;
        terms.retain(|it| !matches!(it, apportion_engine::Term::Queue(_)));
        Some(terms)
    }

    /// In order. Those that have gone are left out.
    pub(crate) fn pools_named(&self, names: &[String]) -> Vec<usize> {
        let ids = names.iter().filter_map(|name| self.engine.pool_id(name));
        let known: BTreeSet<_> =
            ids.filter(|&it| self.cluster.pool(it).is_some()).map(|it| it.index()).collect();
        known.into_iter().collect()
    }
}
