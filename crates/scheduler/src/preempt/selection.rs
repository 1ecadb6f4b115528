//! Victim selection for a whole job: its limits first, and then each member where that harms least.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use apportion_engine::PoolId;
use foldhash::HashSet;

use super::assignment::Assignments;
use super::candidates::{Candidates, Harm, Level};
use super::cover;
use super::nominations::Nomination;
use super::rights::Rights;
use super::rivals::Rivals;
use super::trial::{Goal, Trial};
use crate::cache::{Cache, Pools};
use crate::model::keys::JobKey;
use crate::model::units;
use crate::reserve::{Access, Site};

/// Beyond this many victims, asking the engine whether each is needless costs too much.
const CONFIRMED: usize = 64;
/// Harm for each member is in fixed point.
const SCALE: u64 = 1 << 12;

/// Pools by a lower bound on the harm of placing a member there. Only the best is worked out exactly,
/// and the list serves every job of a class.
pub(super) type Shortlist = BinaryHeap<Reverse<(Harm, usize)>>;

pub(super) struct Selector<'a> {
    pub(super) cache: &'a Cache,
    pub(super) job: JobKey,
    pub(super) candidates: &'a Candidates,
    pub(super) rights: &'a Rights<'a>,
    pub(super) access: Access<'a>,
    pub(super) rivals: Rivals<'a>,
}

/// How one attempt goes about it.
#[derive(Clone, Copy)]
struct Terms<'a> {
    /// The only pools to use, in order.
    only: Option<&'a [usize]>,
    floor: Level,
    is_one_to_a_pool: bool,
}

struct Attempt<'a> {
    selector: &'a Selector<'a>,
    terms: Terms<'a>,
    trial: Trial<'a>,
    victims: Vec<usize>,
    taken: HashSet<usize>,
    /// The part and pool of each member so far.
    placed: Vec<(usize, PoolId)>,
    needs_victims: bool,
}

impl Selector<'_> {
    pub(super) fn select(&self, shortlist: &mut Option<Shortlist>) -> Option<Nomination> {
        let request = self.cache.jobs[self.job].shape.request.as_ref()?;
        if request.within().or(request.spread_over()).is_none() {
            return Some(self.select_among(None, shortlist)?.1);
        }
        let (snapshot, mut domains) = (self.cache.engine.snapshot(), BTreeMap::<_, Vec<_>>::new());
        for pool in snapshot.pools().filter(|pool| self.cache.cluster.pool(pool.id()).is_some()) {
            let value = |key: Option<&str>| key.map_or(Some(""), |key| pool.label(key));
            if let Some(domain) = value(request.spread_over()).and(value(request.within())) {
                domains.entry(domain).or_default().push(pool.id().index());
            }
        }
        let each = domains.values().filter_map(|pools| self.select_among(Some(pools), &mut None));
        each.min_by_key(|(harm, _)| *harm).map(|(_, nomination)| nomination)
    }

    fn select_among(
        &self,
        only: Option<&[usize]>,
        shortlist: &mut Option<Shortlist>,
    ) -> Option<(Harm, Nomination)> {
        let shape = &self.cache.jobs[self.job].shape;
        let mut terms = Terms { only, floor: Level::Nothing, is_one_to_a_pool: !shape.may_pack() };
        let mut first = self.attempt(terms, shortlist);
        // Unlike members on one pool can clash in ways that only the engine sees.
        if first.is_none() && shape.parts.len() > 1 && !terms.is_one_to_a_pool {
            terms.is_one_to_a_pool = true;
            first = self.attempt(terms, &mut None);
        }
        let (harm, nomination) = first?;
        // Now that the top level is known, fewer victims up to that level may do.
        let is_mixed = nomination.victims.len() > 1
            && shape.members > 1
            && self.has_lower(&nomination, harm.level);
        let second = is_mixed
            .then(|| self.attempt(Terms { floor: harm.level, ..terms }, &mut None))
            .flatten();
        Some(second.filter(|(less, _)| *less < harm).unwrap_or((harm, nomination)))
    }

    fn has_lower(&self, nomination: &Nomination, level: Level) -> bool {
        nomination
            .victims
            .iter()
            .any(|&job| self.candidates.of(job).is_some_and(|it| it.harm.level < level))
    }

    fn attempt(
        &self,
        terms: Terms<'_>,
        shortlist: &mut Option<Shortlist>,
    ) -> Option<(Harm, Nomination)> {
        let Self { cache, job, candidates, rights, access, rivals } = *self;
        let trial = Trial::new(cache, &cache.jobs[job], candidates, rights, access, rivals);
        let (victims, taken, placed, needs_victims) = Default::default();
        let mut attempt =
            Attempt { selector: self, terms, trial, victims, taken, placed, needs_victims };
        attempt.free_limits()?;
        let parts = cache.jobs[job].shape.parts.len();
        for part in 0..parts {
            let mut pools = shortlist.take().unwrap_or_else(|| attempt.shortlist(part));
            attempt.place(part, &mut pools)?;
            *shortlist = (parts == 1).then_some(pools);
        }
        let assignments = attempt.confirm()?;
        let assignments = attempt.spare_needless().unwrap_or(assignments);
        let pools = attempt.pools();
        let Attempt { victims, needs_victims, .. } = attempt;
        let harm = victims.iter().fold(Harm::NONE, |harm, &at| harm.and(candidates.all[at].harm));
        let victims: Vec<_> = victims.into_iter().map(|at| candidates.all[at].job).collect();
        let is_live =
            |&job: &JobKey| cache.jobs[job].leases().iter().all(|&it| cache.engine.is_live(it));
        let nomination = Nomination { preemptor: job, pools, assignments, victims, needs_victims };
        nomination.victims.iter().all(is_live).then_some((harm, nomination))
    }
}

