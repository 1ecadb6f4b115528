//! What one member asks of a pool, in the engine's units.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::devices::{WHOLE, lanes};
use super::id_demand::IdDemand;
use crate::mcas::{LINE_WORDS, Words};
use crate::model::frame::Frame;
use crate::model::layout::{Content, Layout, MAIN_DEVICE_WORDS, MAIN_DEVICES, MAIN_SCALARS};
use crate::model::limits::MAX_DEVICE_KINDS;
use crate::model::placement::{DeviceMasks, Placement};
use crate::model::schema::Resource;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct DeviceDemand {
    pub(crate) count: u8,
    /// Of each device.
    pub(crate) share: u16,
    /// The very devices, or 0 for any.
    pub(crate) pinned: u64,
    /// In bytes, on each device.
    pub(crate) memory: u64,
}

impl DeviceDemand {
    /// Those of some `devices` that it may take.
    #[inline]
    pub(crate) fn eligible(self, devices: u64) -> u64 {
        if self.pinned == 0 { devices } else { devices & self.pinned }
    }
}

/// What a member asks of one resource.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Want {
    Amount(u64),
    Ids(IdDemand),
    Devices(DeviceDemand),
}

impl Want {
    pub(crate) fn units(&self) -> u64 {
        match self {
            Self::Amount(units) => *units,
            Self::Ids(wanted) => wanted.count(),
            Self::Devices(wanted) => u64::from(wanted.count) * u64::from(wanted.share),
        }
    }

    pub(crate) fn is_particular(&self) -> bool {
        match self {
            Self::Amount(_) => false,
            Self::Ids(wanted) => wanted.is_particular(),
            Self::Devices(wanted) => wanted.pinned != 0 || wanted.memory != 0,
        }
    }

    /// Whether it is a share of each of several devices.
    fn is_several_shares(&self) -> bool {
        matches!(self, Self::Devices(wanted) if wanted.count > 1 && wanted.share < WHOLE)
    }
}

/// A member's devices and ids are to be in one group of a kind, or else in the fewest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GroupRule {
    pub(crate) kind: Arc<str>,
    pub(crate) is_required: bool,
}

/// What a member asks of a declared resource of ids, which has pages.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PagedIds {
    pub(crate) resource: Resource,
    pub(crate) ordinal: usize,
    pub(crate) wanted: IdDemand,
}

/// All that one member asks for. `wants` has it resource by resource, and the fields before that have
/// the declared resources again, in the form of a pool's lines.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Demand {
    /// Its scalars, where a pool's main line has them.
    pub(super) main: Words,
    pub(crate) devices: [DeviceDemand; MAX_DEVICE_KINDS],
    pub(crate) ids: Box<[PagedIds]>,
    /// As `main`, for each wide line; empty if it names nothing that is only there.
    pub(super) wide: Box<[Words]>,
    /// By resource.
    pub(crate) units: Box<[u64]>,
    /// In order of resource, and none of them empty.
    pub(crate) wants: Box<[(Resource, Want)]>,
    /// The required ones come first.
    pub(crate) groups: Box<[GroupRule]>,
    /// Sorted.
    pub(crate) tags: Box<[Arc<str>]>,
    /// Whether taking it changes a pool's details.
    pub(crate) uses_details: bool,
}

impl Demand {
    pub(crate) fn new(
        Frame { schema, layout, .. }: &Frame,
        mut wants: Vec<(Resource, Want)>,
        mut groups: Vec<GroupRule>,
        mut tags: Vec<Arc<str>>,
    ) -> Self {
        wants.retain(|(_, want)| want.units() > 0);
        wants.sort_by_key(|(resource, _)| resource.index());
        groups.sort_by_key(|rule| !rule.is_required);
        tags.sort_unstable();
        tags.dedup();

        let (mut units, mut ids) = (vec![0; schema.len()], Vec::new());
        let mut devices = [DeviceDemand::default(); MAX_DEVICE_KINDS];
        let (mut is_wide, mut uses_details) = (false, !tags.is_empty());
        for (resource, want) in &wants {
            units[resource.index()] = want.units();
            match (resource.ordinal(), want) {
                (None, _) => uses_details = true,
                (Some(ordinal), Want::Amount(_)) => is_wide |= ordinal >= MAIN_SCALARS,
                (Some(ordinal), Want::Ids(wanted)) => {
                    ids.push(PagedIds { resource: *resource, ordinal, wanted: wanted.clone() });
                    uses_details |= wanted.is_fresh;
                }
                (Some(kind), Want::Devices(wanted)) => {
                    devices[kind] = *wanted;
                    is_wide |= kind > 0;
                    uses_details |= wanted.memory > 0;
                }
            }
        }
        let line = |line| -> Words {
            std::array::from_fn(|word| match layout.content((line, word)) {
                Some(Content::Scalar(ordinal)) => units[ordinal],
                _ => 0,
            })
        };
        Self {
            main: line(0),
            wide: (1..=layout.wide_lines).filter(|_| is_wide).map(line).collect(),
            devices,
            ids: ids.into(),
            units: units.into(),
            wants: wants.into(),
            groups: groups.into(),
            tags: tags.into(),
            uses_details,
        }
    }

