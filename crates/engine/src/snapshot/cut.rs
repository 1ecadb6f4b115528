//! The contents of a snapshot. Pools lie in a tree of the same shape as the dirty marks, and the
//! parts that have not changed are shared with the snapshot before.

use std::sync::Arc;

use crate::cluster::lease::LeaseTable;
use crate::cluster::pool::{Details, PoolView};
use crate::cluster::queue::{Tree, Usage};
use crate::mcas::dirty::{FANOUT, Seen};
use crate::mcas::{Image, Version};
use crate::model::frame::Frame;

/// The engine as it was when the clock advanced to `epoch`.
pub(crate) struct Cut {
    pub(crate) frame: Frame,
    pub(super) epoch: u64,
    pub(super) places: u32,
    pub(super) branches: Vec<Node<Branch>>,
    pub(super) tree: Arc<Tree>,
    /// Of each queue's subtree, by index.
    pub(super) usage: Vec<Usage>,
    /// Only if somebody was waiting for a ledger.
    pub(super) leases: Option<LeaseTable>,
}

/// A part of the tree, and how far its word of dirty marks has been followed.
pub(super) type Node<T> = (Seen, Option<Arc<T>>);
pub(super) type Branch = [Node<Leaf>; FANOUT];

/// Copies of a run of pools.
#[derive(Clone)]
pub(super) struct Leaf {
    pub(super) versions: [Version; FANOUT],
    /// Where in `lines` each pool's end. An absent pool has none.
    ends: [u16; FANOUT],
    lines: Vec<Image>,
    /// They seldom change, so they are shared on their own.
    details: Arc<[Option<Named>; FANOUT]>,
}

/// A pool's details, with the header that named them.
type Named = (u64, Arc<Details>);

impl Default for Leaf {
    fn default() -> Self {
        Self {
            versions: [Version::NEVER_SEEN; FANOUT],
            ends: [0; FANOUT],
            lines: Vec::new(),
            details: Arc::default(),
        }
    }
}

impl Leaf {
    #[inline]
    fn span(&self, at: usize) -> std::ops::Range<usize> {
        at.checked_sub(1).map_or(0, |before| self.ends[before].into())..self.ends[at].into()
    }

    pub(super) fn set_lines(&mut self, at: usize, lines: &[Image]) {
        let span = self.span(at);
        if span.len() == lines.len() {
            return self.lines[span].copy_from_slice(lines);
        }
        self.ends[at..]
            .iter_mut()
            .for_each(|end| *end = *end + lines.len() as u16 - span.len() as u16);
        self.lines.reserve_exact(lines.len().saturating_sub(span.len()));
        self.lines.splice(span, lines.iter().copied());
    }

    /// The header that named the details that it has for a pool.
    pub(super) fn details_header(&self, at: usize) -> Option<u64> {
        self.details[at].as_ref().map(|&(header, _)| header)
    }

    pub(super) fn set_details(&mut self, at: usize, details: Option<Named>) {
        Arc::make_mut(&mut self.details)[at] = details;
    }
}

impl Cut {
    pub(super) fn empty(frame: Frame) -> Self {
        let (branches, tree, usage) = Default::default();
        Self { frame, epoch: 0, places: 0, branches, tree, usage, leases: None }
    }

    #[inline]
    pub(super) fn pool(&self, index: u32) -> Option<PoolView<'_>> {
        let (leaf, at) = (index as usize / FANOUT, index as usize % FANOUT);
        let leaf = self.branches.get(leaf / FANOUT)?.1.as_ref()?[leaf % FANOUT].1.as_ref()?;
        let (_, details) = leaf.details[at].as_ref()?;
        PoolView::new(&self.frame, index, &leaf.lines[leaf.span(at)], details)
    }
}
