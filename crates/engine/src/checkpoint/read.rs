//! Reading a checkpoint into a new engine. On any fault the engine is dropped unseen.

use std::collections::HashSet;
use std::io::Read;

use apportion_ranges::RangeSet;

use super::codec::{Decoder, damaged};
use super::envelope;
use crate::admin::{Admin, define_labels};
use crate::allocate::Allocator;
use crate::cluster::Cluster;
use crate::cluster::lease::Restored;
use crate::cluster::pool::{Definition, Demand, DeviceDemand, IdDemand, WHOLE};
use crate::cluster::queue::Charge;
use crate::model::bits::below;
use crate::model::error::{Error, ErrorKind, check_length};
use crate::model::id::{LeaseId, PoolId, QueueId};
use crate::model::limits::{MAX_DEVICE_KINDS, MAX_DEVICES, MAX_MEMBERS, MAX_POOLS, MAX_UNITS};
use crate::model::placement::Placement;
use crate::model::schema::{Family, Kind, Resource, Schema};
use crate::request::add_up;

/// A checkpoint, read as far as is needed to build an engine for it.
pub(crate) struct Checkpoint {
    pub(crate) max_pools: usize,
    pub(crate) max_devices: usize,
    pub(crate) schema: Schema,
    pub(crate) leases: Vec<LeaseId>,
    rest: Vec<u8>,
}

impl Checkpoint {
    pub(crate) fn read(input: impl Read) -> Result<Self, Error> {
        let mut bytes = envelope::open(input)?;
        let mut body = Decoder(&bytes);
        let max_pools = body.at_most(MAX_POOLS as u64)? as usize;
        let max_devices = body.at_most(MAX_DEVICES as u64)? as usize;
        if max_pools == 0 || max_devices == 0 {
            return Err(damaged("a maximum is 0"));
        }
        let resources: Vec<(&str, Kind)> = body.list(|body| Ok((body.text()?, body.kind()?)))?;
        let schema = resources
            .iter()
            .fold(Schema::builder(), |schema, &(name, kind)| schema.resource(name, kind));
        let schema = schema.build().map_err(damaged)?;
        if !schema.resources().map(|it| (schema.name(it), it.kind())).eq(resources) {
            return Err(damaged("its resources are repeated or out of order"));
        }
        let leases: Vec<LeaseId> = body.list(|body| {
            Ok(LeaseId {
                incarnation: body.number()?,
                record: body.number()?,
                generation: body.number()?,
            })
        })?;
        if !leases.iter().copied().all(Restored::is_in_range) {
            return Err(damaged("a lease's id is out of range"));
        }
        if leases.iter().map(|id| (id.incarnation, id.record)).collect::<HashSet<_>>().len()
            < leases.len()
        {
            return Err(damaged("two leases have one id"));
        }
        let read = bytes.len() - body.0.len();
        bytes.drain(..read);
        Ok(Self { max_pools, max_devices, schema, leases, rest: bytes })
    }

    /// Fills an engine that nobody else has yet.
    pub(crate) fn load(&self, allocator: &Allocator, admin: &Admin) -> Result<(), Error> {
        let cluster = &allocator.cluster;
        let counterpart = |stored: Resource| {
            let name = self.schema.name(stored);
            let found = cluster.frame.schema.resource(name).filter(|it| it.kind() == stored.kind());
            let kind = stored.kind();
            found.ok_or_else(|| {
                Error::invalid(format!(
                    "the checkpoint has {name:?} as {kind:?}, and the schema does not"
                ))
            })
        };
        let resources = self.schema.resources().map(counterpart).collect::<Result<_, _>>()?;
        let mut loader = Loader {
            cluster,
            allocator,
            admin,
            body: Decoder(&self.rest),
            resources,
            max_devices: self.max_devices,
        };
        loader.load(&self.leases).map_err(|error| match error.kind() {
            ErrorKind::Damaged => error,
            _ => damaged(error),
        })
    }
}

struct Loader<'a> {
    cluster: &'a Cluster,
    allocator: &'a Allocator,
    admin: &'a Admin,
    body: Decoder<'a>,
    /// The new engine's resource for each stored one.
    resources: Vec<Resource>,
    max_devices: usize,
}

