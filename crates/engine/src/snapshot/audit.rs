//! Recomputing usage from the leases alone.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use apportion_ranges::RangeSet;

use super::ledger::Ledger;
use crate::cluster::lease::Member;
use crate::cluster::pool::{Held, PoolView, WHOLE};
use crate::cluster::queue::Usage;
use crate::model::error::{Error, ErrorKind};
use crate::model::schema::Family;

/// What the leases hold of the pools.
#[derive(Default)]
struct Holdings {
    /// By pool.
    members: Vec<usize>,
    /// By pool, then declared resource.
    units: Vec<u128>,
    /// By pool, resource and device.
    shares: HashMap<(u32, usize, usize), i32>,
    /// By pool and resource.
    ids: HashMap<(u32, usize), Vec<RangeInclusive<u32>>>,
    /// By pool.
    details: HashMap<u32, Held>,
}

impl Ledger {
    /// Adds up what the leases hold, and checks it against what each pool, device and queue says is
    /// in use, and that no id or tag has two holders on one pool.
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
        let (places, schema) = (cut.places as usize, &cut.frame.schema);
        let mut held = Holdings {
            members: vec![0; places],
            units: vec![0; places * cut.frame.layout.resources()],
            ..Holdings::default()
        };
        let mut queues = vec![(0, vec![0; schema.len()]); cut.usage.len()];

        for (id, payload) in self.payloads() {
            let mut total = Vec::new();
            for member in payload.members() {
                let pool = snapshot.pool(member.pool());
                let pool = pool
                    .ok_or_else(|| format!("lease {id} is on {}, which is gone", member.pool()))?;
                held.add(pool, member)
                    .map_err(|fault| format!("pool {:?} {fault}", pool.name()))?;
                member.each_units(|resource, units| total.push((resource, u128::from(units))));
            }
            if let Some(index) = payload.queue() {
                let queue =
                    cut.tree.at(index).ok_or_else(|| format!("the queue of lease {id} is gone"))?;
                for above in cut.tree.lineage(queue) {
                    let (leases, units) = &mut queues[above.id.index()];
                    *leases += 1;
                    total.iter().for_each(|&(resource, more)| units[resource] += more);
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
    fn add(&mut self, pool: PoolView<'_>, member: Member<'_>) -> Result<(), String> {
        let (declared, index) = (pool.frame.layout.resources(), pool.index);
        let (placement, units) = (member.placement(), member.units());
        self.members[index as usize] += 1;
        for resource in pool.frame.schema.declared().filter(|it| units[it.index()] > 0) {
            let (at, devices) = (resource.index(), placement.devices(resource));
            self.units[index as usize * declared + at] += u128::from(units[at]);
            for device in devices.clone() {
                *self.shares.entry((index, at, device)).or_default() +=
                    (units[at] / devices.clone().count() as u64) as i32;
            }
            if resource.family() == Family::Ids {
                self.ids.entry((index, at)).or_default().extend(placement.ids(resource).ranges());
            }
        }
        let Some(part) = Some(member.held()).filter(|part| !part.is_empty()) else { return Ok(()) };
        let all = self.details.entry(index).or_default();
        let is_taken =
            |(at, ids): (_, &RangeSet)| all.ids.get(at).is_some_and(|held| !held.is_disjoint(ids));
        if part.ids.iter().any(is_taken) || !part.tags.is_disjoint(&all.tags) {
            return Err("has given an id or a tag to two leases".into());
        }
        all.add(&part);
        Ok(())
    }

    fn check(&self, pool: PoolView<'_>) -> Result<(), String> {
        let (schema, index) = (&pool.frame.schema, pool.index);
        if pool.held() != self.details.get(&index).unwrap_or(Held::none()) {
            return Err(
                "disagrees with its leases about added resources, device memory or tags".into()
            );
        }
        if pool.lease_count() != self.members[index as usize] {
            return Err(format!(
                "counts {} leases, but has {}",
                pool.lease_count(),
                self.members[index as usize]
            ));
        }
        for resource in schema.declared() {
            let (name, used) = (schema.name(resource), pool.used_units(resource));
            let held =
                self.units[index as usize * pool.frame.layout.resources() + resource.index()];
            if held != used.into() {
                return Err(format!(
                    "counts {used} units of {name} in use, but its leases hold {held}"
                ));
            }
            if resource.family() == Family::Devices {
                let working = pool.definition.devices(resource).working();
                for (device, free) in pool.devices(resource).each_free().enumerate() {
                    let capacity = i32::from(WHOLE) * (working >> device & 1) as i32;
                    let held = if used == 0 {
                        None
                    } else {
                        self.shares.get(&(index, resource.index(), device))
                    };
                    if capacity - free != held.copied().unwrap_or(0) {
                        return Err(format!("disagrees with its leases about {name} {device}"));
                    }
                }
            }
            if resource.family() == Family::Ids {
                let ids: RangeSet = self
                    .ids
                    .get(&(index, resource.index()))
                    .into_iter()
                    .flatten()
                    .cloned()
                    .collect();
                if ids.len() != used || ids != pool.held_ids(resource) {
                    return Err(format!("disagrees with its leases about which {name} are held"));
                }
            }
        }
        Ok(())
    }
}
