//! The cluster as it is now, and the plain ways to read it.

use std::sync::Arc;

use smallvec::SmallVec;

use super::additions::Additions;
use super::handle::{Handles, Held};
use super::index::Index;
use super::label::{Constraints, Labels};
use super::lease::{LeaseInfo, Payload, Records, Restored, Stored};
use super::object::{LATE_LEASES, Object, TREE, details_cell};
use super::pool::capacity::{Capacities, Ceiling};
use super::pool::members::MemberNames;
use super::pool::{
    Definition, Demand, FreeIds, MAX_POOL_LINES, MainLine, PagedIds, Pages, Pick, PoolView, Room,
    Supply, Topologies, copy_pool, pool_cells, room_lines, with_room,
};
use super::queue::{Accounts, Tree};
use super::status::{State, Status};
use super::transaction::Transaction;
use crate::mcas::{Cell, Image, Store, Txn, Version};
use crate::model::frame::Frame;
use crate::model::id::{LeaseId, PoolId, QueueId};
use crate::model::layout::{Layout, MAX_PAGES};
use crate::model::limits::{Full, MAX_QUEUES};
use crate::model::placement::no_ids;
use crate::model::schema::{Resource, Schema};
use crate::sync::Ordering::SeqCst;
use crate::sync::{AtomicU64, DashMap};

/// The shared state. Each part keeps its own invariants; a [`Transaction`] changes them together.
pub(crate) struct Cluster {
    /// With the declared resources alone.
    pub(crate) frame: Frame,
    additions: Additions,
    pub(crate) store: Store<Object>,
    pub(crate) handles: Handles,
    pub(crate) index: Index,
    pub(crate) labels: Labels,
    pub(crate) accounts: Accounts,
    pub(crate) member_names: Arc<MemberNames>,
    /// A name is here from before its pool is added until after it is removed.
    pub(crate) pool_names: DashMap<Arc<str>, PoolId>,
    pub(crate) topologies: Topologies,
    /// By declared resource.
    ceilings: Box<[Ceiling]>,
    pub(crate) capacities: Capacities,
    pub(crate) restored: Restored,
    /// Pools whose cells exist, present or not.
    places: AtomicU64,
}

impl Cluster {
    /// A cluster with no pools.
    pub(crate) fn new(frame: Frame) -> Result<Self, Full> {
        let Frame { schema, layout, max_pools, .. } = &frame;
        let last = pool_cells(layout, max_pools - 1, MAX_PAGES);
        let last = last.chain(Accounts::cells(layout, MAX_QUEUES as u32 - 1)).chain([LATE_LEASES]);
        let store = Store::new(*max_pools, last);
        let cluster = Self {
            restored: Restored::default(),
            store,
            handles: Handles::default(),
            index: Index::new(schema, layout, *max_pools),
            labels: Labels::new(*max_pools),
            accounts: Accounts::default(),
            member_names: MemberNames::new(layout.id_resources).into(),
            pool_names: DashMap::default(),
            topologies: Topologies::default(),
            additions: Additions::default(),
            ceilings: schema.resources().map(|_| Ceiling::default()).collect(),
            capacities: Capacities::new(schema, *max_pools),
            places: AtomicU64::new(0),
            frame,
        };
        for (cell, value) in
            [(TREE, Object::Tree(Arc::default())), (LATE_LEASES, Object::Leases([].into()))]
        {
            let local = &mut *cluster.handle().0;
            cluster.store.create(cell);
            let mut txn = Txn::new(&cluster.store, &mut local.writer, &mut local.edits);
            txn.set_object(cell, value);
            txn.commit(|_, _| {})?;
        }
        Ok(cluster)
    }

    #[inline]
    pub(crate) fn layout(&self) -> &Layout {
        &self.frame.layout
    }

    /// The newest frame, which has every resource of whatever the caller has read.
    #[inline]
    pub(crate) fn latest(&self) -> &Frame {
        self.frame_before(u64::MAX)
    }

    #[inline]
    pub(crate) fn frame_before(&self, cut: u64) -> &Frame {
        self.additions.frame_before(cut).unwrap_or(&self.frame)
    }

    #[inline]
    pub(crate) fn schema(&self) -> &Schema {
        &self.latest().schema
    }

    /// The schema as it was when it had this many resources.
    #[inline]
    pub(crate) fn schema_of(&self, resources: usize) -> &Schema {
        let addition = resources.checked_sub(self.frame.schema.len() + 1);
        &addition.and_then(|it| self.additions.get(it)).map_or(&self.frame, |it| &it.frame).schema
    }

    /// Moves on to a `schema` with one more resource. Only the administrator calls this.
    pub(crate) fn extend_schema(&self, schema: Schema) {
        self.additions.push(Frame { schema, ..self.frame }, self.store.clock());
    }

    pub(crate) fn ceiling(&self, resource: Resource) -> &Ceiling {
        match resource.index().checked_sub(self.ceilings.len()) {
            None => &self.ceilings[resource.index()],
            Some(number) => &self.additions.get(number).expect("it has been added").ceiling,
        }
    }

