//! Groups, device memory, taints, tags and added resources: how they are drawn, and what they mean.

use std::collections::BTreeSet;

use apportion_engine::{Kind, Resource};

use super::Run;
use super::condition::Condition;
use super::want::{Bins, filled};
use super::wish::{Part, Wish};
use super::world::{Labels, Pool};

const KINDS: [&str; 3] = ["socket", "island", "switch"];
const TAINTS: [&str; 3] = ["reserved", "zone", "broken"];
const MEMORY_GRAIN: i64 = 1 << 30;

/// What a pool's description has, besides its capacity and labels.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Hardware {
    pub(super) taints: Labels,
    /// A kind, and its bins of each resource.
    pub(super) groups: Vec<(String, Vec<Vec<usize>>)>,
    /// By resource, the size of each device.
    pub(super) memory: Vec<i64>,
}

/// The bins of each resource that a member may take. `None` is all of them.
pub(super) type Region = Vec<Option<BTreeSet<usize>>>;

impl Hardware {
    /// The region of each `count` groups of a kind together.
    pub(super) fn unions(&self, kind: &str, count: u32) -> Vec<Region> {
        let groups: Vec<_> = self.groups.iter().filter(|it| it.0 == kind).map(|it| &it.1).collect();
        let union = |subset: u32| {
            let of_resource = |at: usize| {
                let chosen =
                    groups.iter().enumerate().filter(|(number, _)| subset >> number & 1 == 1);
                let bins = chosen.flat_map(|(_, group)| group[at].iter().copied()).collect();
                groups.iter().any(|group| !group[at].is_empty()).then_some(bins)
            };
            (0..self.memory.len()).map(of_resource).collect()
        };
        (0..1 << groups.len())
            .filter(|subset: &u32| subset.count_ones() == count)
            .map(union)
            .collect()
    }

    /// The regions that are within one group of each of `kinds`.
    pub(super) fn regions<'k>(&self, kinds: impl Iterator<Item = &'k str>) -> Vec<Region> {
        let both = |(a, b): (&Option<BTreeSet<usize>>, Option<BTreeSet<usize>>)| match (a, b) {
            (Some(a), Some(b)) => Some(a & &b),
            (a, b) => b.or(a.clone()),
        };
        kinds.fold(vec![vec![None; self.memory.len()]], |regions: Vec<Region>, kind| {
            let within = |outer: &Region| -> Vec<Region> {
                self.unions(kind, 1)
                    .into_iter()
                    .map(|inner| outer.iter().zip(inner).map(both).collect())
                    .collect()
            };
            regions.iter().flat_map(within).collect()
        })
    }
}

/// `bins`, less those of the resource `at` that are outside a region.
pub(super) fn confine(bins: &[i64], region: &Region, at: usize) -> Bins {
    let is_in = |bin| region[at].as_ref().is_none_or(|it| it.contains(&bin));
    bins.iter().enumerate().map(|(bin, &units)| if is_in(bin) { units } else { 0 }).collect()
}

pub(super) fn is_within(held: &[Bins], region: &Region) -> bool {
    held.iter().enumerate().all(|(at, bins)| confine(bins, region, at) == *bins)
}

impl Part {
    pub(super) fn required_kinds(&self) -> impl Iterator<Item = &'static str> {
        self.groups.iter().filter(|it| it.1).map(|it| it.0)
    }

    pub(super) fn tolerates(&self, pool: &Pool) -> bool {
        let is_tolerated = |(key, value): (&String, &String)| {
            self.tolerations
                .iter()
                .any(|it| it.0 == key && it.1.as_ref().is_none_or(|it| it == value))
        };
        self.tolerates_all || pool.hardware.taints.iter().all(is_tolerated)
    }
}

impl Run {
    pub(super) fn taint(&mut self) -> (&'static str, String) {
        (TAINTS[self.rng.usize(..TAINTS.len())], ["", "0", "1"][self.rng.usize(..3)].into())
    }

    pub(super) fn hardware(&mut self, installed: &[Bins]) -> Hardware {
        let resources = self.resources();
        let mut hardware = Hardware { memory: vec![0; resources.len()], ..Hardware::default() };
        if !self.shape.has_hardware {
            return hardware;
        }
        while self.one_in(4) {
            let (key, value) = self.taint();
            hardware.taints.insert(key.into(), value);
        }
        for (at, resource) in resources.iter().enumerate() {
            if resource.kind() == Kind::Devices && installed[at][0] > 0 && !self.one_in(4) {
                hardware.memory[at] = MEMORY_GRAIN * self.rng.i64(2..=8);
            }
        }
        for kind in KINDS.into_iter().take(self.rng.usize(..=KINDS.len() + 1)) {
            let mut groups = vec![vec![Vec::new(); resources.len()]; self.rng.usize(1..=3)];
            for (at, resource) in resources.iter().enumerate() {
                if matches!(resource.kind(), Kind::Scalar | Kind::Bytes) || self.one_in(4) {
                    continue;
                }
                let (count, bins) = (groups.len(), installed[at].len());
                for bin in filled(&installed[at]) {
                    let group =
                        if self.one_in(5) { self.rng.usize(..=count) } else { bin * count / bins };
                    groups.get_mut(group).into_iter().for_each(|group| group[at].push(bin));
                }
            }
            groups.retain(|group| group.iter().any(|bins| !bins.is_empty()));
            hardware.groups.extend(groups.into_iter().map(|group| (kind.into(), group)));
        }
        hardware
    }

