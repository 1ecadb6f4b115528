//! Choosing among a pool's groups.
//!
//! The devices and ids that a member could take are copied into a bitset, its *supply*. Each of its
//! rules then narrows the supply to a group, and what it takes is chosen from what is left as usual.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::demand::{Demand, DeviceDemand, GroupRule, Want};
use super::devices::WHOLE;
use super::id_demand::IdDemand;
use super::ids::{FreeIds, Window};
use super::room::{MANY_DEVICES, Room};
use super::topology::{Column, Level, Topology};
use crate::mcas::Image;
use crate::model::bits::{bit, ones};
use crate::model::placement::no_ids;
use crate::model::schema::{Family, Resource};

/// With no more groups than this to choose from, every combination is tried.
const FEW_GROUPS: usize = 8;

const INLINE_WORDS: usize = 8;
type Bits = SmallVec<[u64; INLINE_WORDS]>;

/// The least is the best: the devices that the caller prefers; then the idle devices that would be
/// stranded with no ids beside them; then the idle devices that would be left, and the ids.
type Rank = u64;

/// The free devices and ids of a pool.
pub(crate) trait Free {
    /// The devices that have room for what is `wanted` of each, and those that are idle.
    fn holding(&self, resource: Resource, wanted: &DeviceDemand) -> (u64, u64);
    fn with_free_ids<R>(&self, resource: Resource, read: impl FnOnce(FreeIds<'_>) -> R) -> R;
}

/// As much of a pool as the fast path reads.
pub(crate) struct MainLine<'a> {
    pub(crate) main: &'a Image,
    /// The first page of the ids that are asked for.
    pub(crate) page: Option<(Resource, Image)>,
}

impl MainLine<'_> {
    /// Whether it has all that bears on the choice of a group.
    #[inline]
    pub(crate) fn suffices_for(&self, topology: &Topology) -> bool {
        let is_grouped = |resource| topology.columns.iter().any(|it| it.resource == resource);
        let has_more = |window: Window| window.pages > 1 || window.has_more();
        topology.is_narrow
            && self.main.header & MANY_DEVICES == 0
            && !self
                .page
                .is_some_and(|(resource, page)| has_more(Window::of(&page)) && is_grouped(resource))
    }
}

impl Free for MainLine<'_> {
    #[inline(always)]
    fn holding(&self, _: Resource, wanted: &DeviceDemand) -> (u64, u64) {
        let devices = Room::main_devices(self.main);
        (devices.holding(wanted.share), devices.holding(WHOLE))
    }

    #[inline(always)]
    fn with_free_ids<R>(&self, _: Resource, read: impl FnOnce(FreeIds<'_>) -> R) -> R {
        let (_, page) = self.page.as_ref().expect("ids are asked for");
        read(FreeIds::new(std::slice::from_ref(page), no_ids()))
    }
}

/// What a member asks of one column. A kind of device has one even if it asks for none.
#[derive(Clone, Copy)]
struct Asked<'a> {
    column: &'a Column,
    count: u32,
    /// Of devices: how many idle ones it is sure to take, which are idle, and which it prefers.
    whole: u32,
    idle: u64,
    preferred: u64,
    /// Of ids, if counting them does not settle whether it fits.
    particular: Option<&'a IdDemand>,
}

