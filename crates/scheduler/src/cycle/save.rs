//! Putting what has changed in a journal.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use apportion_engine::journal::Journal;
use apportion_engine::{LeaseId, Request, Term};
use serde::{Deserialize, Serialize};

use super::deadlines::Awaited;
use super::{Cycle, Input};
use crate::cache::{PastUsage, Record};
use crate::model::job::JobId;
use crate::model::job_spec::JobSpec;
use crate::model::keys::JobKey;
use crate::model::stored::{
    self, StoredClocks, StoredJob, StoredNomination, StoredRun, StoredVictim,
};
use crate::preempt::Nomination;

/// What the last journal to be saved to has.
#[derive(Default)]
pub(super) struct Saved {
    journal: Option<u64>,
    advances: Option<u64>,
    usage: Option<Duration>,
    next_job: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct StoredUsage {
    pub(super) queues: BTreeMap<Arc<str>, PastUsage>,
    pub(super) users: Vec<(Arc<str>, Option<Arc<str>>, PastUsage)>,
}

/// Returns whether that changes it.
fn put(journal: &mut Journal, key: &str, value: &impl Serialize) -> bool {
    journal.set(key, serde_json::to_vec(value).expect("these types are plain JSON"))
}

impl Cycle {
    /// Applies the `inputs` first, so that no job which the host has submitted is left out. `next_id` is the
    /// lowest id that has not been given out by then.
    pub(crate) fn save(
        &mut self,
        journal: &mut Journal,
        inputs: impl Iterator<Item = Input>,
        next_id: impl FnOnce() -> JobId,
    ) {
        let queues = self.cache.queues.len();
        inputs.for_each(|input| self.apply(input));
        if self.cache.queues.len() != queues {
            self.recorder.show(self.cache.queues.gauges());
        }
        let (next_id, is_same_journal) = (next_id(), self.saved.journal == Some(journal.id()));
        if !is_same_journal {
            self.saved = Saved { journal: Some(journal.id()), ..Saved::default() };
        }
        let numbers =
            self.cache.jobs.take_unrecorded().filter(|_| is_same_journal).unwrap_or_else(|| {
                let old = journal
                    .values(stored::JOBS)
                    .filter_map(|(key, _)| key[stored::JOBS.len()..].parse().ok());
                old.chain(self.cache.jobs.iter().map(|(_, it)| it.id.number))
                    .collect::<std::collections::BTreeSet<_>>()
                    .into_iter()
                    .collect()
            });

        let mut is_news = put(journal, stored::FORMAT, &stored::VERSION);
        for number in numbers {
            let key = format!("{}{number}", stored::JOBS);
            is_news |= match self.cache.jobs.find(JobId { number, ..next_id }) {
                Some(job) => put(journal, &key, &self.stored_job(job)),
                None => journal.remove(&key),
            };
        }
        let (cache, backlog, reservations) = (&self.cache, &self.backlog, &self.reservations);
        if self.saved.advances != Some(reservations.revision()) {
            is_news |= put(journal, stored::ADVANCES, &reservations.stored_advances(cache));
        }
        is_news |= put(journal, stored::HOLDERS, &reservations.stored_holders(cache, backlog));
        let nominations: Vec<_> =
            self.nominations.iter().map(|it| self.stored_nomination(it)).collect();
        is_news |= put(journal, stored::NOMINATIONS, &nominations);

        // Past usage moves all the time, so it is stored only as often as the ranks that rest on it are renewed.
        let now = cache.now();
        if self
            .saved
            .usage
            .is_none_or(|last| cache.queues.step().is_some_and(|step| now - last > step))
        {
            let usage = StoredUsage {
                queues: cache.queues.past_usage(now),
                users: cache.accounts.past_usage(now),
            };
            is_news |= put(journal, stored::USAGE, &usage);
            self.saved.usage = Some(now);
        }
        if is_news || self.saved.next_job != next_id.number {
            let clocks = StoredClocks {
                time: self.ranked_at.map(|_| now),
                ticks: cache.ticks(),
                next_job: next_id.number,
            };
            put(journal, stored::CLOCKS, &clocks);
        }
        (self.saved.advances, self.saved.next_job) =
            (Some(self.reservations.revision()), next_id.number);
    }

    fn terms_of(&self, request: &Request) -> Option<Vec<Term>> {
        let mut terms = self.cache.engine.terms_of(request).ok()?;
        // The job names the same queue, which a new scheduler may have yet to create.
        terms.retain(|it| !matches!(it, Term::Queue(_)));
        Some(terms)
    }

    fn stored_job(&self, job: JobKey) -> StoredJob {
        let Record { details, shape, arrival, since, is_protected, attempt, run, .. } =
            &self.cache.jobs[job];
        let terms = shape.whole_request().and_then(|it| self.terms_of(it));
        let (lacks_request, terms) = (terms.is_none(), terms.unwrap_or_default());
        let run = run.as_ref().map(|run| {
            let mut members: Vec<_> = self.elastic.members(job).collect();
            members.sort_by_key(|&lease| {
                self.elastic.member(job, lease).map(|it| self.cache.jobs[it].arrival)
            });
            StoredRun {
                tick: run.tick,
                leases: run.leases.iter().map(LeaseId::to_string).collect(),
                members: members.iter().map(LeaseId::to_string).collect(),
                unconfirmed: self.deadlines.has(job, Awaited::Confirmation),
            }
        });
        let (arrival, since, attempt, protected) = (*arrival, *since, *attempt, *is_protected);
        StoredJob {
            job: JobSpec::new(terms, details),
            lacks_request,
            arrival,
            since,
            attempt,
            protected,
            run,
        }
    }

    fn stored_nomination(&self, nomination: &Nomination) -> StoredNomination {
        let victim = |&victim: &JobKey| {
            let record = &self.cache.jobs[victim];
            let member = record.gang.and(record.leases().first()).map(LeaseId::to_string);
            StoredVictim {
                job: record.id.number,
                member,
                answer: self.nominations.answer_of(victim),
            }
        };
        let assigned = nomination.as_assigned(&self.cache).and_then(|it| self.terms_of(&it));
        StoredNomination {
            job: self.cache.jobs[nomination.preemptor].id.number,
            pools: nomination
                .pools
                .iter()
                .filter_map(|&it| self.cache.engine.pool_name(it))
                .collect(),
            assigned: assigned.unwrap_or_default(),
            needs_victims: nomination.needs_victims,
            victims: nomination.victims.iter().map(victim).collect(),
        }
    }
}
