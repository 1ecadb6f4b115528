//! Preemption: a view of the cluster goes in, and a [`Nomination`] comes out.
//!
//! `timers` says who looks for victims, `rights` whom they may stop, and `selection` whom they do.

mod assignment;
mod candidates;
mod cover;
mod displaced;
mod nominations;
mod rights;
mod rivals;
mod selection;
mod timers;
mod trial;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::assignment::Moves;
use self::candidates::Candidates;
pub(crate) use self::displaced::Displaced;
pub(crate) use self::nominations::{Nomination, Nominations};
use self::rights::{Rights, Siblings};
pub(crate) use self::rivals::Rivals;
use self::selection::{Selector, Shortlist};
pub(crate) use self::timers::Timers;
use crate::backlog::Backlog;
use crate::cache::{Cache, Record, Shape};
use crate::config::Reclaim;
use crate::model::keys::{AccountKey, ClassKey, JobKey, QueueKey};
use crate::model::units;
use crate::reserve::{Passing, Reservations};

/// So many failures are remembered, to spare the jobs that ask for more from looking.
const FAILURES: usize = 32;

/// What the jobs that look for victims at one instant have in common.
pub(crate) struct VictimSearch {
    is_on: bool,
    siblings: Option<Siblings>,
    /// These are for one leaf, and the shortlist is for one class.
    candidates: Option<(QueueKey, Candidates)>,
    failures: Vec<(AccountKey, i32, Option<Duration>, Arc<Shape>)>,
    shortlist: (ClassKey, Option<Shortlist>),
    matures: Option<Duration>,
}

pub(crate) struct View<'a> {
    pub(crate) cache: &'a Cache,
    pub(crate) backlog: &'a Backlog,
    pub(crate) reservations: &'a Reservations,
    pub(crate) nominations: &'a Nominations,
    pub(crate) displaced: &'a Displaced,
}

impl VictimSearch {
    /// With preemption off, only the members that elastic gangs have grown by are victims.
    pub(crate) fn new(is_on: bool) -> Self {
        let (siblings, candidates, failures, shortlist, matures) = Default::default();
        Self { is_on, siblings, candidates, failures, shortlist, matures }
    }

    /// When a job that was too young to be a victim will be old enough.
    pub(crate) fn matures(&self) -> Option<Duration> {
        self.matures
    }

    /// Whether a job has any right to preempt.
    pub(crate) fn is_entitled(&mut self, cache: &Cache, job: JobKey) -> bool {
        self.rights(cache, &Displaced::default(), job).has_any()
    }

    /// Sorts classes that are in order by leaf. Of the claims to a share, those near the root go first, since
    /// they change how much there is to share further down.
    pub(crate) fn put_outermost_first(
        &mut self,
        cache: &Cache,
        backlog: &Backlog,
        due: &mut [ClassKey],
    ) {
        let mut last = None;
        due.sort_by_cached_key(|&class| {
            let job = backlog.first_of(class)?;
            let leaf = cache.jobs[job].home.leaf;
            if last.is_none_or(|(it, _)| it != leaf) {
                last = Some((leaf, self.rights(cache, &Displaced::default(), job).share_depth()));
            }
            last.map(|(_, depth)| depth)
        });
    }

    fn rights<'a>(
        &mut self,
        cache: &'a Cache,
        displaced: &'a Displaced,
        job: JobKey,
    ) -> Rights<'a> {
        let none = Siblings::default();
        let siblings = match cache.queues[cache.jobs[job].home.leaf].reclaim() {
            Reclaim::Share => self.siblings.get_or_insert_with(|| Siblings::new(cache)),
            _ => &none,
        };
        Rights::new(cache, displaced, job, siblings, self.is_on)
    }

    /// Room for the first job of a class. There may be no victims, if earlier ones leave enough.
    pub(crate) fn nominate(&mut self, view: &View<'_>, class: ClassKey) -> Option<Nomination> {
        let View { cache, backlog, reservations, nominations, displaced } = *view;
        let job = backlog.first_of(class)?;
        let (record, leaf) = (&cache.jobs[job], cache.jobs[job].home.leaf);
        if self.candidates.as_ref().is_none_or(|(of, _)| *of != leaf) {
            (self.candidates, self.failures) = (Some((leaf, Candidates::new(leaf))), Vec::new());
            self.shortlist.1 = None;
        }
        if self.has_failed_for_less(record) {
            return None;
        }
        if self.shortlist.0 != class {
            self.shortlist = (class, None);
        }
        let (rights, is_on) = (self.rights(cache, displaced, job), self.is_on);
        let (_, candidates) = self.candidates.as_mut()?;
        let is_eligible = |victim: JobKey| {
            let Record { gang, home, .. } = &cache.jobs[victim];
            let may_stop = || {
                (home.leaf != leaf || cache.queues[leaf].preempts_by_priority())
                    && !cache.queues.shields(home.leaf)
            };
            cache.jobs[victim].is_staying()
                && !cache.jobs[gang.unwrap_or(victim)].is_protected
                && (gang.is_some() || is_on && may_stop())
        };
        if !cache.is_within_limits(job) {
            (0..cache.cluster.places()).for_each(|pool| candidates.read(cache, pool, &is_eligible));
        } else if self.shortlist.1.is_none() {
            let pools = record
                .shape
                .parts
                .iter()
                .flat_map(|it| cache.cluster.selectors().pools(it.selector));
            pools.for_each(|pool| candidates.read(cache, pool, &is_eligible));
        }
        let passing = match (rights.is_guaranteed(), rights.is_owed()) {
            (true, _) => Passing::Everybody,
            // A victim that was stopped for a holder that is not yet firm could take its room straight back.
            (_, true) => Passing::AsFirst,
            _ => Passing::Lower,
        };
        let is_richer = |holder| rights.is_below(holder);
        let access = reservations.access(cache, backlog, job, passing).also_passing(&is_richer);
        let rivals = Rivals { cache, nominations, table: reservations.table(), job };
        let nomination = Selector { cache, job, candidates, rights: &rights, access, rivals }
            .select(&mut self.shortlist.1);
        if nomination.is_none() {
            self.matures = self.matures.into_iter().chain(candidates.matures).min();
            if record.shape.is_plain()
                && cache.is_within_limits(job)
                && !displaced.has_overridden(job)
                && self.failures.len() < FAILURES
            {
                let details = &record.details;
                let estimate = if reservations.table().is_empty() {
                    Some(Duration::ZERO)
                } else {
                    details.estimate
                };
                self.failures.push((
                    record.home.account,
                    details.priority,
                    estimate,
                    Arc::clone(&record.shape),
                ));
            }
        }
        nomination
    }

    /// Whether a job has failed that had as much right, and asked for no more of the same resources.
    fn has_failed_for_less(&self, job: &Record) -> bool {
        let [part] = &job.shape.parts[..] else { return false };
        self.failures.iter().any(|(account, priority, estimate, shape)| {
            let less = &shape.parts[0];
            let is_alike = |(less, more): (&u64, &u64)| (*less == 0) == (*more == 0);
            (*account, less.selector, less.units.len())
                == (job.home.account, part.selector, part.units.len())
                && *priority >= job.details.priority
                && estimate.unwrap_or(Duration::MAX)
                    <= job.details.estimate.unwrap_or(Duration::MAX)
                && less.count <= part.count
                && (less.count == 1 || shape.may_pack() || !job.shape.may_pack())
                && units::fits(&shape.least, &job.shape.least)
                && less.units.iter().zip(&part.units).all(is_alike)
        })
    }
}
