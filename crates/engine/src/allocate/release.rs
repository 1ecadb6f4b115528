//! Ending a lease.

use super::{Allocator, fast};
use crate::cluster::handle::Local;
use crate::cluster::transaction::Transaction;
use crate::model::id::LeaseId;
use crate::model::limits::Full;
use crate::sync::yield_now;

impl Allocator {
    /// Ends a lease, and says whether it was this call that did.
    pub(crate) fn release(&self, id: LeaseId) -> bool {
        let cluster = &self.cluster;
        let Some(lease) = cluster.records().find(id) else { return false };
        lease.prefetch_pools();
        let (mut local, tallies) = cluster.handle();
        match fast::release(cluster, &mut local, &lease) {
            Some(pool) => cluster.raise(pool),
            None if self.release_in_full(&mut local, id) => {}
            None => return false,
        }
        tallies.endings.increment();
        drop(local);
        self.notify_waiters();
        true
    }

    #[inline(never)]
    fn release_in_full(&self, local: &mut Local, id: LeaseId) -> bool {
        let (mut txn, _) = Transaction::new(&self.cluster, local);
        while txn.end(id) {
            match txn.commit() {
                Ok(true) => return true,
                Ok(false) => {}
                // Other transactions hold every spare slot, and will give them back.
                Err(Full) => yield_now(),
            }
            txn.restart();
        }
        false
    }
}
