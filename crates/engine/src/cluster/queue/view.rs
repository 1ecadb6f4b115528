//! A read-only look at one queue.

use std::fmt;

use apportion_resources::Quantity;

use super::account::Usage;
use super::tree::{Queue, Tree};
use crate::model::id::QueueId;
use crate::model::schema::{Resource, Schema};

/// One queue, in a [`Snapshot`](crate::Snapshot). Its usage includes that of its descendants.
#[derive(Clone, Copy)]
pub struct QueueView<'a> {
    pub(crate) schema: &'a Schema,
    pub(crate) tree: &'a Tree,
    pub(crate) queue: &'a Queue,
    pub(crate) usage: &'a Usage,
}

impl<'a> QueueView<'a> {
    /// Its id.
    pub fn id(&self) -> QueueId {
        self.queue.id
    }

    /// Its path, such as `root.ml`.
    pub fn path(&self) -> &'a str {
        &self.queue.path
    }

    /// The queue that it is in.
    pub fn parent(&self) -> Option<QueueId> {
        Some(self.tree.at(self.queue.parent?)?.id)
    }

    /// Whether it has been removed, and only waits for its leases to end.
    pub fn is_draining(&self) -> bool {
        self.queue.draining
    }

    /// Whether its quota was marked as [managed](crate::Quota::managed).
    pub fn is_managed(&self) -> bool {
        self.queue.is_managed
    }

    /// The number of leases.
    pub fn lease_count(&self) -> usize {
        self.usage.leases as usize
    }

    /// How much of a resource the leases hold.
    pub fn used(&self, resource: &str) -> Quantity {
        let resource = self.schema.resource(resource);
        resource.map_or(Quantity::ZERO, |it| it.quantity(self.usage.units[it.index()]))
    }

    /// Its own maximum of a resource, if it has one.
    pub fn max(&self, resource: &str) -> Option<Quantity> {
        let resource = self.schema.resource(resource)?;
        Some(resource.quantity(self.max_units(resource)?))
    }

    /// [`used`](Self::used) in units, by [`Resource::index`].
    pub fn used_units(&self) -> &'a [u64] {
        &self.usage.units
    }

    /// [`max`](Self::max), in units.
    pub fn max_units(&self, resource: Resource) -> Option<u64> {
        self.queue.max(self.schema.own(resource)?.index())
    }
}

impl fmt::Debug for QueueView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut queue = f.debug_struct("QueueView");
        queue
            .field("path", &self.path())
            .field("used_units", &self.used_units())
            .finish_non_exhaustive()
    }
}
