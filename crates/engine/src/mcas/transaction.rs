//! Transactions: private copies of any number of cells, committed together.
//!
//! Until `commit`, a transaction has written nothing and has not read the clock, so it may take as
//! long as it likes. Each copy is whole, but two may be from different moments.

use hashbrown::HashMap;

use super::cell::{Cell, Image, Version};
use super::descriptor::Effect;
use super::protocol::{Outcome, Target};
use super::store::{Found, Store};
use super::ticket::Ticket;
use super::writer::Writer;
use crate::model::limits::Full;
use crate::sync::Backoff;

/// Up to this many cells are found by looking at each; the rest through a map.
const FEW: usize = 16;
/// A transaction with no more cells than this is quick, and seldom starves.
const SMALL: usize = 6;
/// The failures after which a large transaction posts a ticket, and a small one.
const PATIENCE: [u32; 2] = [4, 16];

#[derive(Clone, Copy)]
struct Edit {
    cell: Cell,
    old: Version,
    /// Of its image. Committing sorts the edits, but not the images.
    place: usize,
}

/// A transaction's buffers, which a handle keeps so that their allocations are reused.
pub(crate) struct Edits<V> {
    edits: Vec<Edit>,
    images: Vec<Image>,
    places: HashMap<Cell, usize>,
    /// New objects, by the place of the cell that is to name them.
    values: HashMap<usize, V>,
    /// For each new object: the header that names it, and the one before.
    traded: Vec<(u64, u64)>,
    effects: Vec<Effect>,
}

impl<V> Default for Edits<V> {
    fn default() -> Self {
        let (edits, images, places, values, traded, effects) = Default::default();
        Self { edits, images, places, values, traded, effects }
    }
}

/// A cell appears once, however often it is edited: twice would let two members each take the same
/// room. Cells have *places*, in the order that they were added.
pub(crate) struct Txn<'a, V> {
    store: &'a Store<V>,
    writer: &'a mut Writer,
    buffers: &'a mut Edits<V>,
    ticket: Ticket<'a>,
    backoff: Backoff,
    failures: u32,
}

impl<'a, V> Txn<'a, V> {
    #[inline]
    pub(crate) fn new(
        store: &'a Store<V>,
        writer: &'a mut Writer,
        buffers: &'a mut Edits<V>,
    ) -> Self {
        let ticket = Ticket::new(&store.time.gate);
        let mut txn = Self { store, writer, buffers, ticket, backoff: Backoff::new(), failures: 0 };
        txn.truncate(0);
        txn
    }

    /// The epoch of the last attempt to commit.
    #[inline]
    pub(crate) fn epoch(&self) -> u64 {
        self.writer.epoch()
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.buffers.edits.len()
    }

    #[inline]
    pub(crate) fn place_of(&self, cell: Cell) -> Option<usize> {
        let (few, many) = self.buffers.edits.split_at(self.len().min(FEW));
        match few.iter().position(|edit| edit.cell == cell) {
            None if !many.is_empty() => self.buffers.places.get(&cell).copied(),
            found => found,
        }
    }

    /// Adds a cell that is not yet in the transaction, and returns its place.
    #[inline(always)]
    pub(crate) fn add(
        &mut self,
        Found { target: Target { cell, old, .. }, image }: Found<'_>,
    ) -> usize {
        let place = self.len();
        if place >= FEW {
            self.buffers.places.insert(cell, place);
        }
        self.buffers.edits.push(Edit { cell, old, place });
        self.buffers.images.push(image);
        place
    }

    /// The place of a cell, which is read now if need be.
    #[inline]
    pub(crate) fn include(&mut self, cell: Cell) -> usize {
        self.place_of(cell).unwrap_or_else(|| self.add(self.store.read(cell)))
    }

    #[inline]
    pub(crate) fn edit(&mut self, cell: Cell) -> &mut Image {
        let place = self.include(cell);
        &mut self.buffers.images[place]
    }

    /// A cell as the transaction has it, without making it part of the transaction.
    #[inline]
    pub(crate) fn peek(&self, cell: Cell) -> Image {
        self.place_of(cell)
            .map_or_else(|| self.store.read(cell).image, |it| self.buffers.images[it])
    }

    /// By place.
    #[inline]
    pub(crate) fn images(&self) -> &[Image] {
        &self.buffers.images
    }

    #[inline]
    pub(crate) fn images_mut(&mut self) -> &mut [Image] {
        &mut self.buffers.images
    }

    /// As `peek`, for the object that a cell names.
    #[inline]
    pub(crate) fn peek_object<R>(&self, cell: Cell, read: impl FnOnce(&V) -> R) -> R {
        let values = Some(&self.buffers.values).filter(|values| !values.is_empty());
        match values.and_then(|values| values.get(&self.place_of(cell)?)) {
            Some(value) => read(value),
            None => self.store.read_object(cell, read),
        }
    }

    /// The transaction's own value for the object that a cell names.
    pub(crate) fn edit_object(&mut self, cell: Cell) -> &mut V
    where
        V: Clone,
    {
        let place = self.include(cell);
        self.buffers.values.entry(place).or_insert_with(|| self.store.read_object(cell, V::clone))
    }

