//! Finding the leases on pools that are to be removed, and ending them in the same commit.
//!
//! A pool counts its leases but does not list them, which would slow every allocation. So a removal
//! goes by an index from the last scan of all leases, and the counts tell whether that missed any.
//! If it did, the pools are marked and the leases scanned again. Allocation goes on meanwhile, but
//! a lease that begins on a marked pool lists itself as *late*, so one scan is enough.

use std::collections::BTreeMap;

use super::transact;
use crate::cluster::Cluster;
use crate::cluster::lease::{LeaseInfo, Name, Payload};
use crate::cluster::transaction::Transaction;
use crate::model::error::Error;
use crate::model::id::{LeaseId, PoolId};

/// The pool of each member that the last scan found, sorted.
#[derive(Default)]
pub(super) struct LeaseIndex(Vec<(u32, Name)>);

/// The leases that are known to be on some sorted `pools`.
struct Doomed<'a> {
    cluster: &'a Cluster,
    pools: &'a [PoolId],
    leases: BTreeMap<LeaseId, LeaseInfo>,
}

impl LeaseIndex {
    /// Commits `remove` together with the end of each lease on `pools`, which are sorted.
    pub(super) fn end_all_on(
        &mut self,
        cluster: &Cluster,
        pools: &[PoolId],
        remove: impl Fn(&mut Transaction<'_>) -> Result<(), Error>,
    ) -> Result<Vec<LeaseInfo>, Error> {
        let mut doomed = Doomed { cluster, pools, leases: BTreeMap::new() };
        let mut has_scanned = false;
        loop {
            doomed.add(pools.iter().flat_map(|pool| self.on(pool.index)));
            let is_done = transact(cluster, |txn| match doomed.end_all(txn)? {
                Some(true) => remove(txn).map(|()| Some(true)),
                Some(false) if !has_scanned => {
                    txn.clear();
                    pools.iter().for_each(|pool| txn.mark_for_removal(pool.index));
                    Ok(Some(false))
                }
                _ => Ok(None),
            })?;
            if is_done {
                let (_handle, tallies) = cluster.handle();
                doomed.leases.keys().for_each(|_| tallies.endings.increment());
                return Ok(doomed.leases.into_values().collect());
            }
            self.scan(cluster);
            has_scanned = true;
        }
    }

    fn on(&self, pool: u32) -> impl Iterator<Item = Name> {
        let rest = &self.0[self.0.partition_point(|&(other, _)| other < pool)..];
        rest.iter().take_while(move |&&(other, _)| other == pool).map(|&(_, lease)| lease)
    }

    fn scan(&mut self, cluster: &Cluster) {
        let mut entries = Vec::new();
        self.0.clear();
        for lease in cluster.records().live() {
            if lease.read(&mut entries) {
                let members = Payload { frame: &cluster.frame, entries: &entries }.members();
                self.0.extend(members.map(|member| (member.pool().index, lease.name)));
            }
        }
        self.0.sort_unstable_by_key(|&(pool, _)| pool);
    }
}

impl Doomed<'_> {
    fn add(&mut self, candidates: impl IntoIterator<Item = Name>) {
        for id in candidates.into_iter().map(|name| self.cluster.records().id(name)) {
            let is_doomed = |it: &LeaseInfo| {
                it.placements().iter().any(|it| self.pools.binary_search(&it.pool).is_ok())
            };
            if !self.leases.contains_key(&id) {
                self.leases
                    .extend(self.cluster.lease(id).filter(is_doomed).map(|lease| (id, lease)));
            }
        }
    }

    /// Ends the leases in `txn`, and says whether that leaves the pools idle. `None` is a lost race.
    fn end_all(&mut self, txn: &mut Transaction<'_>) -> Result<Option<bool>, Error> {
        txn.set_wide(true);
        self.pools
            .iter()
            .try_for_each(|&pool| txn.require_pool(pool))
            .map_err(|_| Error::unknown_pool())?;
        txn.set_wide(false);
        self.add(txn.take_late_leases());
        // A lease that its holder has released was not lost.
        self.leases.retain(|&id, _| self.cluster.records().find(id).is_some());
        let is_idle = |txn: &Transaction<'_>| {
            self.pools.iter().all(|it| txn.room(it.index).status().leases == 0)
        };
        Ok(self.leases.keys().all(|&id| txn.end(id)).then(|| is_idle(txn)))
    }
}
