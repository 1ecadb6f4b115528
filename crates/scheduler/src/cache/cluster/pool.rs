//! The scheduler's copy of one pool.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;

use apportion_engine::{Kind, PoolId, PoolView, Schema};
use foldhash::quality::FixedState;
use smallvec::SmallVec;

use crate::model::units::{self, Units, WHOLE_DEVICE};

/// Its devices of one kind.
struct Devices {
    lane: usize,
    free: SmallVec<[u16; 8]>,
    disabled: u64,
}

#[derive(Default)]
pub(crate) struct Pool {
    /// `None` where no pool has this index.
    id: Option<PoolId>,
    is_cordoned: bool,
    capacity: Units,
    used: Units,
    free: Units,
    devices: Vec<Devices>,
    /// A hash of all that describes it, capacity aside.
    fingerprint: u64,
    /// The members of leases that it should have, going by the last look and by `shift`.
    members: u64,
}

/// The sums over all pools.
#[derive(Default)]
pub(super) struct Totals {
    pub(super) capacity: Units,
    pub(super) used: Units,
    pub(super) free: Units,
}

/// How a pool differs from what the scheduler's own grants and releases explain.
#[derive(Default)]
pub(super) struct Difference {
    pub(super) is_redefined: bool,
    pub(super) has_grown: bool,
    pub(super) has_shrunk: bool,
    pub(super) was_freed: bool,
    pub(super) was_taken: bool,
}

impl Pool {
    pub(crate) fn id(&self) -> Option<PoolId> {
        self.id
    }

    pub(crate) fn is_open(&self) -> bool {
        self.id.is_some() && !self.is_cordoned
    }

    /// Whether some of it is out of service, for what may be a short time.
    pub(crate) fn is_impaired(&self) -> bool {
        self.is_cordoned || self.devices.iter().any(|it| it.disabled != 0)
    }

    pub(crate) fn capacity(&self) -> &[u64] {
        &self.capacity
    }

    /// Its capacity with every device in service.
    pub(crate) fn installed(&self) -> Units {
        let mut installed = units::copy(&self.capacity);
        self.devices.iter().for_each(|it| installed[it.lane] = it.free.len() as u64 * WHOLE_DEVICE);
        installed
    }

    pub(crate) fn free(&self) -> &[u64] {
        &self.free
    }

    /// What must end before a release frees anything, if it has shrunk or adopted work beyond its capacity.
    pub(crate) fn excess(&self, schema: &Schema) -> Units {
        let mut excess = units::minus(&self.used, &self.capacity);
        if !units::is_zero(&excess) {
            let itemized =
                schema.resources().filter(|it| !matches!(it.kind(), Kind::Scalar | Kind::Bytes));
            itemized.for_each(|it| excess[it.index()] = 0);
        }
        excess
    }

    /// Lowers `spare` to what one member could get: the whole devices, or else the largest share.
    pub(crate) fn limit_to_one_member(&self, spare: &mut [u64]) {
        for Devices { lane, free, .. } in &self.devices {
            let each = || free.iter().map(|&free| u64::from(free));
            let whole = each().filter(|&free| free == WHOLE_DEVICE).sum();
            spare[*lane] = spare[*lane].min(each().fold(whole, u64::max));
        }
    }

    /// What is free of each resource, and then of each device.
    pub(crate) fn free_by_device(&self) -> Units {
        let devices = self.devices.iter().flat_map(|it| &it.free).map(|&free| free.into());
        self.free.iter().copied().chain(devices).collect()
    }

    /// Where `free_by_device` has the devices of a resource.
    pub(crate) fn device_lanes(&self, lane: usize) -> Range<usize> {
        let before = self.devices.iter().take_while(|it| it.lane < lane).map(|it| it.free.len());
        let start = self.free.len() + before.sum::<usize>();
        start..start + self.devices.iter().find(|it| it.lane == lane).map_or(0, |it| it.free.len())
    }

    /// Those of its devices of a resource that are out of service, as a mask.
    pub(crate) fn disabled(&self, lane: usize) -> u64 {
        self.devices.iter().find(|it| it.lane == lane).map_or(0, |it| it.disabled)
    }

