//! Steps 4 to 7 of a commit. The owner and its helpers run the same code.

use super::descriptor::{Descriptor, Verdict};
use super::word::Word;
use crate::sync::AtomicU64;
use crate::sync::Ordering::SeqCst;

/// An entry with its word looked up.
#[derive(Clone, Copy)]
pub(super) struct Swap<'a> {
    pub(super) word: &'a AtomicU64,
    pub(super) old: u64,
    pub(super) new: u64,
}

/// How a commit ended, as far as the caller saw.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Committed,
    /// Another commit changed a cell first.
    Conflict,
    /// A snapshot began. Nobody is competing, so there is no point in backing off.
    ClockMoved,
}

/// A commit whose descriptor is fully written.
pub(super) struct Commit<'a> {
    pub(super) clock: &'a AtomicU64,
    pub(super) descriptor: &'a Descriptor,
    pub(super) marker: Word,
    pub(super) epoch: u64,
}

impl Commit<'_> {
    /// Takes the commit to its end. A helper's iterators stop short once the owner has moved on;
    /// `decide` then finds no such commit, or the markers are gone already.
    #[inline(always)]
    pub(super) fn finish<'a>(
        &self,
        effects: impl Iterator<Item = Swap<'a>>,
        cells: impl Iterator<Item = Swap<'a>> + Clone,
    ) -> Outcome {
        let marked = cells.clone().all(|cell| self.mark(cell));
        let in_time = marked && self.clock.load(SeqCst) == self.epoch;
        let proposed = if in_time { Verdict::Committed } else { Verdict::Failed };

        // Another thread may have decided otherwise. Only the stored verdict counts.
        match self.descriptor.decide(self.marker.sequence(), proposed) {
            Some(Verdict::Committed) => {
                for effect in effects {
                    swap(effect.word, effect.old, effect.new);
                }
                for cell in cells {
                    swap(cell.word, self.marker.0, cell.new);
                }
                Outcome::Committed
            }
            Some(Verdict::Failed) => {
                // Looking first spares the cache lines of the cells that were never marked.
                for cell in cells.filter(|cell| cell.word.load(SeqCst) == self.marker.0) {
                    swap(cell.word, self.marker.0, Word(cell.old).bumped().0);
                }
                if marked { Outcome::ClockMoved } else { Outcome::Conflict }
            }
            None => Outcome::Conflict,
        }
    }

    #[inline]
    fn mark(&self, cell: Swap<'_>) -> bool {
        match cell.word.compare_exchange(cell.old, self.marker.0, SeqCst, SeqCst) {
            Ok(_) => true,
            Err(found) => found == self.marker.0,
        }
    }
}

/// If the exchange fails, another thread has done this step. A store would let a late helper undo
/// whatever came after.
#[inline]
fn swap(word: &AtomicU64, old: u64, new: u64) {
    let _ = word.compare_exchange(old, new, SeqCst, SeqCst);
}
