//! A mutex for each pool, and nothing else that threads share.

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use super::books::{Books, Catalogue, Record, shared_allocator_items};
use super::keys::ShardedKeys;
use super::sharing::PerPool;
use super::slab::{Key, Slab};
use crate::allocator::{Allocator, Caller};
use crate::cluster::{Cluster, Order, Place};

/// A mutex for each pool, all of which a snapshot takes, and a slab of leases for each thread.
#[expect(missing_debug_implementations, reason = "a snapshot shows it")]
pub struct Tuned {
    catalogue: Catalogue,
    books: Books<PerPool>,
    /// Locked because any thread may release a lease.
    slabs: Box<[CachePadded<Mutex<Slab<Record>>>]>,
    keys: ShardedKeys<(u32, Key)>,
}

impl Allocator for Tuned {
    const NAME: &'static str = "Tuned";
    type LeaseId = (u32, Key);
    shared_allocator_items!();

    fn new(cluster: &Cluster) -> Self {
        let (books, catalogue) = Books::new(cluster);
        let slabs = (0..cluster.threads).map(|_| Mutex::new(Slab::new()).into()).collect();
        Self { catalogue, books, slabs, keys: ShardedKeys::new() }
    }

    #[inline]
    fn allocate(&self, caller: &mut Caller, order: Order, place: Place) -> Option<Self::Grant> {
        let claim = self.catalogue.claim(caller, order, place);
        let live =
            |(thread, key)| Some(self.slabs[thread as usize].lock().get(key)?.members.clone());
        self.keys.find_or_grant(claim.key, live, || {
            let record = self.books.take(&claim)?;
            let members = record.members.clone();
            let key = self.slabs[caller.thread].lock().insert(record);
            Some(((caller.thread as u32, key), members))
        })
    }

    #[inline]
    fn release(&self, (thread, key): (u32, Key)) -> bool {
        let record = self.slabs.get(thread as usize).and_then(|slab| slab.lock().remove(key));
        let Some(record) = record else { return false };
        self.books.give_back(&record);
        self.keys.remove(record.key, (thread, key));
        true
    }

    fn snapshot(&self, into: &mut Self::Snapshot) {
        self.books.lock_all_and_copy(into);
    }
}