impl Loader<'_> {
    fn load(&mut self, leases: &[LeaseId]) -> Result<(), Error> {
        let cluster = self.cluster;
        let pools = (0..self.body.at_most(MAX_POOLS as u64)?)
            .map(|_| self.pool())
            .collect::<Result<Vec<_>, _>>()?;

        let resources = &self.resources;
        let stored: Vec<_> = self.body.list(|body| {
            let (path, draining, mut maxima) =
                (body.text()?, body.flag()?, vec![None; cluster.frame.schema.len()]);
            for resource in resources {
                maxima[resource.index()] = body.optional(MAX_UNITS)?;
            }
            Ok((path, draining, maxima))
        })?;
        let queues: Vec<QueueId> = self.admin.change_queues(self.allocator, |draft| {
            stored.iter().map(|(path, _, maxima)| draft.set(path, maxima[..].into())).collect()
        })?;

        leases.iter().try_for_each(|&id| self.lease(id, &pools, &queues))?;
        if !self.body.0.is_empty() {
            return Err(damaged("something follows its last lease"));
        }
        // Only now, or they would be dropped for having no leases.
        self.admin.change_queues(self.allocator, |draft| {
            stored
                .iter()
                .filter(|(_, draining, _)| *draining)
                .for_each(|(path, ..)| drop(draft.remove(path)));
            Ok(())
        })?;
        Ok(())
    }

    fn pool(&mut self) -> Result<PoolId, Error> {
        let mut definition = Definition {
            name: self.body.text()?.into(),
            ..Definition::blank(self.cluster.layout())
        };
        let cordoned = self.body.flag()?;
        let labels: Vec<_> =
            self.body.list(|body| Ok((body.text()?.to_owned(), body.text()?.to_owned())))?;
        define_labels(self.cluster, &mut definition, &labels)?;
        for place in 0..self.resources.len() {
            let (resource, ordinal) = (self.resources[place], self.resources[place].ordinal());
            match resource.kind().family() {
                Family::Scalar => definition.scalars[ordinal] = self.body.at_most(MAX_UNITS)?,
                Family::Ids => definition.ids[ordinal] = self.ids(resource)?,
                Family::Devices => {
                    let count = self.body.at_most(self.max_devices as u64)? as u8;
                    definition.device_counts[ordinal] = count;
                    definition.disabled[ordinal] = self.body.at_most(below(count.into()))?;
                }
            }
        }
        self.admin.add_pool(self.allocator, definition, cordoned)
    }

    fn lease(&mut self, id: LeaseId, pools: &[PoolId], queues: &[QueueId]) -> Result<(), Error> {
        let queue = match self.body.optional(u32::MAX.into())? {
            Some(place) => Some(
                *queues.get(place as usize).ok_or_else(|| damaged("a lease's queue is missing"))?,
            ),
            None => None,
        };
        let key = if self.body.flag()? { Some(self.body.text()?) } else { None };
        key.map_or(Ok(()), |key| check_length("a key", key))?;
        let count = self.body.at_most(MAX_MEMBERS as u64)?;
        let members = (0..count).map(|_| self.member(pools)).collect::<Result<Vec<_>, _>>()?;
        let mut total = vec![0; self.cluster.frame.schema.len()];
        if members.is_empty()
            || members.iter().any(|(it, _)| add_up(&mut total, &it.units, 1).is_none())
        {
            return Err(damaged(format_args!("lease {id} is empty or too large")));
        }
        let queue = queue.map(|queue| (queue, Charge::new(self.cluster.layout(), &total)));
        let reinstated = self.allocator.reinstate(id, &members, queue, key);
        reinstated.map_err(|refusal| damaged(format_args!("lease {id}: {refusal}")))
    }

    fn member(&mut self, pools: &[PoolId]) -> Result<(Demand, Placement), Error> {
        let layout = self.cluster.layout();
        let pool = pools
            .get(self.body.number::<usize>()?)
            .ok_or_else(|| damaged("a lease's pool is missing"))?;
        let mut placement = Placement::new(layout, *pool, Default::default());
        let (mut scalars, mut ids) =
            (vec![0; layout.scalars], vec![IdDemand::default(); layout.id_resources]);
        let mut devices = [DeviceDemand::default(); MAX_DEVICE_KINDS];
        for place in 0..self.resources.len() {
            let (resource, ordinal) = (self.resources[place], self.resources[place].ordinal());
            match resource.kind().family() {
                Family::Scalar => scalars[ordinal] = self.body.at_most(MAX_UNITS)?,
                Family::Ids => ids[ordinal].exact = self.ids(resource)?,
                Family::Devices => {
                    let pinned = self.body.at_most(below(self.max_devices))?;
                    let share = self.body.at_most(WHOLE.into())? as u16;
                    if pinned != 0 && share == 0 {
                        return Err(damaged("a lease has none of a device that it holds"));
                    }
                    devices[ordinal] =
                        DeviceDemand { count: pinned.count_ones() as u8, share, pinned };
                    placement.devices[ordinal] = pinned;
                }
            }
        }
        let demand = Demand::new(layout, &scalars, devices, ids);
        demand
            .wanted_ids()
            .for_each(|(ordinal, it)| placement.ids_mut(ordinal).clone_from(&it.exact));
        Ok((demand, placement))
    }

    fn ids(&mut self, resource: Resource) -> Result<RangeSet, Error> {
        if resource.kind() == Kind::Ids {
            return self.body.ranges();
        }
        let names: Vec<&str> = self.body.list(Decoder::text)?;
        self.cluster.member_names.ids(resource.ordinal(), names)
    }
}
