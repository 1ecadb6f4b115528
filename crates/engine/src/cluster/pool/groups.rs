//! Choosing among a pool's groups.
//!
//! The devices and ids that a member could take are copied into a bitset, its *supply*. Each of its
//! rules then narrows the supply to a group, and what it takes is chosen from what is left as usual.

use std::cmp::Reverse;

use apportion_ranges::RangeSet;
use smallvec::SmallVec;

use super::demand::{Demand, DeviceDemand, GroupRule, Want};
use super::devices::{Devices, WHOLE};
use super::id_demand::IdDemand;
use super::ids::{FreeIds, Window};
use super::room::{MANY_DEVICES, Room};
use super::topology::{Level, Topology};
use crate::mcas::Image;
use crate::model::bits::{bit, ones};
use crate::model::layout::Layout;
use crate::model::limits::MAX_DEVICES;
use crate::model::placement::no_ids;
use crate::model::schema::{Family, Resource};

/// With no more groups than this to choose from, every combination is tried.
const FEW_GROUPS: usize = 8;

type Bits = SmallVec<[u64; 8]>;

/// The least is the best: the devices that the caller prefers; then the idle devices that would be
/// stranded with no ids beside them; then the idle devices that would be left, and the ids.
type Rank = (Reverse<u32>, u32, u32, u32);

/// The free devices and ids of a pool.
pub(crate) trait Free {
    fn devices_for(&self, resource: Resource, wanted: &DeviceDemand) -> Devices;
    fn with_free_ids<R>(&self, resource: Resource, read: impl FnOnce(FreeIds<'_>) -> R) -> R;
}

/// As much of a pool as the fast path reads.
pub(crate) struct MainLine<'a> {
    pub(crate) layout: &'a Layout,
    pub(crate) main: &'a Image,
    /// The first page, if any ids are asked for.
    pub(crate) page: Option<Image>,
}

impl MainLine<'_> {
    /// Whether it has all that bears on the choice of a group.
    #[inline]
    pub(crate) fn suffices_for(&self, topology: &Topology) -> bool {
        let is_grouped =
            || topology.columns.iter().any(|it| it.resource.among(Family::Ids) == Some(0));
        let has_more = |window: Window| window.pages > 1 || window.has_more();
        topology.is_narrow
            && self.main.header & MANY_DEVICES == 0
            && !self.page.is_some_and(|page| has_more(Window::of(&page)) && is_grouped())
    }
}

impl Free for MainLine<'_> {
    #[inline(always)]
    fn devices_for(&self, _: Resource, _: &DeviceDemand) -> Devices {
        Room::main(self.layout, self.main).devices(0)
    }

    #[inline(always)]
    fn with_free_ids<R>(&self, _: Resource, read: impl FnOnce(FreeIds<'_>) -> R) -> R {
        read(FreeIds::new(self.page.as_slice(), no_ids()))
    }
}

/// A pool that has every device and every id, all free.
struct Boundless;

impl Free for Boundless {
    fn devices_for(&self, _: Resource, _: &DeviceDemand) -> Devices {
        Devices::new(MAX_DEVICES, |_| WHOLE.into())
    }

    fn with_free_ids<R>(&self, _: Resource, read: impl FnOnce(FreeIds<'_>) -> R) -> R {
        read((&RangeSet::from(0..=u32::MAX)).into())
    }
}

/// What a member asks of one column.
#[derive(Clone, Copy, Default)]
struct Asked<'a> {
    count: u32,
    /// Of devices: how many idle ones it is sure to take, which are idle, and which it prefers.
    whole: u32,
    idle: u64,
    preferred: u64,
    /// Of ids, if counting them does not settle whether it fits.
    particular: Option<&'a IdDemand>,
}

#[derive(Clone)]
pub(crate) struct Supply<'a> {
    topology: &'a Topology,
    bits: Bits,
    /// By column.
    asked: SmallVec<[Asked<'a>; 4]>,
    /// The columns that have been narrowed.
    narrowed: u64,
}

