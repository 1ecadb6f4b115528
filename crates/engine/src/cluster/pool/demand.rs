//! What one member asks of a pool, in the engine's units.

use std::ops::ControlFlow::{Break, Continue};

use apportion_ranges::RangeSet;

use super::devices::{WHOLE, lanes};
use super::ids::FreeIds;
use crate::mcas::{LINE_WORDS, Words};
use crate::model::layout::{Content, Layout, MAIN_DEVICE_WORDS, MAIN_DEVICES, MAIN_SCALARS};
use crate::model::limits::MAX_DEVICE_KINDS;
use crate::model::placement::DeviceMasks;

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
    #[inline]
    pub(crate) fn is_particular(&self) -> bool {
        !self.exact.is_empty() || (self.in_a_row && self.more > 1)
    }

    /// The ids that it would take from `free`, if they are there.
    pub(crate) fn choose(&self, free: FreeIds<'_>) -> Option<RangeSet> {
        if self.is_particular() { self.choose_particular(free) } else { lowest(free, self.more) }
    }

    /// As `choose`, but passes each run to `push`. It fails if that does.
    #[inline(always)]
    pub(crate) fn choose_into(
        &self,
        free: FreeIds<'_>,
        mut push: impl FnMut(u32, u32) -> bool,
    ) -> bool {
        match self.is_particular() {
            true => self
                .choose_particular(free)
                .is_some_and(|ids| ids.ranges().all(|run| push(*run.start(), *run.end()))),
            false => each_lowest(free, self.more, push),
        }
    }

    fn choose_particular(&self, free: FreeIds<'_>) -> Option<RangeSet> {
        let more = |free: FreeIds<'_>| {
            if self.in_a_row { lowest_run(free, self.more) } else { lowest(free, self.more) }
        };
        if self.exact.is_empty() {
            return more(free);
        }
        match (free.contains(&self.exact), self.more) {
            (false, _) => None,
            (true, 0) => Some(self.exact.clone()),
            (true, _) => {
                Some(more((&free.to_set().difference(&self.exact)).into())?.union(&self.exact))
            }
        }
    }

    /// How many of the ids, in the form asked for, are in `free`.
    pub(crate) fn available(&self, free: FreeIds<'_>) -> u64 {
        if !self.is_particular() {
            return free.len().min(self.more.into());
        } else if self.more == 0 {
            return free.count_of(&self.exact);
        }
        let free = free.to_set();
        let others = free.difference(&self.exact);
        let longest = || others.ranges().map(|run| u64::from(run.end() - run.start()) + 1).max();
        let more = if self.in_a_row { longest().unwrap_or(0) } else { others.len() };
        free.len() - others.len() + more.min(self.more.into())
    }

    #[inline]
    pub(crate) fn fits(&self, free: FreeIds<'_>) -> bool {
        match self.more {
            0 => free.contains(&self.exact),
            _ if self.is_particular() => self.choose_particular(free).is_some(),
            more => each_lowest(free, more, |_, _| true),
        }
    }
}

fn lowest(free: FreeIds<'_>, count: u32) -> Option<RangeSet> {
    let mut taken = RangeSet::new();
    let push = |start, end| {
        taken.insert_range(start..=end);
        true
    };
    each_lowest(free, count, push).then_some(taken)
}

/// Passes the runs of the `count` lowest ids to `push`, and says whether it took them all.
#[inline(always)]
fn each_lowest(free: FreeIds<'_>, count: u32, mut push: impl FnMut(u32, u32) -> bool) -> bool {
    let Some(mut after_next) = count.checked_sub(1) else { return true };
    let found = free.each_run(
        #[inline(always)]
        |start, end| {
            let span = (end - start).min(after_next);
            match (push(start, start + span), (after_next - span).checked_sub(1)) {
                (true, Some(rest)) => after_next = rest,
                (is_taken, _) => return Break(is_taken),
            }
            Continue(())
        },
    );
    found == Break(true)
}

