//! How many like members one pool of a snapshot holds.

use crate::cluster::pool::{
    Demand, DeviceDemand, Free, FreeIds, GroupRule, IdDemand, Pick, PoolView, Supply, Want,
};
use crate::model::bits::ones;
use crate::model::schema::Resource;

/// How many members, up to `most`, the pool has room for. Where they do not
/// [pack greedily](Demand::packs_greedily), it may be fewer.
pub(super) fn members_held(pool: PoolView<'_>, demand: &Demand, most: u64) -> u64 {
    let most = if demand.tags.is_empty() { most } else { pool.tag_clash(demand).is_none().into() };
    let required = demand.groups.partition_point(|rule| rule.is_required);
    let supply = pool.supply(demand, |_| Pick::default());
    held_in(pool, demand, supply.as_ref(), &demand.groups[..required], most)
}

/// As `members_held`, within a `supply` and under further `rules`.
fn held_in(
    pool: PoolView<'_>,
    demand: &Demand,
    supply: Option<&Supply<'_>>,
    rules: &[GroupRule],
    most: u64,
) -> u64 {
    let by_resource = |most: u64, &(resource, ref want): &(Resource, Want)| {
        most.min(match want {
            Want::Amount(units) => pool.free_amount(resource).max(0) as u64 / units,
            Want::Ids(wanted) => pool.with_free_ids(resource, |free| {
                Supply::with_ids(supply, resource, free, |free| by_ids(wanted, free))
            }),
            Want::Devices(wanted) => {
                let devices = pool.devices_for(resource, wanted);
                let eligible = wanted.eligible(devices.holding(wanted.share))
                    & Supply::devices(supply, resource);
                by_devices(wanted, ones(eligible).map(|device| devices.free(device) as u64), most)
            }
        })
    };
    let held = demand.wants.iter().fold(most, by_resource);
    let Some((rule, rest)) = rules.split_first().filter(|_| held > 0) else { return held };
    let groups = supply.into_iter().flat_map(|supply| supply.in_each(&rule.kind));
    held.min(groups.map(|inner| held_in(pool, demand, Some(&inner), rest, held)).sum())
}

fn by_ids(wanted: &IdDemand, free: FreeIds<'_>) -> u64 {
    let more = u64::from(wanted.more);
    if !wanted.exact.is_empty() {
        wanted.fits(free).into()
    } else if wanted.in_a_row {
        free.to_set().ranges().map(|run| (u64::from(run.end() - run.start()) + 1) / more).sum()
    } else {
        free.len() / more
    }
}

/// A device serves each member at most once, so `n` members fit if the devices can give
/// `n * count` shares with none giving more than `n`.
fn by_devices(wanted: &DeviceDemand, free: impl Iterator<Item = u64> + Clone, most: u64) -> u64 {
    let shares = free.map(|free| free / u64::from(wanted.share));
    let fit = |&members: &u64| {
        shares.clone().map(|it| it.min(members)).sum::<u64>() >= members * u64::from(wanted.count)
    };
    (1..=most).take_while(fit).count() as u64
}
