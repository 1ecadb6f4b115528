//! From asking victims to stop to starting the preemptor in their room.

use std::sync::Arc;

use apportion_engine::LeaseId;

use super::Cycle;
use super::deadlines::Awaited;
use crate::model::event::Event;
use crate::model::job::JobId;
use crate::model::keys::{ClassKey, JobKey};
use crate::model::metrics::{Counted, Timed};
use crate::model::units;
use crate::preempt::{Nomination, Rivals, VictimSearch, View};
use crate::reserve::Passing;

impl Cycle {
    /// Starts the timers of the `arrivals` that still wait, and finds victims for the jobs that are due.
    pub(super) fn preempt(&mut self, arrivals: &[(JobKey, JobId)]) {
        let Self { cache, backlog, timers, .. } = self;
        let is_on = backlog.rules().is_fair() && cache.queues.has_preemption();
        if is_on && !backlog.is_empty() {
            arrivals
                .iter()
                .filter(|it| backlog.class_of(it.0).is_some())
                .for_each(|it| timers.start(cache, it.0));
        }
        // Whoever is first in line may take back what elastic gangs have grown by.
        let firsts =
            self.elastic.has_members().then(|| self.reservations.holders().chain(self.head));
        let mut may_shrink: Vec<_> =
            firsts.into_iter().flatten().filter(|&it| backlog.first_of(it).is_some()).collect();
        may_shrink.sort_unstable();
        let (due, is_sweep) = timers.take_due(cache, backlog, &may_shrink);
        let mut search = VictimSearch::new(is_on);
        for class in due {
            let is_first = may_shrink.binary_search(&class).is_ok();
            while let Some(nomination) = self.find_victims(&mut search, class, is_first) {
                self.nominate(nomination);
                // The next in line should not have to wait for the next sweep.
                self.timers.sweep_at((is_first && is_sweep).then_some(self.cache.now()));
            }
        }
        self.timers.sweep_at(search.matures());
    }

    fn find_victims(
        &mut self,
        search: &mut VictimSearch,
        class: ClassKey,
        is_first: bool,
    ) -> Option<Nomination> {
        let may_preempt = |&job: &JobKey| !self.cache.jobs[job].details.never_preempts;
        let job = self.backlog.first_of(class).filter(may_preempt)?;
        let due = self.timers.due_from(&self.cache, job);
        if due > self.cache.now() {
            self.timers.sweep_at(is_first.then_some(due));
            return None;
        }
        (is_first || search.is_entitled(&self.cache, job)).then_some(())?;
        if self.reservations.needs_planning(Some(class)) {
            self.reservations.plan_all(&mut self.cache, &mut self.backlog);
        }
        let Self { cache, backlog, reservations, nominations, displaced, .. } = &*self;
        let began = self.recorder.begin();
        let view = View { cache, backlog, reservations, nominations, displaced };
        let nomination = search.nominate(&view, class);
        self.recorder.end(Timed::Preemption, began);
        nomination
    }

    fn nominate(&mut self, nomination: Nomination) {
        let job = nomination.preemptor;
        self.leave_line(job);
        self.ask_to_stop(&nomination, &nomination.victims);
        for &victim in &nomination.victims {
            self.await_from_now(victim, Awaited::Answer);
            if self.cache.jobs[victim].gang.is_none() {
                self.recorder.count(Counted::Preempted);
            }
        }
        self.displaced.record(&self.cache, &nomination);
        let pools = nomination.pools.clone();
        self.nominations.add(&mut self.cache, self.reservations.table_mut(), nomination);
        self.disturb(pools);
        self.backlog.touch(&self.cache, self.cache.jobs[job].home);
        self.agenda.is_dirty = true;
    }

    pub(super) fn ask_to_stop(&mut self, nomination: &Nomination, victims: &[JobKey]) {
        let (asker, pools) =
            (self.cache.jobs[nomination.preemptor].id, Arc::from(&nomination.pools[..]));
        self.events.extend(victims.iter().map(|&victim| &self.cache.jobs[victim]).map(|victim| {
            let (job, key, attempt) = (victim.id, victim.key(), victim.attempt);
            match victim.gang.and(victim.leases().first()) {
                Some(&member) => Event::Shrink { job, key, member, asker },
                None => Event::Preempt { job, key, asker, pools: Arc::clone(&pools), attempt },
            }
        }));
    }

    pub(super) fn protect(&mut self, job: JobKey, is_protected: bool) {
        self.cache.jobs.set_protected(job, is_protected);
        self.agenda.is_dirty = true;
        let members = self.elastic.members(job).filter_map(|lease| self.elastic.member(job, lease));
        for victim in members.chain([job]).filter(|_| is_protected).collect::<Vec<_>>() {
            if let Some(preemptor) = self.nominations.waiting_for(victim) {
                self.readmit(preemptor);
            }
        }
    }

    /// Starts each preemptor that can start, and calls off the nominations that have failed.
    pub(super) fn hand_over_all(&mut self) {
        if self.nominations.is_empty() {
            return;
        }
        let mut waiting = self.nominations.ready();
        let count = waiting.len();
        waiting.retain(|&job| !self.hand_over(job, true));
        let has_started = waiting.len() < count;
        if self.agenda.has_grown && !has_started {
            let mut refused = None;
            for job in self.nominations.unready().collect::<Vec<_>>() {
                let shape = &self.cache.jobs[job].shape;
                let (id, may_fit) =
                    (Some(shape.id), units::fits(&shape.total, self.cache.cluster.free()));
                let is_free = self.nominations.get(job).is_some_and(|it| !it.needs_victims);
                if may_fit && is_free && id != refused && !self.hand_over(job, false) {
                    refused = id;
                }
            }
        }
        if !has_started {
            self.resolve(&waiting);
        }
    }

