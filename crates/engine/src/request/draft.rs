//! One member's demand, as it is added up call by call.

use apportion_resources::{Quantity, Value};

use crate::cluster::Cluster;
use crate::cluster::pool::{Demand, DeviceDemand, IdDemand, WHOLE, fault_in};
use crate::model::bits::bit;
use crate::model::error::Error;
use crate::model::limits::{MAX_DEVICE_KINDS, MAX_UNITS};
use crate::model::schema::{Family, Kind, Resource};

pub(super) struct Draft<'e> {
    cluster: &'e Cluster,
    /// By resource; 0 for ids.
    units: Vec<u64>,
    devices: [DeviceDemand; MAX_DEVICE_KINDS],
    ids: Vec<IdDemand>,
}

impl<'e> Draft<'e> {
    pub(super) fn new(cluster: &'e Cluster) -> Self {
        let layout = cluster.layout();
        let (units, ids) =
            (vec![0; layout.resources()], vec![IdDemand::default(); layout.id_resources]);
        Self { cluster, units, devices: Default::default(), ids }
    }

    fn require(&self, name: &str, family: Family) -> Result<(Resource, usize), Error> {
        let resource = self.cluster.frame.schema.require(name)?;
        Ok((resource, resource.among(family).ok_or_else(|| fault_in(name, resource.kind()))?))
    }

    pub(super) fn add(&mut self, name: &str, value: Value) -> Result<(), Error> {
        let resource = self.cluster.frame.schema.require(name)?;
        match (value, resource.kind(), resource.among(Family::Ids)) {
            (Value::Scalar(count), _, Some(_)) => {
                self.more_ids(name, self.cluster.frame.schema.units(resource, count)?, false)?;
            }
            (Value::Scalar(amount), _, None) => {
                let sum = resource.quantity(self.units[resource.index()]).checked_add(amount);
                self.units[resource.index()] =
                    self.cluster.frame.schema.units(resource, sum.unwrap_or(Quantity::MAX))?;
            }
            (Value::Ranges(ids), Kind::Ids, Some(ordinal)) => self.ids[ordinal].exact |= &ids,
            (Value::Set(names), Kind::Names, Some(ordinal)) => {
                self.ids[ordinal].exact |= &self.cluster.member_names.ids(ordinal, names)?;
            }
            (_, kind, _) => return Err(fault_in(name, kind)),
        }
        Ok(())
    }

    pub(super) fn more_ids(&mut self, name: &str, count: u64, in_a_row: bool) -> Result<(), Error> {
        let (resource, ordinal) = self.require(name, Family::Ids)?;
        let demand = &mut self.ids[ordinal];
        if in_a_row && resource.kind() == Kind::Names {
            return Err(Error::invalid(format!("the members of {name} are in no row")));
        }
        if count > 0 && demand.more > 0 && (in_a_row || demand.in_a_row) {
            return Err(Error::invalid(format!(
                "a run of {name} cannot go with other unnamed {name}"
            )));
        }
        let more = u32::try_from(count + u64::from(demand.more));
        demand.more = more.map_err(|_| Error::limit(format!("too many {name}")))?;
        demand.in_a_row |= in_a_row && count > 0;
        Ok(())
    }

    pub(super) fn shares(&mut self, name: &str, count: usize, each: Quantity) -> Result<(), Error> {
        let (resource, kind) = self.require(name, Family::Devices)?;
        let share = self.cluster.frame.schema.units(resource, each)?;
        if share > WHOLE.into() {
            return Err(Error::invalid(format!("a share of one {name} is at most 1, not {each}")));
        }
        if self.devices[kind].count > 0 {
            return Err(Error::invalid(format!("shares of {name} are asked for twice")));
        }
        if count > 0 && share > 0 {
            self.devices[kind].count = self.device_count(name, count as u64)?;
            self.devices[kind].share = share as u16;
        }
        Ok(())
    }

    pub(super) fn pin(
        &mut self,
        name: &str,
        indices: impl Iterator<Item = usize>,
    ) -> Result<(), Error> {
        let (_, kind) = self.require(name, Family::Devices)?;
        for index in indices {
            self.device_count(name, (index as u64).saturating_add(1))?;
            self.devices[kind].pinned |= bit(index);
        }
        Ok(())
    }

    fn device_count(&self, name: &str, count: u64) -> Result<u8, Error> {
        match self.cluster.layout().max_devices {
            most if count <= most as u64 => Ok(count as u8),
            most => Err(Error::limit(format!(
                "no pool has {count} {name}: this engine was built for at most {most} devices a pool"
            ))),
        }
    }

    /// Settles what `take`, `shares` and `pin` have said about one kind of device.
    fn settle_devices(
        &self,
        resource: Resource,
        mut demand: DeviceDemand,
    ) -> Result<DeviceDemand, Error> {
        let name = self.cluster.frame.schema.name(resource);
        let (units, whole) = (self.units[resource.index()], u64::from(WHOLE));
        let pinned = demand.pinned.count_ones() as u8;
        (demand.count, demand.share) = match (units, demand.count) {
            (0, 0) if pinned > 0 => (pinned, WHOLE),
            (0, _) => (demand.count, demand.share),
            (_, 1..) => {
                return Err(Error::invalid(format!("{name} has both an amount and shares")));
            }
            (1.., 0) if units < whole => (1, units as u16),
            (1.., 0) if units % whole == 0 => (self.device_count(name, units / whole)?, WHOLE),
            (1.., 0) => {
                let amount = resource.quantity(units);
                let cause = format!("{amount} {name} is neither whole devices nor a share of one");
                return Err(Error::invalid(cause));
            }
        };
        if pinned > 0 && pinned != demand.count {
            let count = demand.count;
            return Err(Error::invalid(format!(
                "{count} {name} are asked for, but {pinned} are named"
            )));
        }
        Ok(demand)
    }

    pub(super) fn finish(mut self) -> Result<Demand, Error> {
        for resource in self.cluster.frame.schema.of(Family::Devices) {
            let kind = resource.ordinal();
            self.devices[kind] = self.settle_devices(resource, self.devices[kind])?;
        }
        let layout = self.cluster.layout();
        Ok(Demand::new(layout, &self.units[..layout.scalars], self.devices, self.ids))
    }
}

/// The units of `members` that each ask for `units`, added to `total`.
pub(crate) fn add_up(total: &mut [u64], units: &[u64], members: usize) -> Option<()> {
    total.iter_mut().zip(units).try_for_each(|(total, units)| {
        *total = units
            .checked_mul(members as u64)?
            .checked_add(*total)
            .filter(|&sum| sum <= MAX_UNITS)?;
        Some(())
    })
}
