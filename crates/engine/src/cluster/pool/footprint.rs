//! What one member holds, in the form of a pool's slot without its header: counts, then device lanes.
//!
//! A lease keeps its footprint, so that giving it back is one addition a word, whatever the schema.

use super::demand::Demand;
use super::devices::{Devices, Pick, held_in, lanes, units_in};
use crate::mcas::storage::{Words, WordsMut};
use crate::model::layout::{Layout, Shape};
use crate::model::limits::MAX_RESOURCES;
use crate::model::placement::{DeviceMasks, Holding, Shares};
use crate::sync::AtomicU64;

#[inline]
pub(crate) fn encode(layout: &Layout, holding: Holding<'_>, out: &mut Vec<u64>) {
    let (shape, start) = (layout.shape, out.len());
    out.resize(start + shape.words(), 0);
    let out = &mut out[start..];
    for (resource, units) in out[..layout.counted()].iter_mut().enumerate() {
        *units = holding.units(layout, resource);
    }
    for (kind, &devices) in holding.placement.devices.iter().enumerate().filter(|(_, it)| **it != 0)
    {
        for word in 0..shape.device_words {
            out[shape.first_device_word(kind) + word] =
                lanes(devices, word) * u64::from(holding.shares[kind]);
        }
    }
}

/// The devices in a footprint, and the share of each.
#[inline]
pub(crate) fn devices(shape: Shape, footprint: &[u64]) -> (DeviceMasks, Shares) {
    let (mut masks, mut shares) = (DeviceMasks::default(), Shares::default());
    for kind in 0..shape.device_kinds {
        (masks[kind], shares[kind]) =
            held_in(&footprint[shape.first_device_word(kind)..][..shape.device_words]);
    }
    (masks, shares)
}

/// The units in a footprint, by resource, of which the first `counted` are not devices.
#[inline(always)]
pub(crate) fn units<'a>(
    shape: Shape,
    counted: usize,
    footprint: &[AtomicU64],
    buffer: &'a mut [u64; MAX_RESOURCES],
) -> &'a [u64] {
    (0..shape.counts).for_each(|at| buffer[at] = footprint.at(at));
    for kind in 0..shape.device_kinds {
        let words =
            (0..shape.device_words).map(|word| footprint.at(shape.first_device_word(kind) + word));
        buffer[counted + kind] = units_in(words);
    }
    &buffer[..counted + shape.device_kinds]
}

/// Writes the room `from`, less a demand, `to` its successor; the footprint to
/// `held`; and the devices to `masks`. `None` if it does not fit, or a count is negative already.
#[inline(always)]
pub(crate) fn take(
    shape: Shape,
    demand: &Demand,
    pick: Pick,
    from: &[AtomicU64],
    to: &[AtomicU64],
    held: &[AtomicU64],
    masks: &mut DeviceMasks,
) -> Option<()> {
    let mut signs = 0;
    for (at, &units) in demand.counts[..shape.counts].iter().enumerate() {
        let free = from.at(at);
        to.put(at, free.wrapping_sub(units));
        held.put(at, units);
        signs |= free | free.wrapping_sub(units);
    }
    for (kind, &wanted) in demand.devices[..shape.device_kinds].iter().enumerate() {
        let (first, words) = (shape.first_device_word(kind), shape.device_words);
        let devices = Devices { slot: from, first, words };
        let mask = devices.choose(wanted, devices.holding(wanted.share), pick)?;
        for word in 0..words {
            let taken = lanes(mask, word) * u64::from(wanted.share);
            to.put(first + word, from.at(first + word).wrapping_sub(taken));
            held.put(first + word, taken);
        }
        masks[kind] = mask;
    }
    (signs as i64 >= 0).then_some(())
}

/// Writes the room `from`, plus the footprint `held`, `to` its successor.
#[inline(always)]
pub(crate) fn give_back(from: &[AtomicU64], to: &[AtomicU64], held: &[AtomicU64]) {
    for at in 0..from.len() {
        to.put(at, from.at(at).wrapping_add(held.at(at)));
    }
}
