//! Starting preemptors in their victims' room, and calling off the nominations that fail.

use std::iter::repeat_n;

use apportion_engine::{LeaseId, PoolId};

use super::Cycle;
use super::deadlines::Awaited;
use crate::cache::Granted;
use crate::model::event::Event;
use crate::model::job::End;
use crate::model::keys::JobKey;
use crate::model::units;
use crate::preempt::{Moves, Rivals};
use crate::reserve::{Passing, Site};

impl Cycle {
    /// Starts each preemptor that can start.
    pub(super) fn hand_over_all(&mut self) {
        self.call_off_misfits();
        if self.nominations.is_empty() {
            return;
        }
        let mut waiting = self.nominations.ready();
        let count = waiting.len();
        waiting.retain(|&job| !self.hand_over(job, &[]));
        if waiting.len() < count {
            return;
        }
        if self.agenda.has_grown {
            self.start_in_freed_room();
            self.call_off_misfits();
        }
        for job in waiting {
            if self.resolve(job) {
                return;
            }
        }
    }

    /// Tries the preemptors that wait for victims which they may no longer need.
    fn start_in_freed_room(&mut self) {
        let mut refused = None;
        for job in self.nominations.unready().collect::<Vec<_>>() {
            let shape = &self.cache.jobs[job].shape;
            let (id, may_fit) =
                (Some(shape.id), units::fits(&shape.total, self.cache.cluster.free()));
            let is_free = self.nominations.get(job).is_some_and(|it| !it.needs_victims);
            if may_fit && is_free && id != refused && !self.hand_over(job, &[]) {
                refused = id;
            }
        }
    }

    /// Calls off the nominations that changed pools, limits or advance reservations have ruled out, so that
    /// their victims need not stop.
    pub(super) fn recheck_nominations(&mut self) {
        for job in self.nominations.iter().map(|it| it.preemptor).collect::<Vec<_>>() {
            if self.cache.could_run(job).is_err() || !self.may_use_its_pools(job) {
                self.readmit(job);
            } else if let Some(nomination) = self.nominations.get(job) {
                let pools = nomination.pools.iter().map(|it| Site::Pool(it.index()));
                let limits = self.cache.limits_of(job).iter().copied().map(Site::Limit);
                self.agenda.doubted.extend(pools.chain(limits));
                self.agenda.is_dirty = true;
            }
        }
    }

    fn may_use_its_pools(&self, job: JobKey) -> bool {
        let Self { cache, backlog, reservations, nominations, .. } = self;
        let access = reservations.access(cache, backlog, job, Passing::Everybody);
        let parts = cache.jobs[job].shape.parts.iter().flat_map(|it| repeat_n(it, it.count));
        nominations.get(job).into_iter().flat_map(|it| &it.pools).zip(parts).all(|(&pool, part)| {
            cache.cluster.pool(pool).is_some()
                && cache.cluster.admits(part.selector, pool.index())
                && !access.is_kept_off(pool.index())
        })
    }

    /// Has the preemptors that count on room which will not come free look for other victims at once.
    fn call_off_misfits(&mut self) {
        while let Some(site) = self.agenda.doubted.pop_first() {
            while let Some(job) =
                self.nominations.misfit(&self.cache, self.reservations.table(), site)
            {
                self.readmit(job);
            }
        }
    }

    /// Starts or calls off a preemptor that its own victims have not made room for, unless it has others'
    /// victims to wait for. Returns whether it did either.
    fn resolve(&mut self, job: JobKey) -> bool {
        let Self { cache, nominations, .. } = &*self;
        let Some(nomination) = nominations.get(job) else { return false };
        let is_own_limit = |limit| cache.limits_of(job).contains(limit);
        let all = nominations.iter().take_while(|_| !cache.limits_of(job).is_empty());
        let under_limits = all.flat_map(|it| it.victims.iter().copied());
        let under_limits = under_limits.filter(|&it| cache.limits_of(it).iter().any(is_own_limit));
        let on_pools = nomination.pools.iter().flat_map(|pool| cache.jobs.on(pool.index()));
        let victims = on_pools.filter(|&it| !cache.jobs[it].is_staying()).chain(under_limits);
        let stopped = victims.map(|it| nominations.answer_of(it).map(|_| it));
        let Some(stopped) = stopped.collect::<Option<Vec<_>>>() else { return false };
        if !self.hand_over(job, &stopped) {
            self.timers.back_off(job, self.cache.now());
            self.readmit(job);
        }
        true
    }

