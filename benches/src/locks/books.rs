//! Pools, queues and the fit index: all of a baseline but its lease table and its snapshot rule.
//!
//! Locks are taken in one order: pools ascending, then the queues. The queues change only while a
//! pool is locked, so whoever has stopped the pools has stopped them too.

use std::sync::Arc;

use smallvec::SmallVec;

use super::index::{Index, Step};
use super::keys::{HashedKey, KeyHash};
use super::lanes;
use super::quotas::Quotas;
use super::room::{PortBits, Ports, Room, held_ports};
use super::sharing::Sharing;
use crate::allocator::Caller;
use crate::cluster::{
    Cluster, KeyTexts, Member, Order, PORTS, Place, PoolState, Queue, Shape, State, Totals,
};
use crate::labels::Labels;

/// Something for each member of a gang. A small gang's is on the stack.
type PerMember<T> = SmallVec<[T; 8]>;

/// A pool's place, and which of its tenants is meant.
#[derive(Clone, Copy, Debug)]
pub struct PoolId {
    index: u32,
    generation: u32,
}

/// The ids and requests that a host would keep, which no lock guards.
#[derive(Debug)]
pub(super) struct Catalogue {
    pools: Vec<PoolId>,
    /// Each with its lanes.
    shapes: Vec<(Shape, u64)>,
    queues: Vec<Queue>,
    keys: KeyTexts,
}

/// An order with its numbers looked up, which is done before any lock is taken.
pub(super) struct Claim<'a> {
    shape: &'a Shape,
    need: u64,
    queue: Option<u16>,
    pub(super) key: Option<HashedKey<'a>>,
    thread: usize,
    target: Target<'a>,
}

#[derive(Clone, Copy)]
enum Target<'a> {
    One(PoolId),
    Each(&'a [PoolId]),
    From(usize),
}

/// Where a lease's members are. Only a gang's are on the heap.
#[derive(Clone, Debug)]
pub enum Members {
    /// A lease of one member.
    One(Member),
    /// A gang.
    Many(Arc<[Member]>),
}

/// What a lease holds.
#[derive(Debug)]
pub(super) struct Record {
    shape: Shape,
    queue: Option<u16>,
    pub(super) key: Option<KeyHash>,
    pub(super) members: Members,
}

/// A copy of the books. A reader reuses one, so that it allocates nothing while it holds locks.
#[derive(Debug, Default)]
pub struct Snapshot {
    rooms: Vec<Room>,
    ports: Vec<PortBits>,
    quota_left: Vec<Totals>,
}

#[repr(align(64))]
struct Line<T>(T);

pub(super) struct Books<S: Sharing> {
    rooms: Box<[Line<S::Lock<Room>>]>,
    ports: Box<[Ports]>,
    labels: Box<[Labels]>,
    index: Option<Index<S>>,
    quotas: crossbeam_utils::CachePadded<S::Lock<Quotas>>,
}

impl Catalogue {
    #[inline]
    pub(super) fn claim(&self, caller: &mut Caller, order: Order, place: Place) -> Claim<'_> {
        let ((shape, need), pool) = (&self.shapes[usize::from(order.shape)], order.pool as usize);
        let target = match (place, shape.members) {
            (Place::Named, 1) => Target::One(self.pools[pool]),
            (Place::Named, members) => Target::Each(&self.pools[pool..][..members.into()]),
            (Place::Any, _) => Target::From(caller.starts.usize(..self.pools.len())),
            (Place::First, _) => Target::From(0),
        };
        let key = order.key.map(|key| HashedKey::new(self.keys.get(key)));
        Claim { shape, need: *need, queue: order.queue, key, thread: caller.thread, target }
    }

    pub(super) fn state(&self, snapshot: &Snapshot) -> State {
        let pool = |(at, room): (usize, &Room)| PoolState {
            scalars: room.scalars,
            gpus: room.gpus,
            held_ports: snapshot.ports.get(at).map(held_ports).unwrap_or_default(),
            leases: room.leases.into(),
        };
        let used =
            |(queue, left): (&Queue, &Totals)| std::array::from_fn(|at| queue.max[at] - left[at]);
        State {
            pools: snapshot.rooms.iter().enumerate().map(pool).collect(),
            queues: self.queues.iter().zip(&snapshot.quota_left).map(used).collect(),
        }
    }
}