    /// The same for the very devices and ids of a placement, if those would do.
    pub(crate) fn pinned(&self, frame: &Frame, placement: &Placement) -> Option<Self> {
        let pin = |&(resource, ref want): &(Resource, Want)| {
            let want = match want {
                Want::Amount(_) => want.clone(),
                Want::Ids(wanted) => {
                    let exact = placement.ids(resource).clone();
                    (exact.len() == wanted.count() && wanted.fits((&exact).into()))
                        .then(|| Want::Ids(IdDemand { exact, ..IdDemand::default() }))?
                }
                Want::Devices(wanted) => {
                    let pinned = placement.device_mask(resource);
                    (pinned.count_ones() == u32::from(wanted.count)
                        && wanted.eligible(pinned) == pinned)
                        .then_some(Want::Devices(DeviceDemand { pinned, ..*wanted }))?
                }
            };
            Some((resource, want))
        };
        let wants = self.wants.iter().map(pin).collect::<Option<_>>()?;
        Some(Self::new(frame, wants, self.groups.to_vec(), self.tags.to_vec()))
    }

    /// The same without all that a pool's free amounts and device shares settle.
    pub(crate) fn particulars(&self, frame: &Frame) -> Self {
        let groups: Vec<_> = self.groups.iter().filter(|it| it.is_required).cloned().collect();
        // A group must hold all of a member's devices and ids.
        let counts = |(_, want): &&(_, Want)| {
            want.is_particular() || !groups.is_empty() && !matches!(want, Want::Amount(_))
        };
        let wants = self.wants.iter().filter(counts).cloned().collect();
        Self::new(frame, wants, groups, self.tags.to_vec())
    }

    pub(crate) fn add_tags<'t>(&mut self, tags: impl Iterator<Item = &'t str>) {
        let all: BTreeSet<Arc<str>> =
            self.tags.iter().cloned().chain(tags.map(Arc::from)).collect();
        self.uses_details |= !all.is_empty();
        self.tags = all.into_iter().collect();
    }

    /// Whether a pool's main line can hold it, with a page of one resource of ids.
    #[inline]
    pub(crate) fn is_narrow(&self) -> bool {
        self.wide.is_empty() && self.ids.len() <= 1 && !self.uses_details
    }

    /// Whether a pool's lines say too little to place it.
    #[inline]
    pub(crate) fn needs_view(&self) -> bool {
        self.uses_details || !self.groups.is_empty()
    }

    #[inline]
    pub(crate) fn prefers_groups(&self) -> bool {
        self.groups.last().is_some_and(|rule| !rule.is_required)
    }

    #[inline]
    pub(crate) fn want(&self, resource: Resource) -> Option<&Want> {
        self.wants.iter().find(|(it, _)| it.index() == resource.index()).map(|(_, want)| want)
    }

    pub(crate) fn shares_several_devices(&self) -> bool {
        self.wants.iter().any(|(_, want)| want.is_several_shares())
    }

    /// Whether taking like members one by one fits as many on a pool as any arrangement would. It may
    /// not where groups of two kinds cut across three resources, or where a preferred group leads a
    /// member to break up a run, or to pass over the emptiest devices.
    pub(crate) fn packs_greedily(&self) -> bool {
        let wants = || self.wants.iter().map(|(_, want)| want);
        let is_choosy = |want: &Want| {
            want.is_several_shares() || matches!(want, Want::Ids(wanted) if wanted.in_a_row)
        };
        let crosses = self.groups.iter().filter(|rule| rule.is_required).count() > 1
            && wants().filter(|want| !matches!(want, Want::Amount(_))).count() > 2;
        !(crosses || self.prefers_groups() && wants().any(is_choosy))
    }

    /// Whether it names a device of the first kind that is past a pool's main line.
    pub(crate) fn names_high_device(&self) -> bool {
        self.devices[0].pinned >> MAIN_DEVICES != 0
    }

    /// The resources of which it asks any ids.
    #[inline]
    pub(crate) fn wanted_ids(&self) -> impl Iterator<Item = (Resource, &IdDemand)> {
        self.wants.iter().filter_map(|(resource, want)| match want {
            Want::Ids(wanted) => Some((*resource, wanted)),
            _ => None,
        })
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
