//! A lease's id and whereabouts.

use apportion_ranges::RangeSet;
use smallvec::SmallVec;

use crate::model::id::{LeaseId, PoolId};
use crate::model::placement::Placement;

pub(crate) type Placements = SmallVec<[Placement; 1]>;

/// What an allocation got: the lease's id, and where each member is.
///
/// This is plain data. The lease lasts until its id is [released](crate::Engine::release).
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "the lease lasts until its id is released"]
pub struct Grant {
    pub(crate) id: LeaseId,
    pub(crate) placements: Placements,
    pub(crate) is_new: bool,
}

impl Grant {
    #[inline]
    pub(crate) fn one(id: LeaseId, placement: Placement) -> Self {
        Self { id, placements: Placements::from_buf([placement]), is_new: true }
    }

    /// The lease's id.
    #[inline]
    pub fn id(&self) -> LeaseId {
        self.id
    }

    /// The pool; for a gang, that of its first member.
    #[inline]
    pub fn pool(&self) -> PoolId {
        self.placements[0].pool
    }

    /// Where each member is, in the order of the request. Never empty.
    #[inline]
    pub fn placements(&self) -> &[Placement] {
        &self.placements
    }

    /// The ids that it holds, such as ports; for a gang, those of its first member.
    pub fn ids(&self, resource: &str) -> &RangeSet {
        self.placements[0].ids_named(resource)
    }

    /// The indices of the devices that it holds, wholly or in part; for a gang, its first member's.
    pub fn devices(&self, resource: &str) -> impl Iterator<Item = usize> + Clone + use<> {
        self.placements[0].devices_named(resource)
    }

    /// False if the call had a [key](crate::Claim::key), and found the lease already there.
    pub fn is_new(&self) -> bool {
        self.is_new
    }
}