    /// Deals with one of the preemptors that cannot start, though their own victims have stopped.
    fn resolve(&mut self, waiting: &[JobKey]) {
        let Self { cache, nominations, .. } = &*self;
        let victims = |job| nominations.get(job).map_or(&[][..], |it| &it.victims);
        // Each of several may need what another's victims hold.
        let may_be_deadlocked = |&&job: &&JobKey| {
            waiting.len() > 1
                && !victims(job).is_empty()
                && !self.awaits(job, |other| nominations.waiting_for(other).is_some())
        };
        let has_failed = |&&job: &&JobKey| {
            !self.awaits(job, |it| !cache.jobs[it].is_staying() && !victims(job).contains(&it))
        };
        if let Some(&job) = waiting.iter().find(may_be_deadlocked) {
            self.release_victims(victims(job).to_vec());
        } else if let Some(&job) = waiting.iter().find(has_failed) {
            self.timers.back_off(job, self.cache.now());
            self.readmit(job);
        }
    }

    /// Whether a preemptor may be counting on room that another's victims have yet to leave: under a limit,
    /// or where a job on its pools `is_leaving`.
    fn awaits(&self, job: JobKey, is_leaving: impl Fn(JobKey) -> bool) -> bool {
        let Some(Nomination { pools, .. }) = self.nominations.get(job) else { return true };
        let mut there = pools.iter().flat_map(|pool| self.cache.jobs.on(pool.index()));
        self.nominations.unready().next().is_some()
            && (!self.cache.limits_of(job).is_empty() || there.any(is_leaving))
    }

    /// Ends the leases of victims that have stopped. The table still keeps their room for the preemptor.
    fn release_victims(&mut self, victims: Vec<JobKey>) {
        for victim in victims {
            let table = self.reservations.table_mut();
            if let Some(end) = self.nominations.lose(&mut self.cache, table, victim) {
                let is_released = self.release(victim);
                self.finish(victim, end, is_released);
            }
        }
    }

    /// Grants a preemptor its own pools, if it `is_ready`; or else any room that has come free meanwhile.
    fn hand_over(&mut self, job: JobKey, is_ready: bool) -> bool {
        let Self { cache, backlog, reservations, nominations, .. } = &*self;
        let Some(Nomination { pools, victims, .. }) = nominations.get(job) else { return false };
        let stopped = victims.iter().filter(|&&victim| nominations.answer_of(victim).is_some());
        let leases = stopped.flat_map(|&victim| cache.jobs[victim].leases()).copied();
        let mut leases: Vec<_> = leases.filter(|&lease| cache.engine.is_live(lease)).collect();
        leases.sort_unstable();
        let (claim, access) = (
            cache.claim(job).evicting(&leases),
            reservations.access(cache, backlog, job, Passing::Everybody),
        );
        let rivals = Rivals { cache, nominations, table: reservations.table(), job };
        let own = || {
            let claim = claim.on_each(pools);
            let other = rivals.make_way(claim, pools);
            let other = other.as_ref().map(|it| cache.claim_for(job, it).evicting(&leases));
            cache.grant(job, other.unwrap_or(claim)).ok()
        };
        // `access` sees neither ids and devices, nor who counts on what these victims leave over.
        let is_contested = |pool| match leases.is_empty() {
            true => rivals.clashing_on(pool).next().is_some(),
            false => rivals.all_on(pool).next().is_some(),
        };
        let is_open = |pool| access.allows(pool) && !is_contested(pool);
        let grant =
            is_ready.then(own).flatten().or_else(|| cache.grant(job, claim.only(&is_open)).ok());
        let Some(grant) = grant.filter(|it| it.first.is_new()) else { return false };
        self.cache.cluster.count_evictions(leases.len());
        self.conclude(job, &leases);
        self.disturb(grant.pools());
        self.start(job, grant);
        true
    }

    /// Ends a nomination. `evicted` are the leases that the preemptor's grant has ended, in order.
    pub(super) fn conclude(&mut self, job: JobKey, evicted: &[LeaseId]) {
        let victims = self.nominations.remove(&mut self.cache, self.reservations.table_mut(), job);
        self.agenda.credited.extend(self.cache.limits_of(job));
        self.backlog.touch(&self.cache, self.cache.jobs[job].home);
        self.reservations.retry_unreservable(&mut self.backlog, usize::MAX);
        (self.agenda.is_dirty, self.agenda.must_look) = (true, true);
        for (victim, answer) in victims {
            self.deadlines.cancel(victim, Awaited::Answer);
            let record = &self.cache.jobs[victim];
            match answer {
                Some(end) => {
                    let is_evicted =
                        record.leases().iter().all(|it| evicted.binary_search(it).is_ok());
                    let is_released = is_evicted || self.release(victim);
                    self.finish(victim, end, is_released);
                }
                None if record.gang.is_none() => {
                    self.events.push(Event::Reprieved { job: record.id, key: record.key() })
                }
                None => {}
            }
        }
    }
}
