//! Transactions: edits to any number of cells, retried until they commit.

use smallvec::SmallVec;

use super::descriptor::Entry;
use super::protocol::Outcome;
use super::slot::Header;
use super::store::{Store, is_still};
use super::ticket::Ticket;
use super::word::{Cell, Space, Word};
use super::writer::{Draft, Writer};
use crate::mcas::storage::{NO_ROW, Words, WordsMut};
use crate::model::limits::Full;
use crate::sync::{AtomicU64, Backoff};

/// Up to this many drafts are kept on the stack and found by looking at each; the rest through a map.
const FEW: usize = 16;
/// A transaction posts a ticket after this many failures, if it has more cells than one lease with
/// a few quotas does.
const PATIENT_FAILURES: u32 = 4;
const SMALL: usize = 6;

/// Why the body of a transaction stopped short.
#[derive(Debug)]
pub(crate) enum Stop<E> {
    /// What it read does not belong together.
    Retry,
    Abort(E),
}

impl<E: From<Full>> From<Full> for Stop<E> {
    fn from(full: Full) -> Self {
        Self::Abort(full.into())
    }
}

/// Private copies of the cells read so far. A cell appears once, however often it is edited:
/// twice would let two members each take the same room.
pub(crate) struct Txn<'s, 'w, V> {
    store: &'s Store<V>,
    writer: &'w mut Writer<V>,
    /// Each with its spare slot's words, which for an object are yet to be taken.
    drafts: SmallVec<[(Draft<'s>, &'s [AtomicU64]); FEW]>,
}

impl<V: Clone> Writer<V> {
    /// Runs `body` and commits its edits, again and again until that succeeds or `body` aborts.
    ///
    /// Each cell that `body` sees is whole, but two cells may be from different moments.
    #[inline]
    pub(crate) fn transact<'s, R, E: From<Full>>(
        &mut self,
        store: &'s Store<V>,
        mut body: impl FnMut(&mut Txn<'s, '_, V>) -> Result<R, Stop<E>>,
    ) -> Result<R, E> {
        let mut ticket = Ticket::new(&store.time.gate);
        let backoff = Backoff::new();
        let (mut failures, mut starving) = (0, false);
        loop {
            match starving {
                true => ticket.post(self.marker().0),
                false => store.time.gate.pass(),
            }
            self.open(store);
            let mut txn = Txn { store, writer: self, drafts: SmallVec::new() };
            let result = body(&mut txn);
            let size = txn.len();
            let outcome = match result {
                Ok(value) => match txn.commit()? {
                    Outcome::Committed => return Ok(value),
                    failure => failure,
                },
                Err(Stop::Abort(error)) => return Err(error),
                Err(Stop::Retry) => Outcome::Conflict,
            };
            drop(txn);
            self.descriptor.conflicts.increment();
            failures = PATIENT_FAILURES.min(failures + 1);
            starving |= failures == PATIENT_FAILURES && size > SMALL;
            if outcome == Outcome::Conflict && !starving {
                backoff.spin();
            }
        }
    }
}

