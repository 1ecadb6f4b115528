//! The cells, their slots and the clock, and how to read them.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::descriptor::{Descriptor, Entry};
use super::protocol::{Commit, Swap};
use super::slot::{HEADER_WORDS, Header};
use super::ticket::Gate;
use super::word::{Cell, NEVER_SEEN, Space, Word};
use crate::mcas::storage::{Link, Slab, Spares, Table};
use crate::model::limits::{Full, MAX_QUEUES, RECORD_BITS, SLOT_BITS};
use crate::sync::Ordering::{Acquire, Relaxed, SeqCst};
use crate::sync::tuning::{MAX_HANDLES, SPINS};
use crate::sync::{AtomicU64, OnceLock, RwLock, fence};

/// Where in a lease record the word is that effects change.
pub(crate) const LEASE_WORD: usize = 1;

/// Queue cells are few and hot, so each has a cache line to itself.
const QUEUE_STRIDE: usize = 8;

/// The words in a row of each table.
pub(crate) struct Widths {
    pub(crate) pool: usize,
    pub(crate) queue: usize,
    pub(crate) record: usize,
}

/// The slot of a cell whose state is a value on the heap.
///
/// The lock is only ever tried. A reader who finds it taken has a stale slot, and starts over; a
/// writer who finds a stale reader in a spare takes another spare. So nobody waits for it.
pub(super) struct ObjectSlot<V> {
    pub(super) header: [AtomicU64; HEADER_WORDS],
    pub(super) value: RwLock<Option<V>>,
}

impl<V> Default for ObjectSlot<V> {
    fn default() -> Self {
        Self { header: Default::default(), value: RwLock::new(None) }
    }
}

impl<V> Link for ObjectSlot<V> {
    fn link(&self) -> &AtomicU64 {
        &self.header[0]
    }
}

/// Read by every commit, and written only for snapshots and starving gangs.
#[derive(Default)]
pub(super) struct Time {
    pub(super) clock: AtomicU64,
    /// The last cut known to be published: the clock, or one less.
    pub(super) published: AtomicU64,
    pub(super) gate: Gate,
}

pub(crate) struct Store<V> {
    pub(super) time: CachePadded<Time>,
    pub(super) descriptors: Box<[OnceLock<Arc<CachePadded<Descriptor>>>]>,
    /// Flat, since every lease and every scan goes through them.
    pool_cells: Box<[AtomicU64]>,
    queue_cells: Table<AtomicU64>,
    object_cells: Table<AtomicU64>,
    /// Of queues and of pools, by `Space`.
    pub(super) slots: [Slab<AtomicU64>; 2],
    pub(super) objects: Slab<ObjectSlot<V>>,
    pub(crate) records: Slab<AtomicU64>,
}

impl<V> Store<V> {
    pub(crate) fn new(max_pools: u32, widths: Widths) -> Self {
        let max_slots = 1 << SLOT_BITS;
        Self {
            time: CachePadded::default(),
            descriptors: (0..MAX_HANDLES).map(|_| OnceLock::new()).collect(),
            pool_cells: (0..max_pools).map(|_| AtomicU64::new(0)).collect(),
            queue_cells: Table::new(MAX_QUEUES, QUEUE_STRIDE),
            object_cells: Table::new(max_slots, 1),
            slots: [Slab::new(max_slots, widths.queue), Slab::new(max_slots, widths.pool)],
            objects: Slab::new(max_slots, 1),
            records: Slab::new(1 << RECORD_BITS, widths.record),
        }
    }

    #[inline(always)]
    pub(super) fn word(&self, cell: Cell) -> &AtomicU64 {
        match cell.space() {
            Space::Pool => &self.pool_cells[cell.index() as usize],
            Space::Queue => &self.queue_cells.row(cell.index())[0],
            Space::Object => &self.object_cells.row(cell.index())[0],
            Space::Lease => &self.records.row(cell.index())[LEASE_WORD],
        }
    }

    /// The word of a cell that is being created. Only the administrator calls this.
    pub(super) fn make_word(&self, cell: Cell) -> Option<&AtomicU64> {
        let table = match cell.space() {
            Space::Queue => &self.queue_cells,
            Space::Object => &self.object_cells,
            Space::Pool | Space::Lease => return Some(self.word(cell)),
        };
        table.make_chunk(Table::<AtomicU64>::chunk_of(cell.index()));
        table.get(cell.index())?.first()
    }

    /// The words of a slot; for an object, its header. `None` only for an index from a torn read.
    #[inline(always)]
    fn try_slot(&self, space: Space, slot: u32) -> Option<&[AtomicU64]> {
        match self.slots.get(space as usize) {
            Some(slab) => slab.get(slot),
            None => Some(&self.objects.get(slot)?[0].header),
        }
    }

    #[inline(always)]
    pub(super) fn slot(&self, space: Space, slot: u32) -> &[AtomicU64] {
        self.try_slot(space, slot).expect("a slot is published after its chunk")
    }

    #[inline(always)]
    pub(super) fn take(&self, space: Space, spares: &mut Spares) -> Result<u32, Full> {
        match self.slots.get(space as usize) {
            Some(slab) => slab.take(spares),
            None => self.objects.take(spares),
        }
    }

    /// The word of a cell, once no commit is in progress there.
    #[inline]
    pub(super) fn settle(&self, word: &AtomicU64) -> Word {
        let found = Word(word.load(SeqCst));
        if found.is_marker() { self.settle_marked(word) } else { found }
    }

