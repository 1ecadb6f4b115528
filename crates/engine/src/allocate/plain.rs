//! The commonest orders, in a straight line: one member that cares for no labels, with scalars,
//! devices, and perhaps ids and a queue.
//!
//! These make the same edits and the same commit as a transaction would. They never refuse on what
//! they read, since that is not validated; anything out of the ordinary is left to a transaction.

mod ids;
mod queues;

use self::queues::Booking;
use super::finder::Finder;
use super::order::Order;
use crate::cluster::ask::Ask;
use crate::cluster::handle::Local;
use crate::cluster::lease::{Grant, Head, Records};
use crate::cluster::object::Object;
use crate::cluster::policy::{Choice, Policy, Search};
use crate::cluster::pool::{Pick, footprint};
use crate::cluster::state::Core;
use crate::mcas::storage::WordsMut;
use crate::mcas::{Cell, Draft, Entry, LEASE_WORD, SHORT_CELLS, Writer};
use crate::model::id::{LeaseId, PoolId, QueueId};
use crate::model::layout::Shape;
use crate::model::limits::MAX_RESOURCES;
use crate::model::placement::Placement;
use crate::sync::{AtomicU64, Backoff};

const TRIES: usize = 16;
/// The places in the commit. The queue and its capped ancestors come before these.
const POOL: usize = SHORT_CELLS - 2;
const IDS: usize = SHORT_CELLS - 1;
/// In place of a small shape's device words.
const ANY_SHAPE: usize = usize::MAX;

/// A plain order, and then what it got. It is filled in where it lies: moving the parts through
/// arguments and results stalls on store forwarding, for a tenth of the whole time.
pub(super) struct Plain<'a> {
    ask: &'a Ask,
    queue: Option<QueueId>,
    policy: Option<&'a dyn Policy>,
    is_named: bool,
    pick: Pick,
    id: LeaseId,
    placement: Placement,
}

impl<'a> Plain<'a> {
    #[inline(always)]
    pub(super) fn new(order: &Order<'a>) -> Self {
        let ask = &order.request.asks[0];
        let named = order.pool_of(ask, 0);
        let pool = named.unwrap_or(PoolId { index: 0, generation: 0, incarnation: 0 });
        Self {
            ask,
            queue: order.queue,
            policy: order.policy,
            is_named: named.is_some(),
            pick: order.pick,
            id: LeaseId { record: 0, generation: 0, incarnation: 0 },
            placement: Placement { pool, devices: Default::default(), ids: Box::default() },
        }
    }

    #[inline(always)]
    pub(super) fn into_grant(self) -> Grant {
        Grant::one(self.id, self.placement)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Attempt {
    Granted,
    NoPoolFits,
    LeftToTransaction,
}

enum Miss {
    Conflict,
    Declined,
}

/// A lease's birth or death, and the word that it changes.
#[derive(Clone, Copy)]
struct Ready<'a>(Entry, &'a AtomicU64);

/// Calls the form of a method that was compiled for the engine's shape.
macro_rules! by_shape {
    ($core:ident.$method:ident $arguments:tt) => {
        match $core.layout().small {
            Some(0) => $core.$method::<0> $arguments,
            Some(2) => $core.$method::<2> $arguments,
            Some(4) => $core.$method::<4> $arguments,
            _ => $core.$method::<ANY_SHAPE> $arguments,
        }
    };
}

#[inline(always)]
fn persist<R>(mut attempt: impl FnMut() -> Result<R, Miss>) -> Option<R> {
    let backoff = Backoff::new();
    for _ in 0..TRIES {
        match attempt() {
            Ok(result) => return Some(result),
            Err(Miss::Conflict) => backoff.spin(),
            Err(Miss::Declined) => break,
        }
    }
    None
}

impl Core {
    #[inline(always)]
    fn shape<const SMALL: usize>(&self) -> Shape {
        if SMALL == ANY_SHAPE { self.layout().shape } else { Shape::small(SMALL) }
    }

    /// `None` means that no pool fits.
    #[inline(never)]
    fn choose_plain(
        &self,
        local: &mut Local,
        ask: &Ask,
        policy: Option<&dyn Policy>,
    ) -> Option<Choice> {
        let finder = Finder {
            core: self,
            handle: local.id,
            txn: None,
            ask,
            constraints: &[],
            only: None,
            taken: None,
        };
        if let Some(policy) = policy.or(self.policy.as_deref()) {
            let draws = &mut local.scratch.draws;
            let mut search =
                Search { cluster: &finder, ask, draws, is_arrival: true, exhausted: false };
            let choice = policy.choose(&mut search);
            if choice.is_some() || search.exhausted {
                return choice;
            }
        }
        finder.find(0..self.places(), |_| true).map(Choice::new)
    }