impl<'s, V: Clone> Txn<'s, '_, V> {
    #[inline]
    pub(crate) fn epoch(&self) -> u64 {
        self.writer.epoch
    }

    /// The number of cells so far, for `truncate`.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.drafts.len()
    }

    #[inline]
    fn place_of(&self, cell: Cell) -> Option<usize> {
        let (few, many) = self.drafts.split_at(self.len().min(FEW));
        match few.iter().position(|(draft, _)| draft.cell == cell) {
            None if !many.is_empty() => self.writer.places.get(&cell).copied(),
            found => found,
        }
    }

    #[inline]
    fn push(&mut self, draft: Draft<'s>, copy: &'s [AtomicU64]) {
        if self.len() >= FEW {
            self.writer.places.insert(draft.cell, self.drafts.len());
        }
        self.drafts.push((draft, copy));
    }

    /// This transaction's copy of a pool or queue, if it has one.
    #[inline]
    pub(crate) fn edited(&self, cell: Cell) -> Option<&'s [AtomicU64]> {
        Some(self.drafts[self.place_of(cell)?].1)
    }

    /// This transaction's copy of a pool or queue, made now if need be.
    #[inline]
    pub(crate) fn edit(&mut self, cell: Cell) -> Result<&'s [AtomicU64], Full> {
        self.edited(cell).map_or_else(|| self.copy(cell), Ok)
    }

    fn copy(&mut self, cell: Cell) -> Result<&'s [AtomicU64], Full> {
        let (store, word) = (self.store, self.store.word(cell));
        let spare = self.writer.take(store, cell.space())?;
        let copy = store.slot(cell.space(), spare);
        loop {
            let old = store.settle(word);
            let current = &store.slot(cell.space(), old.slot())[..copy.len()];
            (0..copy.len()).for_each(|index| copy.put(index, current.at(index)));
            if is_still(word, old) {
                let (header, freed) = Header::of(copy).succeed(old.slot(), self.writer.epoch);
                header.write(copy);
                self.push(Draft { cell, word, old, spare, freed }, copy);
                return Ok(copy);
            }
        }
    }

    fn value_of(&self, cell: Cell) -> Option<usize> {
        let place = self.place_of(cell)?;
        self.writer.values.binary_search_by_key(&place, |&(place, _)| place).ok()
    }

    /// Reads an object cell as this transaction has it, without making it part of the transaction.
    pub(crate) fn peek_object<R>(&self, cell: Cell, read: impl FnOnce(&V) -> R) -> R {
        match self.value_of(cell) {
            Some(index) => read(&self.writer.values[index].1),
            None => self.store.read_object(cell, read).1,
        }
    }

    /// This transaction's value for an object cell; `copy` makes it, if need be, from the cell's.
    pub(crate) fn edit_object(&mut self, cell: Cell, copy: impl FnOnce(&V) -> V) -> &mut V {
        let index = self.value_of(cell).unwrap_or_else(|| {
            let (version, value) = self.store.read_object(cell, copy);
            self.writer.values.push((self.drafts.len(), value));
            let (word, old) = (self.store.word(cell), Word(version));
            self.push(Draft { cell, word, old, spare: NO_ROW, freed: NO_ROW }, &[]);
            self.writer.values.len() - 1
        });
        &mut self.writer.values[index].1
    }

    pub(crate) fn set_object(&mut self, cell: Cell, value: V) {
        *self.edit_object(cell, V::clone) = value;
    }

    /// Changes a lease's word with the commit. The lease's pools must be in the transaction.
    #[inline]
    pub(crate) fn effect(&mut self, effect: Entry) {
        self.writer.effects.push(effect);
    }

    /// Whether the cell is still as this transaction first read it.
    pub(crate) fn is_current(&self, cell: Cell) -> bool {
        let draft = self.place_of(cell).map(|place| self.drafts[place].0);
        draft.is_none_or(|draft| is_still(draft.word, draft.old))
    }

    /// The cells in this transaction.
    pub(crate) fn cells(&self) -> impl Iterator<Item = Cell> + '_ {
        self.drafts.iter().map(|(draft, _)| draft.cell)
    }

    /// Leaves nothing to commit.
    pub(crate) fn discard(&mut self) {
        self.truncate(0);
        self.writer.effects.clear();
    }

    #[inline]
    fn commit(&mut self) -> Result<Outcome, Full> {
        if self.len() == 0 {
            return Ok(Outcome::Committed);
        }
        if !self.writer.values.is_empty() && !self.fill_object_slots()? {
            return Ok(Outcome::Conflict);
        }
        let (store, writer, drafts) = (self.store, &mut *self.writer, &mut self.drafts[..]);
        if drafts.len() > FEW {
            writer.places.clear();
        }
        drafts.sort_unstable_by_key(|(draft, _)| draft.cell);
        let effects = &writer.effects[..];
        for (index, &effect) in effects.iter().enumerate() {
            writer.descriptor.write_entry(index, effect);
        }
        for (index, (draft, _)) in drafts.iter().enumerate() {
            writer.descriptor.write_entry(effects.len() + index, draft.entry());
        }
        let outcome = writer.commit(store, effects.len(), drafts.len()).finish(
            effects.iter().map(|&effect| store.swap(effect)),
            drafts.iter().map(|(draft, _)| draft.swap()),
        );
        if outcome == Outcome::Committed {
            drafts.iter_mut().for_each(|(draft, _)| draft.spare = draft.freed);
        }
        Ok(outcome)
    }

    /// Moves the new values into spare slots. False if a cell has changed meanwhile.
    fn fill_object_slots(&mut self) -> Result<bool, Full> {
        while let Some((place, value)) = self.writer.values.pop() {
            let draft = &mut self.drafts[place].0;
            let current = Header::of(self.store.slot(Space::Object, draft.old.slot()));
            if !is_still(draft.word, draft.old) {
                return Ok(false);
            }
            draft.spare = self.writer.take_object(self.store, value)?;
            let (header, freed) = current.succeed(draft.old.slot(), self.writer.epoch);
            header.write(self.store.slot(Space::Object, draft.spare));
            draft.freed = freed;
        }
        Ok(true)
    }
}

impl<V> Txn<'_, '_, V> {
    /// Forgets the cells that were added after the first `len`.
    #[inline]
    pub(crate) fn truncate(&mut self, len: usize) {
        let writer = &mut *self.writer;
        while writer.values.pop_if(|(place, _)| *place >= len).is_some() {}
        for (place, &(Draft { cell, spare, .. }, _)) in self.drafts.iter().enumerate().skip(len) {
            if place >= FEW {
                writer.places.remove(&cell);
            }
            if spare != NO_ROW {
                writer.give(self.store, cell.space(), spare);
            }
        }
        self.drafts.truncate(len);
    }
}

/// Returns the spares on every way out, a panic in a caller's policy included.
impl<V> Drop for Txn<'_, '_, V> {
    #[inline]
    fn drop(&mut self) {
        self.truncate(0);
        self.writer.effects.clear();
    }
}
