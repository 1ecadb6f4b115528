//! The fast path: one member, whose pool's main line, one page of ids and one wallet say it all.
//!
//! It never refuses on what it reads, since that is not validated. Anything out of the ordinary is
//! left to a transaction.

use apportion_ranges::RangeSet;

use super::Allocator;
use super::finder::Finder;
use super::order::Order;
use super::plan::Hint;
use crate::cluster::Cluster;
use crate::cluster::amounts::{give_back, take};
use crate::cluster::ask::Ask;
use crate::cluster::handle::Local;
use crate::cluster::lease::{Entry, Grant, Part, Stored};
use crate::cluster::policy::{Advice, Candidates, Choice, Search};
use crate::cluster::pool::{FreeIds, IdDemand, MANY_DEVICES, Pick, REMOVING, Room, Window, flip};
use crate::cluster::queue::{Charge, wallet};
use crate::cluster::status::Status;
use crate::mcas::{Cell, Effect, Found, Record, Words};
use crate::model::id::LeaseId;
use crate::model::placement::{Placement, no_ids};
use crate::model::refusal::Refusal;
use crate::sync::Backoff;

/// The conflicts after which a call turns to a transaction, which can ask others to hold back.
const TRIES: usize = 16;

/// Repeats an attempt while it loses races, which it reports as `Some(None)`.
#[inline(always)]
fn persist<R>(mut attempt: impl FnMut() -> Option<Option<R>>) -> Option<R> {
    let backoff = Backoff::new();
    for _ in 0..TRIES {
        if let Some(result) = attempt()? {
            return Some(result);
        }
        backoff.spin();
    }
    None
}

impl Allocator {
    #[inline(never)]
    pub(super) fn allocate_fast(&self, order: &Order<'_>) -> Result<Grant, Refusal> {
        let (cluster, ask) = (&self.cluster, &order.request.asks[0]);
        let named = order.pool_of(ask, 0).inspect(|pool| {
            // Taking the handle is a locked instruction, which later loads would wait behind.
            cluster.store.prefetch(Cell::pool(pool.index));
            if !ask.demand.ids.is_empty() {
                cluster.store.prefetch(Cell::page(pool.index, 0, 0));
            }
        });
        let mut held = cluster.handle();
        let choice = match named {
            Some(pool) => Choice { pool, pick: order.pick },
            None => match self.choose(&mut held.0, order, ask) {
                Hint::Chosen(choice) => choice,
                hint => return self.allocate_in_full(held, order, hint),
            },
        };
        let key = order.key.map(|key| self.keys.lock(key));
        if let Some(holder) = key.as_ref().and_then(|key| key.holder(cluster, &[])) {
            return Ok(holder.into_existing_grant());
        }
        let Some((id, placement)) = persist(|| try_take(cluster, &mut held.0, order, ask, choice))
        else {
            drop(key);
            let hint = if named.is_some() { Hint::None } else { Hint::Chosen(choice) };
            return self.allocate_in_full(held, order, hint);
        };
        if let Some(key) = key {
            key.give_to(cluster, id);
        }
        held.1.grants.increment();
        Ok(Grant::one(id, placement))
    }

    #[inline(never)]
    fn choose(&self, local: &mut Local, order: &Order<'_>, ask: &Ask) -> Hint {
        let (cluster, constraints) = (&self.cluster, ask.required());
        let finder = Finder { cluster, handle: local.id, txn: None, ask, constraints, only: None };
        if let Some(policy) = self.policy_for(order) {
            // A policy that learns from arrivals is not to hear of a call that is only repeated.
            if order.key.is_some_and(|key| self.lease_by_key(key).is_some()) {
                return Hint::None;
            }
            match Search::consult(policy, &finder, ask, &mut local.scratch.policy, true) {
                Advice::Take(choice) => return Hint::Chosen(choice),
                Advice::NothingFits => return Hint::NothingFits,
                Advice::FirstFit => {}
            }
        }
        let found = finder.first_fit(0..cluster.places());
        found.map_or(Hint::NothingFits, |pool| Hint::Chosen(Choice::new(pool)))
    }
}

#[inline(always)]
fn try_take(
    cluster: &Cluster,
    local: &mut Local,
    order: &Order<'_>,
    ask: &Ask,
    Choice { pool, pick }: Choice,
) -> Option<Option<(LeaseId, Placement)>> {
    let (store, incarnation, demand) = (&cluster.store, cluster.frame.incarnation, &ask.demand);
    (pool.incarnation == incarnation).then_some(())?;
    let mut main = store.read(Cell::pool(pool.index));
    // The lowest devices that have room are in this line if any are, but the best may not be.
    let unusual = REMOVING | if pick == Pick::default() { 0 } else { MANY_DEVICES };
    let is_open =
        Status::of(&main.image).is_open(pool.generation) && main.image.header & unusual == 0;
    (is_open && cluster.has_labels(pool.index, ask.required())).then_some(())?;
    let mut placement =
        Placement::new(pool, Room::main(cluster.layout(), &main.image).fit(demand, pick)?);
    let footprint = demand.main_footprint(placement.devices[0]);
    take(&mut main.image, &footprint);

    let page = match demand.ids.first() {
        None => None,
        Some(wanted) => {
            let (page, ids) = take_ids(cluster, pool.index, wanted)?;
            placement.ids = [ids].into();
            Some(page)
        }
    };
    let wallet = match order.queue {
        None => None,
        Some(queue) => {
            (queue.incarnation == incarnation).then_some(())?;
            let mut own = store.read(Cell::wallet(local.id, queue.index));
            wallet::pay(&mut own.image, queue.generation, &order.request.charge.lines()[0])
                .then_some(())?;
            Some(own)
        }
    };

    let (records, stock) = (cluster.records(), &mut local.records);
    let first = Entry::member(pool, order.queue.map(|queue| queue.index), footprint);
    let mut lease = records.stage(stock, &first).ok()?;
    if let Some(ids) = placement.ids.first() {
        records.append(stock, &mut lease, Entry::ids(0, ids)).ok()?;
    }
    if let Some(key) = order.key {
        records.append(stock, &mut lease, Entry::key(key)).ok()?;
    }
    let birth = lease.birth(local.writer.open(store));
    Some(commit(cluster, local, &wallet, &main, &page, birth, lease.first).then(|| {
        local.records.launch();
        (records.id(lease.name), placement)
    }))
}

