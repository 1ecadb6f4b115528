//! One member's demand, as it is added up call by call.

use std::sync::Arc;

use apportion_resources::{Quantity, Value};

use crate::cluster::Cluster;
use crate::cluster::pool::{Demand, DeviceDemand, GroupRule, IdDemand, WHOLE, Want, fault_in};
use crate::model::bits::bit;
use crate::model::error::{Error, check_name};
use crate::model::frame::Frame;
use crate::model::limits::{MAX_TAGS, MAX_UNITS};
use crate::model::schema::{Family, Kind, Resource};

/// The search among groups is exponential in their kinds.
const MAX_GROUP_RULES: usize = 4;

/// How the engine is to choose ids.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Choosing {
    Lowest,
    InARow,
    Fresh,
}

/// What has been said about one resource.
#[derive(Default)]
struct Said {
    units: u64,
    ids: IdDemand,
    devices: DeviceDemand,
}

pub(super) struct Draft<'e> {
    cluster: &'e Cluster,
    said: Vec<(Resource, Said)>,
    groups: Vec<GroupRule>,
    tags: Vec<Arc<str>>,
}

impl<'e> Draft<'e> {
    pub(super) fn new(cluster: &'e Cluster) -> Self {
        Self { cluster, said: Vec::new(), groups: Vec::new(), tags: Vec::new() }
    }

    pub(super) fn is_blank(&self) -> bool {
        self.said.is_empty() && self.groups.is_empty() && self.tags.is_empty()
    }

    fn of(&mut self, resource: Resource) -> &mut Said {
        let at = self.said.iter().position(|(it, _)| *it == resource).unwrap_or_else(|| {
            self.said.push((resource, Said::default()));
            self.said.len() - 1
        });
        &mut self.said[at].1
    }

    fn require(&self, name: &str, family: Family) -> Result<Resource, Error> {
        let resource = self.cluster.schema().require(name)?;
        Some(resource)
            .filter(|it| it.family() == family)
            .ok_or_else(|| fault_in(name, resource.kind()))
    }

    pub(super) fn add(&mut self, name: &str, value: Value) -> Result<(), Error> {
        let (cluster, schema) = (self.cluster, self.cluster.schema());
        let resource = schema.require(name)?;
        match (value, resource.kind()) {
            (Value::Scalar(count), Kind::Ids | Kind::Names) => {
                self.more_ids(name, schema.units(resource, count)?, Choosing::Lowest)?;
            }
            (Value::Scalar(amount), _) => {
                let units = &mut self.of(resource).units;
                let sum = resource.quantity(*units).checked_add(amount);
                *units = schema.units(resource, sum.unwrap_or(Quantity::MAX))?;
            }
            (Value::Ranges(ids), Kind::Ids) => self.of(resource).ids.exact |= &ids,
            (Value::Set(names), Kind::Names) => {
                self.of(resource).ids.exact |= &cluster.member_names.ids(resource, names)?;
            }
            (_, kind) => return Err(fault_in(name, kind)),
        }
        Ok(())
    }

    pub(super) fn more_ids(&mut self, name: &str, count: u64, how: Choosing) -> Result<(), Error> {
        let resource = self.require(name, Family::Ids)?;
        let (demand, in_a_row) = (&mut self.of(resource).ids, how == Choosing::InARow);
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
        demand.is_fresh |= how == Choosing::Fresh && count > 0;
        Ok(())
    }

    pub(super) fn shares(&mut self, name: &str, count: usize, each: Quantity) -> Result<(), Error> {
        let resource = self.require(name, Family::Devices)?;
        let share = self.cluster.schema().units(resource, each)?;
        if share > WHOLE.into() {
            return Err(Error::invalid(format!("a share of one {name} is at most 1, not {each}")));
        }
        if self.of(resource).devices.count > 0 {
            return Err(Error::invalid(format!("shares of {name} are asked for twice")));
        }
        if count > 0 && share > 0 {
            self.of(resource).devices.count = self.device_count(name, count as u64)?;
            self.of(resource).devices.share = share as u16;
        }
        Ok(())
    }

    pub(super) fn pin(
        &mut self,
        name: &str,
        indices: impl Iterator<Item = usize>,
    ) -> Result<(), Error> {
        let resource = self.require(name, Family::Devices)?;
        for index in indices {
            self.device_count(name, (index as u64).saturating_add(1))?;
            self.of(resource).devices.pinned |= bit(index);
        }
        Ok(())
    }

    pub(super) fn device_memory(&mut self, name: &str, bytes: u64) -> Result<(), Error> {
        let resource = self.cluster.schema().require_devices(name)?;
        let memory = &mut self.of(resource).devices.memory;
        let sum = Some(*memory + bytes).filter(|&sum| sum <= MAX_UNITS);
        *memory = sum.ok_or_else(|| Error::invalid(format!("too much {name} memory")))?;
        Ok(())
    }

    pub(super) fn group(&mut self, kind: &str, is_required: bool) -> Result<(), Error> {
        check_name("a kind of group", kind)?;
        match self.groups.iter().position(|rule| *rule.kind == *kind) {
            Some(at) => self.groups[at].is_required |= is_required,
            None if self.groups.len() == MAX_GROUP_RULES => {
                return Err(Error::limit(format!(
                    "a request names at most {MAX_GROUP_RULES} kinds of group"
                )));
            }
            None => self.groups.push(GroupRule { kind: kind.into(), is_required }),
        }
        Ok(())
    }

    pub(super) fn tag(&mut self, tag: &str) -> Result<(), Error> {
        check_name("a tag", tag)?;
        if self.tags.len() == MAX_TAGS {
            return Err(Error::limit(format!("a request has at most {MAX_TAGS} tags")));
        }
        self.tags.push(tag.into());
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

    /// Settles what the calls have said about one kind of device.
    fn settle_devices(&self, resource: Resource, said: &Said) -> Result<DeviceDemand, Error> {
        let (name, mut demand) = (self.cluster.schema().name(resource), said.devices);
        let (units, whole) = (said.units, u64::from(WHOLE));
        let pinned = demand.pinned.count_ones() as u8;
        (demand.count, demand.share) = match (units, demand.count) {
            // The least share there is, so that nobody gets the device whole.
            (0, 0) if demand.memory > 0 => (pinned.max(1), 1),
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

    pub(super) fn finish(mut self, frame: &Frame) -> Result<Demand, Error> {
        let wants = std::mem::take(&mut self.said).into_iter().map(|(resource, said)| {
            let want = match resource.family() {
                Family::Scalar => Want::Amount(said.units),
                Family::Ids => Want::Ids(said.ids),
                Family::Devices => Want::Devices(self.settle_devices(resource, &said)?),
            };
            Ok((resource, want))
        });
        Ok(Demand::new(frame, wants.collect::<Result<_, Error>>()?, self.groups, self.tags))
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
