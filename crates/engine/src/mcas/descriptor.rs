//! A writer's public record of its current commit, from which any thread can finish it.

use super::word::Cell;
use crate::mcas::storage::{Words, WordsMut};
use crate::mcas::tally::Tally;
use crate::sync::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::sync::{AtomicU64, OnceLock, fence};

/// Entries stored inline. The rest go in blocks that double in size, and are kept for reuse.
const INLINE: usize = 8;
const BLOCKS: usize = 28;

/// One word that a commit changes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub(crate) cell: Cell,
    pub(crate) old: u64,
    pub(crate) new: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Committed = 1,
    Failed = 2,
}

/// What a commit consists of, besides its entries. The effects are listed before the cells.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outline {
    pub(super) epoch: u64,
    pub(super) effects: usize,
    pub(super) entries: usize,
}

type Shared = [AtomicU64; 3];

#[derive(Default)]
pub(super) struct Descriptor {
    /// `sequence | verdict:2`, with 0 for no verdict yet.
    status: AtomicU64,
    outline: Shared,
    inline: [Shared; INLINE],
    blocks: [OnceLock<Box<[Shared]>>; BLOCKS],
    /// Attempts of the owner that had to start over.
    pub(super) conflicts: Tally,
}

impl Descriptor {
    /// Disowns the last commit. Only the owner calls this, and the `write` methods.
    #[inline]
    pub(super) fn open(&self, sequence: u64) {
        // Release: a late helper that sees the new sequence also sees the old markers gone.
        self.status.store(sequence << 2, Release);
        // Release: whoever sees a later write to this descriptor, a spare slot or a lease record
        // also sees that what it was reading has been retired.
        fence(Release);
    }

    #[inline]
    pub(super) fn write_outline(&self, Outline { epoch, effects, entries }: Outline) {
        write(&self.outline, [epoch, effects as u64, entries as u64]);
    }

    #[inline]
    pub(super) fn write_entry(&self, index: usize, Entry { cell, old, new }: Entry) {
        let shared = self.inline.get(index).unwrap_or_else(|| self.grow_to(index));
        write(shared, [cell.0, old, new]);
    }

    fn grow_to(&self, index: usize) -> &Shared {
        let (block, offset) = locate(index);
        let make = || (0..INLINE << block).map(|_| Shared::default()).collect();
        &self.blocks[block].get_or_init(make)[offset]
    }

    /// The outline of commit `sequence`, unless the owner has moved on.
    pub(super) fn outline(&self, sequence: u64) -> Option<Outline> {
        let [epoch, effects, entries] = self.read(&self.outline, sequence)?;
        Some(Outline { epoch, effects: effects as usize, entries: entries as usize })
    }

    /// An entry of commit `sequence`, unless the owner has moved on.
    pub(super) fn entry(&self, index: usize, sequence: u64) -> Option<Entry> {
        let shared = self.inline.get(index).or_else(|| {
            let (block, offset) = locate(index);
            Some(&self.blocks[block].get()?[offset])
        })?;
        let [cell, old, new] = self.read(shared, sequence)?;
        Some(Entry { cell: Cell(cell), old, new })
    }

    fn read(&self, shared: &Shared, sequence: u64) -> Option<[u64; 3]> {
        let values = [shared.at(0), shared.at(1), shared.at(2)];
        // Acquire: pairs with the fence in `open`, so a rewritten value implies a new sequence.
        fence(Acquire);
        (self.status.load(Relaxed) >> 2 == sequence).then_some(values)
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

#[inline]
fn write(shared: &Shared, values: [u64; 3]) {
    values.into_iter().enumerate().for_each(|(index, value)| shared.put(index, value));
}

/// The block of an entry that is not inline, and its place there.
fn locate(index: usize) -> (usize, usize) {
    let block = (index / INLINE).ilog2() as usize;
    (block, index - (INLINE << block))
}
