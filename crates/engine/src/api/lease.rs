//! A lease that ends on drop.

use std::fmt;
use std::sync::Arc;

use apportion_ranges::RangeSet;
use crossbeam_utils::CachePadded;

use super::core::Core;
use crate::cluster::handle::thread_hint;
use crate::cluster::lease::Grant;
use crate::model::error::Error;
use crate::model::id::{LeaseId, PoolId};
use crate::model::placement::Placement;
use crate::model::refusal::Refusal;
use crate::request::Request;
use crate::sync::tuning::SHARDS;

/// What keeps the engine alive for a lease.
type Anchor = Arc<CachePadded<Arc<Core>>>;

/// Several anchors, so that threads do not all write one reference count. They are kept outside the
/// core, which would otherwise own itself.
#[derive(Clone)]
pub(super) struct Anchors(Arc<[Anchor]>);

impl Anchors {
    pub(super) fn new(core: &Arc<Core>) -> Self {
        Self((0..SHARDS).map(|_| Arc::new(CachePadded::new(Arc::clone(core)))).collect())
    }

    #[inline]
    pub(super) fn lease(&self, grant: Grant, owns: bool) -> Lease {
        Lease { core: Arc::clone(&self.0[thread_hint() % SHARDS]), grant, owns }
    }
}

/// Resources held, until this is dropped: on any thread, in a cancelled task, or in a panic.
///
/// The methods that take a resource's name describe the first member; for the rest of a gang, see
/// [`placements`](Self::placements). They go on answering after the lease has ended.
///
/// ```
/// # let engine = apportion_engine::Engine::builder().build()?;
/// engine.add_pool("node-1", "gpu:2; ports:[8000-8099]")?;
/// let request = engine.request().take("gpu", "0.5").any("ports", 2).build()?;
///
/// let lease = engine.try_allocate(&request)?;
/// assert_eq!(lease.ids("ports").to_string(), "[8000-8001]");
/// assert!(lease.devices("gpu").eq([0]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// A lease cannot be used once it has been given up:
///
/// ```compile_fail,E0382
/// # fn twice(lease: apportion_engine::Lease) {
/// let _ = lease.release();
/// let _ = lease.release();
/// # }
/// ```
#[must_use = "the lease ends when this is dropped"]
pub struct Lease {
    core: Anchor,
    grant: Grant,
    owns: bool,
}

/// Whether a [`Lease`] still holds its resources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LeaseStatus {
    /// It does.
    Live,
    /// Another caller ended it: by evicting, releasing or resizing its id.
    Evicted,
    /// It has ended, and one of its pools has been removed.
    Lost,
}

impl Lease {
    /// Its id.
    #[inline]
    pub fn id(&self) -> LeaseId {
        self.grant.id()
    }

    /// Its pool.
    #[inline]
    pub fn pool(&self) -> PoolId {
        self.grant.pool()
    }

    /// Where each member is, in the order of the request. Never empty.
    pub fn placements(&self) -> &[Placement] {
        self.grant.placements()
    }

    /// False if it was there before the call that returned it; see [`Claim::key`](crate::Claim::key).
    pub fn is_new(&self) -> bool {
        self.grant.is_new()
    }

    /// The ids that it holds, such as ports.
    pub fn ids(&self, resource: &str) -> &RangeSet {
        self.grant.ids(resource)
    }

    /// The members of a named set that it holds. This takes a short lock.
    pub fn names(&self, resource: &str) -> Vec<String> {
        let found = self.core.cluster().schema().resource(resource);
        found.map_or_else(Vec::new, |it| {
            self.core.cluster().member_names.names(it, self.ids(resource))
        })
    }

    /// The indices of the devices that it holds, wholly or in part.
    pub fn devices(&self, resource: &str) -> impl Iterator<Item = usize> + use<> {
        self.grant.devices(resource)
    }

    /// Whether it is live, or was evicted or lost.
    pub fn status(&self) -> LeaseStatus {
        let cluster = self.core.cluster();
        let is_gone =
            |it: &Placement| !cluster.pool_status(it.pool.index).is_present(it.pool.generation);
        if cluster.is_live(self.id()) {
            LeaseStatus::Live
        } else if self.placements().iter().any(is_gone) {
            LeaseStatus::Lost
        } else {
            LeaseStatus::Evicted
        }
    }

    /// Grows or shrinks it on its pool, as [`Engine::resize`](crate::Engine::resize) does. Its id
    /// changes.
    ///
    /// # Errors
    /// A [`Refusal`], and the lease stays as it is.
    pub fn resize(&mut self, request: &Request) -> Result<(), Refusal> {
        self.grant = self.core.allocator.resize(self.id(), &request.0)?;
        self.owns = true;
        Ok(())
    }

    /// Lets it outlive this value. It then lasts until its id is [released](crate::Engine::release).
    #[inline]
    #[must_use = "the id is the only way to release the lease"]
    pub fn detach(mut self) -> LeaseId {
        self.owns = false;
        self.id()
    }

    /// Ends it, as dropping does, and says whether it was still live.
    ///
    /// # Errors
    /// If it had been evicted or lost.
    #[inline]
    pub fn release(mut self) -> Result<(), Error> {
        self.owns = false;
        if self.core.allocator.release(self.id()) { Ok(()) } else { Err(Error::unknown_lease()) }
    }
}

impl Drop for Lease {
    #[inline]
    fn drop(&mut self) {
        if self.owns {
            self.core.allocator.release(self.id());
        }
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lease")
            .field("id", &self.id())
            .field("placements", &self.placements())
            .finish()
    }
}
