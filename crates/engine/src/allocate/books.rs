//! The entries that a lease makes in a transaction's pools and queues.

use crate::cluster::handle::Scratch;
use crate::cluster::lease::Records;
use crate::cluster::object::{Object, ids_cell};
use crate::cluster::pool::{IdSets, Room};
use crate::cluster::queue::Account;
use crate::cluster::state::{Core, Transaction};
use crate::mcas::{Cell, State, Stop};
use crate::model::id::{LeaseId, PoolId, QueueId};
use crate::model::limits::{MAX_QUEUE_DEPTH, MAX_RESOURCES};
use crate::model::placement::Holding;
use crate::model::refusal::{Refusal, RefusalKind, Subject};
use crate::sync::AtomicU64;

pub(super) type Step<T = ()> = Result<T, Stop<Refusal>>;

impl From<Refusal> for Stop<Refusal> {
    fn from(refusal: Refusal) -> Self {
        Self::Abort(refusal)
    }
}

/// How far a charge may go past a queue's maximum.
#[derive(Clone, Copy)]
pub(super) enum Allowance<'a> {
    None,
    /// As far as the lease that it replaces did.
    UpTo(&'a [u64]),
    Any,
}

/// A queue without the headroom for a charge.
pub(super) struct Overdraft {
    pub(super) queue: u32,
    pub(super) resource: usize,
    pub(super) headroom: i64,
}

pub(super) struct Books<'a, 's, 'w> {
    pub(super) core: &'s Core,
    pub(super) txn: &'a mut Transaction<'s, 'w>,
}

