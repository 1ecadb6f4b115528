//! The engine's calls on pools.

use super::engine::Engine;
use crate::admin::{define, define_capacity, define_labels};
use crate::cluster::ask::Selector;
use crate::cluster::label::{Allowed, Space};
use crate::cluster::lease::LeaseInfo;
use crate::cluster::pool::{Capacity, Definition, IntoResources, PoolSpec, flatten};
use crate::cluster::status::State;
use crate::model::bits::bit;
use crate::model::error::Error;
use crate::model::id::PoolId;

/// # Pools
///
/// These calls wait for each other, and for the calls on queues. Allocation does not take their lock.
impl Engine {
    /// Adds a pool, such as a node.
    ///
    /// # Errors
    /// If the name is empty or taken; if the capacity is malformed or has a resource that the schema
    /// lacks; if the description contradicts itself, as with groups that overlap or that name a device
    /// which the pool lacks; or if a limit is passed.
    pub fn add_pool(&self, name: &str, spec: impl Into<PoolSpec>) -> Result<PoolId, Error> {
        let (cluster, spec) = (self.core.cluster(), spec.into());
        let add = || {
            let (mut definition, cordoned) =
                (Definition::named(name, cluster.layout()), spec.cordoned);
            define(cluster, &mut definition, spec)?;
            self.core.admin.add_pool(&self.core.allocator, definition, cordoned, None)
        };
        add().map_err(|error| error.context(format_args!("cannot add pool \"{name:.80}\"")))
    }

    /// The pool with this name.
    pub fn pool_id(&self, name: &str) -> Option<PoolId> {
        self.core.cluster().pool_id(name)
    }

    /// The name of a pool, unless it has been removed. This is lock-free.
    pub fn pool_name(&self, pool: PoolId) -> Option<String> {
        self.core.cluster().pool_name(pool)
    }

    /// The pools that a selector allows, in order, whether or not they are cordoned or have room. They
    /// are found through the index of labels, and each is judged at its own instant. This is lock-free.
    pub fn pools_allowed(&self, selector: &Selector) -> Vec<PoolId> {
        let (cluster, mut known) = (self.core.cluster(), Allowed::UNKNOWN);
        let places = cluster.places();
        let (from, end) =
            selector.pool.map_or((0, places), |it| (it.index, places.min(it.index + 1)));
        let mut next =
            |from| cluster.labels.next_allowed(selector.required(), from, end, &mut known);
        std::iter::successors(next(from), |&pool| next(pool + 1))
            .take_while(|&pool| pool < end)
            .filter_map(|pool| cluster.pool_with_labels(pool, selector.required()))
            .filter(|&pool| selector.pool.is_none_or(|only| only == pool))
            .collect()
    }

    /// Replaces a pool's whole description in one step: its capacity, labels, taints, groups and device
    /// memory. Its leases stay, and so do a cordon and the devices that are out of service.
    ///
    /// # Errors
    /// If the pool is unknown, or as for [`add_pool`](Self::add_pool).
    pub fn update_pool(&self, pool: PoolId, spec: impl Into<PoolSpec>) -> Result<(), Error> {
        let spec = spec.into();
        self.core.admin.change_pool(&self.core.allocator, pool, |definition, state| {
            *state = if spec.cordoned { State::Cordoned } else { *state };
            define(self.core.cluster(), definition, spec)
        })
    }

    /// Replaces a pool's capacity. Its leases stay, even if that leaves it
    /// [over-committed](crate::PoolView::is_overcommitted); nothing more is then granted of what is
    /// over. With fewer devices, it is the highest-numbered that go. Its groups stay as they were
    /// described, so what comes back is in the same group again.
    ///
    /// # Errors
    /// If the pool is unknown, or as for [`add_pool`](Self::add_pool).
    pub fn resize_pool(&self, pool: PoolId, capacity: impl IntoResources) -> Result<(), Error> {
        let capacity = flatten(&capacity)?;
        self.core.admin.change_pool(&self.core.allocator, pool, |definition, _| {
            define_capacity(self.core.cluster(), definition, capacity)
        })
    }