    #[inline(never)]
    pub(super) fn allocate_plain(&self, order: &mut Plain<'_>) -> Attempt {
        let (mut local, tallies) = self.handle();
        if !order.is_named {
            let Some(choice) = self.choose_plain(&mut local, order.ask, order.policy) else {
                return Attempt::NoPoolFits;
            };
            (order.placement.pool, order.pick) = (choice.pool, choice.pick);
        }
        if order.placement.pool.incarnation != self.frame.incarnation
            || persist(|| by_shape!(self.try_take(&mut local, order))).is_none()
        {
            return Attempt::LeftToTransaction;
        }
        tallies.grants.increment();
        Attempt::Granted
    }

    #[inline(never)]
    fn try_take<const SMALL: usize>(
        &self,
        local: &mut Local,
        order: &mut Plain<'_>,
    ) -> Result<(), Miss> {
        let (shape, demand, pool) =
            (self.shape::<SMALL>(), &order.ask.demand, order.placement.pool);
        local.writer.open_short(&self.store);
        let (id, record) = self
            .records()
            .stage(&mut local.records, self.frame.incarnation)
            .map_err(|_| Miss::Declined)?;
        order.id = id;
        let payload = &Records::payload(record)[..=shape.words()];
        payload
            .put(0, Head::of(pool, order.queue.map(|queue| queue.index), !demand.ids.is_empty()).0);
        let ready = Ready(Records::birth(id, record, local.writer.epoch), &record[LEASE_WORD]);

        let room =
            local.writer.rewrite(&self.store, POOL, Cell::pool(pool.index), shape.words(), 1);
        let room =
            room.filter(|room| room.status.is_open(pool.generation)).ok_or(Miss::Declined)?;
        footprint::take(
            shape,
            demand,
            order.pick,
            room.from,
            room.to,
            &payload[1..],
            &mut order.placement.devices,
        )
        .ok_or(Miss::Declined)?;
        let booking = order.queue.map(|queue| (Booking::Charge(queue), &*demand.units));
        match demand.ids.first() {
            None => self.book_and_commit(&mut local.writer, &[room.draft], booking, ready),
            Some(wanted) => {
                let drafts =
                    [room.draft, self.take_ids(local, wanted, record, &mut order.placement)?];
                self.book_and_commit(&mut local.writer, &drafts, booking, ready)
            }
        }?;
        local.records.launch();
        Ok(())
    }

    /// Returns the pool, if it has ended the lease.
    #[inline(always)]
    pub(super) fn release_plain(&self, local: &mut Local, id: LeaseId) -> Option<u32> {
        persist(|| by_shape!(self.try_give(local, id)))
    }

    #[inline(never)]
    fn try_give<const SMALL: usize>(&self, local: &mut Local, id: LeaseId) -> Result<u32, Miss> {
        let shape = self.shape::<SMALL>();
        let is_plain =
            |head: &Head| head.is_alone() && (!head.has_ids() || self.layout().id_resources == 1);
        let (record, head) =
            self.records().head(id).filter(|(_, head)| is_plain(head)).ok_or(Miss::Declined)?;
        let (word, held) = (&record[LEASE_WORD], &Records::payload(record)[1..=shape.words()]);
        local.writer.open_short(&self.store);
        let room = local
            .writer
            .rewrite(&self.store, POOL, Cell::pool(head.pool()), shape.words(), -1)
            .ok_or(Miss::Declined)?;
        footprint::give_back(room.from, room.to, held);
        // Live after its pool was read, it is in that slot, and stays live while the slot stands.
        if !Records::says_live(word, id) {
            return Err(Miss::Declined);
        }
        let ready = Ready(Records::death(id, local.writer.epoch), word);
        let mut units;
        let booking = match head.queue() {
            None => None,
            Some(queue) => {
                units = [0; MAX_RESOURCES];
                Some((
                    Booking::Refund(queue),
                    footprint::units(shape, self.layout().counted(), held, &mut units),
                ))
            }
        };
        if head.has_ids() {
            let drafts = [room.draft, self.give_ids(local, id, head.pool())?];
            self.book_and_commit(&mut local.writer, &drafts, booking, ready)?;
        } else {
            self.book_and_commit(&mut local.writer, &[room.draft], booking, ready)?;
        }
        self.records().retire(&mut local.records, id.record, record, local.writer.epoch);
        Ok(head.pool())
    }

    #[inline(always)]
    fn book_and_commit<const CELLS: usize>(
        &self,
        writer: &mut Writer<Object>,
        of_pool: &[Draft<'_>; CELLS],
        booking: Option<(Booking, &[u64])>,
        ready: Ready<'_>,
    ) -> Result<(), Miss> {
        match booking {
            None => self.commit(writer, POOL, of_pool, ready),
            Some((booking, units)) => {
                self.commit_with_queue(writer, &{ *of_pool }, booking, units, ready)
            }
        }
    }

    #[inline(always)]
    fn commit(
        &self,
        writer: &mut Writer<Object>,
        first: usize,
        drafts: &[Draft<'_>],
        Ready(effect, word): Ready<'_>,
    ) -> Result<(), Miss> {
        if writer.commit_short(&self.store, first, drafts, effect, word) {
            Ok(())
        } else {
            Err(Miss::Conflict)
        }
    }
}