impl<'s> Books<'_, 's, '_> {
    #[inline]
    pub(super) fn room(&mut self, pool: u32) -> Step<Room<'s, [AtomicU64]>> {
        Ok(Room::new(self.core.layout(), self.txn.edit(Cell::pool(pool))?))
    }

    pub(super) fn edited_room(&self, pool: u32) -> Option<Room<'s, [AtomicU64]>> {
        Some(Room::new(self.core.layout(), self.txn.edited(Cell::pool(pool))?))
    }

    /// The room of a pool that the caller has named, cordoned or not.
    #[inline]
    pub(super) fn named_room(&mut self, pool: PoolId) -> Step<Room<'s, [AtomicU64]>> {
        if pool.incarnation == self.core.frame.incarnation {
            let room = self.room(pool.index)?;
            let status = room.status();
            if status.generation == pool.generation
                && matches!(status.state, State::Open | State::Cordoned)
            {
                return Ok(room);
            }
        }
        Err(Refusal::unknown_pool(pool).into())
    }

    /// Changes one of a pool's sets of ids, and its count of them to match.
    pub(super) fn edit_ids<R>(
        &mut self,
        pool: u32,
        ordinal: usize,
        edit: impl FnOnce(&mut IdSets) -> R,
    ) -> Step<R> {
        let (room, layout) = (self.room(pool)?, self.core.layout());
        let sets =
            self.txn.edit_object(ids_cell(layout, pool, ordinal), Object::copy_ids).ids_mut();
        let result = edit(sets);
        room.set_free(layout.scalars + ordinal, sets.free.len() as i64);
        Ok(result)
    }

    /// Refuses, unless the pool has changed since it was read. A verdict that rests on one of its
    /// object cells is otherwise about no one moment.
    pub(super) fn refuse_on(&self, pool: u32, refusal: Refusal) -> Stop<Refusal> {
        if self.txn.is_current(Cell::pool(pool)) { refusal.into() } else { Stop::Retry }
    }

    #[inline]
    pub(super) fn give_back(&mut self, holding: Holding<'_>) -> Step {
        let pool = holding.placement.pool.index;
        self.room(pool)?.give_back(holding);
        for (ordinal, ids) in holding.placement.held_ids() {
            self.edit_ids(pool, ordinal, |sets| sets.release(ids))?;
        }
        Ok(())
    }

    /// Takes a member's holding whether or not there is room. An id still has one holder only.
    pub(super) fn force(&mut self, holding: Holding<'_>) -> Step {
        let id = holding.placement.pool;
        let room = self.named_room(id)?;
        let definition = self.core.with_definition(id.index, std::sync::Arc::clone);
        let refusal = |kind, what| Refusal::new(kind, Subject::PoolIs(id, what), None);

        let mut scalars = holding.scalars.iter().enumerate();
        let overflows =
            scalars.any(|(at, &units)| room.free(at).checked_sub_unsigned(units).is_none());
        let overfills = (0..self.core.layout().device_kinds).any(|kind| {
            let bearing =
                room.devices(kind).bearing(holding.shares[kind], definition.working(kind));
            holding.placement.devices[kind] & !bearing != 0
        });
        if overflows || overfills {
            let refusal = refusal(RefusalKind::Limit, "cannot go so far over its capacity");
            return Err(self.refuse_on(id.index, refusal));
        }
        room.take(holding);
        for (ordinal, ids) in holding.placement.held_ids() {
            let were_free = self.edit_ids(id.index, ordinal, |sets| {
                let were_free = sets.is_none_held(ids, &definition.ids[ordinal]);
                sets.hold(ids);
                were_free
            })?;
            if !were_free {
                let refusal =
                    refusal(RefusalKind::Invalid, "has given one of those ids to another lease");
                return Err(self.refuse_on(id.index, refusal));
            }
        }
        Ok(())
    }

    /// Ends a lease: returns what it holds, refunds its queue, and notes its pools as freed.
    #[inline]
    pub(super) fn end(&mut self, id: LeaseId, scratch: &mut Scratch) -> Step {
        let (core, ended) = (self.core, || Refusal::lease_ended(id));
        scratch.payload.clear();
        core.records().read(id, &mut scratch.payload).ok_or_else(ended)?;
        let payload = core.payload(&scratch.payload);
        let mut total = [0; MAX_RESOURCES];
        let total = &mut total[..core.layout().resources()];
        for member in payload.members() {
            self.give_back(member.holding())?;
            scratch.freed.push(member.placement.pool.index);
            member.holding().add_units_to(core.layout(), total);
        }
        if let Some(queue) = payload.queue() {
            self.each_account(queue, |_, account| {
                account.charge(total, -1);
                None
            })?;
        }
        // Live after its cells were read, it was in them, and stays live while they stand.
        core.records().live_word(id).ok_or_else(ended)?;
        self.txn.effect(Records::death(id, self.txn.epoch()));
        Ok(())
    }

    /// Charges a queue and its capped ancestors, or finds one that cannot bear it.
    #[inline]
    pub(super) fn charge(
        &mut self,
        queue: QueueId,
        total: &[u64],
        allowance: Allowance<'_>,
    ) -> Step<Option<Overdraft>> {
        if queue.incarnation != self.core.frame.incarnation {
            return Err(Refusal::unknown_queue().into());
        }
        let status = Account(self.txn.edit(Cell::queue(queue.index))?).status();
        let accepts = match allowance {
            Allowance::None | Allowance::Any => status.state == State::Open,
            Allowance::UpTo(_) => status.state != State::Absent,
        };
        if status.generation != queue.generation || !accepts {
            return Err(Refusal::unknown_queue().into());
        }
        self.each_account(queue.index, |queue, account| {
            let is_over = |&resource: &usize| {
                let (units, headroom) = (total[resource], account.headroom(resource));
                headroom < units as i64
                    && match allowance {
                        Allowance::None => units > 0,
                        Allowance::UpTo(before) => units > before[resource],
                        Allowance::Any => headroom.checked_sub_unsigned(units).is_none(),
                    }
            };
            let overdraft = (0..total.len()).find(is_over).map(|resource| Overdraft {
                queue,
                resource,
                headroom: account.headroom(resource),
            });
            account.charge(total, 1);
            overdraft
        })
    }

    #[inline]
    fn each_account(
        &mut self,
        mut queue: u32,
        mut visit: impl FnMut(u32, &Account<'_, [AtomicU64]>) -> Option<Overdraft>,
    ) -> Step<Option<Overdraft>> {
        for _ in 0..MAX_QUEUE_DEPTH {
            let account = Account(self.txn.edit(Cell::queue(queue))?);
            match (visit(queue, &account), account.above()) {
                (None, Some(above)) => queue = above,
                (overdraft, _) => return Ok(overdraft),
            }
        }
        // Accounts from before and after a change to the tree can form a loop.
        Err(Stop::Retry)
    }
}
