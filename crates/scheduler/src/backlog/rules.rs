//! What an order must say.

use super::index::Rank;
use crate::cache::Cache;
use crate::model::keys::{AccountKey, JobKey, QueueKey};

/// An order of waiting jobs. The backlog asks again for each rank that a start or an end may change.
pub(crate) trait Rules: Sync {
    /// Whether queues and apps are ranked by what they use. If not, all jobs stand in one line, whose
    /// order never changes, and nobody is preempted.
    fn is_fair(&self) -> bool {
        false
    }

    /// Whether a job may pass one that waits for room.
    fn backfills(&self) -> bool;

    /// A job's place among those of its leaf; or if the order is not fair, among all.
    fn rank(&self, cache: &Cache, job: JobKey) -> Rank;

    /// The [`usage`](Rank::usage) in the ranks of an account's jobs.
    fn usage(&self, _: &Cache, _: AccountKey) -> u64 {
        0
    }

    /// A queue's place among its siblings, given the `best` rank within it.
    fn rank_queue(&self, _: &Cache, _: QueueKey, best: &Rank) -> Rank {
        *best
    }

    /// Whether `one` may take room that is kept for `other`.
    fn outranks(&self, cache: &Cache, one: JobKey, other: JobKey) -> bool {
        self.rank(cache, one) < self.rank(cache, other)
    }
}
