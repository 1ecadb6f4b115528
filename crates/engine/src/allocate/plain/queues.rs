//! The queues' part in a plain order.

use super::{Miss, POOL, Ready};
use crate::cluster::object::Object;
use crate::cluster::queue::carry_over;
use crate::cluster::state::Core;
use crate::mcas::{Cell, Draft, SHORT_CELLS, Writer};
use crate::model::id::QueueId;

/// What a lease does to its queue.
#[derive(Clone, Copy)]
pub(super) enum Booking {
    Charge(QueueId),
    Refund(u32),
}

impl Core {
    /// Books `units` to a queue and its capped ancestors, and commits them with the pool's cells.
    #[inline(never)]
    pub(super) fn commit_with_queue(
        &self,
        writer: &mut Writer<Object>,
        of_pool: &[Draft<'_>],
        booking: Booking,
        units: &[u64],
        ready: Ready<'_>,
    ) -> Result<(), Miss> {
        let (mut queue, sign, mut generation) = match booking {
            Booking::Charge(id) if id.incarnation != self.frame.incarnation => {
                return Err(Miss::Declined);
            }
            Booking::Charge(id) => (id.index, 1, Some(id.generation)),
            Booking::Refund(index) => (index, -1, None),
        };
        let mut drafts = [of_pool[0]; SHORT_CELLS];
        let end = POOL + of_pool.len();
        drafts[end - 1] = of_pool[of_pool.len() - 1];
        for place in (0..POOL).rev() {
            let account = writer
                .rewrite(&self.store, place, Cell::queue(queue), 1 + units.len(), sign)
                .ok_or(Miss::Declined)?;
            let (fits, above) = carry_over(account.from, account.to, units, sign);
            if !account.is_whole() {
                return Err(Miss::Conflict);
            }
            if !fits || generation.take().is_some_and(|it| !account.status.is_open(it)) {
                break;
            }
            drafts[place] = account.draft;
            match above {
                None => return self.commit(writer, place, &drafts[place..end], ready),
                // Parents are made first, so this is the order of marking unless places were reused.
                Some(above) if above < queue => queue = above,
                Some(_) => break,
            }
        }
        Err(Miss::Declined)
    }
}
