//! The preemptors that have been nominated to one pool.
//!
//! Amounts do not show whether each of them can have the devices and ids that it needs. So the engine is
//! asked to place them all at once, as one gang, with their victims gone.

use std::collections::BTreeSet;

use apportion_engine::{Claim, LeaseId, Placement, PoolId, Request};

use super::nominations::Nominations;
use crate::cache::{Cache, Shape};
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

pub(super) struct Nominees<'a> {
    cache: &'a Cache,
    pub(super) pool: PoolId,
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

    /// Those on a pool that ask for more than amounts, if the job does too.
    fn on(&self, pool: PoolId) -> impl Iterator<Item = (JobKey, &'a Shape)> {
        let others = (!self.shape().is_simple).then(|| self.all_on(pool)).into_iter().flatten();
        others.map(|it| (it, &*self.cache.jobs[it].shape)).filter(|(_, it)| !it.is_simple)
    }

    /// A preemptor that might want the same devices or ids of a pool as the job.
    pub(crate) fn first_on(&self, pool: PoolId) -> Option<JobKey> {
        self.on(pool).find(|(_, theirs)| theirs.may_clash(self.shape())).map(|(job, _)| job)
    }

    fn nominees(&self, pool: PoolId) -> Nominees<'a> {
        let members = self.on(pool).filter_map(|(job, shape)| {
            shape.members_on(pool, &self.nominations.get(job)?.pools, &self.cache.engine)
        });
        let leaving = self.cache.leases_on(&[pool], |it| !it.is_staying());
        Nominees { cache: self.cache, pool, members: members.collect(), leaving }
    }

    /// A pool's nominees, if it matters who gets which of its devices and ids.
    pub(super) fn contesting(&self, pool: PoolId) -> Option<Nominees<'a>> {
        let ours = self.shape();
        let matters = |theirs: &Shape| {
            theirs.may_clash(ours) && !(theirs.takes_any_whole() && ours.takes_any_whole())
        };
        self.on(pool).any(|(_, theirs)| matters(theirs)).then(|| self.nominees(pool))
    }

    /// A preemptor on a pool, if what the job has just been granted there leaves no way to place them all.
    pub(crate) fn shut_out_of(&self, pool: PoolId) -> Option<JobKey> {
        self.first_on(pool).filter(|_| self.nominees(pool).place_with(None, &[]).is_none())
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
    /// Where the members of `more` go, and then the nominees, if all fit once some leases are `gone` too.
    pub(super) fn place_with(
        &self,
        more: Option<&Request>,
        gone: &[LeaseId],
    ) -> Option<Vec<Placement>> {
        let engine = &self.cache.engine;
        let all =
            more.into_iter().chain(&self.members).fold(engine.request(), |gang, it| gang.with(it));
        let mut leases = [&self.leaving, gone].concat();
        leases.sort_unstable();
        leases.dedup();
        engine.claim(&all.build().ok()?).on(self.pool).evicting(&leases).dry_run().ok()
    }
}