impl Attempt<'_> {
    fn pools(&self) -> Pools {
        self.placed.iter().map(|&(_, pool)| pool).collect()
    }

    fn options(&self, site: Site) -> impl Iterator<Item = usize> {
        let Selector { cache, candidates, .. } = self.selector;
        let is_there = |at: &usize| {
            !self.taken.contains(at) && cache.jobs[candidates.all[*at].job].is_staying()
        };
        candidates.at(site).iter().copied().filter(is_there)
    }

    fn cheapest(&mut self, goal: Goal) -> Option<(Harm, Vec<usize>)> {
        let options = self.options(goal.site).collect();
        cover::cheapest(&mut self.trial, goal, options, self.terms.floor)
    }

    fn set_gone(&mut self, at: usize, is_gone: bool) {
        let candidate = &self.selector.candidates.all[at];
        candidate
            .frees
            .iter()
            .for_each(|&(site, _)| self.trial.set_gone_from(candidate, site, is_gone));
        self.trial.set_leaving(candidate, is_gone);
    }

    fn take(&mut self, victims: &[usize]) {
        victims.iter().for_each(|&at| self.set_gone(at, true));
        self.victims.extend(victims);
        self.taken.extend(victims);
    }

    fn free_limits(&mut self) -> Option<()> {
        let Selector { cache, job, .. } = *self.selector;
        for &limit in cache.limits_of(job) {
            let (_, victims) = self.cheapest(Goal { site: Site::Limit(limit), part: 0 })?;
            self.take(&victims);
            self.needs_victims |= cache.is_short_of(job, limit);
        }
        Some(())
    }

    fn may_use(&self, part: usize, pool: usize) -> bool {
        let (cluster, part) = (&self.selector.cache.cluster, &self.trial.job.shape.parts[part]);
        cluster.admits(part.selector, pool)
            && units::fits(&part.units, cluster.at(pool).capacity())
            && self.terms.only.is_none_or(|only| only.binary_search(&pool).is_ok())
    }

    fn shortlist(&self, at: usize) -> Shortlist {
        let (Selector { cache, candidates, access, .. }, part) =
            (self.selector, &self.trial.job.shape.parts[at]);
        let bound = |pool: usize| {
            let may_have_room = units::fits(&part.units, cache.cluster.at(pool).free())
                || access.is_kept(Site::Pool(pool))
                || candidates.at(Site::Pool(pool)).iter().any(|at| self.taken.contains(at));
            let least = || Some(candidates.all[self.options(Site::Pool(pool)).next()?].harm);
            let harm = if may_have_room { Harm::NONE } else { least()? };
            // One victim may make room for many members, so for a gang only its level is a bound.
            let bound = if part.count > 1 {
                Harm { level: harm.level, ..Harm::NONE }
            } else {
                each(harm, 1)
            };
            Some(Reverse((bound, pool)))
        };
        let allowed =
            self.terms.only.is_none().then(|| cache.cluster.selectors().pools(part.selector));
        let pools =
            allowed.into_iter().flatten().chain(self.terms.only.into_iter().flatten().copied());
        pools.filter(|&pool| self.may_use(at, pool)).filter_map(bound).collect()
    }

    fn place(&mut self, part: usize, shortlist: &mut Shortlist) -> Option<()> {
        let Selector { cache, candidates, .. } = *self.selector;
        let (mut left, mut full) = (self.trial.job.shape.parts[part].count, Vec::new());
        // The pools that the filter refuses, until another member has been placed.
        let mut refused = Vec::new();
        while left > 0 {
            let Reverse((_, pool)) = shortlist.pop()?;
            if self.terms.is_one_to_a_pool && self.trial.members_on(pool) > 0 {
                full.push(Reverse((Harm::NONE, pool)));
                continue;
            }
            let id = cache.cluster.at(pool).id()?;
            if !self.trial.job.shape.allows(part, id, &self.placed) {
                refused.push(Reverse((Harm::NONE, pool)));
                continue;
            }
            let goal = Goal { site: Site::Pool(pool), part };
            let Some((harm, victims)) = self.cheapest(goal) else { continue };
            let harm = each(harm, self.places_with(goal, &victims, left));
            if !victims.is_empty()
                && shortlist.peek().is_some_and(|Reverse(next)| *next < (harm, pool))
            {
                shortlist.push(Reverse((harm, pool)));
                continue;
            }
            self.take(&victims);
            self.trial.place(pool, part);
            self.placed.push((part, id));
            shortlist.extend(refused.drain(..));
            left -= 1;
            let freed =
                victims.iter().flat_map(|&at| &candidates.all[at].frees).filter_map(
                    |it| match it.0 {
                        Site::Pool(other) if other != pool && self.may_use(part, other) => {
                            Some(other)
                        }
                        _ => None,
                    },
                );
            shortlist.extend(freed.chain([pool]).map(|pool| Reverse((Harm::NONE, pool))));
        }
        shortlist.extend(full);
        Some(())
    }

    /// How many of the members that are `left` some victims make room for on a pool.
    fn places_with(&mut self, goal: Goal, victims: &[usize], left: usize) -> usize {
        if left == 1 || self.terms.is_one_to_a_pool {
            return 1;
        }
        let all = || victims.iter().map(|&at| &self.selector.candidates.all[at]);
        all().for_each(|it| self.trial.set_gone_from(it, goal.site, true));
        let places = self.trial.places(goal, left);
        all().for_each(|it| self.trial.set_gone_from(it, goal.site, false));
        places.max(1)
    }

    /// The job's devices and ids, if the engine agrees, with the earlier victims on those pools gone too.
    fn confirm(&self) -> Option<Assignments> {
        let (Selector { cache, candidates, .. }, shape) = (self.selector, &self.trial.job.shape);
        let Some(request) = shape.request.as_ref().filter(|_| !shape.is_simple) else {
            return Some(Assignments::new());
        };
        let pools = self.pools();
        let mut leases = cache.leases_on(&pools, |it| !it.is_staying());
        leases.extend(
            self.victims.iter().flat_map(|&at| cache.jobs[candidates.all[at].job].leases()),
        );
        leases.sort_unstable();
        leases.dedup();
        let claim = shape.filtered(cache.engine.claim(request)).evicting(&leases);
        self.trial.assign(&pools, claim.on_each(&pools).dry_run().ok()?)
    }

    /// Spares each victim that the others make needless, the most harmful first. If there are any, it
    /// returns the job's new devices and ids.
    fn spare_needless(&mut self) -> Option<Assignments> {
        let (&Selector { cache, job, candidates, .. }, shape) =
            (self.selector, &self.trial.job.shape);
        if self.victims.len() < 2 || shape.is_particular() && self.victims.len() > CONFIRMED {
            return None;
        }
        let mut assignments = None;
        self.victims.sort_by_key(|&at| candidates.all[at].harm);
        for place in (0..self.victims.len()).rev() {
            let at = self.victims[place];
            self.set_gone(at, false);
            let is_relevant = |site: &Site| !matches!(site, Site::Limit(it) if !cache.limits_of(job).contains(it));
            let mut sites = candidates.all[at].frees.iter().map(|it| it.0).filter(is_relevant);
            if sites.all(|site| self.trial.is_met(site)) {
                self.victims.remove(place);
                if let Some(new) = self.confirm() {
                    assignments = Some(new);
                    continue;
                }
                self.victims.insert(place, at);
            }
            self.set_gone(at, true);
        }
        assignments
    }
}

/// The harm for each of so many members.
fn each(harm: Harm, members: usize) -> Harm {
    let part = |whole: u64| whole.saturating_mul(SCALE) / members as u64;
    Harm { members: part(harm.members), size: part(harm.size), ..harm }
}
