//! The values that cells name on the heap, and which cell names which.

use std::sync::Arc;

use super::lease::Name;
use super::pool::Details;
use super::queue::{AddedHeadroom, Tree};
use crate::mcas::Cell;

/// The tree of queues.
pub(crate) const TREE: Cell = Cell::single(0);
/// The leases that have begun on pools that are being removed.
pub(crate) const LATE_LEASES: Cell = Cell::single(1);

/// A pool's details are named by its first wide line, whose header has no other use.
#[inline]
pub(crate) fn details_cell(pool: u32) -> Cell {
    Cell::wide(pool, 1)
}

/// A cell names the same variant for life, so the accessors cannot miss.
#[derive(Clone)]
pub(crate) enum Object {
    Tree(Arc<Tree>),
    Details(Arc<Details>),
    Leases(Arc<[Name]>),
    Headroom(Arc<AddedHeadroom>),
}

impl Object {
    pub(crate) fn tree(&self) -> &Arc<Tree> {
        let Self::Tree(tree) = self else { unreachable!("not the tree's cell") };
        tree
    }

    #[inline]
    pub(crate) fn details(&self) -> &Details {
        let Self::Details(details) = self else { unreachable!("not a pool's cell") };
        details
    }

    pub(crate) fn details_mut(&mut self) -> &mut Details {
        let Self::Details(details) = self else { unreachable!("not a pool's cell") };
        Arc::make_mut(details)
    }

    pub(crate) fn headroom_mut(&mut self) -> &mut AddedHeadroom {
        let Self::Headroom(headroom) = self else { unreachable!("not an account's cell") };
        Arc::make_mut(headroom)
    }

    pub(crate) fn leases(&self) -> &[Name] {
        let Self::Leases(leases) = self else { unreachable!("not the cell of late leases") };
        leases
    }
}
