//! Finding victims for the jobs that are due, and asking those to stop.

use std::sync::Arc;

use super::Cycle;
use super::deadlines::Awaited;
use crate::model::event::Event;
use crate::model::job::JobId;
use crate::model::keys::{ClassKey, JobKey};
use crate::model::metrics::{Counted, Timed};
use crate::preempt::{Nomination, VictimSearch, View};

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
        let (mut due, is_sweep) = timers.take_due(cache, backlog, &may_shrink);
        let mut search = VictimSearch::new(is_on);
        search.put_outermost_first(cache, backlog, &mut due);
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
        let pools = nomination.pools.clone();
        let added =
            self.nominations.add(&mut self.cache, self.reservations.table_mut(), nomination);
        self.displaced.record(&self.cache, added);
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
}