    pub(super) fn take_devices(&mut self, lane: usize, mask: u64, share: u64) {
        let each = self.devices.iter_mut().filter(|it| it.lane == lane).flat_map(|it| &mut it.free);
        for (_, free) in each.enumerate().filter(|(device, _)| mask >> device & 1 != 0) {
            *free = free.saturating_sub(share as u16);
        }
    }

    /// Records one member's grant, given addition and subtraction; or its release, given the reverse.
    #[inline]
    pub(super) fn shift(
        &mut self,
        amounts: &[u64],
        totals: &mut Totals,
        by: impl Fn(u64, u64) -> u64,
        reverse: impl Fn(u64, u64) -> u64,
    ) {
        self.members = by(self.members, 1);
        let (used, free) = (&mut self.used[..], &mut self.free[..]);
        let (all_used, all_free) = (&mut totals.used[..], &mut totals.free[..]);
        for (lane, &amount) in amounts.iter().enumerate().filter(|(_, amount)| **amount > 0) {
            let after = [by(used[lane], amount), reverse(free[lane], amount)];
            replace(&mut used[lane], after[0], &mut all_used[lane]);
            replace(&mut free[lane], after[1], &mut all_free[lane]);
        }
    }

    pub(super) fn widen(&mut self, lanes: usize) {
        [&mut self.capacity, &mut self.used, &mut self.free]
            .into_iter()
            .for_each(|it| it.resize(lanes, 0));
    }

    pub(super) fn update(
        &mut self,
        view: Option<PoolView<'_>>,
        schema: &Schema,
        totals: &mut Totals,
    ) -> Difference {
        let (id, fingerprint) = (view.map(|it| it.id()), view.map_or(0, fingerprint));
        let mut difference = Difference {
            is_redefined: (self.id, self.fingerprint) != (id, fingerprint),
            was_freed: self.id != id,
            ..Difference::default()
        };
        (self.id, self.fingerprint) = (id, fingerprint);
        self.is_cordoned = view.is_some_and(|it| it.is_cordoned());
        let members = view.map_or(0, |it| it.lease_count() as u64);
        let is_foreseen =
            std::mem::replace(&mut self.members, members) == members && !difference.is_redefined;
        self.devices.clear();
        for resource in schema.resources() {
            let lane = resource.index();
            let capacity = view.map_or(0, |it| it.capacity_units(resource));
            if let Some(view) = view.filter(|_| resource.kind() == Kind::Devices) {
                let free: SmallVec<_> = view.device_free(resource).map(|it| it as u16).collect();
                let is_whole = capacity == free.len() as u64 * WHOLE_DEVICE;
                let devices = 0..if is_whole { 0 } else { free.len() };
                let disabled = devices.filter(|&it| view.is_device_disabled(resource, it));
                let disabled = disabled.fold(0, |mask, device| mask | 1 << device);
                self.devices.extend((!free.is_empty()).then_some(Devices { lane, free, disabled }));
            }
            // Only somebody else's adoption can begin to use what the pool has none of.
            if is_foreseen && capacity | self.capacity[lane] | self.used[lane] == 0 {
                continue;
            }
            let used = view.map_or(0, |it| it.used_units(resource));
            let free = match resource.kind() {
                Kind::Scalar | Kind::Bytes => capacity.saturating_sub(used),
                // What is held beyond the capacity, as on a disabled device, takes nothing from the rest.
                _ => view.filter(|_| capacity > 0).map_or(0, |it| it.free_units(resource)),
            };
            difference.has_grown |= capacity > self.capacity[lane];
            difference.has_shrunk |= capacity < self.capacity[lane];
            difference.was_freed |= used < self.used[lane];
            difference.was_taken |= used > self.used[lane];
            replace(&mut self.capacity[lane], capacity, &mut totals.capacity[lane]);
            replace(&mut self.used[lane], used, &mut totals.used[lane]);
            replace(&mut self.free[lane], free, &mut totals.free[lane]);
        }
        difference
    }
}

fn fingerprint(view: PoolView<'_>) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    (view.is_cordoned(), view.labels().len(), view.groups()).hash(&mut hasher);
    view.labels().chain(view.taints()).for_each(|label| label.hash(&mut hasher));
    hasher.finish()
}

/// Changes one term of a sum.
#[inline]
fn replace(term: &mut u64, value: u64, sum: &mut u64) {
    *sum = sum.saturating_sub(std::mem::replace(term, value)).saturating_add(value);
}
