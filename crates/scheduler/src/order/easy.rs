//! EASY backfilling, after Lifka: first come, first served, but a job may pass if it delays no
//! reservation.

use super::fcfs::Fcfs;
use crate::backlog::Rules;
use crate::backlog::index::Rank;
use crate::cache::Cache;
use crate::model::keys::JobKey;

pub(super) struct Easy;

impl Rules for Easy {
    fn backfills(&self) -> bool {
        true
    }

    fn rank(&self, cache: &Cache, job: JobKey) -> Rank {
        Fcfs.rank(cache, job)
    }
}
