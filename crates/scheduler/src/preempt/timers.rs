//! When waiting jobs look for victims.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::time::Duration;

use foldhash::HashMap;

use super::rights::Rights;
use crate::backlog::Backlog;
use crate::backlog::index::need;
use crate::cache::Cache;
use crate::model::job::JobId;
use crate::model::keys::{ClassKey, JobKey, QueueKey};
use crate::model::units;

/// The least time between two sweeps over the jobs that have found no victims.
const RETRY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Timers {
    /// When each job that might preempt will have waited long enough.
    delays: BinaryHeap<Reverse<(Duration, JobId)>>,
    /// Leaves whose jobs have waited long enough, and are still waiting.
    starved: BTreeSet<QueueKey>,
    /// The next sweep, if anything has changed since the last; and one that is due even if not.
    retry: Option<Duration>,
    alarm: Option<Duration>,
    last_sweep: Duration,
    /// How often a job's victims were stopped in vain, and when it may try again.
    failed_attempts: HashMap<JobKey, (u32, Duration)>,
}

impl Timers {
    pub(crate) fn next_due(&self) -> Option<Duration> {
        let delay = self.delays.peek().map(|Reverse((due, _))| *due);
        [delay, self.retry, self.alarm].into_iter().flatten().min()
    }

    pub(crate) fn sweep_at(&mut self, time: Option<Duration>) {
        self.alarm = self.alarm.into_iter().chain(time).min();
    }

    pub(crate) fn due_from(&self, cache: &Cache, job: JobKey) -> Duration {
        let record = &cache.jobs[job];
        let due = record.since.saturating_add(cache.queues[record.home.leaf].preemption_delay());
        self.failed_attempts.get(&job).map_or(due, |&(_, again)| due.max(again))
    }

    pub(crate) fn start(&mut self, cache: &Cache, job: JobKey) {
        if cache.queues[cache.jobs[job].home.leaf].may_preempt() {
            self.delays.push(Reverse((self.due_from(cache, job), cache.jobs[job].id)));
        }
    }

    /// Has a job wait before it tries again, four times as long as before.
    pub(crate) fn back_off(&mut self, job: JobKey, now: Duration) {
        let (count, again) = self.failed_attempts.entry(job).or_default();
        (*again, *count) =
            (now.saturating_add(RETRY.saturating_mul(4_u32.saturating_pow(*count))), *count + 1);
    }

    #[inline]
    pub(crate) fn forget(&mut self, job: JobKey) {
        if !self.failed_attempts.is_empty() {
            self.failed_attempts.remove(&job);
        }
    }

    /// The classes whose turn it is to look, by leaf and in order, and whether this is a sweep. A sweep
    /// takes in the classes that `may_shrink` elastic gangs.
    pub(crate) fn take_due(
        &mut self,
        cache: &Cache,
        backlog: &mut Backlog,
        may_shrink: &[ClassKey],
    ) -> (Vec<ClassKey>, bool) {
        let (now, mut due) = (cache.now(), Vec::new());
        let has_work = !self.starved.is_empty() || !may_shrink.is_empty();
        self.retry = has_work.then(|| self.last_sweep.saturating_add(RETRY));
        let is_sweep = [self.retry, self.alarm].into_iter().flatten().any(|time| time <= now);
        if is_sweep {
            self.starved.retain(|&leaf| cache.queues[leaf].waiting > 0);
            for &leaf in &self.starved {
                let most = Rights::bound(cache, leaf);
                let is_small = |_, need: &[u64]| units::fits(need::total(need), &most);
                backlog.each_below(cache, leaf, (|_| true, is_small), &mut due);
            }
            due.extend(may_shrink);
            (self.retry, self.alarm, self.last_sweep) = (None, None, now);
        }
        while let Some(&Reverse((time, id))) = self.delays.peek() {
            let job = cache.jobs.find(id).filter(|&job| self.due_from(cache, job) == time);
            let waiting = job.and_then(|job| Some((job, backlog.class_of(job)?)));
            if waiting.is_some() && time > now {
                break;
            }
            self.delays.pop();
            if let Some((job, class)) = waiting {
                self.starved.insert(cache.jobs[job].home.leaf);
                match backlog.first_of(class) == Some(job) {
                    true => due.push(class),
                    false if is_sweep => {}
                    false => self.retry = self.retry.or(Some(now.saturating_add(RETRY))),
                }
            }
        }
        due.sort_by_cached_key(|&class| {
            backlog.first_of(class).map(|job| (cache.jobs[job].home.leaf, backlog.rank(cache, job)))
        });
        due.dedup();
        (due, is_sweep)
    }
}
