//! Why preemption cannot loop: a leaf that has lost some room may not take that same room back.
//!
//! A higher priority can, and each job within a guarantee can once. So can a leaf whose use has since fallen for
//! some other reason, such as a job that ended, until its next loss. Without outside events, these run out.

use foldhash::{HashMap, HashSet};

use super::Nomination;
use crate::cache::Cache;
use crate::model::keys::{JobKey, QueueKey};
use crate::model::units::{self, Units};

#[derive(Default)]
pub(crate) struct Displaced {
    /// For each job that preempted, the leaves that have lost its room, to it or to the jobs that it stopped.
    leaves: HashMap<JobKey, Vec<QueueKey>>,
    /// What each queue below the root was left with by its last loss.
    left: HashMap<QueueKey, Units>,
    /// The jobs that have overridden a bar.
    spent: HashSet<JobKey>,
}

/// What a queue uses once its victims have gone.
fn staying(cache: &Cache, queue: QueueKey) -> Units {
    units::minus(&cache.queues[queue].used, &cache.queues[queue].leaving)
}

impl Displaced {
    /// Takes a nomination whose victims are counted as leaving.
    pub(crate) fn record(&mut self, cache: &Cache, nomination: &Nomination) {
        let leaf = |&job: &JobKey| cache.jobs[job].home.leaf;
        if nomination.victims.iter().any(|&it| self.bars(cache, leaf(&nomination.preemptor), it)) {
            self.spent.insert(nomination.preemptor);
        }
        let jobs = nomination.victims.iter().filter(|&&victim| cache.jobs[victim].gang.is_none());
        let of = |it| self.leaves.get(it).into_iter().flatten().copied().chain([leaf(it)]);
        let mut leaves: Vec<_> =
            jobs.flat_map(of).filter(|&it| it != leaf(&nomination.preemptor)).collect();
        leaves.sort_unstable();
        leaves.dedup();
        self.leaves.insert(nomination.preemptor, leaves);
        nomination.victims.iter().for_each(|&victim| self.note_loss(cache, victim));
    }

    /// Notes what a victim's queues are left with.
    pub(crate) fn note_loss(&mut self, cache: &Cache, victim: JobKey) {
        let queues = cache.queues.lineage(cache.jobs[victim].home.leaf);
        self.left
            .extend(queues.filter(|&it| it != QueueKey::ROOT).map(|it| (it, staying(cache, it))));
    }

    /// Whether a leaf must leave a job the room that it runs in.
    pub(super) fn bars(&self, cache: &Cache, leaf: QueueKey, job: JobKey) -> bool {
        let has_fallen = |queue| {
            self.left.get(&queue).is_some_and(|it| !units::fits(it, &staying(cache, queue)))
        };
        self.leaves.get(&job).is_some_and(|leaves| leaves.contains(&leaf))
            && !cache.queues.lineage(leaf).any(has_fallen)
    }

    pub(super) fn has_overridden(&self, job: JobKey) -> bool {
        self.spent.contains(&job)
    }

    /// Forgets a job that has left for good.
    #[inline]
    pub(crate) fn remove(&mut self, job: JobKey) {
        if !self.spent.is_empty() {
            self.spent.remove(&job);
        }
    }

    /// Forgets whose room a job had.
    #[inline]
    pub(crate) fn forget(&mut self, job: JobKey) {
        if !self.leaves.is_empty() {
            self.leaves.remove(&job);
        }
    }
}