impl<'a> Supply<'a> {
    #[inline(always)]
    pub(crate) fn new(
        topology: &'a Topology,
        demand: &'a Demand,
        free: &impl Free,
        preferred: impl Fn(Resource) -> u64,
    ) -> Self {
        let (bits, asked) = (Bits::from_elem(0, topology.words), SmallVec::new());
        let mut supply = Self { topology, bits, asked, narrowed: 0 };
        for column in &topology.columns {
            let (resource, bits) = (column.resource, &mut supply.bits[column.words.clone()]);
            supply.asked.push(match (demand.want(resource), resource.family()) {
                (Some(Want::Ids(wanted)), _) => {
                    free.with_free_ids(resource, |free| free.copy_to(column.base, bits));
                    let count = wanted.count().try_into().unwrap_or(u32::MAX);
                    let particular = wanted.is_particular().then_some(wanted);
                    Asked { count, particular, ..Asked::default() }
                }
                (want, Family::Devices) => {
                    let wanted =
                        if let Some(Want::Devices(it)) = want { *it } else { Default::default() };
                    let (devices, count) =
                        (free.devices_for(resource, &wanted), wanted.count.into());
                    bits[0] = wanted.eligible(devices.holding(wanted.share));
                    let (whole, idle) =
                        (if wanted.share == WHOLE { count } else { 0 }, devices.holding(WHOLE));
                    let preferred = if count > 0 { preferred(resource) } else { 0 };
                    Asked { count, whole, idle, preferred, particular: None }
                }
                _ => Asked::default(),
            });
        }
        supply
    }

    /// Whether some pool of this topology, with enough free, would have one group for each rule.
    pub(crate) fn could_be_tight(topology: &Topology, demand: &Demand) -> bool {
        Supply::new(topology, demand, &Boundless, |_| 0).narrow(&demand.groups, true)
    }

    /// Narrows it as `rules` ask, if it can. If it is to be *tight*, each rule gets one group.
    #[inline(always)]
    pub(crate) fn narrow(&mut self, rules: &[GroupRule], is_tight: bool) -> bool {
        self.follow(rules, true)
            || (!is_tight && rules.iter().any(|it| !it.is_required) && self.follow(rules, false))
    }

    /// If this fails, nothing has changed.
    fn follow(&mut self, rules: &[GroupRule], is_tight: bool) -> bool {
        let Some((rule, rest)) = rules.split_first() else { return true };
        let may_relax = !(rule.is_required || is_tight);
        let Some(level) = self.topology.level(&rule.kind) else {
            return may_relax && self.follow(rest, is_tight);
        };
        let mut tried = None;
        while let Some((best, group)) = self.best(level, tried) {
            if rest.is_empty() {
                self.keep(level, group);
                return true;
            }
            let mut inner = self.within(level, group);
            if inner.follow(rest, is_tight) {
                *self = inner;
                return true;
            }
            tried = Some(best);
        }
        // The required rules have come before, so the rest cannot fail.
        may_relax && {
            if let Some(groups) = self.fewest(level) {
                self.keep(level, &groups);
            }
            self.follow(rest, is_tight)
        }
    }

    fn groups(&self, level: &'a Level) -> impl Iterator<Item = &'a [u64]> + use<'a> {
        level.bits.chunks_exact(self.topology.words)
    }

    /// The best group that holds the member, of those that come after one that was `tried`.
    #[inline(always)]
    fn best(
        &self,
        level: &'a Level,
        tried: Option<(Rank, usize)>,
    ) -> Option<((Rank, usize), &'a [u64])> {
        let ranked = self.groups(level).enumerate();
        let ranked = ranked.filter_map(|(at, group)| Some(((self.rank(level, group)?, at), group)));
        ranked.filter(|&(key, _)| Some(key) > tried).min_by_key(|&(key, _)| key)
    }

    /// Its bits in one column that are in `group`.
    #[inline(always)]
    fn words(&self, column: usize, group: &[u64]) -> impl Iterator<Item = u64> {
        let words = self.topology.columns[column].words.clone();
        self.bits[words.clone()].iter().zip(&group[words]).map(|(bits, group)| bits & group)
    }

    #[inline(always)]
    fn count(&self, column: usize, group: &[u64]) -> u32 {
        self.words(column, group).map(u64::count_ones).sum()
    }

    /// `None` if the group does not hold the member.
    #[inline(always)]
    fn rank(&self, level: &Level, group: &[u64]) -> Option<Rank> {
        let (mut preferred, mut devices, mut ids, mut is_exhausted) = (0, 0, 0, false);
        for at in ones(level.columns) {
            let (column, asked) = (&self.topology.columns[at], &self.asked[at]);
            let left = self.count(at, group).checked_sub(asked.count)?;
            if column.resource.family() == Family::Devices {
                let (own, group) = (self.bits[column.words.start], group[column.words.start]);
                devices += (asked.idle & group).count_ones().saturating_sub(asked.whole);
                preferred += (asked.preferred & own & group).count_ones();
            } else if asked.count > 0 {
                let fits = |it: &IdDemand| {
                    FreeIds::of_bits(column.base, self.words(at, group), |free| it.fits(free))
                };
                asked.particular.is_none_or(fits).then_some(())?;
                (ids, is_exhausted) = (ids + left, is_exhausted || left == 0);
            }
        }
        Some((Reverse(preferred), if is_exhausted { devices } else { 0 }, devices, ids))
    }

