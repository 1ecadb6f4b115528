//! Handles: the private state that a call borrows for its duration.
//!
//! A handle's lock is only ever tried. A call takes the one that its thread used last, or any that
//! is free, or makes another. So there are as many as there have been calls in progress at once.

use std::cell::Cell;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use hashbrown::HashMap;

use super::lease::RecordStock;
use super::live::Cluster;
use super::object::Object;
use super::policy::PolicyState;
use super::transaction::{Notes, Placed};
use crate::mcas::tally::Tally;
use crate::mcas::{Edits, Store, Writer};
use crate::model::id::{LeaseId, QueueId};
use crate::model::refusal::{Refusal, RefusalKind, Shortfall};
use crate::model::schema::{Resource, Schema};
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

/// What a call needs besides its transaction.
pub(crate) struct Scratch {
    pub(crate) policy: PolicyState,
    pub(crate) names: Names,
    /// Where the members of the last attempt went.
    pub(crate) previous: Vec<Placed>,
    pub(crate) victims: Vec<LeaseId>,
}

pub(crate) struct Local {
    pub(crate) id: usize,
    pub(crate) writer: Writer,
    pub(crate) records: RecordStock,
    pub(crate) scratch: Scratch,
    pub(super) edits: Edits<Object>,
    pub(super) notes: Notes,
}

/// Text for refusals. Each handle has its own copies, so that refusals share no reference count.
pub(crate) struct Names {
    /// Of the declared resources.
    resources: Box<[Arc<str>]>,
    /// By index.
    queues: HashMap<u32, (QueueId, Arc<str>)>,
}

impl Names {
    pub(crate) fn shortfall(
        &self,
        cluster: &Cluster,
        resource: Resource,
        asked: u64,
        available: u64,
    ) -> Shortfall {
        let own = self.resources.get(resource.index()).cloned();
        let name = own.unwrap_or_else(|| cluster.schema().shared_name(resource));
        Shortfall { resource, name, asked, available }
    }

    /// The path of a queue, unless it has gone.
    pub(crate) fn path(&mut self, cluster: &Cluster, queue: QueueId) -> Option<Arc<str>> {
        if let Some((_, path)) = self.queues.get(&queue.index).filter(|(id, _)| *id == queue) {
            return Some(Arc::clone(path));
        }
        let path = Arc::from(&*cluster.tree().get(queue)?.path);
        self.queues.insert(queue.index, (queue, Arc::clone(&path)));
        Some(path)
    }
}

#[derive(Default)]
pub(crate) struct Tallies {
    pub(crate) grants: Tally,
    pub(crate) endings: Tally,
    /// Never fits, not now, over quota, and the rest.
    pub(crate) refusals: [Tally; 4],
}

impl Tallies {
    #[inline]
    pub(crate) fn count(&self, begun: Result<usize, &Refusal>) {
        match begun.map_err(Refusal::kind) {
            Ok(leases) => (0..leases).for_each(|_| self.grants.increment()),
            Err(RefusalKind::NeverFits) => self.refusals[0].increment(),
            Err(RefusalKind::NotNow) => self.refusals[1].increment(),
            Err(RefusalKind::OverQuota) => self.refusals[2].increment(),
            Err(_) => self.refusals[3].increment(),
        }
    }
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
        let resources = schema.resources().map(|it| schema.name(it).into()).collect();
        let (previous, victims, records, edits) = Default::default();
        let names = Names { resources, queues: HashMap::new() };
        let scratch = Scratch { policy: PolicyState::new(id), names, previous, victims };
        let (writer, notes) = (Writer::new(store, id), Notes::new(id));
        let local = Local { id, writer, records, scratch, edits, notes };
        Self { local: TryLock::new(local), tallies: Tallies::default() }
    }
}
