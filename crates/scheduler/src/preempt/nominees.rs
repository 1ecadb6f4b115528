//! The preemptors that have been nominated to one pool.
//!
//! Amounts do not show whether each of them can have the devices and ids that it needs. So the engine is
//! asked to place them all at once, as one gang, with their victims gone.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use apportion_engine::{Claim, LeaseId, Placement, PoolId, Request};

use super::nominations::Nominations;
use crate::cache::{Cache, Shape};
use crate::model::keys::JobKey;
use crate::model::units::WHOLE_DEVICE;
use crate::reserve::Table;

/// More than so many are placed in separate groups, since this is bin packing.
const TOGETHER: usize = 7;

/// The preemptors other than one job.
#[derive(Clone, Copy)]
pub(crate) struct Rivals<'a> {
    pub(crate) cache: &'a Cache,
    pub(crate) nominations: &'a Nominations,
    pub(crate) table: &'a Table,
    pub(crate) job: JobKey,
}

pub(super) struct Nominees<'a> {
    cache: &'a Cache,
    pub(super) pool: PoolId,
    pub(super) is_particular: bool,
    /// Their members on the pool.
    members: Vec<Request>,
    leaving: Vec<LeaseId>,
}

impl<'a> Rivals<'a> {
    fn shape(&self) -> &'a Shape {
        &self.cache.jobs[self.job].shape
    }

    pub(crate) fn all_on(&self, pool: PoolId) -> impl Iterator<Item = JobKey> {
        self.table.preemptors_on(pool.index()).filter(|&it| it != self.job)
    }

    /// Those that might want the same devices or ids of a pool as the job.
    pub(crate) fn clashing_on(&self, pool: PoolId) -> impl Iterator<Item = JobKey> {
        let all = (!self.shape().is_simple).then(|| self.all_on(pool)).into_iter().flatten();
        all.filter(|&it| self.cache.jobs[it].shape.may_clash(self.shape()))
    }

    /// `None` if the others have only victims there.
    fn nominees(&self, pool: PoolId) -> Option<Nominees<'a>> {
        let Self { cache, nominations, .. } = *self;
        let members_of = |job: JobKey| {
            cache.jobs[job].shape.members_on(pool, &nominations.get(job)?.pools, &cache.engine)
        };
        let mut jobs: Vec<_> = self.clashing_on(pool).collect();
        // With the hardest to place first, the engine seldom needs its exact search.
        jobs.sort_by_key(|&job| {
            let shape = &cache.jobs[job].shape;
            Reverse((shape.is_particular(), shape.least_share()))
        });
        let is_particular = jobs.first().is_some_and(|&it| cache.jobs[it].shape.is_particular());
        let members: Vec<_> = jobs.into_iter().filter_map(members_of).collect();
        let leaving = cache.leases_on(&[pool], |it| !it.is_staying());
        (!members.is_empty()).then_some(Nominees { cache, pool, is_particular, members, leaving })
    }

    /// A pool's nominees, if it matters who gets which of its devices and ids.
    pub(super) fn contesting(&self, pool: PoolId) -> Option<Nominees<'a>> {
        let matters = |job: JobKey| {
            let shape = &self.cache.jobs[job].shape;
            shape.is_particular() || shape.least_share() < WHOLE_DEVICE
        };
        self.clashing_on(pool)
            .any(|it| matters(it) || matters(self.job))
            .then(|| self.nominees(pool))?
    }

    /// A preemptor on a pool, if what the job has just been granted there leaves no way to place them all.
    pub(crate) fn shut_out_of(&self, pool: PoolId) -> Option<JobKey> {
        let first = self.clashing_on(pool).next()?;
        self.nominees(pool)?.place_with(None, &[]).is_none().then_some(first)
    }

    /// The job's request for other devices and ids than a `claim` on its `pools` would get, if those would
    /// leave another preemptor without.
    pub(crate) fn make_way(&self, claim: Claim<'_>, pools: &[PoolId]) -> Option<Request> {
        let (engine, shape) = (&self.cache.engine, self.shape());
        let distinct: BTreeSet<_> = pools.iter().copied().collect();
        let contested: Vec<_> = distinct.into_iter().filter_map(|it| self.contesting(it)).collect();
        if contested.is_empty() {
            return None;
        }
        let (mut placements, mut has_moved) = (claim.dry_run().ok()?, false);
        for nominees in contested {
            let ours = shape.members_on(nominees.pool, pools, engine)?;
            let is_here = |it: &Placement| it.pool() == nominees.pool;
            let chosen: Vec<_> = placements.iter().filter(|it| is_here(it)).cloned().collect();
            let chosen = engine.request().placed_as(&ours, &chosen).build().ok()?;
            if nominees.place_with(Some(&chosen), &[]).is_none()
                && let Some(better) = nominees.place_with(Some(&ours), &[])
            {
                let here = placements.iter_mut().filter(|it| is_here(it));
                here.zip(better).for_each(|(old, new)| *old = new);
                has_moved = true;
            }
        }
        let request = shape.request.as_ref().filter(|_| has_moved)?;
        engine.request().placed_as(request, &placements).build().ok()
    }
}

impl Nominees<'_> {
    /// Where the members of `more` go, and then some nominees, if all fit once some leases are `gone` too.
    pub(super) fn place_with(
        &self,
        more: Option<&Request>,
        gone: &[LeaseId],
    ) -> Option<Vec<Placement>> {
        let (engine, mut leases) = (&self.cache.engine, [&self.leaving, gone].concat());
        leases.sort_unstable();
        leases.dedup();
        // The first group has those that are hardest to place, so its answer is the one to keep.
        self.members.chunks(TOGETHER).rev().try_fold(Vec::new(), |_, group| {
            let all = more.into_iter().chain(group).fold(engine.request(), |all, it| all.with(it));
            engine.claim(&all.build().ok()?).on(self.pool).evicting(&leases).dry_run().ok()
        })
    }
}
