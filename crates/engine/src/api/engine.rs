//! The engine, and its calls on leases and snapshots.

use std::fmt;
use std::io::Write;
use std::sync::Arc;

use apportion_ranges::RangeSet;

use super::claim::Claim;
use super::lease::{Anchors, Lease};
use crate::cluster::lease::{Grant, LeaseInfo};
use crate::cluster::pool::PoolView;
use crate::cluster::state::Core;
use crate::cluster::watch::Watch;
use crate::model::error::Error;
use crate::model::id::LeaseId;
use crate::model::refusal::Refusal;
use crate::model::schema::{Resource, Schema};
use crate::request::{Request, RequestBuilder};
use crate::snapshot::{Ledger, Snapshot};
use crate::sync::Ordering::SeqCst;

/// An allocator of pools' resources, for any number of threads.
///
/// Clones are cheap and share one engine, which lasts until they and its [`Lease`]s are all gone.
/// Calls are lock-free unless they say otherwise: a thread that is frozen in one stops no other,
/// though a frozen gang that has asked for a pause delays them once.
#[derive(Clone)]
pub struct Engine {
    pub(super) core: Arc<Core>,
    anchors: Anchors,
}

impl Engine {
    pub(super) fn new(core: Core) -> Self {
        let core = Arc::new(core);
        Self { anchors: Anchors::new(&core), core }
    }

    /// The resources that it counts.
    pub fn schema(&self) -> &Schema {
        &self.core.frame.schema
    }

    /// Starts a request. Labels and named sets take a short lock here, so that allocating need not.
    pub fn request(&self) -> RequestBuilder<'_> {
        RequestBuilder::new(&self.core)
    }

    /// Whether `request` was built by this engine. Any other is refused.
    pub fn owns(&self, request: &Request) -> bool {
        request.0.incarnation == self.core.frame.incarnation
    }

    /// Allocates now or not at all.
    ///
    /// A lease of scalars and devices makes no heap allocation; a gang, or ids, do.
    ///
    /// # Errors
    /// A [`Refusal`], which says why.
    #[inline]
    pub fn try_allocate(&self, request: &Request) -> Result<Lease, Refusal> {
        self.claim(request).try_allocate()
    }

    /// Starts an allocation with more to it: a pool, a key, leases to evict, or waiting.
    #[inline]
    pub fn claim<'a>(&'a self, request: &'a Request) -> Claim<'a> {
        Claim::new(&self.core, &self.anchors, request)
    }

    /// Ends a lease and returns what it holds, in one step, from any thread.
    ///
    /// If anyone is waiting for room, this takes a short lock to wake them.
    ///
    /// # Errors
    /// If the lease has ended already, or is another engine's. Of calls that race, one succeeds.
    #[inline]
    pub fn release(&self, id: LeaseId) -> Result<(), Error> {
        if self.core.release(id) { Ok(()) } else { Err(Error::unknown_lease()) }
    }

    /// Replaces a lease by one that holds what `request` asks for, on the same pool, in one step.
    ///
    /// The new lease has a new id. It keeps the old one's queue and key, and as many of its devices
    /// and ids as it can. Only the request's amounts, devices and ids count. Shrinking succeeds even
    /// where the pool is cordoned or over its capacity. With a key this may block, as
    /// [`Claim::key`] does.
    ///
    /// # Errors
    /// A [`Refusal`], and the lease stays as it is. Gangs cannot be resized.
    pub fn resize(&self, id: LeaseId, request: &Request) -> Result<Grant, Refusal> {
        self.core.resize(id, &request.0)
    }

    /// Whether a lease has not yet been released, evicted or lost.
    pub fn is_live(&self, id: LeaseId) -> bool {
        self.core.records().is_live(id)
    }

    /// Describes a lease, if it is live.
    pub fn lease(&self, id: LeaseId) -> Option<LeaseInfo> {
        self.core.lease(id)
    }

    /// Describes the live lease with this [key](Claim::key). This may block, as keyed calls do.
    pub fn lease_by_key(&self, key: &str) -> Option<LeaseInfo> {
        let shard = self.core.keys.lock(key);
        self.core.lease(shard.get(key)?)
    }

    /// Takes charge of a detached lease, if it is live, so that it ends on drop.
    pub fn attach(&self, id: LeaseId) -> Option<Lease> {
        let grant = self.lease(id)?.into_existing_grant();
        Some(self.anchors.lease(grant, true))
    }

    /// Spells the ids of a resource of [names](crate::Kind::Names). This takes a short lock.
    pub fn names(&self, resource: Resource, ids: &RangeSet) -> Vec<String> {
        self.core.names(resource, ids)
    }

    /// Every pool and queue at one instant, no older than this call. Writers do not stop for it.
    ///
    /// It looks at one word for each pool, and copies only those that have changed since the last.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot(self.core.snapshot())
    }

    /// The last snapshot that any thread took, at almost no cost. Before the first, it is empty.
    pub fn last_snapshot(&self) -> Snapshot {
        Snapshot(self.core.published.load_full())
    }

    /// As [`snapshot`](Self::snapshot), with every lease. It takes time in proportion to the most
    /// leases that there have been at once, and so do other threads' snapshots meanwhile.
    pub fn ledger(&self) -> Ledger {
        Ledger::new(self.core.snapshot_with_leases())
    }

    /// Writes the schema, pools, queues and leases as of one instant, for
    /// [`restore`](crate::EngineBuilder::restore). Writers do not stop for it.
    ///
    /// To replace a file safely, write another beside it, sync that, and rename it.
    ///
    /// # Errors
    /// If the stream fails.
    pub fn checkpoint(&self, out: impl Write) -> Result<(), Error> {
        self.core.checkpoint(out)
    }

    /// A number that grows with each change to the pools' or queues' definitions, removals and the
    /// leases lost in them included. Allocating and releasing leave it alone.
    pub fn revision(&self) -> u64 {
        // SeqCst: see `announce_revision`.
        self.core.revision.load(SeqCst)
    }

    /// The number of leases that have been evicted or resized. A holder of many need ask whether they
    /// are [live](Self::is_live) only when this or the [revision](Self::revision) has grown.
    pub fn evictions(&self) -> u64 {
        // SeqCst: pairs with the addition after each eviction.
        self.core.evictions.load(SeqCst)
    }

    /// Reports each pool that has changed in any way since `watch` last saw it, by
    /// [index](crate::PoolId::index); `None` if it is gone. An unchanged pool costs one comparison.
    ///
    /// Each pool is shown as of one instant, but not all as of the same one.
    pub fn changed(&self, watch: &mut Watch, visit: impl FnMut(usize, Option<PoolView<'_>>)) {
        self.core.changed(watch, None, visit);
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").field("schema", self.schema()).finish_non_exhaustive()
    }
}
