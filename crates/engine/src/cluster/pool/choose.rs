//! Placing any demand on a pool, from a view of it: whether it fits, what it gets, and why not.

use apportion_ranges::RangeSet;

use super::demand::{Demand, DeviceDemand, Want};
use super::devices::{Devices, Pick, WHOLE};
use super::groups::{Free, Supply};
use super::held::Counter;
use super::id_demand::IdDemand;
use super::ids::FreeIds;
use super::view::PoolView;
use crate::model::bits::{bit, ones};
use crate::model::obstacle::{Obstacle, ObstacleKind};
use crate::model::placement::Placement;
use crate::model::schema::{Kind, Resource};

impl Free for PoolView<'_> {
    #[inline]
    fn holding(&self, resource: Resource, wanted: &DeviceDemand) -> (u64, u64) {
        let devices = self.devices_for(resource, wanted);
        let idle = if wanted.memory == 0 { devices } else { self.devices(resource) }.holding(WHOLE);
        (devices.holding(wanted.share), idle)
    }

    fn with_free_ids<R>(&self, resource: Resource, read: impl FnOnce(FreeIds<'_>) -> R) -> R {
        match resource.ordinal().filter(|_| !self.is_idle) {
            Some(ordinal) => read(self.paged_ids(ordinal)),
            None => {
                read((&self.definition.ids(resource).difference(self.held().ids(resource))).into())
            }
        }
    }
}

impl<'a> PoolView<'a> {
    /// A device offers no more shares than it has the memory for.
    #[inline]
    pub(crate) fn devices_for(&self, resource: Resource, wanted: &DeviceDemand) -> Devices {
        let devices = self.devices(resource);
        if wanted.memory == 0 {
            return devices;
        }
        Devices::new(devices.len(), |device| {
            let shares = self.free_memory(resource, device).max(0) / wanted.memory as i64;
            shares.saturating_mul(wanted.share.into()).min(devices.free(device).into())
        })
    }

    /// How much of a resource it could give, in the form that is wanted, device memory aside.
    pub(crate) fn available(&self, resource: Resource, want: &Want) -> u64 {
        match want {
            Want::Amount(_) => self.free_amount(resource).max(0) as u64,
            Want::Ids(wanted) => self.with_free_ids(resource, |free| wanted.available(free)),
            Want::Devices(wanted)
                if wanted.count == 1 && wanted.pinned == 0 && wanted.share < WHOLE =>
            {
                self.devices(resource).largest().into()
            }
            Want::Devices(wanted) => {
                let eligible = wanted.eligible(self.devices(resource).holding(wanted.share));
                u64::from(eligible.count_ones()) * u64::from(wanted.share)
            }
        }
    }

    fn has(&self, resource: Resource, want: &Want) -> bool {
        match want {
            Want::Amount(units) => self.free_amount(resource) >= *units as i64,
            Want::Ids(wanted) => self.with_free_ids(resource, |free| wanted.fits(free)),
            Want::Devices(wanted) => {
                let holding = self.devices_for(resource, wanted).holding(wanted.share);
                wanted.eligible(holding).count_ones() >= wanted.count.into()
            }
        }
    }

