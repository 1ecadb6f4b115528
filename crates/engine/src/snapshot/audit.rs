//! Recomputing usage from the leases alone.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use apportion_ranges::RangeSet;

use super::ledger::Ledger;
use crate::cluster::pool::{PoolView, WHOLE};
use crate::cluster::queue::Usage;
use crate::model::bits::ones;
use crate::model::error::{Error, ErrorKind};
use crate::model::schema::Family;

/// What the leases hold of the pools.
#[derive(Default)]
struct Holdings {
    /// By pool.
    members: Vec<usize>,
    /// By pool, then resource.
    units: Vec<u128>,
    /// By pool, kind and device.
    shares: HashMap<(u32, usize, usize), i32>,
    /// By pool and ordinal.
    ids: HashMap<(u32, usize), Vec<RangeInclusive<u32>>>,
}

impl Ledger {
    /// Adds up what the leases hold, and checks it against what each pool, device and queue says is
    /// in use, and that no id has two holders.
    ///
    /// Being over capacity is no fault here, since shrinking and adoption allow it; see
    /// [`PoolView::is_overcommitted`].
    ///
    /// # Errors
    /// [`ErrorKind::Inconsistent`], naming the first disagreement. That is a bug in the engine.
    pub fn audit(&self) -> Result<(), Error> {
        self.find_fault()
            .map_err(|fault| Error::new(ErrorKind::Inconsistent, format!("audit failed: {fault}")))
    }

    fn find_fault(&self) -> Result<(), String> {
        let (snapshot, cut) = (self.snapshot(), &self.snapshot().0);
        let (places, resources) = (cut.places as usize, cut.frame.schema.len());
        let mut held = Holdings {
            members: vec![0; places],
            units: vec![0; places * resources],
            ..Holdings::default()
        };
        let mut queues = vec![(0, vec![0; resources]); cut.usage.len()];

        for (id, payload) in self.payloads() {
            let mut total = vec![0; resources];
            for member in payload.members() {
                let (pool, placement, (_, shares)) =
                    (member.pool(), member.placement(), member.devices());
                snapshot
                    .pool(pool)
                    .ok_or_else(|| format!("lease {id} is on {pool}, which is gone"))?;
                held.members[pool.index()] += 1;
                for (resource, units) in member.units().into_iter().map(u128::from).enumerate() {
                    held.units[pool.index() * resources + resource] += units;
                    total[resource] += units;
                }
                for (kind, &devices) in placement.devices.iter().enumerate() {
                    for device in ones(devices) {
                        *held.shares.entry((pool.index, kind, device)).or_default() +=
                            i32::from(shares[kind]);
                    }
                }
                for (ordinal, ids) in placement.held_ids() {
                    held.ids.entry((pool.index, ordinal)).or_default().extend(ids.ranges());
                }
            }
            if let Some(index) = payload.queue() {
                let queue =
                    cut.tree.at(index).ok_or_else(|| format!("the queue of lease {id} is gone"))?;
                for above in cut.tree.lineage(queue) {
                    let (leases, units) = &mut queues[above.id.index()];
                    *leases += 1;
                    units.iter_mut().zip(&total).for_each(|(sum, units)| *sum += units);
                }
            }
        }

        for pool in snapshot.pools() {
            held.check(pool).map_err(|fault| format!("pool {:?} {fault}", pool.name()))?;
        }
        let agrees = |(leases, units): &(u32, Vec<u128>), usage: &Usage| {
            *leases == usage.leases
                && units.iter().copied().eq(usage.units.iter().map(|&it| it.into()))
        };
        match cut
            .tree
            .queues()
            .find(|it| !agrees(&queues[it.id.index()], &cut.usage[it.id.index()]))
        {
            Some(queue) => Err(format!("queue {:?} disagrees with its leases", queue.path)),
            None => Ok(()),
        }
    }
}

impl Holdings {
    fn check(&self, pool: PoolView<'_>) -> Result<(), String> {
        let (schema, index) = (&pool.frame.schema, pool.index);
        if pool.lease_count() != self.members[index as usize] {
            return Err(format!(
                "counts {} leases, but has {}",
                pool.lease_count(),
                self.members[index as usize]
            ));
        }
        for resource in schema.resources() {
            let (name, used) = (schema.name(resource), pool.used_units(resource));
            let held = self.units[index as usize * schema.len() + resource.index()];
            if held != used.into() {
                return Err(format!(
                    "counts {used} units of {name} in use, but its leases hold {held}"
                ));
            }
            if let Some(kind) = resource.among(Family::Devices) {
                for (device, free) in pool.room().devices(kind).each_free().enumerate() {
                    let capacity =
                        i32::from(WHOLE) * (pool.definition.working(kind) >> device & 1) as i32;
                    let held =
                        if used == 0 { None } else { self.shares.get(&(index, kind, device)) };
                    if capacity - free != held.copied().unwrap_or(0) {
                        return Err(format!("disagrees with its leases about {name} {device}"));
                    }
                }
            }
            if let Some(ordinal) = resource.among(Family::Ids) {
                let ids: RangeSet =
                    self.ids.get(&(index, ordinal)).into_iter().flatten().cloned().collect();
                if ids.len() != used || ids != pool.held_ids(ordinal) {
                    return Err(format!("disagrees with its leases about which {name} are held"));
                }
            }
        }
        Ok(())
    }
}
