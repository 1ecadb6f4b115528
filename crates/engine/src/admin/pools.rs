//! Adding, changing and removing pools.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::define::finish;
use super::removal::LeaseIndex;
use super::transact;
use crate::cluster::Cluster;
use crate::cluster::lease::LeaseInfo;
use crate::cluster::pool::Definition;
use crate::cluster::pool::capacity::Census;
use crate::cluster::status::State;
use crate::model::error::Error;
use crate::model::id::PoolId;
use crate::model::layout::Layout;
use crate::model::limits::LAST_GENERATION;
use crate::model::schema::Resource;

/// The administrator's notes on the pools.
pub(super) struct Pools {
    /// Places that exist, and hold no pool.
    vacant: BTreeSet<u32>,
    /// By resource.
    censuses: Vec<Census>,
    /// The definition of an absent pool.
    blank: Arc<Definition>,
    leases: LeaseIndex,
}

impl Pools {
    pub(super) fn new(layout: &Layout) -> Self {
        let (censuses, blank) =
            (vec![Census::default(); layout.resources()], Definition::blank(layout).into());
        Self { vacant: BTreeSet::new(), censuses, blank, leases: LeaseIndex::default() }
    }

    pub(super) fn add_resource(&mut self) {
        self.censuses.push(Census::default());
    }

    /// The id for the place that is `wanted`, or else for the lowest that is free. It is made if need be.
    pub(super) fn next_id(
        &mut self,
        cluster: &Cluster,
        wanted: Option<u32>,
    ) -> Result<PoolId, Error> {
        loop {
            if let Some(&place) = wanted.map_or(self.vacant.first(), |it| self.vacant.get(&it)) {
                return Ok(cluster.frame.pool_id(place, cluster.pool_status(place).generation));
            }
            let place = wanted.is_none_or(|it| it >= cluster.places()).then(|| cluster.add_place());
            self.vacant.insert(place.flatten().ok_or_else(|| {
                Error::limit(format!("this engine's `max_pools` is {}", cluster.frame.max_pools))
            })?);
        }
    }

    pub(super) fn add(
        &mut self,
        cluster: &Cluster,
        id: PoolId,
        new: Definition,
        state: State,
    ) -> Result<(), Error> {
        self.redefine(cluster, id, &Arc::clone(&self.blank), new, state)?;
        self.vacant.remove(&id.index);
        Ok(())
    }

    pub(super) fn change(
        &mut self,
        cluster: &Cluster,
        id: PoolId,
        change: impl FnOnce(&mut Definition, &mut State) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (old, mut state) = look_up(cluster, id)?;
        let mut new = Definition::clone(&old);
        change(&mut new, &mut state)?;
        self.redefine(cluster, id, &old, new, state)
    }

    /// Returns the leases that were lost, and tells `forget` each pool's name.
    pub(super) fn remove(
        &mut self,
        cluster: &Cluster,
        mut ids: Vec<PoolId>,
        forget: impl Fn(&str),
    ) -> Result<Vec<LeaseInfo>, Error> {
        ids.sort_unstable();
        ids.dedup();
        let old =
            ids.iter().map(|&id| Ok(look_up(cluster, id)?.0)).collect::<Result<Vec<_>, Error>>()?;
        let blank = Arc::clone(&self.blank);
        let lost = self.leases.end_all_on(cluster, &ids, |txn| {
            ids.iter()
                .zip(&old)
                .try_for_each(|(&id, old)| txn.redefine_pool(id, [old, &blank], State::Absent))
        })?;
        for (id, old) in ids.into_iter().zip(old) {
            forget(&old.name);
            // No search finds an absent pool, so its labels can go after it.
            cluster.labels.relabel(id.index, [&old.labels, &[]], || Ok::<_, Error>(()))?;
            self.count(cluster, [&old, &blank]);
            self.set_ceilings(cluster, [&old, &blank]);
            self.vacant.extend((id.generation + 1 < LAST_GENERATION).then_some(id.index));
        }
        Ok(lost)
    }

    /// Gives a pool a new definition and state in one commit, and brings the indexes up to date.
    fn redefine(
        &mut self,
        cluster: &Cluster,
        id: PoolId,
        old: &Arc<Definition>,
        mut new: Definition,
        state: State,
    ) -> Result<(), Error> {
        finish(cluster, &mut new);
        let new = &Arc::new(new);
        let overflows =
            |&it: &Resource| !self.censuses[it.index()].allows(old.capacity(it), new.capacity(it));
        if let Some(resource) = changed(cluster, [old, new]).find(overflows) {
            return Err(Error::limit(format!(
                "the cluster's total of {} would be too large",
                cluster.schema().name(resource)
            )));
        }
        self.count(cluster, [old, new]);
        changed(cluster, [old, new])
            .for_each(|it| cluster.ceiling(it).raise(&self.censuses[it.index()]));
        let result = cluster.labels.relabel(id.index, [&old.labels, &new.labels], || {
            transact(cluster, |txn| {
                txn.set_wide(true);
                txn.redefine_pool(id, [old, new], state).map(Some)
            })
        });
        match result {
            Ok(()) => {
                cluster.capacities.set(&cluster.frame.schema, id.index, new);
                cluster.index.open(id.index);
            }
            Err(_) => self.count(cluster, [new, old]),
        }
        self.set_ceilings(cluster, [old, new]);
        result
    }

    fn count(&mut self, cluster: &Cluster, [old, new]: [&Definition; 2]) {
        for resource in changed(cluster, [old, new]) {
            self.censuses[resource.index()].replace(old.capacity(resource), new.capacity(resource));
        }
    }

    fn set_ceilings(&self, cluster: &Cluster, definitions: [&Definition; 2]) {
        changed(cluster, definitions)
            .for_each(|it| cluster.ceiling(it).set(&self.censuses[it.index()]));
    }
}

/// The resources of which two definitions have different capacities.
fn changed(cluster: &Cluster, [old, new]: [&Definition; 2]) -> impl Iterator<Item = Resource> {
    let added = old
        .added()
        .filter(|&it| new.capacity(it) == 0)
        .chain(new.added().filter(|&it| new.capacity(it) > 0));
    cluster.frame.schema.resources().chain(added).filter(|&it| old.capacity(it) != new.capacity(it))
}

/// The definition and state of a pool, which stand while the caller is the administrator.
fn look_up(cluster: &Cluster, id: PoolId) -> Result<(Arc<Definition>, State), Error> {
    let status =
        (id.incarnation == cluster.frame.incarnation).then(|| cluster.pool_status(id.index));
    let status =
        status.filter(|it| it.is_present(id.generation)).ok_or_else(Error::unknown_pool)?;
    Ok((cluster.with_definition(id.index, Arc::clone), status.state))
}
