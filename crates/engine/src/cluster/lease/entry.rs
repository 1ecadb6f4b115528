//! One line's worth of what a lease holds.

use std::ops::RangeInclusive;

use apportion_ranges::RangeSet;

use crate::mcas::{Image, LINE_WORDS, Record, Words};
use crate::model::id::PoolId;
use crate::model::limits::{GENERATION_BITS, POOL_BITS, low_bits};
use crate::sync::Ordering::Relaxed;

const PART_SHIFT: u32 = 62;
const QUEUE_SHIFT: u32 = POOL_BITS + GENERATION_BITS;
const KEY_BYTES: usize = size_of::<Words>();

/// What an entry is, and so what its words hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    /// Begins a member, with what it took from its pool's main line.
    Member,
    /// What the member took from this wide line.
    Wide(usize),
    /// Up to six runs of the member's ids, of the resource with this ordinal.
    Ids(usize),
    /// Up to 48 bytes of the caller's key, which follows the last member.
    Key,
}

/// The header is `part:2 | queue:16 | generation:22 | pool:22` for a member, where the queue is one
/// more than its index, or 0. For the other parts it is `part:2 | length:8 | number:8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry(pub(super) Image);

impl Entry {
    /// Of the first resource of ids, with no runs yet.
    pub(crate) const NO_IDS: Self = Self::new(2, 0, 0, [0; LINE_WORDS]);

    #[inline(always)]
    pub(super) fn of(record: &Record) -> Self {
        Self(record.entry.get())
    }

    /// As `of`, without the words.
    #[inline(always)]
    pub(super) fn header_of(record: &Record) -> Self {
        // Relaxed: as for the whole entry.
        Self(Image { header: record.entry.header.load(Relaxed), words: Words::default() })
    }

    #[inline(always)]
    pub(crate) fn member(pool: PoolId, queue: Option<u32>, words: Words) -> Self {
        let queue = queue.map_or(0, |index| u64::from(index) + 1);
        let pool = u64::from(pool.generation) << POOL_BITS | u64::from(pool.index);
        Self(Image { header: queue << QUEUE_SHIFT | pool, words })
    }

    #[inline(always)]
    const fn new(part: u64, number: usize, length: usize, words: Words) -> Self {
        Self(Image { header: part << PART_SHIFT | (length << 8 | number) as u64, words })
    }

    pub(crate) fn wide(line: usize, words: Words) -> Self {
        Self::new(1, line, 0, words)
    }

    #[inline(always)]
    pub(crate) fn ids(ordinal: usize, ids: &RangeSet) -> impl Iterator<Item = Self> {
        let mut runs = ids.ranges();
        std::iter::from_fn(move || {
            let mut entry = Self::new(2, ordinal, 0, Words::default());
            runs.by_ref()
                .take(LINE_WORDS)
                .for_each(|run| _ = entry.push_run(*run.start(), *run.end()));
            (entry.length() > 0).then_some(entry)
        })
    }

    /// Adds a run above the others, if there is room for it.
    #[inline(always)]
    pub(crate) fn push_run(&mut self, start: u32, end: u32) -> bool {
        let length = self.length();
        let Some(word) = self.0.words.get_mut(length) else { return false };
        *word = u64::from(start) << 32 | u64::from(end);
        self.0.header += 1 << 8;
        true
    }

    #[inline]
    pub(crate) fn to_set(self) -> RangeSet {
        if self.length() == 1 { self.span().into() } else { self.runs().collect() }
    }

    /// At least one, so that an empty key is not taken for none.
    #[inline(always)]
    pub(super) fn key(key: &str) -> impl Iterator<Item = Self> {
        let parts = key.as_bytes().chunks(KEY_BYTES).chain(key.is_empty().then_some(&[][..]));
        parts.map(|part| {
            let mut bytes = [[0; 8]; LINE_WORDS];
            bytes.as_flattened_mut()[..part.len()].copy_from_slice(part);
            Self::new(3, 0, part.len(), bytes.map(u64::from_le_bytes))
        })
    }

    #[inline(always)]
    pub(crate) fn part(&self) -> Part {
        let number = usize::from(self.0.header as u8);
        match self.0.header >> PART_SHIFT {
            0 => Part::Member,
            1 => Part::Wide(number),
            2 => Part::Ids(number),
            _ => Part::Key,
        }
    }

    #[inline(always)]
    pub(crate) fn words(&self) -> &Words {
        &self.0.words
    }

    #[inline(always)]
    pub(crate) fn pool(&self) -> u32 {
        (self.0.header & low_bits(POOL_BITS)) as u32
    }

    pub(super) fn generation(&self) -> u32 {
        (self.0.header >> POOL_BITS & low_bits(GENERATION_BITS)) as u32
    }

    #[inline(always)]
    pub(crate) fn queue(&self) -> Option<u32> {
        u32::from((self.0.header >> QUEUE_SHIFT) as u16).checked_sub(1)
    }

    #[inline(always)]
    fn length(&self) -> usize {
        usize::from((self.0.header >> 8) as u8)
    }

    #[inline(always)]
    pub(crate) fn runs(&self) -> impl Iterator<Item = RangeInclusive<u32>> + Clone {
        self.0.words[..self.length().min(LINE_WORDS)]
            .iter()
            .map(|&word| (word >> 32) as u32..=word as u32)
    }

    /// From its lowest id to its highest.
    #[inline(always)]
    pub(crate) fn span(&self) -> RangeInclusive<u32> {
        (self.0.words[0] >> 32) as u32..=self.0.words[self.length() - 1] as u32
    }

    #[inline(always)]
    pub(crate) fn id_count(&self) -> u64 {
        self.runs().map(|run| u64::from(run.end() - run.start()) + 1).sum()
    }

    pub(super) fn key_bytes(&self) -> impl Iterator<Item = u8> {
        self.0.words.iter().flat_map(|word| word.to_le_bytes()).take(self.length())
    }
}
