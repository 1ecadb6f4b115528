//! The pools, limits and queues as they would be with some victims gone and some members placed.

use apportion_engine::{LeaseId, Placement, PoolId, Request};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::assignment::{Assignment, Assignments, Nominees};
use super::candidates::{Candidate, Candidates};
use super::rights::{Leaving, Rights};
use super::rivals::Rivals;
use crate::cache::{Cache, Part, Record};
use crate::model::units::{self, Shift, Units, WHOLE_DEVICE};
use crate::reserve::{Access, Balance, Site};

/// Room for one more member of a part on a pool, or for the whole job under a limit.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub(super) site: Site,
    pub(super) part: usize,
}

type Counts = SmallVec<[usize; 2]>;

struct State<'a> {
    balance: Balance,
    /// The job's own part of the demand.
    need: Units,
    /// Its members here, by part.
    members: Counts,
    /// Those of the victims, if the engine is to be asked.
    leases: Vec<LeaseId>,
    /// On a pool, unless the job needs only amounts.
    nominees: Option<Nominees<'a>>,
}

pub(super) struct Trial<'a> {
    pub(super) cache: &'a Cache,
    pub(super) job: &'a Record,
    pub(super) candidates: &'a Candidates,
    rights: &'a Rights<'a>,
    access: Access<'a>,
    rivals: Rivals<'a>,
    sites: HashMap<Site, State<'a>>,
    leaving: Leaving,
    /// Requests for some of the members, by how many of each part.
    requests: HashMap<Counts, Option<Request>>,
}

impl<'a> Trial<'a> {
    pub(super) fn new(
        cache: &'a Cache,
        job: &'a Record,
        candidates: &'a Candidates,
        rights: &'a Rights<'a>,
        access: Access<'a>,
        rivals: Rivals<'a>,
    ) -> Self {
        let (sites, leaving, requests) = Default::default();
        Self { cache, job, candidates, rights, access, rivals, sites, leaving, requests }
    }

