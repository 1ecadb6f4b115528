//! What a job needs, as a row of numbers; or the least that any of several jobs needs.
//!
//! The first three lanes are sets of bits, and merge by union. The rest merge by minimum.
//!
//! A row may stop short of the last resources, which it then needs none of. Many workloads ask for
//! only one or two, and their rows are so much quicker to merge and compare.

use std::time::Duration;

use smallvec::SmallVec;

use crate::cache::{Reach, Shape};
use crate::model::keys::{Key, ParticularsKey};

pub(crate) type Need = SmallVec<[u64; 20]>;

pub(crate) const FLAGS: usize = 0;
/// The selectors of its [`Reach`]. Their Bloom filter shares the lane of the flags.
const BLOOM: u64 = !0xff;
const BITS: usize = 1;
/// What it needs beyond amounts, as a number beside its complement. No union of two such looks like one.
const PARTICULARS: usize = 2;
/// The first and last pool of its [`Reach`]. The last is inverted, so that it too merges by minimum.
const FIRST: usize = 3;
const LAST: usize = 4;
pub(crate) const ESTIMATE: usize = 5;
pub(crate) const MEMBERS: usize = 6;
const CHARGE: usize = 7;
const TOTAL: usize = 8;

/// Not set aside behind a maximum or limit.
pub(crate) const AWAKE: u64 = 1;
/// May be first in line, and so get a reservation.
pub(crate) const RESERVABLE: u64 = 2;
/// Not known to lack room, so any pool might do.
pub(crate) const UNTRIED: u64 = 4;
/// The opposite, which a merge would otherwise lose.
pub(crate) const BLOCKED: u64 = 8;
/// Has a reservation, and so may use room that is kept from those around it in line.
pub(crate) const HOLDS: u64 = 16;
/// A gang whose members may share a pool, and one whose members may not.
pub(crate) const PACKS: u64 = 32;
pub(crate) const SPREADS: u64 = 64;
/// A holder that is owed a try. What others have been refused says nothing about its own room.
pub(crate) const READY: u64 = 128;

const fn encode(number: u32) -> u64 {
    (number as u64) << 32 | !number as u64
}

pub(crate) fn width(resources: usize) -> usize {
    TOTAL + 2 * resources
}

/// A row that a merge ignores.
pub(crate) fn clear(need: &mut [u64]) {
    need[..FIRST].fill(0);
    need[FIRST..].fill(u64::MAX);
}

/// A row with lanes for at least so many `resources`.
pub(crate) fn new(
    flags: u64,
    shape: &Shape,
    reach: Reach,
    estimate: Option<Duration>,
    starts_app: bool,
    resources: usize,
) -> Need {
    let (asked, resources) = (shape.total.len(), resources.max(shape.total.len()));
    let layout = if shape.may_pack() { PACKS } else { SPREADS };
    let flags = flags | reach.bloom | if shape.members > 1 { layout } else { 0 };
    let (estimate, members) = (estimate.map_or(u64::MAX, micros), shape.members as u64);
    let mut need = Need::from_elem(0, width(resources));
    let particulars = encode(shape.particulars.map_or(0, |it| it.index() as u32 + 1));
    let head = [
        flags,
        reach.bits,
        particulars,
        reach.first,
        !reach.last,
        estimate,
        members,
        starts_app.into(),
    ];
    need[..TOTAL].copy_from_slice(&head);
    need[TOTAL..][..asked].copy_from_slice(&shape.total);
    need[TOTAL + resources..][..asked].copy_from_slice(&shape.least);
    need
}

#[cfg(test)]
pub(crate) fn of_amounts(total: &[u64]) -> Need {
    [&[0; TOTAL], total, total].concat().into()
}

#[inline]
pub(crate) fn reach(need: &[u64]) -> Reach {
    Reach { bits: need[BITS], bloom: need[FLAGS] & BLOOM, first: need[FIRST], last: !need[LAST] }
}

/// Those that all of a row's jobs have, if they have the same.
#[inline]
pub(crate) fn particulars(need: &[u64]) -> Option<ParticularsKey> {
    let number = (need[PARTICULARS] >> 32) as u32;
    (number > 0 && need[PARTICULARS] == encode(number))
        .then(|| ParticularsKey::new(number as usize - 1))
}

/// Has a row fit no pool. A merge with it still differs from the row of any one selector.
pub(crate) fn hide_pools(need: &mut [u64]) {
    (need[FLAGS], need[FIRST], need[LAST]) = (need[FLAGS] & !BLOOM, u64::MAX - 1, u64::MAX);
    let members = members_start(need);
    need[members..].fill(u64::MAX);
}

/// The same row with lanes for more resources.
pub(crate) fn widen(need: &[u64], width: usize) -> Need {
    let added = (width - need.len()) / 2;
    let mut wide = Need::from_slice(&need[..TOTAL]);
    for amounts in [total(need), member(need)] {
        // Amounts that a merge ignores stay so.
        let filler = if amounts[0] == u64::MAX { u64::MAX } else { 0 };
        wide.extend_from_slice(amounts);
        wide.resize(wide.len() + added, filler);
    }
    wide
}

/// Only what says which pools a job waits for, and whether it has been refused.
pub(crate) fn asleep(need: &[u64]) -> Need {
    let mut asleep = Need::from_slice(need);
    asleep[FLAGS] &= BLOCKED | BLOOM;
    asleep[CHARGE..members_start(need)].fill(u64::MAX);
    asleep
}

/// Rounds down, and stays below the lane of a job without an estimate.
pub(crate) fn micros(time: Duration) -> u64 {
    let whole = time.as_secs().saturating_mul(1_000_000);
    whole.saturating_add(time.subsec_micros().into()).min(u64::MAX - 1)
}

/// Stores the merge of `left` and `right`, and says whether that changed anything.
#[inline]
pub(crate) fn merge(into: &mut [u64], left: &[u64], right: &[u64]) -> bool {
    let mut changed = 0;
    let mut store = |into: &mut u64, value: u64| changed |= std::mem::replace(into, value) ^ value;
    let mut lanes = into.iter_mut().zip(left).zip(right);
    lanes.by_ref().take(FIRST).for_each(|((into, left), right)| store(into, left | right));
    lanes.for_each(|((into, left), right)| store(into, *left.min(right)));
    changed != 0
}

pub(crate) fn is_reach(axis: usize) -> bool {
    matches!(axis, BITS | FIRST | LAST)
}

/// Where a job lies on one of the first [`members_start`] axes, for keeping like jobs together.
pub(crate) fn coordinate(need: &[u64], axis: usize) -> u64 {
    match axis {
        // Flags change too often to go by, and the first pool says enough.
        FLAGS | LAST => 0,
        // A row that hides its pools has only its total to go by.
        TOTAL.. => member(need)[axis - TOTAL].min(need[axis]),
        _ => need[axis],
    }
}

#[inline]
pub(crate) fn members_start(need: &[u64]) -> usize {
    (need.len() + TOTAL) / 2
}

/// What a limit is charged: apps, then resources.
#[inline]
pub(crate) fn charge(need: &[u64]) -> &[u64] {
    &need[CHARGE..members_start(need)]
}

/// The resources of all members together.
#[inline]
pub(crate) fn total(need: &[u64]) -> &[u64] {
    &need[TOTAL..members_start(need)]
}

/// What one pool must have to take a member.
#[inline]
pub(crate) fn member(need: &[u64]) -> &[u64] {
    &need[members_start(need)..]
}
