//! First come, first served.

use crate::backlog::Rules;
use crate::backlog::index::Rank;
use crate::cache::Cache;
use crate::model::keys::{JobKey, QueueKey};

pub(super) struct Fcfs;

impl Rules for Fcfs {
    fn backfills(&self) -> bool {
        false
    }

    fn rank(&self, cache: &Cache, job: JobKey) -> Rank {
        let job = &cache.jobs[job];
        let priority = cache.queues.priority(job.home.leaf, QueueKey::ROOT, job.details.priority);
        Rank { satisfied: true, arrival: job.arrival, ..Rank::default() }
            .with_priority(priority, true)
    }
}