impl Members {
    pub(super) fn to_vec(&self) -> Vec<Member> {
        match self {
            Self::One(member) => vec![*member],
            Self::Many(members) => members.to_vec(),
        }
    }
}

impl<S: Sharing> Books<S> {
    pub(super) fn new(cluster: &Cluster) -> (Self, Catalogue) {
        let count = cluster.pools.len();
        // Varied, so that the check of a pool's id is a real one.
        let id = |index| PoolId { index, generation: index % 7 };
        let pools: Vec<PoolId> = (0..count as u32).map(id).collect();
        let ports = if cluster.has_ports { PORTS } else { 0 };
        let room = |(&scalars, id): (_, &PoolId)| Room::new(scalars, ports, id.generation);
        let books = Self {
            rooms: cluster.pools.iter().zip(&pools).map(|it| Line(room(it).into())).collect(),
            ports: (0..count).take_while(|_| ports > 0).map(|_| Ports::default()).collect(),
            labels: cluster.labels.as_slice().into(),
            index: cluster.is_searched.then(|| Index::new(count)),
            quotas: S::Lock::from(Quotas::new(&cluster.queues)).into(),
        };
        let shapes = cluster.shapes.iter().map(|shape| (*shape, lanes::of_shape(shape))).collect();
        (
            books,
            Catalogue { pools, shapes, queues: cluster.queues.clone(), keys: cluster.keys.clone() },
        )
    }

    #[inline]
    pub(super) fn take(&self, claim: &Claim<'_>) -> Option<Record> {
        let members = match claim.target {
            Target::One(pool) => {
                let mut room = S::lock(&self.rooms.get(pool.index as usize)?.0);
                let devices = self.fit(&room, pool, claim.shape)?;
                Members::One(self.take_one(&mut room, pool.index, devices, claim)?)
            }
            Target::From(start) if claim.shape.members == 1 => {
                Members::One(self.search(claim, start, |room, pool, devices| {
                    Step::Break(self.take_one(room, pool, devices, claim))
                })??)
            }
            Target::Each(pools) => self.take_gang(pools, claim).ok()?,
            Target::From(start) => self.find_gang(claim, start)?,
        };
        let key = claim.key.map(|key| key.hash);
        Some(Record { shape: *claim.shape, queue: claim.queue, key, members })
    }

    #[inline]
    pub(super) fn give_back(&self, Record { shape, queue, members, .. }: &Record) {
        let refund = || queue.map(|it| S::lock(&*self.quotas).refund(it, &shape.totals()));
        match members {
            Members::One(member) => {
                let mut room = self.lock(member.pool);
                self.vacate(&mut room, shape, member);
                refund();
            }
            Members::Many(members) => {
                let mut rooms: PerMember<_> = members.iter().map(|it| self.lock(it.pool)).collect();
                for (room, member) in rooms.iter_mut().zip(&**members) {
                    self.vacate(room, shape, member);
                }
                refund();
            }
        }
    }

    /// Copies the books, which nobody else is using.
    pub(super) fn copy(&mut self, into: &mut Snapshot) {
        into.rooms.clear();
        into.rooms.extend(self.rooms.iter_mut().map(|room| *S::get_mut(&mut room.0)));
        self.copy_ports_and_queues(into);
    }

    /// Copies the books, holding every pool's lock by the end.
    pub(super) fn lock_all_and_copy(&self, into: &mut Snapshot) {
        into.rooms.clear();
        let rooms = self.rooms.iter().map(|room| S::lock(&room.0));
        let _held: Vec<_> = rooms.inspect(|room| into.rooms.push(**room)).collect();
        self.copy_ports_and_queues(into);
    }

    fn copy_ports_and_queues(&self, into: &mut Snapshot) {
        into.ports.clear();
        into.ports.extend(self.ports.iter().map(Ports::copy));
        into.quota_left.clear();
        into.quota_left.extend(S::lock(&*self.quotas).left());
    }

    #[inline]
    fn lock(&self, pool: u32) -> impl std::ops::DerefMut<Target = Room> {
        S::lock(&self.rooms[pool as usize].0)
    }

