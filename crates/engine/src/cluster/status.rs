//! The header of the first line of a pool, an account or a wallet:
//! `flags:13 | state:2 | generation:22 | leases:26`. Each of them has its own use for the flags.

use crate::mcas::Image;
use crate::model::limits::{GENERATION_BITS, RECORD_BITS, low_bits};

const LEASES: u64 = low_bits(RECORD_BITS);
const STATE_SHIFT: u32 = RECORD_BITS + GENERATION_BITS;
pub(super) const FLAGS_SHIFT: u32 = STATE_SHIFT + 2;

/// Where a pool or queue is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Absent,
    Open,
    Cordoned,
    /// A queue that has been removed, but some of whose leases remain.
    Draining,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Status {
    pub(crate) state: State,
    pub(crate) generation: u32,
    /// For a pool, each member of a gang counts.
    pub(crate) leases: u32,
}

impl Status {
    #[inline(always)]
    pub(crate) fn of(line: &Image) -> Self {
        let state = match line.header >> STATE_SHIFT & 3 {
            0 => State::Absent,
            1 => State::Open,
            2 => State::Cordoned,
            _ => State::Draining,
        };
        let generation = (line.header >> RECORD_BITS & low_bits(GENERATION_BITS)) as u32;
        Self { state, generation, leases: (line.header & LEASES) as u32 }
    }

    /// Whether it is the tenant of this generation, and takes new leases.
    #[inline(always)]
    pub(crate) fn is_open(self, generation: u32) -> bool {
        self.state == State::Open && self.generation == generation
    }

    /// Whether it is the tenant of this generation, whatever its state.
    #[inline]
    pub(crate) fn is_present(self, generation: u32) -> bool {
        self.state != State::Absent && self.generation == generation
    }

    /// The count of leases where it can be negative, as in a wallet.
    #[inline(always)]
    pub(crate) fn signed_leases(self) -> i64 {
        i64::from((self.leases << (32 - RECORD_BITS)) as i32 >> (32 - RECORD_BITS))
    }

    /// A sum of counts of leases, of which some may have wrapped.
    pub(super) fn wrap_leases(sum: u32) -> u32 {
        sum & LEASES as u32
    }

    /// Leaves the flags as they are.
    pub(crate) fn write(self, line: &mut Image) {
        line.header = line.header & !low_bits(FLAGS_SHIFT)
            | (self.state as u64) << STATE_SHIFT
            | u64::from(self.generation) << RECORD_BITS
            | u64::from(self.leases) & LEASES;
    }
}

#[inline(always)]
pub(super) fn count_leases(line: &mut Image, delta: i64) {
    line.header = line.header & !LEASES | line.header.wrapping_add_signed(delta) & LEASES;
}
