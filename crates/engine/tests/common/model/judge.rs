//! Whether a wish fits, and whether a placement of it is a right one.

use std::collections::{BTreeMap, BTreeSet};

use apportion_calc::Ratio;
use apportion_engine::{Kind, PoolId, Resource};

use super::hardware::{Region, confine, is_within};
use super::want::{Bins, filled};
use super::wish::{Part, Rule, Wish};
use super::world::{Member, Pool, World};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum When {
    Now,
    /// With every lease ended, and no pool cordoned.
    Idle,
}

/// What a pool has of one resource for members of `part`: on a device, no more shares than it has
/// the memory for.
pub(super) fn offered(part: &Part, pool: &Pool, when: When, at: usize) -> Bins {
    let (want, mut bins) =
        (&part.wants[at], if when == When::Now { pool.free(at) } else { pool.capacity(at) });
    for (bin, units) in bins.iter_mut().enumerate().filter(|_| want.memory > 0) {
        let memory =
            if when == When::Now { pool.free_memory(at)[bin] } else { pool.hardware.memory[at] };
        *units = (memory / want.memory * want.each).min(*units);
    }
    bins
}

/// How many members of `part`, up to `most`, a pool has room for.
pub(super) fn room_for(part: &Part, pool: &Pool, when: When, most: usize) -> usize {
    if when == When::Now && (pool.cordoned || !part.tags.is_disjoint(&pool.tags)) {
        return 0;
    }
    let most = if part.tags.is_empty() { most } else { most.min(1) };
    room_in(part, pool, when, &pool.hardware.regions(part.required_kinds()), most)
}

/// As `room_for`, where each member goes in one of some `regions`.
fn room_in(part: &Part, pool: &Pool, when: When, regions: &[Region], most: usize) -> usize {
    let wanted = part.wants.iter().enumerate().filter(|(_, want)| want.units() > 0);
    let mut free: Vec<_> =
        wanted.map(|(at, want)| (at, want, offered(part, pool, when, at))).collect();
    regions.iter().fold(0, |placed, region| {
        let count = free.iter().fold(most - placed, |most, (at, want, free)| {
            let mut free = confine(free, region, *at);
            (0..most).take_while(|_| want.take(&mut free)).count()
        });
        for (at, want, free) in free.iter_mut().filter(|_| regions.len() > 1) {
            let before = confine(free, region, *at);
            let mut after = before.clone();
            (0..count).for_each(|_| assert!(want.take(&mut after)));
            (0..free.len()).for_each(|bin| free[bin] -= before[bin] - after[bin]);
        }
        placed + count
    })
}

/// Whether a member fits in one group of each kind that it names.
fn fits_tightly(part: &Part, pool: &Pool) -> bool {
    room_in(part, pool, When::Now, &pool.hardware.regions(part.groups.iter().map(|it| it.0)), 1)
        == 1
}

/// Checks that a member is in one group of each kind if it can be, and else in the fewest.
fn check_groups(part: &Part, member: &Member, pool: &Pool, is_in_order: bool) {
    let is_in = |regions: &[Region]| regions.iter().any(|it| is_within(&member.held, it));
    assert!(
        is_in(&pool.hardware.regions(part.required_kinds())),
        "it is not in one group of {pool:?}"
    );
    if is_in_order && fits_tightly(part, pool) {
        assert!(is_in(&pool.hardware.regions(part.groups.iter().map(|it| it.0))), "{pool:?}");
    } else if let (true, [(kind, false)]) = (is_in_order, &part.groups[..]) {
        let mut unions = (2..=3).map(|count| pool.hardware.unions(kind, count));
        let fewest = unions.find(|unions| room_in(part, pool, When::Now, unions, 1) == 1);
        assert!(fewest.is_none_or(|unions| is_in(&unions)), "it is in too many groups of {pool:?}");
    }
}