    /// As `edit_object`, for a cell that may never have named one.
    pub(crate) fn edit_object_or(&mut self, cell: Cell, first: impl FnOnce() -> V) -> &mut V
    where
        V: Clone,
    {
        let place = self.include(cell);
        if self.buffers.images[place].header == 0 {
            self.buffers.values.entry(place).or_insert_with(first);
        }
        self.edit_object(cell)
    }

    pub(crate) fn set_object(&mut self, cell: Cell, value: V) {
        let place = self.include(cell);
        self.buffers.values.insert(place, value);
    }

    /// Whether a cell is still as the transaction first read it, if it did.
    pub(crate) fn is_current(&self, cell: Cell) -> bool {
        self.place_of(cell)
            .is_none_or(|place| self.store.is_at(cell, self.buffers.edits[place].old))
    }

    /// Whether the `chosen` cells are all as they were read, and so were all so at one moment.
    #[inline]
    pub(crate) fn are_current(&self, chosen: impl Fn(Cell) -> bool) -> bool {
        self.buffers
            .edits
            .iter()
            .all(|edit| !chosen(edit.cell) || self.store.is_at(edit.cell, edit.old))
    }

    /// Forgets the cells that were added after the first `len`.
    #[inline]
    pub(crate) fn truncate(&mut self, len: usize) {
        let Edits { edits, images, places, values, .. } = &mut *self.buffers;
        if !places.is_empty() || !values.is_empty() {
            for edit in &edits[len..] {
                places.remove(&edit.cell);
                values.remove(&edit.place);
            }
        }
        edits.truncate(len);
        images.truncate(len);
    }

    /// Lets its ticket last as long as its attempts need, rather than ten milliseconds.
    pub(crate) fn allow_long_ticket(&mut self) {
        self.ticket.let_grow();
    }

    /// Takes its ticket down, if it has one, before work that may be slow.
    #[inline]
    pub(crate) fn withdraw_ticket(&mut self) {
        self.ticket.withdraw();
    }

    /// Forgets every cell, after an attempt that lost a race.
    #[cold]
    pub(crate) fn restart(&mut self) {
        if !self.count_failure() {
            self.backoff.spin();
        }
        self.truncate(0);
    }

    /// Returns whether it is starving, and so has posted its ticket.
    fn count_failure(&mut self) -> bool {
        self.writer.descriptor.conflicts.increment();
        self.failures = self.failures.saturating_add(1);
        let is_starving = self.failures >= PATIENCE[usize::from(self.len() <= SMALL)];
        if is_starving {
            self.ticket.post(self.writer.marker().0);
        }
        is_starving
    }

    /// Commits the copies, with the changes to leases that `effects` lists for an epoch. False means
    /// that a cell has changed. Either way, the copies are then good only for `restart`.
    #[inline]
    pub(crate) fn commit(
        &mut self,
        mut effects: impl FnMut(u64, &mut Vec<Effect>),
    ) -> Result<bool, Full> {
        let mut outcome = match self.buffers.values.is_empty() {
            true => Outcome::ClockMoved,
            false => self.put_objects().map_or(Outcome::Full, |()| Outcome::ClockMoved),
        };
        self.sort_changes();
        while outcome == Outcome::ClockMoved {
            let (store, writer) = (self.store, &mut *self.writer);
            let epoch =
                if self.ticket.is_up() { writer.open_at_once(store) } else { writer.open(store) };
            let Edits { edits, images, effects: listed, .. } = &mut *self.buffers;
            listed.clear();
            effects(epoch, listed);
            outcome = writer.run(
                store,
                listed.iter().map(|&effect| (effect, store.records.row(effect.record))),
                edits.iter().map(|&Edit { cell, old, place }| {
                    (Target { cell, home: store.home(cell), old }, &images[place])
                }),
            );
            if outcome == Outcome::ClockMoved {
                edits.iter_mut().for_each(|edit| edit.old = edit.old.bumped());
                self.count_failure();
            }
        }
        for (new, old) in self.buffers.traded.drain(..) {
            let unused = if outcome == Outcome::Committed { old } else { new };
            self.writer.objects.retire(self.store, unused, self.writer.epoch());
        }
        if outcome == Outcome::Full { Err(Full) } else { Ok(outcome == Outcome::Committed) }
    }

    #[inline(never)]
    fn put_objects(&mut self) -> Result<(), Full> {
        let Edits { edits, images, values, traded, .. } = &mut *self.buffers;
        for (value, image) in (0..edits.len()).map(|place| values.remove(&place)).zip(images) {
            let Some(value) = value else { continue };
            let header = self.writer.objects.put(self.store, image.header, value)?;
            traded.push((header, std::mem::replace(&mut image.header, header)));
        }
        Ok(())
    }

    /// Puts the cells in the order of marking, less the companions that it would leave as they are.
    #[inline]
    fn sort_changes(&mut self) {
        let Edits { edits, images, places, .. } = &mut *self.buffers;
        if !places.is_empty() {
            edits.iter().for_each(|edit| _ = places.remove(&edit.cell));
        }
        edits.sort_unstable_by_key(|edit| edit.cell);
        if edits.last().is_some_and(|edit| edit.cell.is_companion()) {
            let is_unchanged = |edit: &Edit| self.store.read(edit.cell).image == images[edit.place];
            edits.retain(|edit| !edit.cell.is_companion() || !is_unchanged(edit));
        }
    }
}
