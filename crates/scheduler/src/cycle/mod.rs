//! One pass, from inputs to events. This is the only holder of everything.
//!
//! A pass applies the inputs, looks at the engine, and then runs rounds until nothing is left to do.
//! Each round hands victims' room to their preemptors, admits the arrivals, starts jobs in order,
//! backfills, looks for victims, and lets elastic gangs grow.

mod admit;
mod adopt;
mod backfill;
mod blocked;
mod deadlines;
mod elastic;
mod end;
mod expect;
mod handover;
mod nominate;
mod place;
mod recover;
#[cfg(feature = "journal")]
mod resume;
#[cfg(feature = "journal")]
mod save;
mod schedule;
mod status;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use apportion_engine::{Engine, LeaseId, PoolId, Request};

use self::deadlines::Deadlines;
use self::elastic::Elastic;
#[cfg(feature = "journal")]
pub(crate) use self::resume::Stored;
pub use self::status::{JobState, JobStatus};
use crate::backlog::Backlog;
use crate::cache::{Cache, Settings};
use crate::config::{ConfigError, QueueConfig};
use crate::model::event::Event;
use crate::model::job::{End, Job, JobId};
use crate::model::keys::{ClassKey, JobKey, LimitKey, QueueKey};
use crate::model::metrics::{Recorder, Timed};
use crate::model::options::Options;
use crate::model::rejection::Rejection;
use crate::order;
use crate::preempt::{Displaced, Nominations, Timers};
use crate::reserve::{Reservations, Site};

/// A round that only moves reservations may call for another. So many in a row would be a fault, and
/// must not hang the host: the pools stay marked as changed, and the next pass takes them up.
const IDLE_ROUNDS: usize = 64;

pub(crate) enum Input {
    Submit(JobId, Job),
    End(JobId, End),
    /// These two count only while that attempt of the job runs.
    EndAttempt(JobId, u32, End),
    Confirm(JobId, u32),
    ReleaseMember(JobId, LeaseId),
    /// These two are boxed, so that the usual inputs stay small.
    Adopt(JobId, Box<(Job, Vec<PoolId>)>),
    Resize(JobId, Box<(Request, Vec<PoolId>)>),
    Update(JobId, Job),
    Retry(JobId),
    Protect(JobId, bool),
}

pub(crate) struct Cycle {
    pub(crate) cache: Cache,
    backlog: Backlog,
    reservations: Reservations,
    nominations: Nominations,
    timers: Timers,
    deadlines: Deadlines,
    displaced: Displaced,
    elastic: Elastic,
    /// Jobs that wait for the cluster or their limits to grow, by arrival, and why.
    parked: BTreeMap<(u64, JobKey), Rejection>,
    /// The urgent jobs in the backlog, by arrival.
    urgent: BTreeSet<(u64, JobKey)>,
    agenda: Agenda,
    options: Options,
    pub(crate) recorder: Recorder,
    events: Vec<Event>,
    /// The first class that found no room in the last round.
    head: Option<ClassKey>,
    /// Counts rounds of backfilling, in each of which room only shrinks. Never 0.
    round: u64,
    /// When ranks by past usage were last renewed; `None` before the first pass.
    ranked_at: Option<Duration>,
    #[cfg(feature = "journal")]
    saved: save::Saved,
}

/// What the next round must act on.
#[derive(Default)]
struct Agenda {
    /// Whether there is anything at all.
    is_dirty: bool,
    /// Whether the engine has changed in ways that the copy of the pools lacks.
    must_look: bool,
    has_grown: bool,
    /// Jobs to be checked and put in line.
    arrivals: Vec<(JobKey, JobId)>,
    /// Jobs whose leases may have ended.
    suspects: Vec<(JobKey, JobId)>,
    /// Members' leases that the host has had released, which are not to be reported as lost.
    released: BTreeSet<LeaseId>,
    credited: BTreeSet<LimitKey>,
    /// Where preemptors may count on room that will not come free.
    doubted: BTreeSet<Site>,
    /// Whether the limits or the advance reservations have changed under the preemptors.
    must_recheck: bool,
}