    /// What a member could take of its groups, if it has any and the member cares.
    pub(crate) fn supply<'d>(
        &self,
        demand: &'d Demand,
        pick: impl Fn(Resource) -> Pick,
    ) -> Option<Supply<'d>>
    where
        'a: 'd,
    {
        let topology = self.definition.topology.as_deref().filter(|_| !demand.groups.is_empty())?;
        let mut supply = Supply::new(topology);
        supply.fill(demand, self, |resource| pick(resource).preferred);
        Some(supply)
    }

    /// Whether a member fits, cordons and labels aside; and if `is_tight`, in one group of each kind.
    pub(crate) fn fits(&self, demand: &Demand, is_tight: bool) -> bool {
        demand.wants.iter().all(|(resource, want)| self.has(*resource, want))
            && self.tag_clash(demand).is_none()
            && match &mut self.supply(demand, |_| Pick::default()) {
                Some(supply) => supply.allows(&demand.groups, is_tight),
                None => demand.groups.iter().all(|rule| !(rule.is_required || is_tight)),
            }
    }

    /// What a member gets, if it fits.
    pub(crate) fn choose(&self, demand: &Demand, pick: Pick) -> Option<Placement> {
        let is_short =
            |(it, want): &(Resource, Want)| matches!(want, Want::Amount(_)) && !self.has(*it, want);
        (!demand.wants.iter().any(is_short) && self.tag_clash(demand).is_none()).then_some(())?;
        self.choose_items(demand, |_| pick)
    }

    /// The devices and ids that a member gets, if they are there.
    pub(crate) fn choose_items(
        &self,
        demand: &Demand,
        pick: impl Fn(Resource) -> Pick,
    ) -> Option<Placement> {
        let mut supply = self.supply(demand, &pick);
        match &mut supply {
            Some(supply) => supply.narrow(&demand.groups, false),
            None => demand.groups.iter().all(|rule| !rule.is_required),
        }
        .then_some(())?;
        let mut placement = Placement::new(&self.frame.layout, self.id(), Default::default());
        for &(resource, ref want) in &demand.wants {
            match want {
                Want::Amount(_) => {}
                Want::Ids(wanted) => {
                    let choose = |free: FreeIds<'_>| self.choose_ids(resource, wanted, free);
                    *placement.ids_mut(resource) = self.with_free_ids(resource, |free| {
                        Supply::with_ids(supply.as_ref(), resource, free, choose)
                    })?;
                }
                Want::Devices(wanted) => {
                    let devices = self.devices_for(resource, wanted);
                    let among =
                        devices.holding(wanted.share) & Supply::devices(supply.as_ref(), resource);
                    placement.add_devices(resource, devices.choose(wanted, among, pick(resource))?);
                }
            }
        }
        Some(placement)
    }

    /// The ids that a member gets here, out of `free`.
    pub(crate) fn choose_ids(
        &self,
        resource: Resource,
        wanted: &IdDemand,
        free: FreeIds<'_>,
    ) -> Option<RangeSet> {
        wanted.choose_after(self.details.last_fresh.get(resource).copied(), free)
    }

    /// What keeps a member off it that no shortfall of an amount would explain.
    pub(crate) fn obstacle(&self, demand: &Demand) -> Option<Obstacle> {
        if let Some(obstacle) = self.tag_clash(demand) {
            return Some(obstacle);
        }
        let mut lacking = demand.wants.iter().filter(|(it, want)| !self.has(*it, want)).peekable();
        if lacking.peek().is_some() {
            return lacking.find_map(|(resource, want)| self.obstacle_to(*resource, want));
        }
        self.group_obstacle(demand)
    }

    /// The first kind of group that is required, and has no room together with those before it.
    pub(crate) fn group_obstacle(&self, demand: &Demand) -> Option<Obstacle> {
        let required = demand.groups.iter().take_while(|rule| rule.is_required).zip(1..);
        let supply = self.supply(demand, |_| Pick::default());
        let mut unmet = required.filter(|&(_, rules)| {
            !supply.clone().is_some_and(|mut supply| supply.allows(&demand.groups[..rules], true))
        });
        unmet.next().map(|(rule, _)| Obstacle::named(ObstacleKind::Group, &rule.kind))
    }

    /// For a `want` that it lacks.
    pub(crate) fn obstacle_to(&self, resource: Resource, want: &Want) -> Option<Obstacle> {
        match want {
            Want::Ids(wanted) => {
                let missing =
                    self.with_free_ids(resource, |free| free.first_missing(&wanted.exact));
                self.id_clash(resource, missing?)
            }
            Want::Devices(wanted) if self.available(resource, want) >= want.units() => {
                self.about(ObstacleKind::DeviceMemory, resource, Some(wanted.memory))
            }
            _ => None,
        }
    }

    /// What stops a member from being recorded with this `placement`, room or no room.
    pub(crate) fn obstacle_to_forcing(
        &self,
        demand: &Demand,
        placement: &Placement,
    ) -> Option<Obstacle> {
        let overflows = |counter, units: u64| {
            (self.held().get(counter) as i64).checked_add_unsigned(units).is_none()
        };
        let obstacle = |&(resource, ref want): &(Resource, Want)| {
            let is_over = match want {
                Want::Ids(_) => {
                    let taken = placement.ids(resource).intersection(&self.held_ids(resource));
                    return self.id_clash(resource, taken.first()?);
                }
                &Want::Amount(units) => {
                    self.free_amount(resource).checked_sub_unsigned(units).is_none()
                        || overflows(Counter::units(resource), units)
                }
                Want::Devices(wanted) => {
                    let working = self.definition.devices(resource).working();
                    let bearing = self.devices(resource).bearing(wanted.share, working);
                    ones(placement.device_mask(resource)).any(|device| {
                        bearing & bit(device) == 0
                            || overflows(Counter::memory(resource, device), wanted.memory)
                    })
                }
            };
            is_over.then(|| Obstacle::new(ObstacleKind::Overcommit))
        };
        demand.wants.iter().find_map(obstacle).or_else(|| self.tag_clash(demand))
    }

    /// One of the demand's tags that a lease here has.
    pub(crate) fn tag_clash(&self, demand: &Demand) -> Option<Obstacle> {
        let tag = demand.tags.iter().find(|&tag| self.held().tags.contains(tag))?;
        Some(Obstacle::named(ObstacleKind::Tag, tag))
    }

    fn id_clash(&self, resource: Resource, id: u32) -> Option<Obstacle> {
        self.about(ObstacleKind::Id, resource, (resource.kind() == Kind::Ids).then_some(id.into()))
    }

    /// `None` if the view is older than the resource.
    fn about(
        &self,
        kind: ObstacleKind,
        resource: Resource,
        number: Option<u64>,
    ) -> Option<Obstacle> {
        let name = self.frame.schema.shared_name(self.frame.schema.own(resource)?);
        Some(Obstacle::named(kind, &name).with_number(number))
    }
}
