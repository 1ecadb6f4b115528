//! Handles: the private state that a call borrows for its duration.
//!
//! A handle's lock is only ever tried. A call takes the one that its thread used last, or any that
//! is free, or makes another. So there are as many as there have been calls in progress at once.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::cluster::lease::RecordStock;
use crate::cluster::object::Object;
use crate::mcas::tally::Tally;
use crate::mcas::{Store, Writer};
use crate::model::schema::Schema;
use crate::sync::Ordering::Relaxed;
use crate::sync::tuning::MAX_HANDLES;
use crate::sync::{AtomicU64, Locked, OnceLock, TryLock, thread_local, yield_now};

thread_local! {
    static LAST_USED: Cell<usize> = const { Cell::new(0) };
}

/// A number that tends to differ between threads that are busy at the same time.
#[inline]
pub(crate) fn thread_hint() -> usize {
    LAST_USED.with(Cell::get)
}

/// Buffers that calls reuse, so that they need not allocate.
#[derive(Default)]
pub(crate) struct Scratch {
    pub(crate) payload: Vec<u64>,
    /// The pools on which the transaction ends leases.
    pub(crate) freed: Vec<u32>,
    /// The pools that a gang on distinct pools has so far.
    pub(crate) taken: HashSet<u32>,
    /// Where `Search::random` has got to.
    pub(crate) draws: u64,
    /// The resources' names. Each handle has its own, so that refusals share no reference count.
    pub(crate) names: Box<[Arc<str>]>,
}

pub(crate) struct Local {
    pub(crate) id: usize,
    pub(crate) writer: Writer<Object>,
    pub(crate) records: RecordStock,
    pub(crate) scratch: Scratch,
}

#[derive(Default)]
pub(crate) struct Tallies {
    pub(crate) grants: Tally,
    pub(crate) endings: Tally,
    /// Never fits, not now, over quota, and the rest.
    pub(crate) refusals: [Tally; 4],
}

struct Handle {
    local: TryLock<Local>,
    tallies: Tallies,
}

pub(crate) struct Handles {
    all: Box<[OnceLock<Box<CachePadded<Handle>>>]>,
    claimed: AtomicU64,
}

impl Default for Handles {
    fn default() -> Self {
        Self {
            all: (0..MAX_HANDLES).map(|_| OnceLock::new()).collect(),
            claimed: AtomicU64::new(0),
        }
    }
}

pub(crate) type Held<'a> = (Locked<'a, Local>, &'a Tallies);

impl Handles {
    #[inline]
    pub(crate) fn acquire(&self, store: &Store<Object>, schema: &Schema) -> Held<'_> {
        self.try_acquire(thread_hint()).unwrap_or_else(|| self.acquire_another(store, schema))
    }

    #[inline]
    fn try_acquire(&self, id: usize) -> Option<Held<'_>> {
        let handle = self.all.get(id)?.get()?;
        Some((handle.local.try_lock()?, &handle.tallies))
    }

    #[cold]
    fn acquire_another(&self, store: &Store<Object>, schema: &Schema) -> Held<'_> {
        loop {
            if let Some(held) = (0..self.count()).find_map(|id| self.try_acquire(id)) {
                LAST_USED.with(|last| last.set(held.0.id));
                return held;
            }
            // Relaxed: the count only hands each place to one thread.
            let id = self.claimed.fetch_add(1, Relaxed) as usize;
            match self.all.get(id) {
                Some(place) => drop(place.set(Box::new(Handle::new(store, schema, id).into()))),
                None => yield_now(),
            }
        }
    }

    fn count(&self) -> usize {
        // Relaxed: too low a count costs a handle more, at worst.
        MAX_HANDLES.min(self.claimed.load(Relaxed) as usize)
    }

    /// One statistic, summed over the handles.
    pub(crate) fn total(&self, tally: impl Fn(&Tallies) -> &Tally) -> u64 {
        let handles = self.all[..self.count()].iter().filter_map(OnceLock::get);
        handles.map(|handle| tally(&handle.tallies).get()).sum()
    }
}

impl Handle {
    fn new(store: &Store<Object>, schema: &Schema, id: usize) -> Self {
        let names = schema.resources().map(|resource| schema.name(resource).into()).collect();
        let scratch = Scratch { draws: (id as u64) << 52, names, ..Scratch::default() };
        let writer = Writer::new(store, id);
        let local = Local { id, writer, records: RecordStock::default(), scratch };
        Self { local: TryLock::new(local), tallies: Tallies::default() }
    }
}
