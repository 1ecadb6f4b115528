//! One attempt at a commit of a few cells and one lease, without a transaction's bookkeeping.
//!
//! Nothing is copied first or validated. The caller reads each current slot and writes its successor
//! in one pass; if what it read was torn, the cell has changed, and the commit fails. The successors
//! are slots that the writer keeps for this, so an attempt can be dropped at any point.

use std::iter::once;

use super::descriptor::Entry;
use super::protocol::{Outcome, Swap};
use super::slot::{HEADER_WORDS, Header, Status};
use super::store::{Store, is_still};
use super::word::{Cell, Word};
use super::writer::{Draft, Writer};
use crate::mcas::storage::{NO_ROW, WordsMut};
use crate::sync::AtomicU64;

/// A cell's current slot and its successor, after their headers. The caller fills the successor.
pub(crate) struct Rewrite<'s> {
    pub(crate) draft: Draft<'s>,
    pub(crate) status: Status,
    pub(crate) from: &'s [AtomicU64],
    pub(crate) to: &'s [AtomicU64],
}

impl Rewrite<'_> {
    /// Whether what has been read is whole, so that it may name another cell.
    #[inline(always)]
    pub(crate) fn is_whole(&self) -> bool {
        is_still(self.draft.word, self.draft.old)
    }
}

impl<V> Writer<V> {
    #[inline(always)]
    pub(crate) fn open_short(&mut self, store: &Store<V>) {
        store.time.gate.pass();
        self.open(store);
    }

    /// Starts on a cell of `words` after its header, which is to have `leases` more. Each `place`
    /// is always used for the same space, and the places are in the order of marking.
    #[inline(always)]
    pub(crate) fn rewrite<'s>(
        &mut self,
        store: &'s Store<V>,
        place: usize,
        cell: Cell,
        words: usize,
        leases: i64,
    ) -> Option<Rewrite<'s>> {
        if self.successors[place] == NO_ROW {
            self.take_successor(store, place, cell)?;
        }
        let (word, spare) = (store.word(cell), self.successors[place]);
        let slots = &store.slots[cell.space() as usize];
        let to = slots.sized(spare, HEADER_WORDS + words)?;
        // Another core has often written both this line and the cell's. Asking for this one first
        // lets the two misses overlap.
        to.put(0, 0);
        let old = store.settle(word);
        let from = slots.sized(old.slot(), HEADER_WORDS + words)?;
        let current = Header::of(from);
        let (header, freed) = current.succeed(old.slot(), self.epoch);
        header.count_leases(leases).write(to);
        let (draft, status) = (Draft { cell, word, old, spare, freed }, current.status());
        Some(Rewrite { draft, status, from: &from[HEADER_WORDS..], to: &to[HEADER_WORDS..] })
    }

    /// Replaces the value of an object cell, as it was at `version`.
    #[inline]
    pub(crate) fn replace<'s>(
        &mut self,
        store: &'s Store<V>,
        place: usize,
        cell: Cell,
        version: u64,
        value: V,
    ) -> Option<Draft<'s>> {
        if self.successors[place] == NO_ROW {
            self.take_successor(store, place, cell)?;
        }
        let (old, spare) = (Word(version), self.successors[place]);
        let to = &store.objects.row(spare)[0];
        *to.value.try_write()? = Some(value);
        let (header, freed) =
            Header::of(store.slot(cell.space(), old.slot())).succeed(old.slot(), self.epoch);
        header.write(&to.header[..]);
        Some(Draft { cell, word: store.word(cell), old, spare, freed })
    }

    #[cold]
    fn take_successor(&mut self, store: &Store<V>, place: usize, cell: Cell) -> Option<()> {
        self.successors[place] = self.take(store, cell.space()).ok()?;
        Some(())
    }

    /// Commits the drafts of the places from `first` with `effect`, which changes `lease_word`.
    #[inline(always)]
    pub(crate) fn commit_short(
        &mut self,
        store: &Store<V>,
        first: usize,
        drafts: &[Draft<'_>],
        effect: Entry,
        lease_word: &AtomicU64,
    ) -> bool {
        let commit = self.commit(store, 1, drafts.len());
        commit.descriptor.write_entry(0, effect);
        for (index, draft) in drafts.iter().enumerate() {
            commit.descriptor.write_entry(1 + index, draft.entry());
        }
        let effects = once(Swap { word: lease_word, old: effect.old, new: effect.new });
        if commit.finish(effects, drafts.iter().map(Draft::swap)) != Outcome::Committed {
            self.descriptor.conflicts.increment();
            return false;
        }
        for (successor, draft) in self.successors[first..].iter_mut().zip(drafts) {
            *successor = draft.freed;
        }
        true
    }
}