    /// The fewest groups that hold the member together, as one, unless all together do not.
    #[cold]
    fn fewest(&self, level: &'a Level) -> Option<Bits> {
        let join =
            |all: &Bits, group: &[u64]| all.iter().zip(group).map(|(a, b)| a | b).collect::<Bits>();
        let wanted = || ones(level.columns).filter(|&at| self.asked[at].count > 0);
        // The parts of each column that some groups hold, summed in fixed point.
        let coverage = |groups: &[u64]| -> u64 {
            let part = |at: usize| {
                let asked = u64::from(self.asked[at].count);
                (asked.min(self.count(at, groups).into()) << 32) / asked
            };
            wanted().map(part).sum()
        };
        let mut useful: Vec<_> = self.groups(level).filter(|group| coverage(group) > 0).collect();
        let mut chosen = Bits::from_elem(0, self.topology.words);
        if useful.len() <= FEW_GROUPS {
            let ranked = (1..bit(useful.len())).filter_map(|subset| {
                let groups = ones(subset).fold(chosen.clone(), |all, at| join(&all, useful[at]));
                Some(((subset.count_ones(), self.rank(level, &groups)?), groups))
            });
            return ranked.min_by_key(|&(key, _)| key).map(|(_, groups)| groups);
        }
        // Greedily, which is still exact if one resource is asked for.
        loop {
            let merit = |&at: &usize| {
                let groups = join(&chosen, useful[at]);
                (self.rank(level, &groups).map(Reverse), coverage(&groups), Reverse(at))
            };
            let next = (0..useful.len()).max_by_key(merit)?;
            chosen = join(&chosen, useful.remove(next));
            if self.rank(level, &chosen).is_some() {
                return Some(chosen);
            }
        }
    }

    #[inline(always)]
    fn keep(&mut self, level: &Level, group: &[u64]) {
        for words in ones(level.columns).map(|at| self.topology.columns[at].words.clone()) {
            self.bits[words.clone()]
                .iter_mut()
                .zip(&group[words])
                .for_each(|(bits, group)| *bits &= group);
        }
        self.narrowed |= level.columns;
    }

    fn within(&self, level: &Level, group: &[u64]) -> Self {
        let mut inner = self.clone();
        inner.keep(level, group);
        inner
    }

    /// As much of it as is in each group of a kind that holds the member.
    pub(crate) fn in_each(&self, kind: &str) -> impl Iterator<Item = Self> {
        self.topology.level(kind).into_iter().flat_map(|level| {
            let holding = self.groups(level).filter(|group| self.rank(level, group).is_some());
            holding.map(|group| self.within(level, group))
        })
    }

    /// The column of a resource, if that has been narrowed.
    #[inline(always)]
    fn narrowed(&self, resource: Resource) -> Option<usize> {
        ones(self.narrowed)
            .find(|&at| self.topology.columns[at].resource.index() == resource.index())
    }

    /// The devices that a member may take, under a `supply` or under none.
    #[inline(always)]
    pub(crate) fn devices(supply: Option<&Self>, resource: Resource) -> u64 {
        let word =
            |it: &Self| Some(it.bits[it.topology.columns[it.narrowed(resource)?].words.start]);
        supply.and_then(word).unwrap_or(u64::MAX)
    }

    /// As `devices`, for a narrow topology, which has only the first kind.
    #[inline(always)]
    pub(crate) fn first_devices(&self) -> u64 {
        let mut columns = self.topology.columns.iter().map(|it| it.resource);
        let kind = columns.find(|it| it.family() == Family::Devices);
        kind.map_or(u64::MAX, |kind| Self::devices(Some(self), kind))
    }

    /// Runs `read` on those of the `free` ids that a member may take.
    #[inline(always)]
    pub(crate) fn with_ids<R>(
        supply: Option<&Self>,
        resource: Resource,
        free: FreeIds<'_>,
        read: impl FnOnce(FreeIds<'_>) -> R,
    ) -> R {
        let Some((supply, at)) = supply.and_then(|it| Some((it, it.narrowed(resource)?))) else {
            return read(free);
        };
        FreeIds::of_bits(supply.topology.columns[at].base, supply.words(at, &supply.bits), read)
    }
}