impl Cycle {
    pub(crate) fn new(
        engine: &Engine,
        config: QueueConfig,
        options: Options,
        settings: Settings,
        recorder: Recorder,
    ) -> Result<Self, ConfigError> {
        let rules = order::rules(options.order);
        let cache = Cache::new(engine, config, settings, rules.is_fair())?;
        recorder.show(cache.queues.gauges());
        let (reservations, nominations, timers, displaced, elastic, parked, urgent, events) =
            Default::default();
        Ok(Self {
            cache,
            backlog: Backlog::new(rules),
            reservations,
            nominations,
            timers,
            deadlines: Deadlines::default(),
            displaced,
            elastic,
            parked,
            urgent,
            agenda: Agenda { is_dirty: true, ..Agenda::default() },
            options,
            recorder,
            events,
            head: None,
            round: 1,
            ranked_at: None,
            #[cfg(feature = "journal")]
            saved: Default::default(),
        })
    }

    pub(crate) fn pass(
        &mut self,
        now: Duration,
        inputs: impl Iterator<Item = Input>,
    ) -> Vec<Event> {
        let began = self.recorder.begin();
        self.set_clock(now);
        let queues = self.cache.queues.len();
        let burst = inputs.size_hint().1.unwrap_or(0).saturating_sub(self.cache.jobs.len());
        self.cache.jobs.reserve(burst);
        self.agenda.arrivals.reserve(burst);
        self.events.reserve(burst);
        inputs.for_each(|input| self.apply(input));
        self.take_in_resources();
        if self.cache.shrink() {
            self.rebuild();
        }
        self.check_deadlines();
        self.observe();
        if self.agenda.is_dirty {
            self.cache.active_at = self.cache.now();
        }
        self.agenda.is_dirty |= self.reservations.advance(&mut self.cache, &mut self.backlog);
        self.run_rounds();
        if self.cache.queues.len() != queues {
            self.recorder.show(self.cache.queues.gauges());
        }
        self.recorder.end(Timed::Pass, began);
        std::mem::take(&mut self.events)
    }

    fn apply(&mut self, input: Input) {
        match input {
            Input::Submit(id, job) => self.submit(id, job),
            Input::Adopt(id, running) => self.adopt(id, running.0, &running.1),
            Input::End(id, end) => self.with_job(id, |this, job| this.end(job, end)),
            Input::EndAttempt(id, attempt, end) => {
                self.with_attempt(id, attempt, |this, job| this.end(job, end))
            }
            Input::Confirm(id, attempt) => self.with_attempt(id, attempt, Self::confirm),
            Input::ReleaseMember(id, lease) => {
                self.with_job(id, |this, job| this.release_member(job, lease))
            }
            Input::Resize(id, to) => self.with_job(id, |this, job| this.resize(job, to.0, &to.1)),
            Input::Update(id, new) => self.with_job(id, |this, job| this.update(job, new)),
            Input::Retry(id) => self.with_job(id, Self::retry),
            Input::Protect(id, is_on) => self.with_job(id, |this, job| this.protect(job, is_on)),
        }
    }

    fn with_job(&mut self, id: JobId, act: impl FnOnce(&mut Self, JobKey)) {
        if let Some(job) = self.cache.jobs.find(id) {
            act(self, job);
        }
    }

    fn with_attempt(&mut self, id: JobId, attempt: u32, act: impl FnOnce(&mut Self, JobKey)) {
        self.with_job(id, |this, job| {
            let record = &this.cache.jobs[job];
            if record.run.is_some()
                && record.attempt == attempt
                && this.nominations.answer_of(job).is_none()
            {
                act(this, job);
            }
        });
    }

