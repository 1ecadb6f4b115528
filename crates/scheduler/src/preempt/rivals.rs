//! The preemptors that a job shares its pools with.

use std::collections::BTreeSet;

use apportion_engine::{Placement, PoolId};

use super::assignment::{Assignment, Assignments, Moves, Nominees};
use super::nominations::Nominations;
use crate::cache::Cache;
use crate::model::keys::JobKey;
use crate::reserve::Table;

/// The preemptors other than one job.
#[derive(Clone, Copy)]
pub(crate) struct Rivals<'a> {
    pub(crate) cache: &'a Cache,
    pub(crate) nominations: &'a Nominations,
    pub(crate) table: &'a Table,
    pub(crate) job: JobKey,
}

impl<'a> Rivals<'a> {
    /// Those that have members or victims on a pool.
    pub(crate) fn all_on(&self, pool: PoolId) -> impl Iterator<Item = JobKey> {
        self.table.preemptors_on(pool.index()).filter(|&it| it != self.job)
    }

    /// Whether any might want the same devices or ids of a pool as the job.
    pub(crate) fn clash_on(&self, pool: PoolId) -> bool {
        let shape = &self.cache.jobs[self.job].shape;
        !shape.is_simple && self.all_on(pool).any(|it| self.cache.jobs[it].shape.may_clash(shape))
    }

    pub(super) fn on(&self, pool: PoolId) -> Nominees<'a> {
        self.nominations.on(self.cache, pool, self.all_on(pool))
    }

    /// Finds other devices and ids for those whose own the job takes on `pools`: as a dry run has `shown`,
    /// or with nothing shown, by a lease that it has.
    pub(crate) fn make_way(&self, pools: &[PoolId], shown: Vec<Placement>) -> Moves {
        let (shape, mut moves) = (&self.cache.jobs[self.job].shape, Moves::default());
        let taken = if shown.is_empty() {
            Assignments::new()
        } else {
            Assignment::all(&self.cache.engine, shape, pools, shown)
        };
        for &pool in pools.iter().filter(|&&it| self.clash_on(it)).collect::<BTreeSet<_>>() {
            self.on(pool).rearrange(taken.get(&pool), &mut moves);
        }
        moves
    }
}
