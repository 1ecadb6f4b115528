//! Rows that have been retired, but that a scanner may still need.

use super::store::Store;
use crate::sync::Ordering::Release;
use crate::sync::fence;

/// One handle's rows that were alive when an unpublished cut began. Rows born since are never held,
/// so a frozen scanner pins a bounded number.
#[derive(Default)]
pub(crate) struct Limbo {
    rows: Vec<u32>,
    cut: u64,
}

impl Limbo {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Takes in a row that a commit at `epoch` has retired, if a scanner may need it.
    #[inline(always)]
    pub(crate) fn hold<V>(&mut self, store: &Store<V>, row: u32, born: u64, epoch: u64) -> bool {
        let is_needed = born < epoch && !store.is_published(epoch);
        if is_needed {
            self.rows.push(row);
            self.cut = epoch;
        }
        is_needed
    }

    /// Gives up a row whose cut is over.
    pub(crate) fn pop<V>(&mut self, store: &Store<V>) -> Option<u32> {
        if self.rows.is_empty() || !store.is_published(self.cut) {
            return None;
        }
        // Release: a late scanner who sees the row rewritten also sees its cut published.
        fence(Release);
        self.rows.pop()
    }
}