    pub(super) fn device_memory(&mut self) -> i64 {
        if self.with_hardware(3) {
            MEMORY_GRAIN * self.rng.i64(1..=4) + self.rng.i64(-1..=1)
        } else {
            0
        }
    }

    pub(super) fn condition(&mut self) -> Condition {
        let (key, first) = self.label();
        let bound: i64 = first.parse().unwrap();
        let values = (0..self.rng.usize(..3)).map(|_| self.value(key)).chain([first]).collect();
        match self.rng.u8(..if self.shape.has_hardware { 8 } else { 3 }) {
            0 | 1 => Condition::In(key, values),
            2 => Condition::NotIn(key, values),
            3 => Condition::Exists(key),
            4 => Condition::NotExists(key),
            5 => Condition::Greater(key, bound - 1),
            6 => Condition::Less(key, bound + 1),
            _ => {
                let count = self.rng.usize(..=3);
                let mut all = |_| (0..self.rng.usize(..=2)).map(|_| self.condition()).collect();
                Condition::AnyOf((0..count).map(&mut all).collect())
            }
        }
    }

    pub(super) fn equip(&mut self, part: &mut Part) {
        part.tolerates_all = self.with_hardware(4);
        while self.with_hardware(2) {
            let (key, value) = self.taint();
            part.tolerations.push((key, self.rng.bool().then_some(value)));
        }
        for (kind, odds) in KINDS.into_iter().zip([3, 6, 12]) {
            if self.with_hardware(odds) {
                part.groups.push((kind, self.rng.bool()));
            }
        }
        while self.with_hardware(8) {
            // Some fill a whole number of a lease's entries.
            part.tags.insert("é".repeat([1, 23, 24, 25, 48][self.rng.usize(..5)]));
        }
    }

    /// Makes a gang elastic, separate, or part of one that runs, perhaps.
    pub(super) fn loosen(&mut self, wish: &mut Wish) {
        if wish.targets.len() < 2 && self.with_hardware(5) {
            let at = self.rng.usize(..wish.parts.len());
            wish.parts[at].optional = self.rng.usize(1..=6);
        }
        if self.with_hardware(4) {
            let keys =
                wish.key.take().map_or(0, |_| self.rng.usize(wish.members().count()..=wish.most()));
            let job = self.rng.u8(..2);
            (wish.keys, wish.is_separate) =
                ((0..keys).map(|it| format!("{job}/{it}")).collect(), true);
        }
        if (wish.distinct || wish.within.is_some() || wish.spread.is_some())
            && self.with_hardware(2)
        {
            wish.peers = (0..self.rng.usize(1..=3)).filter_map(|_| self.some_lease()).collect();
            let staying = wish.peers.iter().filter(|id| !wish.victims.contains(id));
            let members =
                staying.filter_map(|id| self.world.leases.get(id)).flat_map(|it| &it.members);
            wish.peer_pools =
                members.map(|it| (it.pool, self.world.pools[&it.pool].labels.clone())).collect();
        }
    }

    pub(super) fn add_resource(&mut self) -> Resource {
        let kind =
            [Kind::Scalar, Kind::Bytes, Kind::Ids, Kind::Names, Kind::Devices, Kind::Devices];
        let (name, kind) =
            (format!("added{}", self.shape.schema.len()), self.rng.choice(kind).unwrap());
        let resource = self.engine.add_resource(&name, kind).unwrap();
        assert_eq!(resource.index(), self.shape.schema.len());
        self.shape.schema = self.engine.schema().clone();

        let none = vec![0; self.capacity()[resource.index()].len()];
        for pool in self.world.pools.values_mut() {
            [&mut pool.installed, &mut pool.used, &mut pool.used_memory]
                .into_iter()
                .for_each(|it| it.push(none.clone()));
            pool.disabled.push(vec![false; none.len()]);
            pool.hardware.memory.push(0);
            pool.hardware.groups.iter_mut().for_each(|(_, bins)| bins.push(Vec::new()));
        }
        self.world.queues.values_mut().for_each(|queue| queue.maxima.push(None));
        for member in self.world.leases.values_mut().flat_map(|lease| &mut lease.members) {
            member.held.push(none.clone());
            member.memory.push(0);
        }
        // It has seen the pools under the old schema.
        (self.watch, self.mirror) = Default::default();
        self.note("added");
        resource
    }
}