impl World {
    /// Exact for like members. Unlike ones have a model of their own, in `gangs`; here this says
    /// only whether there are so many pools for each that no order of placing them can fail.
    pub(super) fn surely_fits(&self, wish: &Wish, when: When) -> bool {
        let mut groups: BTreeMap<Option<&String>, Vec<_>> = BTreeMap::new();
        for (&id, pool) in &self.pools {
            groups
                .entry(wish.within.and_then(|key| pool.labels.get(key)))
                .or_default()
                .push((id, pool));
        }
        let members: Vec<_> = wish.members().collect();
        groups.values().any(|pools| {
            let has_places = |part, bound, each: usize, wanted: usize| {
                let allowed = pools.iter().filter(|(id, pool)| wish.allows(part, bound, *id, pool));
                let mut places = 0;
                allowed.into_iter().any(|(_, pool)| {
                    places += room_for(part, pool, when, each.min(wanted - places));
                    places == wanted
                })
            };
            let bound: BTreeSet<_> = members.iter().map(|&(_, bound)| bound).collect();
            match &wish.parts[..] {
                [part] => bound.into_iter().all(|bound| {
                    let wanted = members.iter().filter(|member| member.1 == bound).count();
                    has_places(part, bound, if wish.distinct { 1 } else { wanted }, wanted)
                }),
                parts => {
                    bound == [None].into()
                        && parts.iter().all(|it| has_places(it, None, 1, members.len()))
                }
            }
        })
    }

    /// Checks a placement, and leaves the world as it was.
    pub(super) fn check_placement(
        &mut self,
        wish: &Wish,
        members: &[Member],
        resources: &[Resource],
    ) {
        assert_eq!(members.len(), wish.members().count());
        let mut taken = BTreeSet::new();
        for (at, (member, (part, bound))) in members.iter().zip(wish.members()).enumerate() {
            let pool = &self.pools[&member.pool];
            assert!(!pool.cordoned && wish.allows(part, bound, member.pool, pool), "{pool:?}");
            let free: Vec<Bins> =
                (0..resources.len()).map(|at| offered(part, pool, When::Now, at)).collect();
            check_holding(part, member, &free);
            check_groups(part, member, pool, wish.parts.len() == 1);
            assert_eq!(member.tags, part.tags);
            // Unlike members may have been placed in another order.
            if wish.parts.len() == 1 && at < 6 {
                if bound.is_none() {
                    self.check_choice(wish, member.pool, &taken, resources);
                }
                if part.groups.is_empty() {
                    check_lowest(wish, member, &free, resources);
                }
            }
            assert!(taken.insert(member.pool) || !wish.distinct, "two members share a pool");
            self.book(member, 1);
        }
        if let Some(key) = wish.within {
            let values: BTreeSet<_> = taken.iter().map(|id| &self.pools[id].labels[key]).collect();
            assert_eq!(values.len(), 1, "the gang is not within one {key}");
        }
        if let (Some(key), [_], Some((_, None))) =
            (wish.spread, &wish.parts[..], wish.members().next())
        {
            let mut counts: BTreeMap<_, usize> = BTreeMap::new();
            members
                .iter()
                .for_each(|it| *counts.entry(&self.pools[&it.pool].labels[key]).or_default() += 1);
            let given: Vec<_> = counts.keys().copied().collect();
            let peers = wish.peer_pools.iter().filter_map(|(_, labels)| labels.get(key));
            peers.for_each(|value| *counts.entry(value).or_default() += 1);
            let most = given.iter().map(|value| counts[value]).max().unwrap();
            for (_, pool) in self.candidates(wish, members[0].pool, &taken) {
                let count = counts.get(&pool.labels[key]).unwrap_or(&0);
                assert!(count + 1 >= most, "{counts:?} is uneven, with room on {pool:?}");
            }
        }
        members.iter().for_each(|member| self.book(member, -1));
    }

