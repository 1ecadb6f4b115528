//! What leases hold that has no place in a pool's lines: added resources, device memory, and tags.
//!
//! One member's part has the same form as the pool's total, so taking and giving back are addition
//! and subtraction. It is sparse, so whoever has no use for these things pays nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use apportion_ranges::RangeSet;

use super::demand::{Demand, Want};
use crate::model::bits::ones;
use crate::model::placement::{Placement, no_ids};
use crate::model::schema::Resource;

/// Something that is counted. Each has a resource's index, and those of a device its index too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Counter {
    Units(u16),
    Share(u16, u8),
    Memory(u16, u8),
}

impl Counter {
    pub(crate) fn units(resource: Resource) -> Self {
        Self::Units(resource.index() as u16)
    }

    pub(crate) fn share(resource: Resource, device: usize) -> Self {
        Self::Share(resource.index() as u16, device as u8)
    }

    pub(crate) fn memory(resource: Resource, device: usize) -> Self {
        Self::Memory(resource.index() as u16, device as u8)
    }
}

impl From<Counter> for u64 {
    fn from(counter: Counter) -> Self {
        let (code, resource, device) = match counter {
            Counter::Units(resource) => (0, resource, 0),
            Counter::Share(resource, device) => (1, resource, device),
            Counter::Memory(resource, device) => (2, resource, device),
        };
        code << 24 | Self::from(device) << 16 | Self::from(resource)
    }
}

impl From<u64> for Counter {
    fn from(word: u64) -> Self {
        let (resource, device) = (word as u16, (word >> 16) as u8);
        match word >> 24 {
            0 => Self::Units(resource),
            1 => Self::Share(resource, device),
            _ => Self::Memory(resource, device),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Held {
    /// None is 0.
    pub(crate) counts: BTreeMap<Counter, u64>,
    /// By the index of the resource. None is empty.
    pub(crate) ids: BTreeMap<usize, RangeSet>,
    pub(crate) tags: BTreeSet<Arc<str>>,
}

impl Held {
    pub(crate) fn none() -> &'static Self {
        static NONE: Held =
            Held { counts: BTreeMap::new(), ids: BTreeMap::new(), tags: BTreeSet::new() };
        &NONE
    }

    /// The part of a member that asked for `demand`, and got `placement`.
    pub(crate) fn by(demand: &Demand, placement: &Placement) -> Self {
        let mut held = Self { tags: demand.tags.iter().cloned().collect(), ..Self::default() };
        for &(resource, ref want) in &demand.wants {
            match want {
                Want::Devices(wanted) => {
                    let share = if resource.is_added() { wanted.share.into() } else { 0 };
                    for device in ones(placement.device_mask(resource)) {
                        held.count(Counter::share(resource, device), share);
                        held.count(Counter::memory(resource, device), wanted.memory);
                    }
                }
                _ if !resource.is_added() => {}
                Want::Amount(units) => held.count(Counter::units(resource), *units),
                Want::Ids(_) => {
                    _ = held.ids.insert(resource.index(), placement.ids(resource).clone())
                }
            }
        }
        held
    }

    pub(crate) fn is_empty(&self) -> bool {
        self == Self::none()
    }

    pub(crate) fn get(&self, counter: Counter) -> u64 {
        self.counts.get(&counter).copied().unwrap_or(0)
    }

    pub(crate) fn ids(&self, resource: Resource) -> &RangeSet {
        self.ids.get(&resource.index()).unwrap_or(no_ids())
    }

    /// It wraps, since copies that were read at different moments need not agree until they commit.
    pub(crate) fn count(&mut self, counter: Counter, delta: u64) {
        let _ = match self.get(counter).wrapping_add(delta) {
            0 => self.counts.remove(&counter),
            sum => self.counts.insert(counter, sum),
        };
    }

    pub(crate) fn add(&mut self, part: &Self) {
        part.counts.iter().for_each(|(&counter, &units)| self.count(counter, units));
        part.ids.iter().for_each(|(&resource, ids)| *self.ids.entry(resource).or_default() |= ids);
        self.tags.extend(part.tags.iter().cloned());
    }

    pub(crate) fn subtract(&mut self, part: &Self) {
        part.counts.iter().for_each(|(&counter, &units)| self.count(counter, units.wrapping_neg()));
        for (&resource, ids) in &part.ids {
            let left = self.ids.remove(&resource).unwrap_or_default().difference(ids);
            self.ids.extend((!left.is_empty()).then_some((resource, left)));
        }
        part.tags.iter().for_each(|tag| _ = self.tags.remove(tag));
    }
}
