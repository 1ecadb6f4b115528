//! The cells and the clock, and how to read them.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::cell::{COLUMNS, Cell, Image, Line, SharedImage, Version};
use super::descriptor::{Descriptor, Effect};
use super::dirty::{DirtyMarks, FANOUT};
use super::objects::Objects;
use super::protocol::{Commit, Target, swap};
use super::storage::{Link, Slab, Table};
use super::ticket::Gate;
use crate::model::limits::{RECORD_BITS, SLOT_BITS};
use crate::sync::Ordering::{Acquire, Relaxed, SeqCst};
use crate::sync::tuning::{CELL_CHUNK, MAX_CHUNKS, MAX_HANDLES, SLAB_CHUNK, SPINS};
use crate::sync::{AtomicU64, OnceLock, fence};

/// What a cell keeps until its first commit during a cut. It is a real slot, stamped with no cut.
pub(super) const NO_SLOT: u32 = 0;

const MAX_RECORDS: usize = SLAB_CHUNK * MAX_CHUNKS;
const _: () = assert!(MAX_RECORDS <= 1 << RECORD_BITS);

/// The row that a lease lives in. Commits change only its `word`.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Record {
    link: AtomicU64,
    pub(crate) word: AtomicU64,
    pub(crate) name: AtomicU64,
    pub(crate) born: AtomicU64,
    pub(crate) entry: SharedImage,
}

impl Link for Record {
    #[inline]
    fn link(&self) -> &AtomicU64 {
        &self.link
    }
}

/// A private copy of a cell, to be edited and committed.
#[derive(Clone, Copy)]
pub(crate) struct Found<'a> {
    pub(super) target: Target<'a>,
    pub(crate) image: Image,
}

impl Found<'_> {
    #[inline]
    pub(crate) fn cell(&self) -> Cell {
        self.target.cell
    }

    #[inline]
    pub(crate) fn version(&self) -> Version {
        self.target.old
    }

    /// Whether the cell is still as it was read.
    #[inline]
    pub(crate) fn is_current(&self) -> bool {
        is_still(&self.target.home.word, self.target.old)
    }
}

/// Read by every commit, and written only for snapshots and starving commits.
#[derive(Default)]
pub(super) struct Time {
    clock: AtomicU64,
    /// The last cut known to be published: the clock, or one less.
    published: AtomicU64,
    pub(super) gate: Gate,
}

pub(crate) struct Store<V> {
    pub(super) time: CachePadded<Time>,
    columns: [Table<Line, CELL_CHUNK>; COLUMNS],
    descriptors: Box<[OnceLock<Arc<CachePadded<Descriptor>>>]>,
    pub(super) slots: Slab<Line>,
    pub(super) objects: Objects<V>,
    pub(crate) records: Slab<Record>,
    pub(crate) dirty: DirtyMarks,
    /// With a bit for each [`FANOUT`] records. Until there is a journal, nobody needs them.
    pub(crate) dirty_records: OnceLock<DirtyMarks>,
}

impl<V> Store<V> {
    /// A store with room for each of the `last` cells, and for those before it in its column.
    pub(crate) fn new(max_pools: u32, last: impl IntoIterator<Item = Cell>) -> Self {
        let mut rows = [0; COLUMNS];
        last.into_iter().for_each(|cell| rows[cell.column()] = cell.index() as usize + 1);
        let slots = Slab::new(1 << SLOT_BITS);
        assert_eq!(slots.take_shared().ok(), Some(NO_SLOT));
        Self {
            time: CachePadded::default(),
            columns: rows.map(Table::new),
            descriptors: (0..MAX_HANDLES).map(|_| OnceLock::new()).collect(),
            slots,
            objects: Objects::default(),
            records: Slab::new(MAX_RECORDS),
            dirty: DirtyMarks::new(max_pools),
            dirty_records: OnceLock::new(),
        }
    }

    /// Has the commits mark their records, from the next cut on: each reads the clock before it looks here.
    pub(crate) fn begin_marking_records(&self) {
        self.dirty_records.get_or_init(|| DirtyMarks::new((MAX_RECORDS / FANOUT) as u32));
    }

    /// Swaps the word of a lease's `record`, unless another thread has.
    #[inline(always)]
    pub(super) fn apply(&self, effect: Effect, record: &Record) {
        swap(&record.word, effect.old, effect.new);
        if let Some(marks) = self.dirty_records.get() {
            marks.set(effect.record / FANOUT as u32);
        }
    }

    /// Enough blocks of [`FANOUT`] records to hold every lease whose pool the caller has read.
    pub(crate) fn record_blocks(&self) -> u32 {
        (self.records.claimed().min(MAX_RECORDS as u64) / FANOUT as u64) as u32
    }

    /// Makes sure that a cell exists. A new one holds zeros. Only the administrator calls this.
    pub(crate) fn create(&self, cell: Cell) {
        self.columns[cell.column()].make_chunk_of(cell.index());
    }

    pub(super) fn register(&self, writer: usize) -> Arc<CachePadded<Descriptor>> {
        Arc::clone(self.descriptors[writer].get_or_init(Arc::default))
    }

