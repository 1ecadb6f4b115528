//! One handle's means of committing: its descriptor, and its spare slots.

use std::collections::HashMap;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::descriptor::{Descriptor, Entry, Outline};
use super::protocol::{Commit, Swap};
use super::slot::Header;
use super::store::Store;
use super::word::{Cell, SEQUENCE_MASK, Space, Word};
use crate::mcas::storage::{NO_ROW, Spares, WordsMut};
use crate::model::limits::Full;
use crate::sync::AtomicU64;
use crate::sync::Ordering::SeqCst;

/// The most cells in a short commit.
pub(crate) const SHORT_CELLS: usize = 7;

/// The successor of one cell's slot, to be published by a commit.
#[derive(Clone, Copy)]
pub(crate) struct Draft<'s> {
    pub(super) cell: Cell,
    pub(super) word: &'s AtomicU64,
    pub(super) old: Word,
    pub(super) spare: u32,
    /// The slot that the cell no longer needs, once the spare is published.
    pub(super) freed: u32,
}

impl<'s> Draft<'s> {
    #[inline(always)]
    pub(super) fn entry(&self) -> Entry {
        Entry { cell: self.cell, old: self.old.0, new: self.old.successor(self.spare).0 }
    }

    #[inline(always)]
    pub(super) fn swap(&self) -> Swap<'s> {
        let Entry { old, new, .. } = self.entry();
        Swap { word: self.word, old, new }
    }
}

pub(crate) struct Writer<V> {
    id: usize,
    pub(super) descriptor: Arc<CachePadded<Descriptor>>,
    sequence: u64,
    /// The clock when the current or last commit was opened.
    pub(crate) epoch: u64,
    /// By `Space`.
    spares: [Spares; 3],
    /// The second slots for new cells, which stay idle until a snapshot. Drawn apart from the first
    /// slots, they leave those dense in the caches.
    seconds: [Spares; 3],
    /// The spares for short commits, by place; `NO_ROW` until first needed.
    pub(super) successors: [u32; SHORT_CELLS],
    // The transaction in progress. Kept here so that the allocations are reused.
    pub(super) places: HashMap<Cell, usize>,
    /// The new values of the object cells, each with the place of its draft.
    pub(super) values: Vec<(usize, V)>,
    pub(super) effects: Vec<Entry>,
}

impl<V> Writer<V> {
    /// The caller has claimed `id`, so no other thread registers it.
    pub(crate) fn new(store: &Store<V>, id: usize) -> Self {
        Self {
            id,
            descriptor: Arc::clone(store.descriptors[id].get_or_init(Arc::default)),
            sequence: 0,
            epoch: 0,
            spares: Default::default(),
            seconds: Default::default(),
            successors: [NO_ROW; SHORT_CELLS],
            places: HashMap::new(),
            values: Vec::new(),
            effects: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn open(&mut self, store: &Store<V>) {
        self.sequence = (self.sequence + 1) & SEQUENCE_MASK;
        self.descriptor.open(self.sequence);
        self.epoch = store.time.clock.load(SeqCst);
    }

    #[inline]
    pub(super) fn marker(&self) -> Word {
        Word::marker(self.id, self.sequence)
    }

    #[inline]
    pub(super) fn commit<'a>(
        &'a self,
        store: &'a Store<V>,
        effects: usize,
        cells: usize,
    ) -> Commit<'a> {
        let (descriptor, epoch) = (&**self.descriptor, self.epoch);
        descriptor.write_outline(Outline { epoch, effects, entries: effects + cells });
        Commit { clock: &store.time.clock, descriptor, marker: self.marker(), epoch }
    }

    #[inline(always)]
    pub(super) fn take(&mut self, store: &Store<V>, space: Space) -> Result<u32, Full> {
        store.take(space, &mut self.spares[space as usize])
    }

    #[inline(always)]
    pub(super) fn give(&mut self, store: &Store<V>, space: Space, slot: u32) {
        let spares = &mut self.spares[space as usize];
        match store.slots.get(space as usize) {
            Some(slab) => slab.give(spares, slot),
            None => store.objects.give(spares, slot),
        }
    }

    /// Takes a spare object slot, and puts `value` in it.
    pub(super) fn take_object(&mut self, store: &Store<V>, value: V) -> Result<u32, Full> {
        let mut pinned = Vec::new();
        let taken = loop {
            let Ok(slot) = self.take(store, Space::Object) else { break Err(Full) };
            match store.objects.row(slot)[0].value.try_write() {
                Some(mut guard) => {
                    *guard = Some(value);
                    break Ok(slot);
                }
                None => pinned.push(slot),
            }
        };
        pinned.into_iter().for_each(|slot| self.give(store, Space::Object, slot));
        taken
    }

    /// Gives a new cell its two slots. The first holds `value`, or zeros that `fill` may change. Only
    /// the administrator calls this, before any other thread can know of the cell.
    pub(crate) fn create(
        &mut self,
        store: &Store<V>,
        cell: Cell,
        value: Option<V>,
        fill: impl FnOnce(&[AtomicU64]),
    ) -> Result<(), Full> {
        let space = cell.space();
        self.open(store);
        let word = store.make_word(cell).ok_or(Full)?;
        let current = match value {
            Some(value) => self.take_object(store, value)?,
            None => self.take(store, space)?,
        };
        let previous = store
            .take(space, &mut self.seconds[space as usize])
            .inspect_err(|_| self.give(store, space, current))?;
        let slot = store.slot(space, current);
        (0..slot.len()).for_each(|index| slot.put(index, 0));
        fill(slot);
        Header::default().with_previous(previous).write(slot);
        word.store(current.into(), SeqCst);
        Ok(())
    }
}
