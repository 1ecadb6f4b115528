//! How many like members one pool of a snapshot holds.

use apportion_ranges::RangeSet;

use crate::cluster::ask::Ask;
use crate::cluster::pool::{DeviceDemand, IdDemand, PoolView, WHOLE};
use crate::model::bits::bit;
use crate::model::schema::{Family, Resource};

/// The state in which to judge a pool.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum When {
    Now,
    /// With every lease ended.
    Idle,
}

/// How many members, up to all of them, the pool's `resource` is enough for.
pub(super) fn members_held(pool: PoolView<'_>, ask: &Ask, resource: Resource, when: When) -> u64 {
    let (units, all) = (ask.units()[resource.index()], ask.count as u64);
    let held = if units == 0 {
        all
    } else if let Some(ordinal) = resource.among(Family::Ids) {
        match when {
            When::Now => by_ids(&ask.demand.ids[ordinal], &pool.free_ids(resource)),
            When::Idle => by_ids(&ask.demand.ids[ordinal], pool.capacity_ids(resource)),
        }
    } else if let Some(kind) = resource.among(Family::Devices) {
        let free = pool.device_free(resource).enumerate().map(|(device, free)| match when {
            When::Now => free,
            When::Idle if pool.is_device_disabled(resource, device) => 0,
            When::Idle => WHOLE.into(),
        });
        by_devices(ask.demand.devices[kind], &free.collect::<smallvec::SmallVec<[u64; 16]>>(), all)
    } else {
        match when {
            When::Now => pool.free_units(resource) / units,
            When::Idle => pool.capacity_units(resource) / units,
        }
    };
    held.min(all)
}

fn by_ids(demand: &IdDemand, free: &RangeSet) -> u64 {
    let more = u64::from(demand.more);
    if !demand.exact.is_empty() {
        demand.fits(free.into()).into()
    } else if demand.in_a_row {
        free.ranges().map(|run| (u64::from(run.end() - run.start()) + 1) / more).sum()
    } else {
        free.len() / more
    }
}

/// A device serves each member at most once, so `n` members fit if the devices can give
/// `n * count` shares with none giving more than `n`.
fn by_devices(demand: DeviceDemand, free: &[u64], most: u64) -> u64 {
    let eligible = free
        .iter()
        .enumerate()
        .filter(|&(device, _)| demand.pinned == 0 || demand.pinned & bit(device) != 0);
    let shares = eligible.map(|(_, free)| free / u64::from(demand.share));
    let fit = |&members: &u64| {
        shares.clone().map(|it| it.min(members)).sum::<u64>() >= members * u64::from(demand.count)
    };
    (1..=most).take_while(fit).count() as u64
}
