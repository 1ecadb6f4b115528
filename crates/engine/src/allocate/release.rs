//! Ending a lease.

use super::books::Books;
use crate::cluster::handle::{Local, Tallies};
use crate::cluster::state::Core;
use crate::model::id::LeaseId;
use crate::model::refusal::RefusalKind;
use crate::sync::yield_now;

impl Core {
    /// Ends a lease, and says whether it was this call that did.
    pub(crate) fn release(&self, id: LeaseId) -> bool {
        let (mut local, tallies) = self.handle();
        let Some(pool) = self.release_plain(&mut local, id) else {
            return self.release_in_full(&mut local, tallies, id);
        };
        tallies.endings.increment();
        drop(local);
        self.announce(&[pool]);
        true
    }

    #[inline(never)]
    fn release_in_full(&self, local: &mut Local, tallies: &Tallies, id: LeaseId) -> bool {
        loop {
            let Local { writer, scratch, .. } = local;
            let ended = writer.transact(&self.store, |txn| {
                scratch.freed.clear();
                Books { core: self, txn }.end(id, scratch)
            });
            match ended.map_err(|refusal| refusal.kind()) {
                Ok(()) => break,
                // Other transactions hold every spare slot, and will give them back.
                Err(RefusalKind::Limit) => yield_now(),
                Err(_) => return false,
            }
        }
        self.after_ending(local, tallies, &[id]);
        true
    }

    /// Follows a transaction that has ended `leases`.
    pub(super) fn after_ending(&self, local: &mut Local, tallies: &Tallies, leases: &[LeaseId]) {
        for id in leases {
            let record = self.store.records.row(id.record);
            self.records().retire(&mut local.records, id.record, record, local.writer.epoch);
            tallies.endings.increment();
        }
        self.announce(&local.scratch.freed);
    }
}
