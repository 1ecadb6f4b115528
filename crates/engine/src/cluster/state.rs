//! Everything that an engine's threads share, and the plain ways to read it.

use std::collections::BTreeSet;
use std::sync::Arc;

use apportion_metrics::Buckets;
use apportion_ranges::RangeSet;
use crossbeam_utils::CachePadded;

use crate::allocate::timings::Timings;
use crate::allocate::waiters::Waiters;
use crate::cluster::handle::{Handles, Held};
use crate::cluster::index::Index;
use crate::cluster::label::Labels;
use crate::cluster::lease::{LeaseInfo, Payload, Records, record_words};
use crate::cluster::object::{Object, TREE, definition_cell, ids_cell};
use crate::cluster::policy::Policy;
use crate::cluster::pool::capacity::{Ceiling, Census};
use crate::cluster::pool::members::MemberNames;
use crate::cluster::pool::{
    Definition, Frame, IdSets, IdSource, MAX_ROOM_WORDS, PoolView, Room, room_words,
};
use crate::cluster::queue::{Tree, account_words};
use crate::cluster::registry::Registry;
use crate::cluster::watch::Watch;
use crate::mcas::storage::Words;
use crate::mcas::{Cell, NEVER_SEEN, Space, State, Status, Store, Txn, Widths};
use crate::model::error::Error;
use crate::model::id::{LeaseId, PoolId, QueueId};
use crate::model::layout::Layout;
use crate::model::schema::{Kind, Resource};
use crate::snapshot::cut::Cut;
use crate::sync::Ordering::SeqCst;
use crate::sync::{ArcSwap, AtomicU64, Mutex};

pub(crate) type Transaction<'s, 'w> = Txn<'s, 'w, Object>;

/// The administrator's own notes. Holding their lock is what makes a thread the administrator.
pub(crate) struct Admin {
    /// Places that removed pools have left.
    pub(crate) vacant: BTreeSet<u32>,
    pub(crate) queue_cells: u32,
    /// By resource.
    pub(crate) censuses: Box<[Census]>,
    /// What the object cells of an absent pool hold.
    pub(crate) blank: Arc<Definition>,
    pub(crate) no_ids: Arc<IdSets>,
}

pub(crate) struct Core {
    pub(crate) frame: Frame,
    pub(crate) max_pools: u32,
    pub(crate) policy: Option<Box<dyn Policy>>,
    pub(crate) timings: Option<Timings>,

    pub(crate) store: Store<Object>,
    pub(crate) handles: Handles,
    pub(crate) index: Index,
    /// Pools whose cells exist, present or not.
    pub(crate) places: AtomicU64,
    /// By resource.
    pub(crate) ceilings: Box<[Ceiling]>,
    pub(crate) waiters: Waiters,

    pub(crate) published: ArcSwap<Cut>,
    /// Callers who are waiting for a snapshot with leases.
    pub(crate) ledger_calls: AtomicU64,

    pub(crate) admin: Mutex<Admin>,
    pub(crate) revision: AtomicU64,
    pub(crate) evictions: CachePadded<AtomicU64>,
    pub(crate) labels: Labels,
    pub(crate) member_names: MemberNames,
    pub(crate) pool_names: Registry<PoolId>,
    /// Hints, to be checked against the lease's word: a release does not come here.
    pub(crate) keys: Registry<LeaseId>,
}

impl Core {
    pub(crate) fn new(
        frame: Frame,
        max_pools: u32,
        policy: Option<Box<dyn Policy>>,
        buckets: Option<Buckets>,
    ) -> Result<Self, Error> {
        let Frame { schema, layout, .. } = &frame;
        let widths = Widths {
            pool: room_words(layout),
            queue: account_words(layout),
            record: record_words(layout),
        };
        let core = Self {
            max_pools,
            policy,
            timings: buckets.map(Timings::new),
            store: Store::new(max_pools, widths),
            handles: Handles::default(),
            index: Index::new(schema, layout, max_pools),
            places: AtomicU64::new(0),
            ceilings: schema.resources().map(|_| Ceiling::default()).collect(),
            waiters: Waiters::default(),
            published: ArcSwap::from_pointee(Cut::empty(frame.clone())),
            ledger_calls: AtomicU64::new(0),
            admin: Mutex::new(Admin {
                vacant: BTreeSet::new(),
                queue_cells: 0,
                censuses: vec![Census::default(); schema.len()].into(),
                blank: Arc::new(Definition::blank(layout)),
                no_ids: Arc::default(),
            }),
            revision: AtomicU64::new(0),
            evictions: CachePadded::default(),
            labels: Labels::default(),
            member_names: MemberNames::default(),
            pool_names: Registry::default(),
            keys: Registry::default(),
            frame,
        };
        core.handle().0.writer.create(
            &core.store,
            TREE,
            Some(Object::Tree(Arc::default())),
            |_| {},
        )?;
        Ok(core)
    }

    #[inline]
    pub(crate) fn layout(&self) -> &Layout {
        &self.frame.layout
    }