/// The page with the ids taken from it, if the ones that a transaction would choose are all there.
#[inline(always)]
fn take_ids<'a>(
    cluster: &'a Cluster,
    pool: u32,
    wanted: &IdDemand,
) -> Option<(Found<'a>, RangeSet)> {
    let mut page = cluster.store.read(Cell::page(pool, 0, 0));
    let window = Window::of(&page.image);
    let mut number = match wanted.exact.first() {
        None => 0,
        Some(id) => window.page_of(id).filter(|_| wanted.more == 0)?,
    };
    if number > 0 {
        page = cluster.store.read(Cell::page(pool, 0, number));
    }
    while page.image.words == Words::default() && number + 1 < window.pages {
        number += 1;
        page = cluster.store.read(Cell::page(pool, 0, number));
    }
    let base = window.base_of(number);
    let ids = wanted.choose(FreeIds {
        base,
        pages: std::slice::from_ref(&page.image),
        above: no_ids(),
    })?;
    ids.ranges().for_each(|run| flip(&mut page.image.words, base, run));
    Some((page, ids))
}

/// Ends a lease, and returns its pool; or leaves it to a transaction.
#[inline(always)]
pub(super) fn release(cluster: &Cluster, local: &mut Local, lease: Stored<'_>) -> Option<u32> {
    persist(|| try_release(cluster, local, lease))
}

#[inline(always)]
fn try_release(cluster: &Cluster, local: &mut Local, lease: Stored<'_>) -> Option<Option<u32>> {
    let (store, first, mut ids) = (&cluster.store, lease.first(), None);
    for entry in lease.rest() {
        match entry.part() {
            Part::Key => break,
            Part::Ids(0) if ids.is_none() => ids = Some(entry),
            _ => return None,
        }
    }
    lease.seems_live().then_some(())?;
    let (pool, mut main) = (first.pool(), store.read(Cell::pool(first.pool())));
    give_back(&mut main.image, first.words());
    let page = match &ids {
        None => None,
        Some(ids) => Some(give_back_ids(cluster, pool, ids)?),
    };
    let wallet = match first.queue() {
        None => None,
        Some(queue) => {
            let mut own = store.read(Cell::wallet(local.id, queue));
            let charge = Charge::narrow(first.words(), ids.as_ref().map_or(0, Entry::id_count));
            wallet::refund(&mut own.image, &charge).then_some(())?;
            Some(own)
        }
    };
    // Live after its pool was read, it is in that copy, and stays live while the pool stands.
    lease.seems_live().then_some(())?;
    let epoch = local.writer.open(store);
    Some(commit(cluster, local, &wallet, &main, &page, lease.name.death(epoch), lease.record).then(
        || {
            cluster.records().retire(&mut local.records, lease.name.row, lease.record, epoch);
            pool
        },
    ))
}

#[inline(always)]
fn give_back_ids<'a>(cluster: &'a Cluster, pool: u32, ids: &Entry) -> Option<Found<'a>> {
    let mut page = cluster.store.read(Cell::page(pool, 0, 0));
    let (window, span) = (Window::of(&page.image), ids.span());
    let number = window.page_of(*span.start())?;
    (!window.has_strays && window.page_of(*span.end()) == Some(number)).then_some(())?;
    if number > 0 {
        page = cluster.store.read(Cell::page(pool, 0, number));
    }
    ids.runs().for_each(|run| flip(&mut page.image.words, window.base_of(number), run));
    Some(page)
}

/// Each combination of cells gets a commit of its own, with no loops in it.
#[inline(always)]
fn commit(
    Cluster { store, .. }: &Cluster,
    Local { writer, .. }: &mut Local,
    wallet: &Option<Found<'_>>,
    main: &Found<'_>,
    page: &Option<Found<'_>>,
    effect: Effect,
    record: &Record,
) -> bool {
    match (wallet, page) {
        (None, None) => writer.commit(store, [main], effect, record),
        (None, Some(page)) => writer.commit(store, [main, page], effect, record),
        (Some(wallet), None) => writer.commit(store, [wallet, main], effect, record),
        (Some(wallet), Some(page)) => writer.commit(store, [wallet, main, page], effect, record),
    }
}
