//! The two words that begin every slot:
//! `epoch:54 | state:2 | generation:8`, and `generation:14 | previous:24 | leases:26`.
//!
//! Packed so tightly, a pool of four scalars and eight devices is one cache line.

use crate::mcas::storage::{Words, WordsMut};
use crate::model::limits::{GENERATION_BITS, RECORD_BITS, SLOT_BITS, low_bits};

pub(crate) const HEADER_WORDS: usize = 2;

/// A field's lowest bit, and its width.
type Field = (u32, u32);

const LEASES: Field = (0, RECORD_BITS);
const PREVIOUS: Field = (LEASES.0 + LEASES.1, SLOT_BITS);
const GENERATION: Field = (PREVIOUS.0 + PREVIOUS.1, GENERATION_BITS);
const STATE: Field = (GENERATION.0 + GENERATION.1, 2);
const EPOCH: Field = (STATE.0 + STATE.1, 128 - STATE.0 - STATE.1);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Header(u128);

impl Header {
    #[inline]
    pub(super) fn of(slot: &(impl Words + ?Sized)) -> Self {
        Self(u128::from(slot.at(1)) | u128::from(slot.at(0)) << 64)
    }

    #[inline]
    pub(super) fn write(self, slot: &(impl WordsMut + ?Sized)) {
        slot.put(1, self.0 as u64);
        slot.put(0, (self.0 >> 64) as u64);
    }

    #[inline]
    fn get(self, (shift, bits): Field) -> u64 {
        (self.0 >> shift) as u64 & low_bits(bits)
    }

    #[inline]
    fn with(self, (shift, bits): Field, value: u64) -> Self {
        let mask = u128::from(low_bits(bits)) << shift;
        Self(self.0 & !mask | u128::from(value) << shift & mask)
    }

    /// The clock at the commit that published this slot.
    #[inline]
    pub(super) fn epoch(self) -> u64 {
        self.get(EPOCH)
    }

    /// The cell's last slot from an earlier epoch.
    #[inline]
    pub(super) fn previous(self) -> u32 {
        self.get(PREVIOUS) as u32
    }

    #[inline]
    pub(super) fn with_previous(self, slot: u32) -> Self {
        self.with(PREVIOUS, slot.into())
    }

    /// The header of the slot that replaces this one, `slot`, at `epoch`; and the slot which that
    /// frees. A cell keeps two: the current one, and the last from an earlier epoch.
    #[inline]
    pub(super) fn succeed(self, slot: u32, epoch: u64) -> (Self, u32) {
        if self.epoch() < epoch {
            (self.with(EPOCH, epoch).with_previous(slot), self.previous())
        } else {
            (self, slot)
        }
    }

    #[inline]
    pub(super) fn count_leases(self, delta: i64) -> Self {
        self.with(LEASES, self.get(LEASES).wrapping_add_signed(delta))
    }

    #[inline]
    pub(super) fn status(self) -> Status {
        let state = match self.get(STATE) {
            0 => State::Absent,
            1 => State::Open,
            2 => State::Cordoned,
            _ => State::Draining,
        };
        Status { state, generation: self.get(GENERATION) as u32, leases: self.get(LEASES) as u32 }
    }
}

/// Where a pool or queue is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Absent,
    Open,
    Cordoned,
    /// Removed, but some of its leases remain.
    Draining,
}

/// The part of the header that describes the pool or queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Status {
    pub(crate) state: State,
    pub(crate) generation: u32,
    /// For a pool, each member of a gang counts.
    pub(crate) leases: u32,
}

impl Status {
    #[inline]
    pub(crate) fn of(slot: &(impl Words + ?Sized)) -> Self {
        Header::of(slot).status()
    }

    /// Whether it is the tenant of this generation, and takes new leases.
    #[inline]
    pub(crate) fn is_open(self, generation: u32) -> bool {
        self.state == State::Open && self.generation == generation
    }

    pub(crate) fn write(self, slot: &(impl WordsMut + ?Sized)) {
        let header = Header::of(slot).with(STATE, self.state as u64);
        header
            .with(GENERATION, self.generation.into())
            .with(LEASES, self.leases.into())
            .write(slot);
    }

    #[inline]
    pub(crate) fn count_leases(slot: &(impl WordsMut + ?Sized), delta: i64) {
        Header::of(slot).count_leases(delta).write(slot);
    }
}