    /// The pools that could take another like member of the gang that has one on `chosen`.
    fn candidates(
        &self,
        wish: &Wish,
        chosen: PoolId,
        taken: &BTreeSet<PoolId>,
    ) -> Vec<(PoolId, &Pool)> {
        let (part, labels) = (&wish.parts[0], &self.pools[&chosen].labels);
        let could = |&(id, pool): &(PoolId, &Pool)| {
            wish.allows(part, None, id, pool)
                && !(wish.distinct && taken.contains(&id))
                && wish.within.is_none_or(|key| pool.labels[key] == labels[key])
                && room_for(part, pool, When::Now, 1) == 1
        };
        self.pools.iter().map(|(&id, pool)| (id, pool)).filter(could).collect()
    }

    /// Checks that no pool was better, by the preferences and then by the policy.
    fn check_choice(
        &self,
        wish: &Wish,
        chosen: PoolId,
        taken: &BTreeSet<PoolId>,
        resources: &[Resource],
    ) {
        let part = &wish.parts[0];
        let rank = |id: PoolId, pool: &Pool| {
            let unmet = |(key, value): &(&str, String)| pool.labels.get(*key) != Some(value);
            let free = |at: usize| pool.free(at).iter().map(|&it| it.max(0) as u64).sum::<u64>();
            let load = |at: usize| {
                let capacity = pool.capacity(at).iter().sum::<i64>() as u64;
                Ratio::new(capacity - free(at) + part.wants[at].units() as u64, capacity)
            };
            let is_scored =
                |it: &&Resource| it.index() < self.declared || part.wants[it.index()].units() > 0;
            let devices =
                resources.iter().filter(is_scored).filter(|it| it.kind() == Kind::Devices);
            let asked = (0..resources.len()).filter(|&at| part.wants[at].units() > 0);
            let by_policy = match wish.rule {
                // The victims' pools come before the policy's choice.
                _ if !wish.victims.is_empty() => None,
                Rule::Unset | Rule::FirstFit => Some(Ratio::new(id.index() as u64, 1)),
                Rule::BestFit => Some(Ratio::new(devices.map(|it| free(it.index())).sum(), 1)),
                Rule::Spread => asked.map(load).max(),
                _ => None,
            };
            (
                part.preferences.iter().map(unmet).collect::<Vec<_>>(),
                !fits_tightly(part, pool),
                by_policy,
            )
        };
        let (own, own_rank) = (&self.pools[&chosen], rank(chosen, &self.pools[&chosen]));
        for (id, pool) in self.candidates(wish, chosen, taken) {
            let is_rival = wish.spread.is_none_or(|key| pool.labels[key] == own.labels[key]);
            assert!(!is_rival || own_rank <= rank(id, pool), "{id} was better than {chosen}");
        }
    }
}

/// Checks that a member holds what it asked for, out of `free`.
pub(super) fn check_holding(part: &Part, member: &Member, free: &[Bins]) {
    assert!(part.wants.iter().map(|want| want.memory).eq(member.memory.iter().copied()));
    for ((want, held), free) in part.wants.iter().zip(&member.held).zip(free) {
        assert!(want.is_met_by(held), "asked for {want:?}, and got {held:?}");
        assert!(
            filled(held).iter().all(|&bin| held[bin] <= free[bin]),
            "took {held:?} of {free:?}"
        );
    }
}

/// Checks that the lowest ids were taken; and under first fit, the lowest device for a share.
fn check_lowest(wish: &Wish, member: &Member, free: &[Bins], resources: &[Resource]) {
    for (at, want) in wish.parts[0].wants.iter().enumerate() {
        let (held, mut left) = (&member.held[at], free[at].clone());
        match resources[at].kind() {
            Kind::Ids if !want.is_fresh => {
                assert!(want.take(&mut left));
                assert!((0..left.len()).all(|bin| left[bin] + held[bin] == free[at][bin]));
            }
            Kind::Devices if want.more == 1 && wish.rule == Rule::Unset => {
                assert_eq!(left.iter().position(|&it| it >= want.each), Some(filled(held)[0]));
            }
            _ => {}
        }
    }
}
