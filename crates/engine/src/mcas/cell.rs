//! A cell: its address, its word and its image.

use super::storage::Link;
pub(crate) use crate::model::layout::{LINE_WORDS, Words};
use crate::model::layout::{MAX_PAGES, MAX_WIDE_LINES, WALLETS};
use crate::model::limits::{MAX_ID_RESOURCES, SLOT_BITS, low_bits};
use crate::sync::AtomicU64;
use crate::sync::Ordering::Relaxed;
use crate::sync::tuning::MAX_HANDLES;

// Cells lie in columns, which commits mark in this order. Queues are the most contended, so a
// doomed commit finds out early.
const WALLET: usize = 0;
const ACCOUNT: usize = WALLET + WALLETS;
const POOL: usize = ACCOUNT + 1;
const SINGLE: usize = POOL + 1;
const WIDE: usize = SINGLE + 1;
const PAGE: usize = WIDE + MAX_WIDE_LINES;
pub(super) const COLUMNS: usize = PAGE + MAX_ID_RESOURCES * MAX_PAGES;

/// A column and an index in it. Cells compare in the order of marking.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Cell(pub(super) u64);

impl Cell {
    #[inline]
    const fn new(column: usize, index: u32) -> Self {
        Self((column as u64) << 32 | index as u64)
    }

    #[inline]
    pub(crate) const fn wallet(wallet: usize, index: u32) -> Self {
        Self::new(WALLET + wallet % WALLETS, index)
    }

    #[inline]
    pub(crate) const fn account(index: u32) -> Self {
        Self::new(ACCOUNT, index)
    }

    /// A pool's main line.
    #[inline]
    pub(crate) const fn pool(pool: u32) -> Self {
        Self::new(POOL, pool)
    }

    /// One of the few cells that belong to the engine as a whole.
    pub(crate) const fn single(index: u32) -> Self {
        Self::new(SINGLE, index)
    }

    /// One of a pool's further lines of room, from 1.
    #[inline]
    pub(crate) const fn wide(pool: u32, line: usize) -> Self {
        Self::new(WIDE + line - 1, pool)
    }

    /// One page of one of a pool's resources of ids.
    #[inline]
    pub(crate) const fn page(pool: u32, ordinal: usize, page: usize) -> Self {
        Self::new(PAGE + ordinal * MAX_PAGES + page, pool)
    }

    #[inline]
    pub(super) fn column(self) -> usize {
        (self.0 >> 32) as usize
    }

    #[inline]
    pub(super) fn index(self) -> u32 {
        self.0 as u32
    }

    #[inline]
    pub(super) fn is_pool(self) -> bool {
        self.column() == POOL
    }

    /// Whether it belongs to a queue.
    #[inline]
    pub(crate) fn is_queue(self) -> bool {
        self.column() <= ACCOUNT
    }

    /// Whether it changes only together with its pool's main line, whose version stands for both.
    #[inline]
    pub(super) fn is_companion(self) -> bool {
        self.column() >= WIDE
    }
}

/// The state of a cell. The top bit of the header is always clear.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Image {
    pub(crate) header: u64,
    pub(crate) words: Words,
}

/// In place of the header of a home that nobody is using.
pub(super) const VACANT: u64 = 1 << 63;

/// An image in shared memory.
///
/// Relaxed throughout: it is published by a word, against which readers validate afterwards.
#[derive(Default)]
pub(crate) struct SharedImage {
    pub(crate) header: AtomicU64,
    words: [AtomicU64; LINE_WORDS],
}

impl SharedImage {
    #[inline(always)]
    pub(crate) fn get(&self) -> Image {
        let header = self.header.load(Relaxed);
        Image { header, words: std::array::from_fn(|at| self.words[at].load(Relaxed)) }
    }

    #[inline(always)]
    pub(crate) fn set(&self, image: &Image) {
        self.header.store(image.header, Relaxed);
        (0..LINE_WORDS).for_each(|at| self.words[at].store(image.words[at], Relaxed));
    }
}

/// A cell's home, or a slot. In a slot that a cell keeps, `word` is the cut; in one where a cell is
/// away, it is the slot that the cell keeps.
#[derive(Default)]
#[repr(C, align(64))]
pub(super) struct Line {
    pub(super) word: AtomicU64,
    pub(super) image: SharedImage,
}

impl Link for Line {
    #[inline]
    fn link(&self) -> &AtomicU64 {
        &self.word
    }
}

const MARKER: u64 = 1 << 63;
const AWAY: u64 = 1 << SLOT_BITS;
const NEXT_VERSION: u64 = AWAY << 1;
const WRITER_BITS: u32 = MAX_HANDLES.ilog2();

pub(super) const SEQUENCE_MASK: u64 = low_bits(63 - WRITER_BITS);

/// A cell's word, which changes whenever the cell does: `0 | version:36 | away:1 | slot:26`, or the
/// marker `1 | sequence:51 | writer:12`. At home, the slot is the one that the cell keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Version(pub(super) u64);

impl Version {
    /// Differs from every word that a cell can hold.
    pub(crate) const NEVER_SEEN: Self = Self(u64::MAX);

    #[inline]
    pub(super) fn marker(writer: usize, sequence: u64) -> Self {
        Self(MARKER | sequence << WRITER_BITS | writer as u64)
    }

    #[inline]
    pub(super) fn is_marker(self) -> bool {
        self.0 & MARKER != 0
    }

    #[inline]
    pub(super) fn is_home(self) -> bool {
        self.0 & (MARKER | AWAY) == 0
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

    /// The next version of the same state.
    #[inline]
    pub(super) fn bumped(self) -> Self {
        Self((self.0 + NEXT_VERSION) & !MARKER)
    }

    /// The next version, at home.
    #[inline]
    pub(super) fn home(self, kept: u32) -> Self {
        Self(self.bumped().0 & !(NEXT_VERSION - 1) | u64::from(kept))
    }

    /// The next version, away in `slot`.
    pub(super) fn away(self, slot: u32) -> Self {
        Self(self.home(slot).0 | AWAY)
    }
}
