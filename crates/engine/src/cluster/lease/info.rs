//! Everything that is known about one lease.

use std::sync::Arc;

use apportion_ranges::RangeSet;

use super::grant::{Grant, Placements};
use super::payload::{Member, Payload};
use crate::cluster::pool::Counter;
use crate::model::id::{LeaseId, PoolId, QueueId};
use crate::model::placement::Placement;
use crate::model::schema::{NameHash, Resource};

/// A full description of one lease, which outlives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeaseInfo {
    id: LeaseId,
    queue: Option<QueueId>,
    key: Option<String>,
    placements: Placements,
    /// By member, then resource.
    units: Vec<u64>,
    /// In order of member, as are the tags.
    device_memory: Vec<(usize, NameHash, u64)>,
    tags: Vec<(usize, Arc<str>)>,
}

impl LeaseInfo {
    pub(crate) fn new(id: LeaseId, payload: Payload<'_>, queue: Option<QueueId>) -> Self {
        let placements = payload.members().map(Member::placement).collect();
        let units = payload.members().flat_map(Member::units).collect();
        let (mut device_memory, mut tags) = (Vec::new(), Vec::new());
        for (member, held) in payload.members().map(Member::held).enumerate() {
            device_memory.extend(held.counts.into_iter().filter_map(|(counter, bytes)| {
                let Counter::Memory(resource, _) = counter else { return None };
                Some((member, payload.frame.schema.at(resource.into()).name_hash(), bytes))
            }));
            tags.extend(held.tags.into_iter().map(|tag| (member, tag)));
        }
        device_memory.dedup();
        Self { id, queue, key: payload.key(), placements, units, device_memory, tags }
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

    /// The ids that it holds, such as ports; for a gang, those of its first member.
    pub fn ids(&self, resource: &str) -> &RangeSet {
        self.placements[0].ids_named(resource)
    }

    /// The indices of the devices that it holds, wholly or in part; for a gang, its first member's.
    pub fn devices(&self, resource: &str) -> impl Iterator<Item = usize> + Clone + use<> {
        self.placements[0].devices_named(resource)
    }

    /// The bytes that one member holds on each of its devices of a kind.
    pub fn device_memory(&self, member: usize, resource: Resource) -> u64 {
        let found =
            self.device_memory.iter().find(|it| (it.0, it.1) == (member, resource.name_hash()));
        found.map_or(0, |&(.., bytes)| bytes)
    }

    /// The tags that keep one member [apart](crate::RequestBuilder::apart), sorted.
    pub fn tags(&self, member: usize) -> impl Iterator<Item = &str> {
        self.tags.iter().filter(move |(of, _)| *of == member).map(|(_, tag)| &**tag)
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
