//! The parts of an engine, which its clones and its leases share.

use crate::admin::Admin;
use crate::allocate::{Allocator, Timings};
use crate::cluster::Cluster;
use crate::snapshot::{Ledger, Snapshot, Snapshots};

pub(super) struct Core {
    pub(super) allocator: Allocator,
    pub(super) admin: Admin,
    pub(super) snapshots: Snapshots,
}

impl Core {
    pub(super) fn new(allocator: Allocator) -> Self {
        Self {
            admin: Admin::new(&allocator.cluster),
            snapshots: Snapshots::new(&allocator.cluster),
            allocator,
        }
    }

    #[inline]
    pub(super) fn cluster(&self) -> &Cluster {
        &self.allocator.cluster
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        let _timer = self.allocator.timings.as_ref().map(Timings::time_snapshot);
        self.snapshots.take(self.cluster())
    }

    pub(super) fn ledger(&self) -> Ledger {
        let _timer = self.allocator.timings.as_ref().map(Timings::time_snapshot);
        self.snapshots.take_ledger(self.cluster())
    }
}