    pub(super) fn descriptor(&self, writer: usize) -> &Descriptor {
        self.descriptors[writer].get().expect("it has placed a marker")
    }

    #[inline(always)]
    pub(super) fn home(&self, cell: Cell) -> &Line {
        self.columns[cell.column()].row(cell.index())
    }

    /// Starts to fetch a cell's cache line, if there is such a cell.
    #[inline(always)]
    pub(crate) fn prefetch(&self, cell: Cell) {
        if let Some(home) = self.columns[cell.column()].get(cell.index()) {
            // Relaxed: the value is not used.
            std::hint::black_box(home.word.load(Relaxed));
        }
    }

    /// The word of a cell, once no commit is in progress there.
    #[inline]
    pub(crate) fn version(&self, cell: Cell) -> Version {
        self.settle(self.home(cell))
    }

    /// Whether a cell is at `version`. One in mid-commit is not.
    #[inline]
    pub(crate) fn is_at(&self, cell: Cell, version: Version) -> bool {
        // Acquire: as in `is_still`.
        fence(Acquire);
        self.home(cell).word.load(SeqCst) == version.0
    }

    #[inline]
    fn settle(&self, home: &Line) -> Version {
        let found = Version(home.word.load(SeqCst));
        if found.is_marker() { self.settle_marked(home) } else { found }
    }

    #[cold]
    fn settle_marked(&self, home: &Line) -> Version {
        let mut spins = 0..SPINS;
        loop {
            let found = Version(home.word.load(SeqCst));
            if !found.is_marker() {
                return found;
            }
            match spins.next() {
                Some(_) => std::hint::spin_loop(),
                None => Commit::help(self, found),
            }
        }
    }

    /// The line that holds a cell's image at `version`, and the slot that it keeps.
    #[inline]
    pub(super) fn locate<'a>(&'a self, home: &'a Line, version: Version) -> (&'a Line, u32) {
        if version.is_home() {
            return (home, version.slot());
        }
        let away = self.slots.row(version.slot());
        // Relaxed: it is part of the image, and is validated with it.
        (away, (away.word.load(Relaxed) % (1 << SLOT_BITS)) as u32)
    }

    /// The slot `kept`, if it holds the image for `cut`.
    #[inline]
    pub(super) fn kept_for(&self, kept: u32, cut: u64) -> Option<&Line> {
        // Relaxed: as in `locate`.
        self.slots.get(kept).filter(|slot| slot.word.load(Relaxed) == cut)
    }

    /// A cell as it was at one moment of the call.
    #[inline(always)]
    pub(crate) fn read(&self, cell: Cell) -> Found<'_> {
        let home = self.home(cell);
        loop {
            let (mut old, mut line) = (Version(home.word.load(SeqCst)), home);
            if !old.is_home() {
                (old, line) = self.find_away(home);
            }
            let image = line.image.get();
            if is_still(&home.word, old) {
                return Found { target: Target { cell, home, old }, image };
            }
        }
    }

    #[cold]
    fn find_away<'a>(&'a self, home: &'a Line) -> (Version, &'a Line) {
        let version = self.settle(home);
        (version, self.locate(home, version).0)
    }

    /// A cell as it was when the clock advanced to `cut`, with its version if it is still so. Once
    /// the cut is published, the image may be a later one.
    #[inline]
    pub(crate) fn read_at(&self, cell: Cell, cut: u64) -> (Version, Image) {
        let home = self.home(cell);
        loop {
            let found = self.settle(home);
            let (current, kept) = self.locate(home, found);
            let (version, line) = match self.kept_for(kept, cut) {
                Some(kept) => (Version::NEVER_SEEN, kept),
                None => (found, current),
            };
            let image = line.image.get();
            if is_still(&home.word, found) {
                return (version, image);
            }
        }
    }

    /// Runs `read` once, on the value of the object that a cell names.
    #[inline]
    pub(crate) fn read_object<R>(&self, cell: Cell, read: impl FnOnce(&V) -> R) -> R {
        loop {
            let found = self.read(cell);
            if let Some(guard) = self.objects.try_read(found.image.header)
                && found.is_current()
            {
                return read(guard.as_ref().expect("a published object has a value"));
            }
        }
    }

    /// The value of the object that an image from `read_at` names, unless `cut` is published.
    pub(crate) fn object_at(&self, image: &Image, cut: u64) -> Option<V>
    where
        V: Clone,
    {
        self.objects.try_read(image.header)?.clone().filter(|_| !self.is_published(cut))
    }

    /// Attempts to commit that had to start over, by all writers.
    pub(crate) fn conflicts(&self) -> u64 {
        self.descriptors.iter().filter_map(OnceLock::get).map(|it| it.conflicts.get()).sum()
    }

    #[inline]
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
fn is_still(word: &AtomicU64, found: Version) -> bool {
    // Acquire: pairs with the fence before a line is rewritten, so that having seen a rewrite
    // implies seeing the word that retired the image.
    fence(Acquire);
    word.load(Relaxed) == found.0
}
