//! Everything that is known about one lease.

use super::grant::{Grant, Placements};
use super::payload::{Member, Payload};
use crate::model::id::{LeaseId, PoolId, QueueId};
use crate::model::placement::Placement;

/// A full description of one lease, which outlives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeaseInfo {
    id: LeaseId,
    queue: Option<QueueId>,
    key: Option<String>,
    placements: Placements,
    /// By member, then resource.
    units: Vec<u64>,
}

impl LeaseInfo {
    pub(crate) fn new(id: LeaseId, payload: Payload<'_>, queue: Option<QueueId>) -> Self {
        let placements = payload.members().map(Member::placement).collect();
        let units = payload.members().flat_map(Member::units).collect();
        Self { id, queue, key: payload.key(), placements, units }
    }

    pub(crate) fn into_existing_grant(self) -> Grant {
        Grant { id: self.id, placements: self.placements, is_new: false }
    }

    /// Its id.
    pub fn id(&self) -> LeaseId {
        self.id
    }

    /// The queue that it charges.
    pub fn queue(&self) -> Option<QueueId> {
        self.queue
    }

    /// The caller's own key for it.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// Its pool; for a gang, that of its first member.
    pub fn pool(&self) -> PoolId {
        self.placements[0].pool
    }

    /// Where each member is. Never empty.
    pub fn placements(&self) -> &[Placement] {
        &self.placements
    }

    /// The units that one member holds, by [`Resource::index`](crate::Resource::index); empty if
    /// there is no such member.
    pub fn units(&self, member: usize) -> &[u64] {
        self.by_member().nth(member).unwrap_or_default()
    }

    /// The units that all its members hold together.
    pub fn total_units(&self) -> Vec<u64> {
        let sum = |resource| self.by_member().map(|units| units[resource]).sum();
        (0..self.units(0).len()).map(sum).collect()
    }

    fn by_member(&self) -> impl Iterator<Item = &[u64]> {
        self.units.chunks(self.units.len() / self.placements.len())
    }
}
