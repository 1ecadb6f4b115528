//! The values of object cells, and which cell holds which.

use std::sync::Arc;

use crate::cluster::pool::{Definition, IdSets};
use crate::cluster::queue::Tree;
use crate::mcas::{Cell, Space};
use crate::model::layout::Layout;

/// The tree of queues.
pub(crate) const TREE: Cell = Cell::new(Space::Object, 0);

/// The tree's cell has its cache line to itself, since every lease with a queue reads it.
const FIRST_OF_POOLS: usize = 8;

/// The object cells of a pool: its definition, then a set of ids for each resource that has them.
#[inline]
pub(crate) fn companion(layout: &Layout, pool: u32, which: usize) -> Cell {
    Cell::new(Space::Object, (FIRST_OF_POOLS + pool as usize * companions(layout) + which) as u32)
}

#[inline]
pub(crate) fn companions(layout: &Layout) -> usize {
    1 + layout.id_resources
}

#[inline]
pub(crate) fn definition_cell(layout: &Layout, pool: u32) -> Cell {
    companion(layout, pool, 0)
}

#[inline]
pub(crate) fn ids_cell(layout: &Layout, pool: u32, ordinal: usize) -> Cell {
    companion(layout, pool, 1 + ordinal)
}

/// A cell holds the same variant for life, so the accessors cannot miss.
#[derive(Clone)]
pub(crate) enum Object {
    Tree(Arc<Tree>),
    Definition(Arc<Definition>),
    Ids(Arc<IdSets>),
}

impl Object {
    pub(crate) fn tree(&self) -> &Arc<Tree> {
        let Self::Tree(tree) = self else { unreachable!("not the tree's cell") };
        tree
    }

    #[inline]
    pub(crate) fn definition(&self) -> &Arc<Definition> {
        let Self::Definition(definition) = self else { unreachable!("not a definition's cell") };
        definition
    }

    #[inline]
    pub(crate) fn ids(&self) -> &Arc<IdSets> {
        let Self::Ids(ids) = self else { unreachable!("not a cell of ids") };
        ids
    }

    /// A copy of the ids that shares nothing, to be edited through `ids_mut`.
    pub(crate) fn copy_ids(&self) -> Self {
        Self::Ids(Arc::new(IdSets::clone(self.ids())))
    }

    pub(crate) fn ids_mut(&mut self) -> &mut IdSets {
        let Self::Ids(ids) = self else { unreachable!("not a cell of ids") };
        Arc::make_mut(ids)
    }
}