    #[cold]
    fn settle_marked(&self, word: &AtomicU64) -> Word {
        let mut spins = 0..SPINS;
        loop {
            let found = Word(word.load(SeqCst));
            if !found.is_marker() {
                return found;
            }
            match spins.next() {
                Some(_) => std::hint::spin_loop(),
                None => self.help(found),
            }
        }
    }

    fn help(&self, marker: Word) {
        let descriptor = self.descriptors[marker.writer()].get().expect("it has placed a marker");
        let Some(outline) = descriptor.outline(marker.sequence()) else { return };
        let swaps = |range: std::ops::Range<usize>| {
            range
                .map_while(|index| descriptor.entry(index, marker.sequence()))
                .map(|it| self.swap(it))
        };
        let commit = Commit { clock: &self.time.clock, descriptor, marker, epoch: outline.epoch };
        commit.finish(swaps(0..outline.effects), swaps(outline.effects..outline.entries));
    }

    #[inline]
    pub(super) fn swap(&self, Entry { cell, old, new }: Entry) -> Swap<'_> {
        Swap { word: self.word(cell), old, new }
    }

    /// A value that changes whenever the cell does.
    #[inline]
    pub(crate) fn version(&self, cell: Cell) -> u64 {
        self.settle(self.word(cell)).0
    }

    /// The first pool from `from` whose version is not the one in `seen`, which starts at pool
    /// `base`. A marker is never a version, so a pool in mid-commit counts as changed.
    pub(crate) fn next_changed_pool(&self, base: u32, seen: &[u64], from: u32) -> Option<u32> {
        let seen = &seen[(from - base) as usize..];
        let mut pairs = self.pool_cells[from as usize..].iter().zip(seen);
        Some(from + pairs.position(|(word, &seen)| word.load(SeqCst) != seen)? as u32)
    }

    /// Runs `read` on the cell's slot until a run is undisturbed, and returns that run's result with
    /// the cell's version. The other runs see torn data, and must not panic on it.
    #[inline(always)]
    pub(crate) fn read<R>(&self, cell: Cell, mut read: impl FnMut(&[AtomicU64]) -> R) -> (u64, R) {
        let word = self.word(cell);
        loop {
            let found = self.settle(word);
            let result = read(self.slot(cell.space(), found.slot()));
            if is_still(word, found) {
                return (found.0, result);
            }
        }
    }

    /// Runs `read` once, on the value of an object cell.
    #[inline]
    pub(crate) fn read_object<R>(&self, cell: Cell, read: impl FnOnce(&V) -> R) -> (u64, R) {
        let word = self.word(cell);
        loop {
            let found = self.settle(word);
            if let Some(guard) = self.objects.row(found.slot())[0].value.try_read()
                && is_still(word, found)
            {
                return (found.0, read(guard.as_ref().expect("a published slot has a value")));
            }
        }
    }

    /// As `read`, for the state when the clock advanced to `cut`. The version is `NEVER_SEEN` if the
    /// cell has changed since. `None` means that another thread has published this cut.
    #[inline]
    pub(crate) fn read_at<R>(
        &self,
        cell: Cell,
        cut: u64,
        mut read: impl FnMut(&[AtomicU64]) -> R,
    ) -> Option<(u64, R)> {
        self.slot_at(cell, cut, |slot| Some(read(self.try_slot(cell.space(), slot)?)))
    }

    /// As `read_at`, for an object cell.
    pub(crate) fn object_at(&self, cell: Cell, cut: u64) -> Option<(u64, V)>
    where
        V: Clone,
    {
        self.slot_at(cell, cut, |slot| self.objects.get(slot)?[0].value.try_read()?.clone())
    }

    #[inline]
    fn slot_at<R>(
        &self,
        cell: Cell,
        cut: u64,
        mut read: impl FnMut(u32) -> Option<R>,
    ) -> Option<(u64, R)> {
        let word = self.word(cell);
        loop {
            let found = self.settle(word);
            let header = Header::of(self.slot(cell.space(), found.slot()));
            let (version, slot) = if header.epoch() < cut {
                (found.0, found.slot())
            } else {
                (NEVER_SEEN, header.previous())
            };
            let result = read(slot);
            if is_still(word, found) {
                return result.filter(|_| header.epoch() <= cut).map(|result| (version, result));
            }
        }
    }

    /// Attempts to commit that had to start over, by all writers.
    pub(crate) fn conflicts(&self) -> u64 {
        self.descriptors.iter().filter_map(OnceLock::get).map(|it| it.conflicts.get()).sum()
    }

    pub(crate) fn clock(&self) -> u64 {
        self.time.clock.load(SeqCst)
    }

    /// Advances the clock to `cut`, unless another scanner has. The cut before must be published.
    pub(crate) fn begin_cut(&self, cut: u64) {
        self.end_cut(cut - 1);
        if self.clock() < cut {
            self.time.gate.pass();
            let _ = self.time.clock.compare_exchange(cut - 1, cut, SeqCst, SeqCst);
        }
    }

    /// Tells writers that nobody needs the state as of `cut` any longer.
    pub(crate) fn end_cut(&self, cut: u64) {
        if !self.is_published(cut) {
            self.time.published.fetch_max(cut, SeqCst);
        }
    }

    #[inline]
    pub(crate) fn is_published(&self, cut: u64) -> bool {
        self.time.published.load(SeqCst) >= cut
    }
}

/// Whether what was read since `word` held `found` is valid.
#[inline]
pub(super) fn is_still(word: &AtomicU64, found: Word) -> bool {
    // Acquire: pairs with the fence before a slot is rewritten, so that having seen a rewrite
    // implies seeing the word that retired the slot.
    fence(Acquire);
    word.load(Relaxed) == found.0
}
