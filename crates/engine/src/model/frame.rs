//! What is needed to read any of an engine's state. An engine gets a new frame only when a
//! resource is added, and that differs only in its schema.

use apportion_resources::Quantity;

use super::id::{PoolId, QueueId};
use super::layout::Layout;
use super::schema::{Resource, Schema};

#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub(crate) schema: Schema,
    pub(crate) layout: Layout,
    pub(crate) max_pools: u32,
    pub(crate) incarnation: u32,
}

impl Frame {
    #[inline]
    pub(crate) fn pool_id(&self, index: u32, generation: u32) -> PoolId {
        PoolId { index, generation, incarnation: self.incarnation }
    }

    #[inline]
    pub(crate) fn queue_id(&self, index: u32, generation: u32) -> QueueId {
        QueueId { index, generation, incarnation: self.incarnation }
    }

    /// The amount of the resource called `name`, of which `units` gives the count.
    pub(crate) fn amount(&self, name: &str, units: impl FnOnce(Resource) -> u64) -> Quantity {
        self.schema.resource(name).map_or(Quantity::ZERO, |it| it.quantity(units(it)))
    }
}
