//! Putting what has changed in a journal.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use apportion_engine::LeaseId;
use apportion_engine::journal::Journal;
use serde::{Deserialize, Serialize};

use super::deadlines::Awaited;
use super::{Cycle, Input};
use crate::cache::{PastUsage, Record};
use crate::model::job::JobId;
use crate::model::job_spec::JobSpec;
use crate::model::keys::JobKey;
use crate::model::stored::{self, StoredClocks, StoredJob, StoredRun, Writer};

/// What the last journal to be saved to has.
#[derive(Default)]
pub(super) struct Saved {
    journal: Option<u64>,
    usage: Option<Duration>,
    /// The next numbers for a job and for an advance reservation.
    next: (u64, u64),
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct StoredUsage {
    pub(super) queues: BTreeMap<Arc<str>, PastUsage>,
    pub(super) users: Vec<(Arc<str>, Option<Arc<str>>, PastUsage)>,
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
        let mut writer = Writer::new(journal, is_same_journal);
        if !is_same_journal {
            writer.put(stored::FORMAT, &stored::VERSION);
            for key in [stored::ADVANCE_LIST, stored::HOLDER_LIST, stored::NOMINATION_LIST] {
                writer.remove(key);
            }
        }
        let (marked, cache) = (self.cache.jobs.take_unrecorded(), &self.cache);
        let all = cache.jobs.iter().filter(|(_, it)| it.gang.is_none()).map(|(_, it)| it.id.number);
        writer.put_each(stored::JOBS, marked.as_deref(), all, |number| {
            cache.jobs.find(JobId { number, ..next_id }).map(|job| self.stored_job(job))
        });
        self.reservations.save(cache, &self.backlog, &mut writer);
        self.nominations.save(cache, &mut writer);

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
            writer.put(stored::USAGE, &usage);
            self.saved.usage = Some(now);
        }
        let next = (next_id.number, self.reservations.next_advance());
        if std::mem::replace(&mut self.saved.next, next) != next || writer.has_changed() {
            let (time, (next_job, next_advance)) = (self.ranked_at.map(|_| now), next);
            let clocks = StoredClocks { time, ticks: cache.ticks(), next_job, next_advance };
            writer.put(stored::CLOCKS, &clocks);
        }
    }

    fn stored_job(&self, job: JobKey) -> StoredJob {
        let Record { details, shape, arrival, since, is_protected, attempt, run, .. } =
            &self.cache.jobs[job];
        let terms = shape.whole_request().and_then(|it| self.cache.terms_of(it));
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
}
