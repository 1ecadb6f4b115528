//! A mutex for each pool, behind a gate.

use crossbeam_utils::CachePadded;
use dashmap::DashMap;
use foldhash::fast::FixedState;
use parking_lot::RwLock;

use super::books::{Books, Catalogue, Record, shared_allocator_items};
use super::keys::ShardedKeys;
use super::sharing::PerPool;
use crate::allocator::{Allocator, Caller};
use crate::cluster::{Cluster, Order, Place};

/// A lease's id is its thread's number, and above that the thread's own count of grants.
const THREAD_BITS: u32 = 16;

/// A mutex for each pool, a gate that writers share and a snapshot closes, and a map of leases.
#[expect(missing_debug_implementations, reason = "a snapshot shows it")]
pub struct Sharded {
    catalogue: Catalogue,
    gate: CachePadded<RwLock<Box<Books<PerPool>>>>,
    leases: DashMap<u64, Record, FixedState>,
    keys: ShardedKeys<u64>,
}

impl Allocator for Sharded {
    const NAME: &'static str = "Sharded";
    type LeaseId = u64;
    shared_allocator_items!();

    fn new(cluster: &Cluster) -> Self {
        let (books, catalogue) = Books::new(cluster);
        // More shards than DashMap's default on a small machine, so that threads seldom meet.
        let shards = (cluster.threads * 4).next_power_of_two().max(64);
        let leases = DashMap::with_hasher_and_shard_amount(FixedState::default(), shards);
        Self {
            catalogue,
            gate: RwLock::new(Box::new(books)).into(),
            leases,
            keys: ShardedKeys::new(),
        }
    }

    #[inline]
    fn allocate(&self, caller: &mut Caller, order: Order, place: Place) -> Option<Self::Grant> {
        let claim = self.catalogue.claim(caller, order, place);
        let live = |id| Some(self.leases.get(&id)?.members.clone());
        self.keys.find_or_grant(claim.key, live, || {
            let record = self.gate.read().take(&claim)?;
            caller.serial += 1;
            let grant =
                (caller.serial << THREAD_BITS | caller.thread as u64, record.members.clone());
            self.leases.insert(grant.0, record);
            Some(grant)
        })
    }

    #[inline]
    fn release(&self, id: u64) -> bool {
        let Some((_, record)) = self.leases.remove(&id) else { return false };
        self.gate.read().give_back(&record);
        self.keys.remove(record.key, id);
        true
    }

    fn snapshot(&self, into: &mut Self::Snapshot) {
        self.gate.write().copy(into);
    }
}