    #[inline]
    pub(crate) fn handle(&self) -> Held<'_> {
        self.handles.acquire(&self.store, &self.frame.schema)
    }

    #[inline]
    pub(crate) fn records(&self) -> Records<'_> {
        Records(&self.store)
    }

    #[inline]
    pub(crate) fn places(&self) -> u32 {
        // SeqCst: a scanner that advanced the clock after a pool's first commit must count the pool.
        self.places.load(SeqCst) as u32
    }

    #[inline]
    pub(crate) fn payload<'a>(&'a self, words: &'a [u64]) -> Payload<'a> {
        Payload { frame: &self.frame, words }
    }

    pub(crate) fn tree(&self) -> Arc<Tree> {
        self.store.read_object(TREE, |tree| Arc::clone(tree.tree())).1
    }

    pub(crate) fn queue_id(&self, path: &str) -> Option<QueueId> {
        self.tree().find(path).filter(|queue| !queue.draining).map(|queue| queue.id)
    }

    pub(crate) fn names(&self, resource: Resource, ids: &RangeSet) -> Vec<String> {
        match resource.kind() {
            Kind::Names => self.member_names.names(resource.ordinal(), ids),
            _ => Vec::new(),
        }
    }

    pub(crate) fn status(&self, cell: Cell) -> Status {
        self.store.read(cell, Status::of).1
    }

    #[inline]
    pub(crate) fn with_definition<R>(
        &self,
        pool: u32,
        read: impl FnOnce(&Arc<Definition>) -> R,
    ) -> R {
        self.store.read_object(definition_cell(self.layout(), pool), |it| read(it.definition())).1
    }

    /// The fit index's tightest bound on a pool.
    #[inline(never)]
    pub(crate) fn bound_on(&self, pool: u32) -> u64 {
        self.store
            .read(Cell::pool(pool), |slot| self.index.bound_on(Room::new(self.layout(), slot)))
            .1
    }

    /// Tells searches, and then waiters, that `pools` have more room.
    #[inline(always)]
    pub(crate) fn announce(&self, pools: &[u32]) {
        for &pool in pools {
            self.index.raise(pool, || self.bound_on(pool));
        }
        self.waiters.wake();
    }

    /// Tells pollers, and then waiters, that the administrator has changed something.
    pub(crate) fn announce_revision(&self) {
        // SeqCst: whoever sees the new revision sees the commit before it.
        self.revision.fetch_add(1, SeqCst);
        self.waiters.wake();
    }

    pub(crate) fn lease(&self, id: LeaseId) -> Option<LeaseInfo> {
        let mut words = Vec::new();
        self.records().read(id, &mut words)?;
        let payload = self.payload(&words);
        let queue = payload.queue().map(|index| {
            let generation = self.status(Cell::queue(index)).generation;
            QueueId { index, generation, incarnation: self.frame.incarnation }
        });
        // Asked last: a queue outlives its leases, so this vouches for the generation too.
        self.records().is_live(id).then(|| LeaseInfo::new(id, payload, queue))
    }

    /// Shows a pool to `look`, as `txn` has it if it does, and returns the version that was shown.
    pub(crate) fn view<R>(
        &self,
        pool: u32,
        txn: Option<&Transaction<'_, '_>>,
        buffer: &mut [u64; MAX_ROOM_WORDS],
        mut look: impl FnMut(Option<PoolView<'_>>) -> R,
    ) -> (u64, R) {
        let cell = Cell::pool(pool);
        let words = &mut buffer[..room_words(self.layout())];
        let edited = txn.and_then(|txn| txn.edited(cell));
        loop {
            let mut copy =
                |slot: &[AtomicU64]| (0..words.len()).for_each(|at| words[at] = slot.at(at));
            let version = match edited {
                Some(slot) => {
                    copy(slot);
                    fingerprint(slot)
                }
                None => self.store.read(cell, copy).0,
            };
            let shown = self.with_definition(pool, |definition| {
                let view =
                    PoolView { frame: &self.frame, index: pool, words, definition, ids: self };
                let present = view.room().status().state != State::Absent;
                let matched = edited.is_some() || self.store.version(cell) == version;
                matched.then(|| look(present.then_some(view)))
            });
            if let Some(result) = shown {
                return (version, result);
            }
        }
    }

    /// Shows `visit` each pool that is not as `watch` last saw it.
    pub(crate) fn changed(
        &self,
        watch: &mut Watch,
        txn: Option<&Transaction<'_, '_>>,
        mut visit: impl FnMut(usize, Option<PoolView<'_>>),
    ) {
        let seen = watch.versions(self.frame.incarnation, self.places(), |pool| visit(pool, None));
        let edits = txn.into_iter().flat_map(Txn::cells).filter(|cell| cell.space() == Space::Pool);
        for cell in edits {
            // Makes a version differ from the cell's word, and leaves a fingerprint as it is.
            seen[cell.index() as usize] |= FINGERPRINT;
        }
        let mut buffer = [0; MAX_ROOM_WORDS];
        let mut from = 0;
        while let Some(pool) = self.store.next_changed_pool(0, seen, from) {
            let edited = txn.and_then(|txn| txn.edited(Cell::pool(pool)));
            let seen = &mut seen[pool as usize];
            if edited.is_none_or(|slot| fingerprint(slot) != *seen) {
                *seen = self.view(pool, txn, &mut buffer, |view| visit(pool as usize, view)).0;
            }
            from = pool + 1;
        }
    }
}

/// Set in a fingerprint, and in no word that a cell holds in practice.
const FINGERPRINT: u64 = NEVER_SEEN << 61;

/// Stands in for the version of a transaction's private copy.
fn fingerprint(slot: &[AtomicU64]) -> u64 {
    let mix =
        |hash: u64, at| (hash.rotate_left(23) ^ slot.at(at)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..slot.len()).fold(0, mix) >> 3 | FINGERPRINT
}

impl IdSource for Core {
    fn id_sets(&self, pool: u32, ordinal: usize) -> Arc<IdSets> {
        self.store.read_object(ids_cell(self.layout(), pool, ordinal), |it| Arc::clone(it.ids())).1
    }
}
