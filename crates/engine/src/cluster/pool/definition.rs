//! What an administrator has said about a pool.

use std::sync::Arc;

use apportion_ranges::RangeSet;

use super::devices::WHOLE;
use super::ids::IdSets;
use crate::cluster::label::Label;
use crate::model::bits::below;
use crate::model::layout::Layout;
use crate::model::limits::MAX_DEVICE_KINDS;
use crate::model::placement::DeviceMasks;

/// All that is on the heap for one pool.
#[derive(Clone, Debug)]
pub(crate) struct Details {
    pub(crate) definition: Arc<Definition>,
    /// By ordinal, the ids that are in no page.
    pub(crate) unpaged: Box<[IdSets]>,
}

impl Details {
    /// For a pool that has no ids yet.
    pub(crate) fn new(definition: Arc<Definition>) -> Self {
        Self { unpaged: vec![IdSets::default(); definition.ids.len()].into(), definition }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub(crate) name: Box<str>,
    pub(crate) scalars: Box<[u64]>,
    pub(crate) ids: Box<[RangeSet]>,
    pub(crate) device_counts: [u8; MAX_DEVICE_KINDS],
    pub(crate) disabled: DeviceMasks,
    /// Sorted by key.
    pub(crate) labels: Box<[Label]>,
}

impl Definition {
    /// A pool with no name and nothing in it.
    pub(crate) fn blank(layout: &Layout) -> Self {
        Self {
            name: "".into(),
            scalars: vec![0; layout.scalars].into(),
            ids: vec![RangeSet::new(); layout.id_resources].into(),
            device_counts: Default::default(),
            disabled: Default::default(),
            labels: Box::new([]),
        }
    }

    /// The devices of a kind that are in service.
    pub(crate) fn working(&self, kind: usize) -> u64 {
        below(self.device_counts[kind].into()) & !self.disabled[kind]
    }

    /// Its units of the resource with this index.
    #[inline]
    pub(crate) fn capacity(&self, resource: usize) -> u64 {
        let Some(ordinal) = resource.checked_sub(self.scalars.len()) else {
            return self.scalars[resource];
        };
        match ordinal.checked_sub(self.ids.len()) {
            None => self.ids[ordinal].len(),
            Some(kind) => u64::from(self.working(kind).count_ones()) * u64::from(WHOLE),
        }
    }

    pub(crate) fn label(&self, key: &str) -> Option<&Label> {
        self.labels.binary_search_by(|label| label.key().cmp(key)).ok().map(|at| &self.labels[at])
    }
}