impl Asked<'_> {
    /// The bits of its column that are in both sets.
    #[inline(always)]
    fn words(&self, a: &[u64], b: &[u64]) -> impl Iterator<Item = u64> {
        let words = || self.column.words.clone();
        a[words()].iter().zip(&b[words()]).map(|(a, b)| a & b)
    }

    #[inline(always)]
    fn count_in(&self, a: &[u64], b: &[u64]) -> u32 {
        match &self.column.words {
            words if words.len() == 1 => (a[words.start] & b[words.start]).count_ones(),
            _ => self.words(a, b).map(u64::count_ones).sum(),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Supply<'a> {
    topology: &'a Topology,
    bits: Bits,
    asked: SmallVec<[Asked<'a>; 3]>,
    /// The columns that have been narrowed.
    narrowed: u64,
}

impl<'a> Supply<'a> {
    /// One that is yet to be filled. That is done where it lies, since it is large to move.
    #[inline(always)]
    pub(crate) fn new(topology: &'a Topology) -> Self {
        let bits = match topology.words {
            words @ ..=INLINE_WORDS => Bits::from_buf_and_len([0; INLINE_WORDS], words),
            words => vec![0; words].into(),
        };
        Self { topology, bits, asked: SmallVec::new(), narrowed: 0 }
    }

    #[inline(always)]
    pub(crate) fn fill(
        &mut self,
        demand: &'a Demand,
        free: &impl Free,
        preferred: impl Fn(Resource) -> u64,
    ) {
        for column in &self.topology.columns {
            let resource = column.resource;
            let mut asked =
                Asked { column, count: 0, whole: 0, idle: 0, preferred: 0, particular: None };
            match (demand.want(resource), resource.family()) {
                (Some(Want::Ids(wanted)), _) => {
                    let bits = &mut self.bits[column.words.clone()];
                    free.with_free_ids(resource, |free| free.copy_to(column.base, bits));
                    asked.count = wanted.count().try_into().unwrap_or(u32::MAX);
                    asked.particular = wanted.is_particular().then_some(wanted);
                }
                (Some(Want::Devices(wanted)), _) => {
                    let (holding, idle) = free.holding(resource, wanted);
                    self.bits[column.words.start] = wanted.eligible(holding);
                    (asked.count, asked.idle) = (wanted.count.into(), idle);
                    asked.whole = if wanted.share == WHOLE { asked.count } else { 0 };
                    asked.preferred = preferred(resource) & wanted.eligible(holding);
                }
                (_, Family::Devices) => {
                    asked.idle = free.holding(resource, &DeviceDemand::default()).1
                }
                _ => continue,
            }
            self.asked.push(asked);
        }
    }

    /// Narrows it as `rules` ask, if it can. If it is to be *tight*, each rule gets one group.
    #[inline(always)]
    pub(crate) fn narrow(&mut self, rules: &[GroupRule], is_tight: bool) -> bool {
        self.follow(rules, true)
            || (!is_tight && rules.iter().any(|it| !it.is_required) && self.follow(rules, false))
    }

    /// Whether it could be narrowed so.
    #[inline(always)]
    pub(crate) fn allows(&mut self, rules: &[GroupRule], is_tight: bool) -> bool {
        let binding =
            if is_tight { rules.len() } else { rules.partition_point(|it| it.is_required) };
        let [rule] = &rules[..binding] else { return self.follow(&rules[..binding], true) };
        let (bits, asked) = (&self.bits[..], &self.asked[..]);
        self.topology.level(&rule.kind).is_some_and(|level| {
            level.groups().any(|group| rank(asked, bits, level, group).is_some())
        })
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

    /// The best group that holds the member, of those that come after one that was `tried`.
    #[inline(always)]
    fn best(
        &self,
        level: &'a Level,
        tried: Option<(Rank, usize)>,
    ) -> Option<((Rank, usize), &'a [u64])> {
        let (bits, asked, mut best) = (&self.bits[..], &self.asked[..], None);
        for (at, group) in level.groups().enumerate() {
            if let Some(key) = rank(asked, bits, level, group).map(|rank| (rank, at))
                && best.is_none_or(|(least, _)| key < least)
                && Some(key) > tried
            {
                best = Some((key, group));
            }
        }
        best
    }

    fn rank(&self, level: &Level, group: &[u64]) -> Option<Rank> {
        rank(&self.asked, &self.bits, level, group)
    }

    /// The fewest groups that hold the member together, as one, unless all together do not.
    #[cold]
    fn fewest(&self, level: &'a Level) -> Option<Bits> {
        let join =
            |all: &Bits, group: &[u64]| all.iter().zip(group).map(|(a, b)| a | b).collect::<Bits>();
        let wanted = || self.asked.iter().filter(|it| it.count > 0 && level.covers(it.column));
        // The parts of each column that some groups hold, summed in fixed point.
        let coverage = |groups: &[u64]| -> u64 {
            let part = |it: &Asked<'_>| {
                (u64::from(it.count.min(it.count_in(&self.bits, groups))) << 32)
                    / u64::from(it.count)
            };
            wanted().map(part).sum()
        };
        let mut useful: Vec<_> = level.groups().filter(|group| coverage(group) > 0).collect();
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
        let bits = &mut self.bits[..];
        for Asked { column, .. } in self.asked.iter().filter(|it| level.covers(it.column)) {
            column.words.clone().for_each(|word| bits[word] &= group[word]);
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
            let holding = level.groups().filter(|group| self.rank(level, group).is_some());
            holding.map(|group| self.within(level, group))
        })
    }

    /// The first column that passes `test`, and has been narrowed.
    #[inline(always)]
    fn narrowed(&self, test: impl Fn(Resource) -> bool) -> Option<&Asked<'a>> {
        self.asked.iter().find(|it| self.narrowed & it.column.mask != 0 && test(it.column.resource))
    }

    /// The devices that a member may take, under a `supply` or under none.
    #[inline(always)]
    pub(crate) fn devices(supply: Option<&Self>, resource: Resource) -> u64 {
        supply.map_or(u64::MAX, |supply| supply.devices_of(|it| it == resource))
    }

    /// As `devices`, for a narrow topology, which has only the first kind.
    #[inline(always)]
    pub(crate) fn first_devices(&self) -> u64 {
        self.devices_of(|it| it.family() == Family::Devices)
    }

    /// As `with_ids`, for a member that asks for one resource of ids, if that has been narrowed.
    #[inline(always)]
    pub(crate) fn with_first_ids<R>(&self, read: impl FnOnce(FreeIds<'_>) -> R) -> Option<R> {
        let asked = self.narrowed(|it| it.family() == Family::Ids)?;
        Some(FreeIds::of_bits(asked.column.base, asked.words(&self.bits, &self.bits), read))
    }

    #[inline(always)]
    fn devices_of(&self, test: impl Fn(Resource) -> bool) -> u64 {
        self.narrowed(test).map_or(u64::MAX, |it| self.bits[it.column.words.start])
    }

    /// Runs `read` on those of the `free` ids that a member may take.
    #[inline(always)]
    pub(crate) fn with_ids<R>(
        supply: Option<&Self>,
        resource: Resource,
        free: FreeIds<'_>,
        read: impl FnOnce(FreeIds<'_>) -> R,
    ) -> R {
        match supply.and_then(|supply| Some((&supply.bits, supply.narrowed(|it| it == resource)?)))
        {
            Some((bits, asked)) => {
                FreeIds::of_bits(asked.column.base, asked.words(bits, bits), read)
            }
            None => read(free),
        }
    }
}

/// `None` if the `bits` that are in a group do not hold the member.
#[inline(always)]
fn rank(asked: &[Asked<'_>], bits: &[u64], level: &Level, group: &[u64]) -> Option<Rank> {
    let (mut preferred, mut devices, mut ids, mut is_exhausted) = (0, 0, 0, false);
    for asked in asked.iter().filter(|it| level.covers(it.column)) {
        let left = asked.count_in(bits, group).checked_sub(asked.count)?;
        let Column { resource, base, words, .. } = asked.column;
        if resource.family() == Family::Ids {
            if asked.particular.is_some_and(|wanted| !has(wanted, *base, asked.words(bits, group)))
            {
                return None;
            }
            (ids, is_exhausted) = (ids + left, is_exhausted || left == 0);
            continue;
        }
        let count = |devices: u64| {
            if devices == 0 { 0 } else { (devices & group[words.start]).count_ones() }
        };
        let takes_idle = asked.whole > 0 && asked.idle == bits[words.start];
        devices += if takes_idle { left } else { count(asked.idle).saturating_sub(asked.whole) };
        preferred += count(asked.preferred);
    }
    // A pool has at most 2^12 devices in groups, and 2^22 ids.
    let stranded = if is_exhausted { devices } else { 0 };
    Some(
        u64::from(!preferred) << 51
            | u64::from(stranded) << 38
            | u64::from(devices) << 25
            | u64::from(ids),
    )
}

#[inline(never)]
fn has(wanted: &IdDemand, base: u32, bits: impl Iterator<Item = u64>) -> bool {
    FreeIds::of_bits(base, bits, |free| wanted.fits(free))
}