    #[inline]
    fn fit(&self, room: &Room, pool: PoolId, shape: &Shape) -> Option<u8> {
        let is_allowed = shape.barred.allows(&self.labels, pool.index);
        room.fit(shape).filter(|_| is_allowed && room.generation == pool.generation)
    }

    /// Calls `found` with each pool that has room for a member, locked, and the GPUs it would get.
    #[inline]
    fn search<T>(
        &self,
        claim: &Claim<'_>,
        start: usize,
        mut found: impl FnMut(&mut Room, u32, u8) -> Step<T>,
    ) -> Option<T> {
        let index = self.index.as_ref().expect("a cluster that is searched has an index");
        index.search(claim.need, start, claim.thread, |pool| {
            if !claim.shape.barred.allows(&self.labels, pool as u32) {
                return Step::Continue(false);
            }
            let mut room = self.lock(pool as u32);
            match room.fit(claim.shape) {
                Some(devices) => found(&mut room, pool as u32, devices),
                None => Step::Continue(index.rule_out(pool, lanes::of_room(&room), claim.need)),
            }
        })
    }

    fn find_gang(&self, claim: &Claim<'_>, start: usize) -> Option<Members> {
        let size = usize::from(claim.shape.members);
        let mut pools = PerMember::with_capacity(size);
        loop {
            pools.clear();
            self.search(claim, start, |room, index, _| {
                pools.push(PoolId { index, generation: room.generation });
                if pools.len() == size { Step::Break(()) } else { Step::Continue(false) }
            })?;
            pools.sort_unstable_by_key(|pool| pool.index);
            match self.take_gang(&pools, claim) {
                // Another thread got to one of the pools in between.
                Err(Lack::Room) => {}
                result => return result.ok(),
            }
        }
    }

    /// `pools` ascend.
    fn take_gang(&self, pools: &[PoolId], claim: &Claim<'_>) -> Result<Members, Lack> {
        let mut held = PerMember::with_capacity(pools.len());
        for &pool in pools {
            let room = self.lock(pool.index);
            held.push((self.fit(&room, pool, claim.shape).ok_or(Lack::Room)?, pool.index, room));
        }
        if !self.charge(claim) {
            return Err(Lack::Quota);
        }
        let members =
            held.iter_mut().map(|(gpus, pool, room)| self.occupy(room, *pool, *gpus, claim));
        Ok(Members::Many(members.collect()))
    }

    #[inline]
    fn take_one(
        &self,
        room: &mut Room,
        pool: u32,
        devices: u8,
        claim: &Claim<'_>,
    ) -> Option<Member> {
        self.charge(claim).then(|| self.occupy(room, pool, devices, claim))
    }

    #[inline]
    fn charge(&self, claim: &Claim<'_>) -> bool {
        claim.queue.is_none_or(|queue| S::lock(&*self.quotas).charge(queue, &claim.shape.totals()))
    }

    #[inline]
    fn occupy(&self, room: &mut Room, pool: u32, devices: u8, claim: &Claim<'_>) -> Member {
        room.take(claim.shape, devices);
        let ports = claim.shape.ports.then(|| self.ports[pool as usize].take());
        Member { pool, devices, ports: ports.unwrap_or_default() }
    }

    #[inline]
    fn vacate(&self, room: &mut Room, shape: &Shape, member: &Member) {
        room.give_back(shape, member.devices);
        if shape.ports {
            self.ports[member.pool as usize].give_back(member.ports);
        }
        if let Some(index) = &self.index {
            index.raise(member.pool as usize, lanes::of_room(room));
        }
    }
}

enum Lack {
    Room,
    Quota,
}

/// The parts of [`Allocator`](crate::allocator::Allocator) that are the same for each baseline.
macro_rules! shared_allocator_items {
    () => {
        type PoolId = super::books::PoolId;
        type Grant = (Self::LeaseId, super::books::Members);
        type Snapshot = super::books::Snapshot;

        #[inline]
        fn id(grant: &Self::Grant) -> Self::LeaseId {
            grant.0
        }

        fn members(&self, grant: &Self::Grant) -> Vec<crate::cluster::Member> {
            grant.1.to_vec()
        }

        fn state(&self, snapshot: &Self::Snapshot) -> crate::cluster::State {
            self.catalogue.state(snapshot)
        }
    };
}
pub(super) use shared_allocator_items;
