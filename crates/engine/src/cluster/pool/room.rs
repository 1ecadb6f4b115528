//! A pool's slot: after the header, a signed free count for each scalar and each resource of ids,
//! then the devices of each kind. Keeping what is free, not what is used, means that neither
//! allocating nor releasing needs the capacity.

use super::demand::{Demand, DeviceDemand};
use super::devices::{Devices, EMPTY_WORD, Pick, WHOLE};
use crate::mcas::storage::{Words, WordsMut};
use crate::mcas::{HEADER_WORDS, Status};
use crate::model::layout::{DEVICES_PER_WORD, Layout};
use crate::model::limits::{MAX_DEVICE_KINDS, MAX_DEVICES, MAX_ID_RESOURCES, MAX_SCALARS};
use crate::model::placement::{DeviceMasks, Holding};

pub(crate) const MAX_ROOM_WORDS: usize = HEADER_WORDS
    + MAX_SCALARS
    + MAX_ID_RESOURCES
    + MAX_DEVICE_KINDS * MAX_DEVICES / DEVICES_PER_WORD;

pub(crate) fn room_words(layout: &Layout) -> usize {
    HEADER_WORDS + layout.shape.words()
}

pub(crate) struct Room<'a, W: ?Sized> {
    layout: &'a Layout,
    slot: &'a W,
}

impl<W: ?Sized> Clone for Room<'_, W> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<W: ?Sized> Copy for Room<'_, W> {}

impl<'a, W: Words + ?Sized> Room<'a, W> {
    #[inline]
    pub(crate) fn new(layout: &'a Layout, slot: &'a W) -> Self {
        Self { layout, slot }
    }

    #[inline]
    pub(crate) fn status(self) -> Status {
        Status::of(self.slot)
    }

    /// The free units of a resource that is not a device.
    #[inline]
    pub(crate) fn free(self, resource: usize) -> i64 {
        self.slot.at(HEADER_WORDS + resource) as i64
    }

    #[inline]
    pub(crate) fn devices(self, kind: usize) -> Devices<'a, W> {
        let shape = self.layout.shape;
        Devices {
            slot: self.slot,
            first: HEADER_WORDS + shape.first_device_word(kind),
            words: shape.device_words,
        }
    }

    /// Whether it has too little of a resource, going by the count alone for ids. Asking for none
    /// always fits, even where the pool is over its capacity.
    #[inline]
    pub(crate) fn lacks(self, demand: &Demand, resource: usize) -> bool {
        let units = demand.units[resource];
        units != 0
            && match resource.checked_sub(self.layout.counted()) {
                None => self.free(resource) < units as i64,
                Some(kind) => !self.devices(kind).fits(demand.devices[kind]),
            }
    }

    /// The first resource that it lacks.
    #[inline(always)]
    pub(crate) fn first_lack(self, demand: &Demand) -> Option<usize> {
        let counted = self.layout.counted();
        let lacks =
            |(resource, &units): (usize, &u64)| self.free(resource) < units as i64 && units != 0;
        demand.units[..counted].iter().enumerate().position(lacks).or_else(|| {
            let lacks = |(kind, &wanted): (usize, &DeviceDemand)| {
                wanted.count > 0 && !self.devices(kind).fits(wanted)
            };
            Some(
                counted
                    + demand.devices[..self.layout.device_kinds]
                        .iter()
                        .enumerate()
                        .position(lacks)?,
            )
        })
    }

    /// The devices for `demand`, if they are there.
    #[inline]
    pub(crate) fn choose_devices(self, demand: &Demand, pick: Pick) -> Option<DeviceMasks> {
        let mut masks = DeviceMasks::default();
        for (kind, &wanted) in demand.devices[..self.layout.device_kinds].iter().enumerate() {
            if wanted.count > 0 {
                let devices = self.devices(kind);
                masks[kind] = devices.choose(wanted, devices.holding(wanted.share), pick)?;
            }
        }
        Some(masks)
    }

    /// How much of a resource it could give, in the form that `demand` asks for it.
    pub(crate) fn available(self, demand: &Demand, resource: usize) -> u64 {
        let Some(kind) = resource.checked_sub(self.layout.counted()) else {
            return self.free(resource).max(0) as u64;
        };
        let (devices, wanted) = (self.devices(kind), demand.devices[kind]);
        if wanted.count == 1 && wanted.pinned == 0 && wanted.share < WHOLE {
            return devices.largest().into();
        }
        wanted.available(devices.holding(wanted.share))
    }
}

impl<W: WordsMut + ?Sized> Room<'_, W> {
    pub(crate) fn set_status(self, status: Status) {
        status.write(self.slot);
    }

    #[inline]
    pub(crate) fn set_free(self, resource: usize, free: i64) {
        self.slot.put(HEADER_WORDS + resource, free as u64);
    }

    /// Leaves nothing free and nothing held.
    pub(crate) fn clear(self) {
        let devices = HEADER_WORDS + self.layout.shape.counts;
        (HEADER_WORDS..devices).for_each(|word| self.slot.put(word, 0));
        (devices..room_words(self.layout)).for_each(|word| self.slot.put(word, EMPTY_WORD));
    }

    /// Takes a member's scalars and devices. Its ids are the caller's to take.
    #[inline]
    pub(crate) fn take(self, holding: Holding<'_>) {
        self.add(holding, -1);
    }

    #[inline]
    pub(crate) fn give_back(self, holding: Holding<'_>) {
        self.add(holding, 1);
    }

    #[inline]
    fn add(self, holding: Holding<'_>, sign: i32) {
        Status::count_leases(self.slot, (-sign).into());
        for (resource, &units) in holding.scalars.iter().enumerate() {
            self.slot.add(HEADER_WORDS + resource, units.wrapping_mul(sign as u64));
        }
        for (kind, &devices) in
            holding.placement.devices[..self.layout.device_kinds].iter().enumerate()
        {
            if devices != 0 {
                self.devices(kind).add(devices, sign * i32::from(holding.shares[kind]));
            }
        }
    }
}