    fn state(&mut self, site: Site) -> &mut State<'a> {
        let Self { cache, job, access, rivals, .. } = self;
        self.sites.entry(site).or_insert_with(|| {
            let mut nominees = None;
            let (balance, need) = match site {
                Site::Pool(index) => {
                    let pool = cache.cluster.at(index);
                    let mut balance = access.balance(index, pool.free_by_device());
                    if !job.shape.is_simple {
                        balance = balance.owing(&cache.device_excess(index));
                    }
                    nominees = pool.id().filter(|_| !job.shape.is_simple).map(|it| rivals.on(it));
                    nominees.iter().for_each(|it| it.add_devices(&mut balance.demand));
                    (balance, Units::new())
                }
                Site::Limit(limit) => {
                    let (limit, mut need) =
                        (cache.accounts.limit(limit), cache.accounts.charge_of(job));
                    need.resize(limit.max.len(), 0);
                    // Only the engine could hold the job back until other jobs' victims have gone.
                    let leaving = if limit.is_a_queues() { &limit.leaving[..] } else { &[] };
                    let (mut supply, mut demand) =
                        (limit.max.clone(), units::minus(&limit.used, leaving));
                    units::add(&mut demand, &need);
                    [&mut supply, &mut demand, &mut need]
                        .into_iter()
                        .for_each(|it| it.rotate_left(1));
                    (Balance { supply, demand }, need)
                }
            };
            let members = Counts::from_elem(0, job.shape.parts.len());
            State { balance, need, members, leases: Vec::new(), nominees }
        })
    }

    pub(super) fn members_on(&self, pool: usize) -> usize {
        self.sites.get(&Site::Pool(pool)).map_or(0, |state| state.members.iter().sum())
    }

    pub(super) fn may_stop(&self, candidate: &Candidate, lacking: &[u64]) -> bool {
        self.rights.may_stop(candidate, lacking, &self.leaving)
    }

    /// Takes a candidate away from one site, or puts it back.
    pub(super) fn set_gone_from(&mut self, candidate: &Candidate, site: Site, is_gone: bool) {
        let (is_particular, victim) =
            (self.job.shape.is_particular(), &self.cache.jobs[candidate.job]);
        let state = self.state(site);
        let has_rivals = state.nominees.as_ref().is_some_and(|it| !it.all.is_empty());
        let leases = if is_particular || has_rivals { victim.leases() } else { &[] };
        if is_gone {
            units::add(&mut state.balance.supply, candidate.frees(site));
            state.leases.extend(leases);
        } else {
            units::sub(&mut state.balance.supply, candidate.frees(site));
            state.leases.retain(|it| !leases.contains(it));
        }
    }

    /// Takes a candidate away from its queues, or puts it back.
    pub(super) fn set_leaving(&mut self, candidate: &Candidate, is_gone: bool) {
        let (record, by): (_, Shift) =
            (&self.cache.jobs[candidate.job], if is_gone { units::add } else { units::sub });
        for queue in self.cache.queues.lineage(record.home.leaf) {
            let zeros = || units::zeros(self.cache.cluster.capacity().len());
            by(self.leaving.entry(queue).or_insert_with(zeros), &record.shape.total);
        }
    }

    /// What a goal lacks of each resource, going by amounts and devices alone.
    pub(super) fn shortfall(&mut self, goal: Goal) -> Units {
        let (cache, part) = (self.cache, &self.job.shape.parts[goal.part]);
        let State { balance, need, .. } = self.state(goal.site);
        let Site::Pool(pool) = goal.site else {
            let mut lacking = units::minus(&balance.demand, &balance.supply);
            units::combine(&mut lacking, need, |lacks, need| if need > 0 { lacks } else { 0 });
            return lacking;
        };
        let lacks = |(lane, &need): (usize, &u64)| match need {
            0 => 0,
            _ => balance.demand[lane].saturating_add(need).saturating_sub(balance.supply[lane]),
        };
        let mut lacking: Units = part.units.iter().enumerate().map(lacks).collect();
        for &(resource, count, share) in &part.devices {
            let lanes = cache.cluster.at(pool).device_lanes(resource.index());
            let mut gaps: SmallVec<[u64; 16]> = lanes.map(|lane| lacks((lane, &share))).collect();
            gaps.sort_unstable();
            gaps.resize(count, share);
            let gap = gaps.into_iter().fold(0, u64::saturating_add);
            lacking[resource.index()] = lacking[resource.index()].max(gap);
        }
        lacking
    }

    /// As `shortfall`, but where that leaves it open, the engine is asked. If it refuses, all that is more
    /// than an amount counts as lacking.
    pub(super) fn lacking(&mut self, goal: Goal) -> Units {
        let (mut lacking, shape) = (self.shortfall(goal), &self.job.shape);
        let part = &shape.parts[goal.part];
        if part.is_particular && units::is_zero(&lacking) && !self.is_confirmed(goal) {
            let lanes = (0..lacking.len())
                .filter(|lane| shape.itemized.is_empty() || shape.itemized.contains(lane));
            lanes.for_each(|lane| lacking[lane] = part.units[lane]);
        }
        lacking
    }

    fn is_confirmed(&mut self, goal: Goal) -> bool {
        let State { nominees: Some(nominees), members, leases, .. } = &self.sites[&goal.site]
        else {
            return true;
        };
        let mut counts = members.clone();
        counts[goal.part] += 1;
        let request = self.requests.entry(counts);
        let request = request.or_insert_with_key(|it| self.job.shape.some(it, &self.cache.engine));
        request.as_ref().is_some_and(|it| nominees.place(it, leases).is_some())
    }

    /// The job's devices and ids: as a dry run has `shown` them, except beside earlier preemptors.
    pub(super) fn assign(&self, pools: &[PoolId], shown: Vec<Placement>) -> Option<Assignments> {
        let beside_others = |(pool, ours): (PoolId, _)| {
            let State { nominees, leases, .. } = &self.sites[&Site::Pool(pool.index())];
            Some((pool, nominees.as_ref()?.make_room(ours, leases)?))
        };
        let alone = Assignment::all(&self.cache.engine, &self.job.shape, pools, shown);
        alone.into_iter().map(beside_others).collect()
    }

    /// How many members of a part a pool has room for, up to `most`.
    pub(super) fn places(&mut self, goal: Goal, most: usize) -> usize {
        let part = &self.job.shape.parts[goal.part];
        units::times(&part.units, &self.state(goal.site).balance.room(), most)
    }

    /// Puts one member on a pool that has room for it.
    pub(super) fn place(&mut self, pool: usize, at: usize) {
        let (cache, Part { units: amounts, devices, .. }) = (self.cache, &self.job.shape.parts[at]);
        let state = self.state(Site::Pool(pool));
        let (room, mut need) = (state.balance.room(), units::zeros(state.balance.supply.len()));
        units::add(&mut need, amounts);
        for &(resource, count, share) in devices {
            let lanes = cache.cluster.at(pool).device_lanes(resource.index());
            let mut lanes: Vec<_> = lanes.filter(|&lane| room[lane] >= share).collect();
            // One share goes on the fullest device, and several on the emptiest, as in the engine.
            lanes.sort_by_key(|&lane| {
                if count == 1 { room[lane] } else { WHOLE_DEVICE.saturating_sub(room[lane]) }
            });
            lanes.into_iter().take(count).for_each(|lane| need[lane] = share);
        }
        units::add(&mut state.balance.demand, &need);
        units::accumulate(&mut state.need, &need);
        state.members[at] += 1;
    }

    /// Whether a site has all that the job takes of it.
    pub(super) fn is_met(&mut self, site: Site) -> bool {
        let State { balance, need, .. } = self.state(site);
        need.iter()
            .zip(balance.demand.iter().zip(&balance.supply))
            .all(|(&need, (demand, supply))| need == 0 || demand <= supply)
    }
}
