//! A writer's public record of its current commit, from which any thread can finish it.

use super::cell::{Cell, Image, SharedImage, Version};
use super::tally::Tally;
use crate::model::limits::{SLOT_BITS, low_bits};
use crate::sync::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::sync::{AtomicU64, OnceLock, fence};

/// Entries stored inline. The rest go in blocks that double in size, and are kept for reuse.
const INLINE: usize = 8;
const BLOCKS: usize = 28;

/// A change to the word of a lease's record.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Effect {
    pub(crate) record: u32,
    pub(crate) old: u64,
    pub(crate) new: u64,
}

/// A change to a cell.
#[derive(Clone, Copy, Debug)]
pub(super) struct Change {
    pub(super) cell: Cell,
    pub(super) old: Version,
    /// The slot that the cell is to keep.
    pub(super) kept: u32,
    pub(super) image: Image,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Committed = 1,
    Failed = 2,
}

/// What a commit consists of, besides its entries. The effects are listed before the changes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outline {
    pub(super) epoch: u64,
    pub(super) effects: usize,
    pub(super) entries: usize,
}

/// A change, or an effect with its new word in the image's header.
#[derive(Default)]
struct Entry {
    target: AtomicU64,
    old: AtomicU64,
    new: SharedImage,
}

// Relaxed, where nothing else is said: the first marker publishes the outline and the entries, and
// helpers validate what they read against the status.
#[derive(Default)]
pub(super) struct Descriptor {
    /// `sequence | verdict:2`, with 0 for no verdict yet.
    status: AtomicU64,
    epoch: AtomicU64,
    /// `effects:32 | entries:32`.
    counts: AtomicU64,
    inline: [Entry; INLINE],
    blocks: [OnceLock<Box<[Entry]>>; BLOCKS],
    /// Attempts of the owner that had to start over.
    pub(super) conflicts: Tally,
}

impl Descriptor {
    /// Disowns the last commit. Only the owner calls this, and the `write` methods.
    #[inline]
    pub(super) fn open(&self, sequence: u64) {
        // Release: a late helper that sees the new sequence also sees the old markers gone.
        self.status.store(sequence << 2, Release);
        // Release: whoever sees a later write to this descriptor or to a slot also sees that what
        // it was reading has been retired.
        fence(Release);
    }

    #[inline(always)]
    pub(super) fn write_outline(&self, Outline { epoch, effects, entries }: Outline) {
        self.epoch.store(epoch, Relaxed);
        self.counts.store((effects as u64) << 32 | entries as u64, Relaxed);
    }

    #[inline(always)]
    pub(super) fn write_effect(&self, index: usize, Effect { record, old, new }: Effect) {
        let entry = self.own_entry(index);
        entry.target.store(record.into(), Relaxed);
        entry.old.store(old, Relaxed);
        entry.new.header.store(new, Relaxed);
    }

    #[inline(always)]
    pub(super) fn write_change(
        &self,
        index: usize,
        cell: Cell,
        old: Version,
        kept: u32,
        image: &Image,
    ) {
        let entry = self.own_entry(index);
        entry.target.store(cell.0 << SLOT_BITS | u64::from(kept), Relaxed);
        entry.old.store(old.0, Relaxed);
        entry.new.set(image);
    }

    /// The slot to keep, as the owner wrote it.
    #[inline(always)]
    pub(super) fn kept(&self, index: usize) -> u32 {
        (self.own_entry(index).target.load(Relaxed) & low_bits(SLOT_BITS)) as u32
    }

    #[inline(always)]
    fn own_entry(&self, index: usize) -> &Entry {
        self.inline.get(index).unwrap_or_else(|| self.grow_to(index))
    }

    fn grow_to(&self, index: usize) -> &Entry {
        let (block, offset) = locate(index);
        let make = || (0..INLINE << block).map(|_| Entry::default()).collect();
        &self.blocks[block].get_or_init(make)[offset]
    }

    /// The outline of commit `sequence`, unless the owner has moved on.
    pub(super) fn outline(&self, sequence: u64) -> Option<Outline> {
        let (epoch, counts) = (self.epoch.load(Relaxed), self.counts.load(Relaxed));
        let (effects, entries) = ((counts >> 32) as usize, counts as u32 as usize);
        self.is_at(sequence).then_some(Outline { epoch, effects, entries })
    }

    /// An effect of commit `sequence`, unless the owner has moved on.
    pub(super) fn effect(&self, index: usize, sequence: u64) -> Option<Effect> {
        let Entry { target, old, new } = self.entry(index)?;
        let [record, old, new] = [target, old, &new.header].map(|word| word.load(Relaxed));
        self.is_at(sequence).then_some(Effect { record: record as u32, old, new })
    }

    /// The cell and old word of a change, unless the owner has moved on.
    pub(super) fn target(&self, index: usize, sequence: u64) -> Option<(Cell, Version)> {
        let Entry { target, old, .. } = self.entry(index)?;
        let found = (Cell(target.load(Relaxed) >> SLOT_BITS), Version(old.load(Relaxed)));
        self.is_at(sequence).then_some(found)
    }

    /// A whole change, unless the owner has moved on.
    pub(super) fn change(&self, index: usize, sequence: u64) -> Option<Change> {
        let entry = self.entry(index)?;
        let (kept, image) = (entry.target.load(Relaxed) & low_bits(SLOT_BITS), entry.new.get());
        let (cell, old) = self.target(index, sequence)?;
        Some(Change { cell, old, kept: kept as u32, image })
    }

    fn entry(&self, index: usize) -> Option<&Entry> {
        self.inline.get(index).or_else(|| {
            let (block, offset) = locate(index);
            Some(&self.blocks[block].get()?[offset])
        })
    }

    fn is_at(&self, sequence: u64) -> bool {
        // Acquire: pairs with the fence in `open`, so a rewritten value implies a new sequence.
        fence(Acquire);
        self.status.load(Relaxed) >> 2 == sequence
    }

    /// Proposes a verdict and returns the one that stands, unless the owner has moved on.
    #[inline]
    pub(super) fn decide(&self, sequence: u64, proposed: Verdict) -> Option<Verdict> {
        let open = sequence << 2;
        match self.status.compare_exchange(open, open | proposed as u64, SeqCst, SeqCst) {
            Ok(_) => Some(proposed),
            Err(status) if status == open | Verdict::Committed as u64 => Some(Verdict::Committed),
            Err(status) if status == open | Verdict::Failed as u64 => Some(Verdict::Failed),
            Err(_) => None,
        }
    }
}

/// The block of an entry that is not inline, and its place there.
fn locate(index: usize) -> (usize, usize) {
    let block = (index / INLINE).ilog2() as usize;
    (block, index - (INLINE << block))
}
