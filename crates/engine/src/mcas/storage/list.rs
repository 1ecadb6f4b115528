//! A list that one thread appends to while others read it. Its items never move.

use super::table::Table;
use crate::sync::Ordering::SeqCst;
use crate::sync::{AtomicU64, OnceLock};

const CHUNK: usize = 16;

pub(crate) struct List<T> {
    items: Table<OnceLock<T>, CHUNK>,
    /// `SeqCst`: an item is counted before any commit that refers to it, so whoever has seen that
    /// commit finds the item.
    len: AtomicU64,
}

impl<T> List<T> {
    pub(crate) fn new(most: usize) -> Self {
        Self { items: Table::new(most), len: AtomicU64::new(0) }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len.load(SeqCst) as usize
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        self.items.get(index as u32)?.get()
    }

    #[inline]
    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = &T> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    /// Only the administrator calls this, while there are fewer items than the most.
    pub(crate) fn push(&self, item: T) {
        let index = self.len() as u32;
        self.items.make_chunk_of(index);
        let _ = self.items.row(index).set(item);
        self.len.store(u64::from(index) + 1, SeqCst);
    }
}