    /// Replaces a pool's labels. Its leases stay.
    ///
    /// # Errors
    /// If the pool is unknown, a key is empty or has two values, or a limit is passed.
    pub fn relabel_pool(
        &self,
        pool: PoolId,
        labels: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<(), Error> {
        let labels: Vec<_> =
            labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        self.core.admin.change_pool(&self.core.allocator, pool, |definition, _| {
            define_labels(self.core.cluster(), definition, Space::Label, &labels)
        })
    }

    /// Gives a pool a [taint](PoolSpec::taint), in place of any that it has under that key. Its leases
    /// stay.
    ///
    /// # Errors
    /// If the pool is unknown, the key is empty, or a limit is passed.
    pub fn taint(&self, pool: PoolId, key: &str, value: &str) -> Result<(), Error> {
        self.set_taint(pool, key, Some(value))
    }

    /// Takes away a pool's taint with this key, if it has one.
    ///
    /// # Errors
    /// If the pool is unknown.
    pub fn untaint(&self, pool: PoolId, key: &str) -> Result<(), Error> {
        self.set_taint(pool, key, None)
    }

    fn set_taint(&self, pool: PoolId, key: &str, value: Option<&str>) -> Result<(), Error> {
        self.core.admin.change_pool(&self.core.allocator, pool, |definition, _| {
            let old = definition.labels_in(Space::Taint).to_vec();
            let others = old.iter().map(|it| (it.key(), it.value())).filter(|it| it.0 != key);
            let taints: Vec<_> = others.chain(value.map(|value| (key, value))).collect();
            define_labels(self.core.cluster(), definition, Space::Taint, &taints)
        })
    }

    /// Stops new leases from going on a pool. Its leases stay.
    ///
    /// # Errors
    /// If the pool is unknown.
    pub fn cordon(&self, pool: PoolId) -> Result<(), Error> {
        self.set_state(pool, State::Cordoned)
    }

    /// Undoes [`cordon`](Self::cordon).
    ///
    /// # Errors
    /// If the pool is unknown.
    pub fn uncordon(&self, pool: PoolId) -> Result<(), Error> {
        self.set_state(pool, State::Open)
    }

    fn set_state(&self, pool: PoolId, new: State) -> Result<(), Error> {
        self.core.admin.change_pool(&self.core.allocator, pool, |_, state| {
            *state = new;
            Ok(())
        })
    }

    /// Takes one device out of service. Its leases stay, and the pool's other devices carry on.
    ///
    /// # Errors
    /// If the pool is unknown, or has no such device.
    pub fn disable_device(&self, pool: PoolId, resource: &str, device: usize) -> Result<(), Error> {
        self.set_disabled(pool, resource, device, true)
    }

    /// Undoes [`disable_device`](Self::disable_device).
    ///
    /// # Errors
    /// If the pool is unknown, or has no such device.
    pub fn enable_device(&self, pool: PoolId, resource: &str, device: usize) -> Result<(), Error> {
        self.set_disabled(pool, resource, device, false)
    }

    fn set_disabled(
        &self,
        pool: PoolId,
        resource: &str,
        device: usize,
        disabled: bool,
    ) -> Result<(), Error> {
        let kind = self.schema().require(resource)?;
        self.core.admin.change_pool(&self.core.allocator, pool, |definition, _| {
            let mut devices = definition.devices(kind);
            if device >= devices.count.into() {
                return Err(Error::invalid(format!("{pool} has no {resource} device {device}")));
            }
            devices.disabled = devices.disabled & !bit(device) | u64::from(disabled) << device;
            definition.set(kind, Capacity::Devices(devices));
            Ok(())
        })
    }

    /// Removes a pool, and returns the leases that were lost with it, in one step. Each has ended,
    /// with its whole gang, and its quota is back.
    ///
    /// If leases have begun on the pool since the last removal, this goes through every lease in the
    /// engine. To pay for that once, use [`remove_pools`](Self::remove_pools).
    ///
    /// # Errors
    /// If the pool is unknown.
    pub fn remove_pool(&self, pool: PoolId) -> Result<Vec<LeaseInfo>, Error> {
        self.remove_pools([pool])
    }

    /// As [`remove_pool`](Self::remove_pool), for many pools in one step. Each lost lease is listed
    /// once.
    ///
    /// # Errors
    /// If any pool is unknown, and then none is removed.
    pub fn remove_pools(
        &self,
        pools: impl IntoIterator<Item = PoolId>,
    ) -> Result<Vec<LeaseInfo>, Error> {
        self.core.admin.remove_pools(&self.core.allocator, pools.into_iter().collect())
    }
}