    /// Starts a preemptor in the room of its victims that have stopped, and of some `others`.
    fn hand_over(&mut self, job: JobKey, others: &[JobKey]) -> bool {
        let Self { cache, nominations, .. } = &*self;
        let Some(nomination) = nominations.get(job) else { return false };
        let has_stopped = |victim: &&JobKey| nominations.answer_of(**victim).is_some();
        let stopped = nomination.victims.iter().filter(has_stopped).chain(others);
        let leases = stopped.flat_map(|&victim| cache.jobs[victim].leases()).copied();
        let mut leases: Vec<_> = leases.filter(|&lease| cache.engine.is_live(lease)).collect();
        leases.sort_unstable();
        leases.dedup();
        // Its victims may have been so slow that it would now run into an advance reservation.
        let is_ready =
            nomination.victims.iter().all(|it| has_stopped(&it)) && self.may_use_its_pools(job);
        let granted = is_ready.then(|| self.grant_nominated(job, &leases)).flatten();
        let elsewhere = || Some((self.grant_elsewhere(job, &leases)?, Moves::default()));
        let granted = granted.or_else(elsewhere).filter(|(it, _)| it.first.is_new());
        let Some((granted, moves)) = granted else { return false };
        self.cache.cluster.count_evictions(leases.len());
        self.nominations.reassign(moves);
        self.conclude(job, &leases);
        for &victim in others {
            // The table goes on keeping its room for its own preemptor.
            let table = self.reservations.table_mut();
            if let Some(end) = self.nominations.lose(&mut self.cache, table, victim) {
                self.finish_victim(victim, end, &leases);
            }
        }
        self.disturb(granted.pools());
        self.start(job, granted);
        true
    }

    fn rivals(&self, job: JobKey) -> Rivals<'_> {
        let Self { cache, nominations, reservations, .. } = self;
        Rivals { cache, nominations, table: reservations.table(), job }
    }

    /// Grants a preemptor its pools. It takes whichever devices and ids are free if its rivals can do with
    /// others, since those that it was assigned may still be their victims'.
    fn grant_nominated(&self, job: JobKey, evicted: &[LeaseId]) -> Option<(Granted, Moves)> {
        let (cache, nomination, rivals) =
            (&self.cache, self.nominations.get(job)?, self.rivals(job));
        let claim = cache.claim(job).evicting(evicted).on_each(&nomination.pools);
        let is_contested = nomination.pools.iter().any(|&it| rivals.clash_on(it));
        let shown = if is_contested { claim.dry_run().ok()? } else { Vec::new() };
        let moves = rivals.make_way(&nomination.pools, shown);
        if moves.stuck.is_empty() {
            return Some((cache.grant(job, claim).ok()?, moves));
        }
        let assigned = nomination.as_assigned(cache)?;
        let claim = cache.claim_for(job, &assigned).evicting(evicted);
        Some((cache.grant(job, claim).ok()?, Moves::default()))
    }

    /// Grants a preemptor any room that no other counts on.
    fn grant_elsewhere(&self, job: JobKey, evicted: &[LeaseId]) -> Option<Granted> {
        let Self { cache, backlog, reservations, .. } = self;
        let (access, rivals) =
            (reservations.access(cache, backlog, job, Passing::Everybody), self.rivals(job));
        // `access` sees neither ids and devices, nor who counts on what the evicted leave over.
        let is_contested = |pool: PoolId| match evicted.is_empty() {
            true => rivals.clash_on(pool),
            false => rivals.all_on(pool).next().is_some() || access.meets_advance(pool.index()),
        };
        let is_open = |pool| access.allows(pool) && !is_contested(pool);
        cache.grant(job, cache.claim(job).evicting(evicted).only(&is_open)).ok()
    }

    /// Ends a nomination. `evicted` are the leases that the preemptor's grant has ended, in order.
    pub(super) fn conclude(&mut self, job: JobKey, evicted: &[LeaseId]) {
        let victims = self.nominations.remove(&mut self.cache, self.reservations.table_mut(), job);
        self.agenda.credited.extend(self.cache.limits_of(job));
        self.backlog.touch(&self.cache, self.cache.jobs[job].home);
        self.reservations.retry_unreservable(&mut self.backlog, usize::MAX);
        (self.agenda.is_dirty, self.agenda.must_look) = (true, true);
        for (victim, answer) in victims {
            match answer {
                Some(end) => self.finish_victim(victim, end, evicted),
                None => self.reprieve(victim),
            }
        }
    }

    fn finish_victim(&mut self, victim: JobKey, end: End, evicted: &[LeaseId]) {
        let leases = self.cache.jobs[victim].leases();
        let is_released =
            leases.iter().all(|it| evicted.binary_search(it).is_ok()) || self.release(victim);
        self.finish(victim, end, is_released);
    }

    /// Has the preemptors checked that share a pool or a limit with a running job.
    pub(super) fn doubt(&mut self, job: JobKey) {
        let pools = self.cache.jobs[job].pools().iter();
        let pools = pools.filter(|&&it| self.cache.cluster.pool(it).is_some());
        self.agenda.doubted.extend(pools.map(|it| Site::Pool(it.index())));
        self.agenda.doubted.extend(self.cache.limits_of(job).iter().copied().map(Site::Limit));
    }

    fn reprieve(&mut self, victim: JobKey) {
        self.deadlines.cancel(victim, Awaited::Answer);
        self.doubt(victim);
        let record = &self.cache.jobs[victim];
        if record.gang.is_none() {
            self.events.push(Event::Reprieved { job: record.id, key: record.key() });
        }
    }
}
