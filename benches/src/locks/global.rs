//! One lock around everything.

use std::ops::DerefMut;

use crossbeam_utils::CachePadded;

use super::books::{Books, Catalogue, Record, shared_allocator_items};
use super::keys::Keys;
use super::sharing::Exclusive;
use super::slab::{Key, Slab};
use crate::allocator::{Allocator, Caller};
use crate::cluster::{Cluster, Order, Place};

/// The rest is boxed so that the slab's header shares the lock's cache line.
type Guarded = (Box<(Books<Exclusive>, Keys<Key>)>, Slab<Record>);

/// A kind of lock.
pub trait Lock: 'static {
    /// The name of the baseline that uses it.
    const NAME: &'static str;
    /// The lock, around a value.
    type Around<T: Send>: From<T> + Sync;

    /// Waits for the lock.
    fn lock<T: Send>(lock: &Self::Around<T>) -> impl DerefMut<Target = T>;
}

/// parking_lot's mutex, whose waiters spin briefly and then sleep.
#[derive(Debug)]
pub enum Parking {}

impl Lock for Parking {
    const NAME: &'static str = "Global";
    type Around<T: Send> = parking_lot::Mutex<T>;

    #[inline]
    fn lock<T: Send>(lock: &Self::Around<T>) -> impl DerefMut<Target = T> {
        lock.lock()
    }
}

/// Everything under one mutex.
pub type Global = OneLock<Parking>;

/// One lock, which each call takes once, around the books, the keys and a slab of leases.
#[expect(missing_debug_implementations, reason = "a snapshot shows it")]
pub struct OneLock<L: Lock> {
    catalogue: Catalogue,
    guarded: CachePadded<L::Around<Guarded>>,
}

impl<L: Lock> Allocator for OneLock<L> {
    const NAME: &'static str = L::NAME;
    type LeaseId = Key;
    shared_allocator_items!();

    fn new(cluster: &Cluster) -> Self {
        let (books, catalogue) = Books::new(cluster);
        let guarded = (Box::new((books, Keys::default())), Slab::new());
        Self { catalogue, guarded: CachePadded::new(guarded.into()) }
    }

    #[inline]
    fn allocate(&self, caller: &mut Caller, order: Order, place: Place) -> Option<Self::Grant> {
        let claim = self.catalogue.claim(caller, order, place);
        let (rest, leases) = &mut *L::lock(&self.guarded);
        let (books, keys) = &mut **rest;
        if let Some(key) = claim.key
            && let Some(held) = keys.find(key, |id| Some(leases.get(id)?.members.clone()))
        {
            return Some(held);
        }
        let record = books.take(&claim)?;
        let members = record.members.clone();
        let id = leases.insert(record);
        if let Some(key) = claim.key {
            keys.insert(key, id);
        }
        Some((id, members))
    }

    #[inline]
    fn release(&self, id: Key) -> bool {
        let (rest, leases) = &mut *L::lock(&self.guarded);
        let (books, keys) = &mut **rest;
        let Some(record) = leases.remove(id) else { return false };
        books.give_back(&record);
        if let Some(hash) = record.key {
            keys.remove(hash, id);
        }
        true
    }

    fn snapshot(&self, into: &mut Self::Snapshot) {
        L::lock(&self.guarded).0.0.copy(into);
    }
}
