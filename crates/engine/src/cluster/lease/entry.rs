//! One line's worth of what a lease holds.

use std::ops::RangeInclusive;

use apportion_ranges::RangeSet;

use crate::cluster::pool::{Counter, Held};
use crate::mcas::{Image, LINE_WORDS, Record, Words};
use crate::model::id::PoolId;
use crate::model::limits::{GENERATION_BITS, POOL_BITS, low_bits};
use crate::sync::Ordering::Relaxed;

const QUEUE_SHIFT: u32 = POOL_BITS + GENERATION_BITS;
const PART_SHIFT: u32 = QUEUE_SHIFT + 16;
const LENGTH_SHIFT: u32 = 16;
pub(super) const TEXT_BYTES: usize = size_of::<Words>();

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
    /// As `Ids`, of the added resource with this index.
    AddedIds(usize),
    /// Up to three of the member's counters, each followed by its count.
    Counts,
    /// Up to 48 bytes of one of the member's tags. A tag ends with an entry that is not full.
    Tag,
}

/// The header is `part:4 | queue:16 | generation:22 | pool:22` for a member, where the queue is one
/// more than its index, or 0. For the other parts it is `part:4 | length:8 | number:16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry(pub(super) Image);

impl Entry {
    /// Of the resource of ids with this ordinal, with no runs yet.
    #[inline(always)]
    pub(crate) const fn no_ids(ordinal: usize) -> Self {
        Self::new(Part::Ids(ordinal), 0, [0; LINE_WORDS])
    }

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
    const fn new(part: Part, length: usize, words: Words) -> Self {
        let (code, number) = match part {
            Part::Member => (0, 0),
            Part::Wide(line) => (1, line),
            Part::Ids(ordinal) => (2, ordinal),
            Part::Key => (3, 0),
            Part::AddedIds(resource) => (4, resource),
            Part::Counts => (5, 0),
            Part::Tag => (6, 0),
        };
        Self(Image { header: code << PART_SHIFT | (length << LENGTH_SHIFT | number) as u64, words })
    }

    pub(crate) fn wide(line: usize, words: Words) -> Self {
        Self::new(Part::Wide(line), 0, words)
    }

    /// The `part` is one of those that hold ids.
    #[inline(always)]
    pub(crate) fn ids(part: Part, ids: &RangeSet) -> impl Iterator<Item = Self> {
        let mut runs = ids.ranges();
        std::iter::from_fn(move || {
            let mut entry = Self::new(part, 0, Words::default());
            runs.by_ref()
                .take(LINE_WORDS)
                .for_each(|run| _ = entry.push_run(*run.start(), *run.end()));
            (entry.length() > 0).then_some(entry)
        })
    }

    pub(crate) fn held(held: &Held) -> impl Iterator<Item = Self> {
        let mut words = held.counts.iter().flat_map(|(&counter, &count)| [counter.into(), count]);
        let counts = std::iter::from_fn(move || {
            let mut line = Words::default();
            let length = line.iter_mut().zip(words.by_ref()).map(|(to, word)| *to = word).count();
            (length > 0).then(|| Self::new(Part::Counts, length, line))
        });
        let ids =
            held.ids.iter().flat_map(|(&resource, ids)| Self::ids(Part::AddedIds(resource), ids));
        let tags = held
            .tags
            .iter()
            .flat_map(|tag| Self::text(Part::Tag, tag, tag.len() % TEXT_BYTES == 0));
        counts.chain(ids).chain(tags)
    }

    /// Adds a run above the others, if there is room for it.
    #[inline(always)]
    pub(crate) fn push_run(&mut self, start: u32, end: u32) -> bool {
        let length = self.length();
        let Some(word) = self.0.words.get_mut(length) else { return false };
        *word = u64::from(start) << 32 | u64::from(end);
        self.0.header += 1 << LENGTH_SHIFT;
        true
    }

    #[inline]
    pub(crate) fn to_set(self) -> RangeSet {
        if self.length() == 1 { self.span().into() } else { self.runs().collect() }
    }

    /// At least one, so that an empty key is not taken for none.
    #[inline(always)]
    pub(super) fn key(key: &str) -> impl Iterator<Item = Self> {
        Self::text(Part::Key, key, key.is_empty())
    }

    #[inline(always)]
    fn text(part: Part, text: &str, ends_empty: bool) -> impl Iterator<Item = Self> {
        let pieces = text.as_bytes().chunks(TEXT_BYTES).chain(ends_empty.then_some(&[][..]));
        pieces.map(move |piece| {
            let mut bytes = [[0; 8]; LINE_WORDS];
            bytes.as_flattened_mut()[..piece.len()].copy_from_slice(piece);
            Self::new(part, piece.len(), bytes.map(u64::from_le_bytes))
        })
    }

    #[inline(always)]
    pub(crate) fn part(&self) -> Part {
        let number = usize::from(self.0.header as u16);
        match self.0.header >> PART_SHIFT {
            0 => Part::Member,
            1 => Part::Wide(number),
            2 => Part::Ids(number),
            3 => Part::Key,
            4 => Part::AddedIds(number),
            5 => Part::Counts,
            _ => Part::Tag,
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
    pub(super) fn length(&self) -> usize {
        usize::from((self.0.header >> LENGTH_SHIFT) as u8)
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

    pub(super) fn counts(&self) -> impl Iterator<Item = (Counter, u64)> {
        self.0.words[..self.length()].chunks_exact(2).map(|pair| (pair[0].into(), pair[1]))
    }

    pub(super) fn bytes(&self) -> impl Iterator<Item = u8> {
        self.0.words.iter().flat_map(|word| word.to_le_bytes()).take(self.length())
    }
}
