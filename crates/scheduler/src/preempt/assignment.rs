//! The devices and ids that preemptors are to have.
//!
//! Amounts do not show whether all the preemptors on a pool can have the ones that they need. So each is
//! assigned its own when it is nominated, and the next is placed beside those, with all victims gone.

use std::collections::BTreeMap;
use std::iter::repeat_n;

use apportion_engine::{Engine, Kind, LeaseId, Placement, PoolId, Request};

use crate::cache::{Cache, Shape};
use crate::model::keys::JobKey;

/// A job's members on one pool, and their devices and ids.
pub(super) struct Assignment {
    members: Request,
    /// Empty if they have yet to be chosen.
    pub(super) placements: Vec<Placement>,
    /// A request for just those.
    pinned: Request,
}

/// By pool. A job that needs only amounts has none.
pub(super) type Assignments = BTreeMap<PoolId, Assignment>;

/// New assignments for some preemptors on some pools.
#[derive(Default)]
pub(crate) struct Moves {
    pub(super) assignments: Vec<(JobKey, PoolId, Assignment)>,
    /// For each pool where none could be found, a preemptor that is left without.
    pub(crate) stuck: Vec<(JobKey, PoolId)>,
}

/// The preemptors on a pool that have assignments, in the order of their nominations.
pub(super) struct Nominees<'a> {
    pub(super) cache: &'a Cache,
    pub(super) pool: PoolId,
    pub(super) all: Vec<(JobKey, &'a Assignment)>,
    /// The leases of all the victims there.
    pub(super) leaving: Vec<LeaseId>,
}

impl Assignment {
    fn new(engine: &Engine, members: Request, placements: Vec<Placement>) -> Self {
        let pinned = engine.request().placed_as(&members, &placements).build();
        Self { pinned: pinned.unwrap_or_else(|_| members.clone()), members, placements }
    }

    /// Those of a job whose members go on `pools`, as a dry run has `shown` them, if there was one.
    pub(super) fn all(
        engine: &Engine,
        shape: &Shape,
        pools: &[PoolId],
        shown: Vec<Placement>,
    ) -> Assignments {
        let mut by_pool = BTreeMap::<_, Vec<_>>::new();
        shown.into_iter().for_each(|it| by_pool.entry(it.pool()).or_default().push(it));
        let assign = |(pool, members)| {
            (pool, Self::new(engine, members, by_pool.remove(&pool).unwrap_or_default()))
        };
        shape.split(pools, engine).map(assign).collect()
    }
}

impl Nominees<'_> {
    /// Adds what they take of each device, in the lanes of `Pool::free_by_device`.
    pub(super) fn add_devices(&self, demand: &mut [u64]) {
        let Cache { cluster, .. } = self.cache;
        for (_, Assignment { members, placements, .. }) in &self.all {
            let asks = members.asks().iter().flat_map(|ask| repeat_n(ask, ask.count()));
            for (ask, placement) in asks.zip(placements) {
                for kind in cluster.schema().resources().filter(|it| it.kind() == Kind::Devices) {
                    let lanes = cluster.at(self.pool.index()).device_lanes(kind.index());
                    let own = placement.devices(kind).filter_map(|it| lanes.clone().nth(it));
                    own.for_each(|it| demand[it] = demand[it].saturating_add(ask.devices(kind).1));
                }
            }
        }
    }

    /// Where some `members` go beside them all, once some more leases are `gone`.
    pub(super) fn place(&self, members: &Request, gone: &[LeaseId]) -> Option<Vec<Placement>> {
        self.dry_run(self.all.iter().map(|(_, it)| &it.pinned), [members], gone)
    }

    /// Moves an assignment, if there is anybody to keep clear of.
    pub(super) fn make_room(&self, ours: Assignment, gone: &[LeaseId]) -> Option<Assignment> {
        if self.all.is_empty() {
            return Some(ours);
        }
        let placements = self.place(&ours.members, gone)?;
        Some(Assignment::new(&self.cache.engine, ours.members, placements))
    }

    /// Gives other devices and ids to those that have lost theirs, or would lose them to a `newcomer`.
    pub(super) fn rearrange(&self, newcomer: Option<&Assignment>, moves: &mut Moves) {
        let (mut displaced, mut kept): (Vec<_>, Vec<_>) =
            self.all.iter().copied().partition(|(_, it)| it.placements.is_empty());
        let fit = |kept: &[(JobKey, &Assignment)], displaced: &[(JobKey, &Assignment)]| {
            let pinned = newcomer.into_iter().chain(kept.iter().map(|it| it.1));
            self.dry_run(pinned.map(|it| &it.pinned), displaced.iter().map(|it| &it.1.members), &[])
        };
        while !kept.is_empty() && fit(&kept, &[]).is_none() {
            let lengths = Vec::from_iter(1..kept.len());
            let first = lengths.partition_point(|&length| fit(&kept[..length], &[]).is_some());
            displaced.push(kept.remove(first));
        }
        let Some(&(latest, _)) = displaced.last() else { return };
        let Some(mut placements) = fit(&kept, &displaced).map(Vec::into_iter) else {
            return moves.stuck.push((latest, self.pool));
        };
        let assign = |(job, Assignment { members, .. }): (_, &Assignment)| {
            let own = placements.by_ref().take(members.members()).collect();
            (job, self.pool, Assignment::new(&self.cache.engine, members.clone(), own))
        };
        moves.assignments.extend(displaced.into_iter().map(assign));
    }

    /// Where the `free` members go, in one gang with the `pinned` ones. Those leave the engine nothing to
    /// search, however many they are.
    fn dry_run<'r>(
        &self,
        pinned: impl Iterator<Item = &'r Request>,
        free: impl IntoIterator<Item = &'r Request>,
        gone: &[LeaseId],
    ) -> Option<Vec<Placement>> {
        let (engine, mut leases) = (&self.cache.engine, [&self.leaving, gone].concat());
        leases.sort_unstable();
        leases.dedup();
        let (mut gang, mut count) = (pinned.fold(engine.request(), |gang, it| gang.with(it)), 0);
        for members in free {
            (gang, count) = (gang.with(members), count + members.members());
        }
        let gang = gang.build().ok()?;
        let mut all = engine.claim(&gang).on(self.pool).evicting(&leases).dry_run().ok()?;
        Some(all.split_off(all.len() - count))
    }
}
