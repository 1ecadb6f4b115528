//! Values on the heap, for state that is too large for a line. A cell names one in its header, as
//! `serial:37 | row:26`, where the row is one more than its index, or 0 for none.
//!
//! A row's lock is only ever tried. A reader who finds it taken has a stale header, and starts over;
//! a writer who finds a stale reader in a spare takes another spare. So nobody waits for it.

use std::ops::Deref;

use super::limbo::Limbo;
use super::storage::{Link, Slab, Spares};
use super::store::Store;
use crate::model::limits::{Full, SLOT_BITS, low_bits};
use crate::sync::Ordering::{Relaxed, Release};
use crate::sync::{AtomicU64, RwLock, fence};

struct Row<V> {
    link: AtomicU64,
    /// The clock at some time before it was published. Relaxed: it is published with the row.
    born: AtomicU64,
    value: RwLock<Option<V>>,
}

impl<V> Default for Row<V> {
    fn default() -> Self {
        Self { link: AtomicU64::new(0), born: AtomicU64::new(0), value: RwLock::new(None) }
    }
}

impl<V> Link for Row<V> {
    fn link(&self) -> &AtomicU64 {
        &self.link
    }
}

pub(super) struct Objects<V>(Slab<Row<V>>);

impl<V> Default for Objects<V> {
    fn default() -> Self {
        Self(Slab::new(1 << (SLOT_BITS - 1)))
    }
}

impl<V> Objects<V> {
    #[inline]
    pub(super) fn try_read(&self, header: u64) -> Option<impl Deref<Target = Option<V>>> {
        self.0.row(row_of(header)?).value.try_read()
    }
}

fn row_of(header: u64) -> Option<u32> {
    ((header & low_bits(SLOT_BITS)) as u32).checked_sub(1)
}

/// The rows that one handle keeps.
#[derive(Default)]
pub(super) struct ObjectStock {
    spares: Spares,
    limbo: Limbo,
}

impl ObjectStock {
    /// Puts `value` in a row, and returns the header to follow `header`. The serial grows, so equal
    /// headers of one cell mean the same value.
    pub(super) fn put<V>(&mut self, store: &Store<V>, header: u64, value: V) -> Result<u64, Full> {
        let (rows, mut pinned) = (&store.objects.0, Vec::new());
        // Release: a stale reader who sees the new value also sees that the row was retired.
        fence(Release);
        let taken = loop {
            let Ok(index) = rows.take(&mut self.spares) else { break Err(Full) };
            if let Some(mut guard) = rows.row(index).value.try_write() {
                *guard = Some(value);
                rows.row(index).born.store(store.clock(), Relaxed);
                break Ok(index);
            }
            pinned.push(index);
        };
        pinned.into_iter().for_each(|index| rows.give(&mut self.spares, index));
        Ok(((header | low_bits(SLOT_BITS)) + 1) & low_bits(63) | u64::from(taken? + 1))
    }

    /// Recycles the row that `header` names, which no cell has named since a commit at `epoch`.
    pub(super) fn retire<V>(&mut self, store: &Store<V>, header: u64, epoch: u64) {
        while let Some(index) = self.limbo.pop(store) {
            self.free(store, index);
        }
        if let Some(index) = row_of(header)
            && !self.limbo.hold(store, index, store.objects.0.row(index).born.load(Relaxed), epoch)
        {
            self.free(store, index);
        }
    }

    fn free<V>(&mut self, store: &Store<V>, index: u32) {
        // Release: as in `put`.
        fence(Release);
        if let Some(mut guard) = store.objects.0.row(index).value.try_write() {
            *guard = None;
        }
        store.objects.0.give(&mut self.spares, index);
    }
}
