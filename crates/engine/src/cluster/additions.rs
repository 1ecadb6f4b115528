//! The resources that have been added since the engine was built.
//!
//! Each makes a new frame with a longer schema, and the old frames stay for whoever has borrowed
//! them. Nothing else changes: a pool keeps an added resource in its details, and a queue in an
//! object beside its account, and in both a resource that is not listed is simply unused.

use super::pool::capacity::Ceiling;
use crate::mcas::storage::List;
use crate::model::frame::Frame;
use crate::model::limits::MAX_RESOURCES;

pub(super) struct Addition {
    pub(super) frame: Frame,
    pub(super) ceiling: Ceiling,
    /// The clock, at some time before anyone could know of it.
    epoch: u64,
}

pub(super) struct Additions(List<Addition>);

impl Default for Additions {
    fn default() -> Self {
        Self(List::new(MAX_RESOURCES))
    }
}

impl Additions {
    /// Only the administrator calls this.
    pub(super) fn push(&self, frame: Frame, epoch: u64) {
        self.0.push(Addition { frame, ceiling: Ceiling::default(), epoch });
    }

    pub(super) fn get(&self, number: usize) -> Option<&Addition> {
        self.0.get(number)
    }

    /// The last frame whose resource a commit before `cut` can have used.
    #[inline]
    pub(super) fn frame_before(&self, cut: u64) -> Option<&Frame> {
        self.0.iter().rfind(|it| it.epoch < cut).map(|it| &it.frame)
    }
}
