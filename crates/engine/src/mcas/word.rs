//! The address of a cell, and the word in it.

use crate::model::limits::{SLOT_BITS, low_bits};
use crate::sync::tuning::MAX_HANDLES;

const MARKER: u64 = 1 << 63;
const WRITER_BITS: u32 = MAX_HANDLES.ilog2();

pub(super) const SEQUENCE_MASK: u64 = low_bits(63 - WRITER_BITS);

/// Differs from every word that a cell can hold.
pub(crate) const NEVER_SEEN: u64 = u64::MAX;

/// The tables of words that a commit can change, in the order that it marks them. Queues are the
/// most contended, so a doomed commit finds out early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Queue,
    Pool,
    Object,
    /// Not cells: these words change only as effects.
    Lease,
}

/// A space and an index in it. Cells compare in the order of marking.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Cell(pub(super) u64);

impl Cell {
    #[inline]
    pub(crate) const fn new(space: Space, index: u32) -> Self {
        Self((space as u64) << 32 | index as u64)
    }

    #[inline]
    pub(crate) const fn pool(index: u32) -> Self {
        Self::new(Space::Pool, index)
    }

    #[inline]
    pub(crate) const fn queue(index: u32) -> Self {
        Self::new(Space::Queue, index)
    }

    #[inline]
    pub(crate) fn space(self) -> Space {
        match self.0 >> 32 {
            0 => Space::Queue,
            1 => Space::Pool,
            2 => Space::Object,
            _ => Space::Lease,
        }
    }

    #[inline]
    pub(crate) fn index(self) -> u32 {
        self.0 as u32
    }
}

/// `0 | version:39 | slot:24`, or the marker `1 | sequence:51 | writer:12`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Word(pub(super) u64);

impl Word {
    #[inline]
    pub(super) fn marker(writer: usize, sequence: u64) -> Self {
        Self(MARKER | sequence << WRITER_BITS | writer as u64)
    }

    #[inline]
    pub(super) fn is_marker(self) -> bool {
        self.0 & MARKER != 0
    }

    pub(super) fn writer(self) -> usize {
        (self.0 & low_bits(WRITER_BITS)) as usize
    }

    #[inline]
    pub(super) fn sequence(self) -> u64 {
        self.0 >> WRITER_BITS & SEQUENCE_MASK
    }

    #[inline]
    pub(super) fn slot(self) -> u32 {
        (self.0 & low_bits(SLOT_BITS)) as u32
    }

    /// The next version, naming `slot`.
    #[inline]
    pub(super) fn successor(self, slot: u32) -> Self {
        Self(((self.0 | low_bits(SLOT_BITS)) + 1) & !MARKER | u64::from(slot))
    }

    /// The next version of the same state.
    #[inline]
    pub(super) fn bumped(self) -> Self {
        self.successor(self.slot())
    }
}