/// `count` is at least 1.
fn lowest_run(free: FreeIds<'_>, count: u32) -> Option<RangeSet> {
    let mut last: Option<(u32, u32)> = None;
    let found = free.each_run(|start, end| {
        let start = last
            .filter(|&(_, end)| end.checked_add(1) == Some(start))
            .map_or(start, |(start, _)| start);
        last = Some((start, end));
        if end - start >= count - 1 { Break(start..=start + (count - 1)) } else { Continue(()) }
    });
    found.break_value().map(RangeSet::from)
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Demand {
    /// Its scalars, where a pool's main line has them.
    pub(super) main: Words,
    pub(crate) devices: [DeviceDemand; MAX_DEVICE_KINDS],
    /// By ordinal, up to the last of which it asks for any.
    pub(crate) ids: Box<[IdDemand]>,
    /// As `main`, for each wide line; empty if it names nothing that is only there.
    pub(super) wide: Box<[Words]>,
    /// By resource.
    pub(crate) units: Box<[u64]>,
}

impl Demand {
    pub(crate) fn new(
        layout: &Layout,
        scalars: &[u64],
        devices: [DeviceDemand; MAX_DEVICE_KINDS],
        mut ids: Vec<IdDemand>,
    ) -> Self {
        let of_devices = devices[..layout.device_kinds]
            .iter()
            .map(|it| u64::from(it.count) * u64::from(it.share));
        let units = scalars
            .iter()
            .copied()
            .chain(ids.iter().map(IdDemand::count))
            .chain(of_devices)
            .collect();
        while ids.pop_if(|demand| demand.count() == 0).is_some() {}

        let line = |line| -> Words {
            std::array::from_fn(|word| match layout.content((line, word)) {
                Some(Content::Scalar(ordinal)) => scalars[ordinal],
                _ => 0,
            })
        };
        let is_wide = scalars.iter().skip(MAIN_SCALARS).any(|&units| units > 0)
            || devices[1..].iter().any(|demand| demand.count > 0);
        let wide = (1..=layout.wide_lines).filter(|_| is_wide).map(line).collect();
        Self { main: line(0), devices, ids: ids.into(), wide, units }
    }

    /// Whether a pool's main line can hold it, with a page of the first resource of ids.
    #[inline]
    pub(crate) fn is_narrow(&self) -> bool {
        self.wide.is_empty() && self.ids.len() <= 1
    }

    pub(crate) fn shares_several_devices(&self) -> bool {
        self.devices.iter().any(|demand| demand.count > 1 && demand.share < WHOLE)
    }

    /// Whether it names a device of the first kind that is past a pool's main line.
    pub(crate) fn names_high_device(&self) -> bool {
        self.devices[0].pinned >> MAIN_DEVICES != 0
    }

    /// The resources of which it asks any ids, by ordinal.
    #[inline]
    pub(crate) fn wanted_ids(&self) -> impl Iterator<Item = (usize, &IdDemand)> {
        self.ids.iter().enumerate().filter(|(_, demand)| demand.count() > 0)
    }

    /// What it takes from a pool's main line, given its `devices` of the first kind.
    #[inline(always)]
    pub(crate) fn main_footprint(&self, devices: u64) -> Words {
        let mut words = self.main;
        for word in 0..MAIN_DEVICE_WORDS {
            words[MAIN_SCALARS + word] = lanes(devices, word) * u64::from(self.devices[0].share);
        }
        words
    }

    /// What it takes from each wide line that it takes anything from, given its `devices`.
    #[inline]
    pub(crate) fn wide_footprint(
        &self,
        layout: &Layout,
        devices: &DeviceMasks,
    ) -> impl Iterator<Item = (usize, Words)> {
        let is_wide = !self.wide.is_empty() || devices[0] >> MAIN_DEVICES != 0;
        let lines = (1..1 + if is_wide { layout.wide_lines } else { 0 }).map(|line| {
            let words = std::array::from_fn(|word| match layout.content((line, word)) {
                Some(Content::Scalar(ordinal)) => self.units[ordinal],
                Some(Content::Devices(kind, word)) => {
                    lanes(devices[kind], word) * u64::from(self.devices[kind].share)
                }
                None => 0,
            });
            (line, words)
        });
        lines.filter(|(_, words)| *words != [0; LINE_WORDS])
    }
}