    fn run_rounds(&mut self) {
        let mut idle = 0;
        while std::mem::take(&mut self.agenda.is_dirty)
            | self.timers.next_due().is_some_and(|due| due <= self.cache.now())
            && idle < IDLE_ROUNDS
        {
            let events = self.events.len();
            self.run_round();
            idle = if self.events.len() == events { idle + 1 } else { 0 };
        }
        debug_assert!(idle < IDLE_ROUNDS, "the reservations do not settle");
    }

    fn run_round(&mut self) {
        self.hand_over_all();
        if self.agenda.must_look {
            self.observe();
        }
        let mut arrivals = std::mem::take(&mut self.agenda.arrivals);
        self.admit_all(&arrivals);
        self.schedule();
        self.preempt(&arrivals);
        self.grow();
        // Those two plan reservations, which may give up room.
        self.agenda.is_dirty |= !self.cache.cluster.changed().is_empty();
        if self.agenda.arrivals.is_empty() && arrivals.capacity() <= 1024 {
            arrivals.clear();
            self.agenda.arrivals = arrivals;
        }
    }

    pub(crate) fn next_due(&self, has_input: bool) -> Option<Duration> {
        let now = self.cache.now();
        if has_input || self.agenda.is_dirty || !self.events.is_empty() {
            return Some(now);
        }
        let wants_room = self.cache.queues[QueueKey::ROOT].waiting > 0 || self.elastic.wants_room();
        let poll =
            (wants_room && self.cache.is_shared()).then(|| now.saturating_add(self.options.poll));
        [poll, self.timers.next_due(), self.deadlines.next_due(), self.reservations.next_due()]
            .into_iter()
            .flatten()
            .min()
    }

    fn set_clock(&mut self, now: Duration) {
        self.cache.advance(now);
        let now = self.cache.now();
        match self.ranked_at {
            // The estimates of recovered jobs count from the first pass, which first tells the time.
            None if self.cache.jobs.len() > 0 => {
                self.cache.restart_clocks();
                self.rebuild();
            }
            None => {}
            Some(last) if self.cache.queues.step().is_some_and(|step| now - last > step) => {
                self.backlog.touch_lines()
            }
            Some(_) => return,
        }
        self.ranked_at = Some(now);
    }

    /// Acts on what has changed in the engine.
    fn observe(&mut self) {
        let changes = self.cache.look();
        let Self { cache, agenda, .. } = self;
        agenda.must_look = false;
        agenda.is_dirty |= changes.is_revised || !cache.cluster.changed().is_empty();
        agenda.has_grown |= changes.is_reshaped || !changes.freed.is_empty();
        let mut suspects = std::mem::take(&mut agenda.suspects);
        let with_id = |job| (job, cache.jobs[job].id);
        match changes.has_evictions {
            true => suspects.extend(cache.jobs.iter().map(|(job, _)| with_id(job))),
            false => suspects
                .extend(changes.freed.iter().flat_map(|&pool| cache.jobs.on(pool)).map(with_id)),
        }
        // A large gang is suspected once for each of its pools, and checking it takes as long again.
        let mut checked = BTreeSet::new();
        suspects.retain(|&suspect| checked.insert(suspect));
        suspects.into_iter().for_each(|(job, id)| self.check_leases(job, id));
        self.agenda.released.clear();
        if changes.is_narrowed {
            self.recheck_waiting();
        }
        if std::mem::take(&mut self.agenda.must_recheck) || changes.is_narrowed {
            self.recheck_nominations();
        }
        let Self { cache, backlog, reservations, .. } = self;
        if changes.is_reshaped {
            backlog.touch_all(cache, changes.is_wider);
            reservations.reshape(cache, backlog, changes.is_wider);
        } else if !changes.freed.is_empty() {
            // Finding that a class is still unreservable takes a whole forecast, so they get turns.
            reservations
                .retry_unreservable(backlog, if cache.is_shared() { 1 } else { usize::MAX });
        }
        for at in 0..if reservations.table().is_empty() { 0 } else { cache.cluster.changed().len() }
        {
            reservations.disturb(cache, cache.cluster.changed()[at]);
        }
        if changes.is_reshaped || changes.is_revised {
            self.unpark();
        }
    }
}
