//! The contents of a snapshot. Pages that have not changed are shared with the one before.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::cluster::lease::LeaseTable;
use crate::cluster::object::Object;
use crate::cluster::pool::{Frame, IdSets, IdSource, PoolView, room_words};
use crate::cluster::queue::{Tree, Usage};
use crate::mcas::{NEVER_SEEN, State};
use crate::sync::tuning::PAGE;

/// The engine as it was when the clock advanced to `epoch`.
pub(crate) struct Cut {
    pub(crate) frame: Frame,
    pub(crate) epoch: u64,
    pub(crate) pages: Vec<Arc<Page>>,
    pub(crate) tree: Arc<Tree>,
    /// Of each queue's subtree, by index.
    pub(crate) usage: Vec<Usage>,
    /// Only if somebody was waiting for a ledger.
    pub(crate) leases: Option<LeaseTable>,
}

/// A run of pools.
pub(crate) struct Page {
    pub(crate) rooms: Column<u64>,
    /// By the order of a pool's object cells.
    pub(crate) objects: SmallVec<[Arc<Column<Object>>; 2]>,
}

/// The contents of one cell of each pool in a page, and the versions that they were read from.
#[derive(Clone)]
pub(crate) struct Column<T> {
    pub(crate) versions: Vec<u64>,
    pub(crate) values: Vec<T>,
}

impl<T> Default for Column<T> {
    fn default() -> Self {
        Self { versions: Vec::new(), values: Vec::new() }
    }
}

impl Column<u64> {
    /// Makes room for more pools, which have yet to be read.
    pub(crate) fn resize(&mut self, pools: usize, width: usize) {
        self.versions.resize(pools, NEVER_SEEN);
        self.values.resize(pools * width, 0);
    }
}

impl Column<Object> {
    /// Replaces a pool's object, or adds the next pool's.
    pub(crate) fn set(&mut self, at: usize, version: u64, value: Object) {
        if at < self.values.len() {
            (self.versions[at], self.values[at]) = (version, value);
        } else {
            self.versions.push(version);
            self.values.push(value);
        }
    }
}

impl Cut {
    pub(crate) fn empty(frame: Frame) -> Self {
        Self {
            frame,
            epoch: 0,
            pages: Vec::new(),
            tree: Arc::default(),
            usage: Vec::new(),
            leases: None,
        }
    }

    pub(crate) fn places(&self) -> u32 {
        let last =
            self.pages.last().map(|page| (self.pages.len() - 1) * PAGE + page.rooms.versions.len());
        last.unwrap_or(0) as u32
    }

    pub(crate) fn pool(&self, index: u32) -> Option<PoolView<'_>> {
        let (page, at) = (self.pages.get(index as usize / PAGE)?, index as usize % PAGE);
        let width = room_words(&self.frame.layout);
        let words = page.rooms.values.get(at * width..(at + 1) * width)?;
        let definition = page.objects[0].values[at].definition();
        let pool = PoolView { frame: &self.frame, index, words, definition, ids: self };
        (pool.room().status().state != State::Absent).then_some(pool)
    }
}

impl IdSource for Cut {
    fn id_sets(&self, pool: u32, ordinal: usize) -> Arc<IdSets> {
        let page = &self.pages[pool as usize / PAGE];
        Arc::clone(page.objects[1 + ordinal].values[pool as usize % PAGE].ids())
    }
}