    #[inline]
    pub(crate) fn handle(&self) -> Held<'_> {
        self.handles.acquire(&self.store, &self.frame.schema)
    }

    #[inline]
    pub(crate) fn records(&self) -> Records<'_> {
        Records::new(&self.store, &self.restored, &self.frame)
    }

    #[inline]
    pub(crate) fn places(&self) -> u32 {
        // SeqCst: a reader that has seen a pool's dirty mark, or advanced the clock after its first
        // commit, must count the pool.
        self.places.load(SeqCst) as u32
    }

    /// Makes the next place for a pool, unless all are made. Only the administrator calls this.
    pub(crate) fn add_place(&self) -> Option<u32> {
        let place = Some(self.places()).filter(|&place| place < self.frame.max_pools)?;
        pool_cells(self.layout(), place, 1).for_each(|cell| self.store.create(cell));
        // SeqCst: see `places`.
        self.places.store(u64::from(place) + 1, SeqCst);
        Some(place)
    }

    pub(crate) fn tree(&self) -> Arc<Tree> {
        self.store.read_object(TREE, |tree| Arc::clone(tree.tree()))
    }

    pub(crate) fn queue_id(&self, path: &str) -> Option<QueueId> {
        self.tree().find(path).filter(|queue| !queue.draining).map(|queue| queue.id)
    }

    pub(crate) fn pool_id(&self, name: &str) -> Option<PoolId> {
        let id = *self.pool_names.get(name)?;
        self.pool_status(id.index).is_present(id.generation).then_some(id)
    }

    pub(crate) fn pool_name(&self, pool: PoolId) -> Option<String> {
        (pool.incarnation == self.frame.incarnation).then_some(())?;
        self.view(pool.index, None, |it| Some(it.filter(|it| it.id() == pool)?.name().to_owned())).1
    }

    pub(crate) fn pool_status(&self, pool: u32) -> Status {
        Status::of(&self.store.read(Cell::pool(pool)).image)
    }

    pub(crate) fn queue_status(&self, queue: u32) -> Status {
        Status::of(&self.store.read(Accounts::account(self.layout(), queue, 0)).image)
    }

    /// The definition of a pool that is present, or once was.
    #[inline]
    pub(crate) fn with_definition<R>(
        &self,
        pool: u32,
        read: impl FnOnce(&Arc<Definition>) -> R,
    ) -> R {
        self.store.read_object(details_cell(pool), |it| read(&it.details().definition))
    }

    /// Whether a pool's labels and taints meet `constraints`. A caller that has read the pool's main line first
    /// can rely on the answer for as long as that line stands.
    #[inline(always)]
    pub(crate) fn has_labels(&self, pool: u32, constraints: Constraints<'_>) -> bool {
        self.labels.allow_all(constraints) || self.look_up_labels(pool, constraints)
    }

    #[inline(never)]
    fn look_up_labels(&self, pool: u32, constraints: Constraints<'_>) -> bool {
        let from_definition = || self.with_definition(pool, |it| constraints.hold_for(&it.labels));
        self.labels.allows(constraints, pool).unwrap_or_else(from_definition)
    }

    /// A pool's id, if at some instant it is present and meets `constraints`.
    pub(crate) fn pool_with_labels(
        &self,
        pool: u32,
        constraints: Constraints<'_>,
    ) -> Option<PoolId> {
        loop {
            let main = self.store.read(Cell::pool(pool));
            let Status { state, generation, .. } = Status::of(&main.image);
            let is_allowed = state != State::Absent && self.has_labels(pool, constraints);
            if main.is_current() {
                return is_allowed.then(|| self.frame.pool_id(pool, generation));
            }
        }
    }

    /// A pool's id, unless at some instant it is closed or lacks room for `demand`; or, if that is to
    /// be *tight*, lacks it in one group of each kind that is preferred.
    #[inline(always)]
    pub(crate) fn pool_with_room(
        &self,
        pool: u32,
        demand: &Demand,
        is_tight: bool,
    ) -> Option<PoolId> {
        if !demand.ids.is_empty() {
            self.prefetch(pool, &demand.ids);
        }
        let main = self.store.read(Cell::pool(pool));
        let (status, is_narrow) =
            (Status::of(&main.image), room_lines(self.layout(), &main.image) == 1);
        (status.state == State::Open).then_some(())?;
        let fits = Room::fit_main(&main.image, demand, Pick::default(), u64::MAX).is_some();
        let id = self.frame.pool_id(pool, status.generation);
        if is_narrow && !fits {
            None
        } else if !(fits
            && demand.is_narrow()
            && demand.ids.first().is_none_or(|it| self.first_page_has(pool, it)))
        {
            self.whole_pool_with_room(pool, demand, is_tight)
        } else if demand.groups.is_empty() {
            Some(id)
        } else {
            match self.has_groups(pool, &main.image, demand, is_tight) {
                Some(true) => Some(id),
                Some(false) if main.is_current() => None,
                _ => self.whole_pool_with_room(pool, demand, is_tight),
            }
        }
    }

    #[inline]
    fn first_page_has(&self, pool: u32, PagedIds { ordinal, wanted, .. }: &PagedIds) -> bool {
        wanted.fits(FreeIds::new(&[self.store.read(Cell::page(pool, *ordinal, 0)).image], no_ids()))
    }

    #[inline(never)]
    fn has_groups(&self, pool: u32, main: &Image, demand: &Demand, is_tight: bool) -> Option<bool> {
        self.with_supply(pool, main, demand, Pick::default(), |it| {
            it.allows(&demand.groups, is_tight)
        })
    }

    /// Runs `work` on what a narrow `demand` could take of a pool's groups, if its `main` line and
    /// first page tell.
    #[inline(always)]
    pub(crate) fn with_supply<R>(
        &self,
        pool: u32,
        main: &Image,
        demand: &Demand,
        pick: Pick,
        work: impl FnOnce(&mut Supply<'_>) -> R,
    ) -> Option<R> {
        let page = demand
            .ids
            .first()
            .map(|it| (it.resource, self.store.read(Cell::page(pool, it.ordinal, 0)).image));
        let free = MainLine { main, page };
        let supply = &mut Supply::new(self.topologies.of(main).filter(|it| free.suffices_for(it))?);
        supply.fill(demand, &free, |_| pick.preferred);
        Some(work(supply))
    }

    #[inline(never)]
    fn whole_pool_with_room(&self, pool: u32, demand: &Demand, is_tight: bool) -> Option<PoolId> {
        let has_room = |pool: &PoolView<'_>| !pool.is_cordoned() && pool.fits(demand, is_tight);
        self.view(pool, None, |view| Some(view.filter(has_room)?.id())).1
    }

    /// The fit index's tightest bound on a pool.
    #[inline(never)]
    pub(crate) fn bound_on(&self, pool: u32) -> u64 {
        let (layout, read) = (self.layout(), |cell| self.store.read(cell).image);
        loop {
            let main = self.store.read(Cell::pool(pool));
            let free_ids = |at| Pages::read(pool, at, read).free().unwrap_or(1 << u32::BITS);
            let bound = with_room(layout, pool, &main.image, read, |room| {
                self.index.bound_on(room, free_ids)
            });
            if main.is_current() {
                return bound;
            }
        }
    }

    /// Starts to fetch a pool's lines, if there is such a pool. Callers do so before they take a
    /// handle, since later loads wait behind that locked instruction.
    #[inline(always)]
    pub(crate) fn prefetch(&self, pool: u32, ids: &[PagedIds]) {
        self.store.prefetch(Cell::pool(pool));
        if let Some(first) = ids.first() {
            self.store.prefetch(Cell::page(pool, first.ordinal, 0));
        }
    }

    /// Tells searches that a pool has more room.
    #[inline(always)]
    pub(crate) fn raise(&self, pool: u32) {
        self.index.raise(pool, || self.store.read(Cell::pool(pool)).image);
    }

    pub(crate) fn is_live(&self, id: LeaseId) -> bool {
        self.records().find(id).is_some_and(Stored::is_live)
    }

    pub(crate) fn lease(&self, id: LeaseId) -> Option<LeaseInfo> {
        let (mut entries, lease) = (Vec::new(), self.records().find(id)?);
        lease.read(&mut entries).then_some(())?;
        let payload = Payload { frame: self.latest(), entries: &entries };
        let queue =
            payload.queue().map(|it| self.frame.queue_id(it, self.queue_status(it).generation));
        // Asked last: a queue outlives its leases, so this vouches for the generation too.
        lease.is_live().then(|| LeaseInfo::new(id, payload, queue))
    }

    /// Shows a pool to `look` as it was at one instant, and returns its version then. If `txn` has
    /// the pool, it is shown as that has it, and has no version.
    #[inline]
    pub(crate) fn view<R>(
        &self,
        pool: u32,
        txn: Option<&Transaction<'_>>,
        mut look: impl FnMut(Option<PoolView<'_>>) -> R,
    ) -> (Version, R) {
        let mut lines = SmallVec::<[Image; MAX_POOL_LINES]>::new();
        if let Some(txn) = txn.filter(|txn| txn.has_pool(pool)) {
            let main = txn.peek(Cell::pool(pool));
            copy_pool(self.layout(), pool, main, |cell| txn.peek(cell), |line| lines.push(line));
            let shown =
                txn.with_details(pool, |it| look(PoolView::new(self.latest(), pool, &lines, it)));
            return (Version::NEVER_SEEN, shown);
        }
        loop {
            let main = self.store.read(Cell::pool(pool));
            if Status::of(&main.image).state == State::Absent {
                return (main.version(), look(None));
            }
            lines.clear();
            let read = |cell| self.store.read(cell).image;
            copy_pool(self.layout(), pool, main.image, read, |line| lines.push(line));
            let shown = self.store.read_object(details_cell(pool), |it| {
                main.is_current()
                    .then(|| look(PoolView::new(self.latest(), pool, &lines, it.details())))
            });
            if let Some(result) = shown {
                return (main.version(), result);
            }
        }
    }
}
