//! What one member asks of a pool, in the engine's units.

use apportion_ranges::RangeSet;

use crate::model::layout::Layout;
use crate::model::limits::MAX_DEVICE_KINDS;
use crate::model::placement::{Holding, Placement};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct DeviceDemand {
    pub(crate) count: u8,
    /// Of each device.
    pub(crate) share: u16,
    /// The very devices, or 0 for any.
    pub(crate) pinned: u64,
}

impl DeviceDemand {
    /// How much of it, in the form asked for, is on the devices that are `holding` its share.
    pub(crate) fn available(self, holding: u64) -> u64 {
        let eligible = if self.pinned == 0 { holding } else { holding & self.pinned };
        u64::from(eligible.count_ones()) * u64::from(self.share)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct IdDemand {
    pub(crate) exact: RangeSet,
    /// How many more, of the engine's choosing.
    pub(crate) more: u32,
    pub(crate) in_a_row: bool,
}

impl IdDemand {
    pub(crate) fn count(&self) -> u64 {
        self.exact.len() + u64::from(self.more)
    }

    /// Whether a count of free ids does not settle if it fits.
    pub(crate) fn is_particular(&self) -> bool {
        !self.exact.is_empty() || (self.in_a_row && self.more > 1)
    }

    /// Takes the ids from `free`, which is left in any state if they are not there.
    pub(crate) fn take_from(&self, free: &mut RangeSet) -> Option<RangeSet> {
        let more = |free: &mut RangeSet| match self.in_a_row {
            true => free.take_run(self.more),
            false => free.take_lowest(self.more),
        };
        if self.exact.is_empty() {
            return more(free);
        }
        if !self.exact.is_subset(free) {
            return None;
        }
        *free -= &self.exact;
        Some(more(free)?.union(&self.exact))
    }

    /// How many of the ids, in the form asked for, are in `free`.
    pub(crate) fn available(&self, free: &RangeSet) -> u64 {
        let others = free.difference(&self.exact);
        let longest = || others.ranges().map(|run| u64::from(run.end() - run.start()) + 1).max();
        let more = if self.in_a_row { longest().unwrap_or(0) } else { others.len() };
        free.len() - others.len() + more.min(self.more.into())
    }

    pub(crate) fn fits(&self, free: &RangeSet) -> bool {
        match self.more {
            0 => self.exact.is_subset(free),
            _ => self.take_from(&mut free.clone()).is_some(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Demand {
    /// By resource.
    pub(crate) units: Box<[u64]>,
    /// The units of all but devices, padded as the counts of a slot are.
    pub(crate) counts: Box<[u64]>,
    pub(crate) devices: [DeviceDemand; MAX_DEVICE_KINDS],
    /// By ordinal; empty if it asks for no ids.
    pub(crate) ids: Box<[IdDemand]>,
}

impl Demand {
    /// The resources of which it asks any ids, by ordinal.
    #[inline]
    pub(crate) fn wanted_ids(&self) -> impl Iterator<Item = (usize, &IdDemand)> {
        self.ids.iter().enumerate().filter(|(_, demand)| demand.count() > 0)
    }

    #[inline]
    pub(crate) fn holding<'a>(&'a self, layout: &Layout, placement: &'a Placement) -> Holding<'a> {
        let shares = self.devices.map(|demand| demand.share);
        Holding { scalars: &self.units[..layout.scalars], shares, placement }
    }
}
