//! Growing elastic gangs into idle room.
//!
//! A gang's least members have one lease. Each further member has its own, and runs as a job does, so
//! that it is counted, forecast and stopped like any other.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use apportion_engine::{LeaseId, RefusalKind};
use foldhash::HashSet;

use super::Cycle;
use super::place::Turn;
use crate::cache::{Cache, Record};
use crate::model::event::Event;
use crate::model::job::End;
use crate::model::keys::JobKey;
use crate::model::units;
use crate::reserve::Passing;

#[derive(Default)]
pub(super) struct Elastic {
    /// The members that each running elastic gang has grown by.
    members: BTreeMap<JobKey, BTreeMap<LeaseId, JobKey>>,
    /// The gangs that could have more.
    growing: BTreeSet<JobKey>,
    /// Whether there may be room that they have not tried.
    has_room: bool,
    /// Those that no pool had room for, and the pools that have changed since they last grew.
    refused: HashSet<JobKey>,
    changed: BTreeSet<usize>,
}

impl Elastic {
    pub(super) fn wants_room(&self) -> bool {
        !self.growing.is_empty()
    }

    pub(super) fn has_members(&self) -> bool {
        self.members.values().any(|it| !it.is_empty())
    }

    pub(super) fn members(&self, gang: JobKey) -> impl ExactSizeIterator<Item = LeaseId> {
        self.members.get(&gang).map(|members| members.keys().copied()).unwrap_or_default()
    }

    pub(super) fn member(&self, gang: JobKey, lease: LeaseId) -> Option<JobKey> {
        self.members.get(&gang)?.get(&lease).copied()
    }

    pub(super) fn note_room(&mut self, has_room: bool) {
        self.has_room |= has_room;
    }

    #[inline]
    pub(super) fn note_changed(&mut self, pools: &[usize]) {
        if self.wants_room() {
            self.has_room |= !pools.is_empty();
            self.changed.extend(pools);
        }
    }

    /// Has every gang try every pool again.
    pub(super) fn retry_all(&mut self) {
        self.has_room = true;
        self.refused.clear();
    }

    /// Whether a gang might find room for a member. If it was refused, only the changed pools can have any.
    fn is_worth_a_try(&self, cache: &Cache, gang: JobKey) -> bool {
        let Some((member, _)) = &cache.jobs[gang].shape.growth else { return false };
        let may_fit = |&pool: &usize| units::fits(&member.total, cache.cluster.at(pool).free());
        !self.refused.contains(&gang) || self.changed.iter().any(may_fit)
    }

    #[inline]
    pub(super) fn add_gang(&mut self, cache: &Cache, job: JobKey) {
        if cache.jobs[job].shape.growth.is_some() {
            self.members.insert(job, BTreeMap::new());
            self.growing.insert(job);
            self.has_room = true;
        }
    }

    /// The gang may grow by the `most`.
    pub(super) fn add_member(&mut self, gang: JobKey, lease: LeaseId, member: JobKey, most: usize) {
        let members = self.members.entry(gang).or_default();
        members.insert(lease, member);
        if members.len() >= most {
            self.growing.remove(&gang);
        }
    }

    /// Forgets a member that has yet to be counted as stopped.
    pub(super) fn remove_member(&mut self, member: &Record) {
        let Some((gang, lease)) = member.gang.zip(member.leases().first()) else { return };
        if self.members.get_mut(&gang).is_some_and(|members| members.remove(lease).is_some()) {
            self.growing.insert(gang);
        }
    }
}

impl Cycle {
    /// Gives the gangs one more member each in turn, for as long as there is room.
    pub(super) fn grow(&mut self) {
        // Where nothing may pass a waiting job, no room is idle while one waits.
        let is_idle =
            !self.agenda.is_dirty && (self.backlog.rules().backfills() || self.head.is_none());
        if !(is_idle && std::mem::take(&mut self.elastic.has_room)) {
            return;
        }
        let mut gangs: Vec<_> = self.elastic.growing.iter().copied().collect();
        gangs.retain(|&gang| self.elastic.is_worth_a_try(&self.cache, gang));
        gangs
            .sort_by_key(|&gang| (self.elastic.members(gang).len(), self.cache.jobs[gang].arrival));
        let mut gangs = VecDeque::from(gangs);
        while let Some(gang) = gangs.pop_front() {
            if self.elastic.is_worth_a_try(&self.cache, gang)
                && self.add_member(gang)
                && self.elastic.growing.contains(&gang)
            {
                gangs.push_back(gang);
            }
        }
        self.elastic.changed.clear();
    }

    fn add_member(&mut self, gang: JobKey) -> bool {
        self.elastic.refused.remove(&gang);
        let record = &self.cache.jobs[gang];
        let Some(((shape, most), run)) = record.shape.growth.as_ref().zip(record.run.as_ref())
        else {
            return false;
        };
        if run.is_victim || !units::fits(&shape.total, self.cache.cluster.free()) {
            return false;
        }
        let has_rules = shape.request.as_ref().is_some_and(|it| {
            it.has_distinct_pools() || it.within().or(it.spread_over()).is_some()
        });
        let peers = has_rules.then(|| self.elastic.members(gang).chain(run.leases.iter().copied()));
        let (peers, most): (Vec<_>, _) = (peers.into_iter().flatten().collect(), *most);
        // Rules and filters can allow a pool that has not changed.
        let goes_by_room = !has_rules && shape.filter().is_none();
        let member = self.cache.add_member(gang, Arc::clone(shape));
        if self.reservations.needs_planning(None) {
            self.reservations.plan_all(&mut self.cache, &mut self.backlog);
        }
        let access = self.reservations.access(&self.cache, &self.backlog, member, Passing::Nobody);
        let is_allowed =
            self.cache.is_within_limits(member) && access.obstacle_under_limits().is_none();
        let granted =
            match is_allowed.then(|| self.grant(member, Passing::Nobody, Turn::Later, &peers)) {
                Some(Ok(granted)) => granted,
                refusal => {
                    if goes_by_room
                        && matches!(refusal, Some(Err(it)) if it.kind() == RefusalKind::NotNow)
                    {
                        self.elastic.refused.insert(gang);
                    }
                    self.cache.remove(member);
                    return false;
                }
            };
        self.run(member, &granted);
        let grant = granted.first;
        self.elastic.add_member(gang, grant.id(), member, most);
        let record = &self.cache.jobs[gang];
        self.events.push(Event::Grown { job: record.id, key: record.key(), grant });
        // A job that is first in line may want this room, once more has come free.
        self.timers.sweep_at(self.head.map(|_| self.cache.now()));
        true
    }

    /// Ends the members that a job has grown by, if it is an elastic gang.
    #[inline]
    pub(super) fn end_members(&mut self, gang: JobKey) {
        if let Some(members) = self.elastic.members.remove(&gang) {
            self.elastic.growing.remove(&gang);
            self.elastic.refused.remove(&gang);
            // By job, since the order of leases differs from run to run.
            let members: BTreeSet<_> = members.into_values().collect();
            members.into_iter().for_each(|member| self.end(member, End::Completed));
        }
    }
}
