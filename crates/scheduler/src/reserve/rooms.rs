//! Quick tests of whether a class is worth a try, which also hold for the least need of many.

use std::cell::RefCell;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::table::{Entry, Owner, Site, Table};
use crate::backlog::index::need;
use crate::cache::{Cache, Reach};
use crate::model::keys::{ClassKey, ParticularsKey};
use crate::model::units::{self, Units};

/// Beyond this many changed pools, several share one bound.
const ROOMS: usize = 32;

/// Whether a need may be one that a pool could take a member of, were it idle.
pub(crate) fn could_ever_use(cache: &Cache, pool: usize) -> impl Fn(&[u64]) -> bool {
    let (reach, capacity) =
        (cache.cluster.selectors().reach_of_pool(pool), cache.cluster.at(pool).capacity());
    move |need| need::reach(need).meets(reach) && units::fits(need::member(need), capacity)
}

/// An upper bound on what a job can get in any one of some pools.
#[derive(Clone)]
struct Room {
    reach: Reach,
    /// For a job whose estimate is within `window`, in microseconds, and for any other.
    short: Units,
    long: Units,
    window: u64,
}

/// The table, and which holders' entries in it count.
pub(crate) type Kept<'a> = (&'a Table, &'a dyn Fn(ClassKey) -> bool);

/// The pools that have changed.
pub(crate) struct Rooms {
    /// In order. Each room stands for so many of them.
    pools: SmallVec<[usize; 4]>,
    each: usize,
    rooms: SmallVec<[Room; 2]>,
    /// What the engine has said of some particulars and a room.
    answers: RefCell<HashMap<(ParticularsKey, usize), bool>>,
}

impl Rooms {
    pub(crate) fn new(cache: &Cache, kept: Option<Kept<'_>>) -> Self {
        let mut pools: SmallVec<[usize; 4]> = cache.cluster.changed().into();
        pools.retain(|&mut pool| cache.cluster.at(pool).is_open());
        pools.sort_unstable();
        let for_one_member = |&index: &usize| {
            let (mut room, pool) = (Room::new(cache, kept, index), cache.cluster.at(index));
            pool.limit_to_one_member(&mut room.short);
            pool.limit_to_one_member(&mut room.long);
            room
        };
        let each = pools.len().div_ceil(ROOMS).max(1);
        let join =
            |pools: &[usize]| pools.iter().map(for_one_member).reduce(|all, it| all.join(&it));
        let rooms = pools.chunks(each).filter_map(join).collect();
        Self { pools, each, rooms, answers: RefCell::default() }
    }

    #[inline]
    pub(crate) fn admit(&self, cache: &Cache, need: &[u64]) -> bool {
        self.rooms.iter().enumerate().any(|(at, room)| {
            room.for_member_of(need).is_some()
                && need::particulars(need).is_none_or(|key| self.may_have(cache, key, at))
        })
    }

    fn may_have(&self, cache: &Cache, key: ParticularsKey, room: usize) -> bool {
        let Cache { cluster, engine, .. } = cache;
        let pools = self.pools.iter().skip(room * self.each).take(self.each);
        let mut ids = pools.filter_map(|&pool| cluster.at(pool).id());
        let ask = || ids.any(|pool| cluster.particulars.may_fit(key, pool, engine));
        *self.answers.borrow_mut().entry((key, room)).or_insert_with(ask)
    }
}

/// Every pool, for counting how many of a gang's members the cluster could take.
pub(crate) struct Census {
    /// Like ones are together, so that a bound on each `ROOMS` of them rules most out.
    rooms: Vec<Room>,
    bounds: Vec<Room>,
}

impl Census {
    pub(crate) fn new(cache: &Cache, kept: Kept<'_>) -> Self {
        let open = (0..cache.cluster.places()).filter(|&pool| cache.cluster.at(pool).is_open());
        let mut rooms: Vec<_> = open.map(|pool| Room::new(cache, Some(kept), pool)).collect();
        rooms.sort_unstable_by(|one, other| other.short.cmp(&one.short));
        let bound = |rooms: &[Room]| rooms.iter().fold(rooms[0].clone(), Room::join);
        Self { bounds: rooms.chunks(ROOMS).map(bound).collect(), rooms }
    }

    pub(super) fn admits(&self, need: &[u64]) -> bool {
        let mut left = need[need::MEMBERS] as usize;
        let most = if need[need::FLAGS] & need::PACKS == 0 { 1 } else { left };
        let blocks = self.bounds.iter().zip(self.rooms.chunks(ROOMS));
        let rooms = blocks.filter(|it| it.0.for_member_of(need).is_some()).flat_map(|it| it.1);
        rooms.filter_map(|room| room.for_member_of(need)).any(|room| {
            left = left.saturating_sub(units::times(need::member(need), room, most));
            left == 0
        })
    }
}

impl Room {
    fn new(cache: &Cache, kept: Option<Kept<'_>>, index: usize) -> Self {
        let (pool, site, now) = (cache.cluster.at(index), Site::Pool(index), cache.now());
        let (mut short, mut long, mut window) =
            (units::copy(pool.free()), units::copy(pool.free()), 0);
        // A queue may use the whole of its advance reservation, and a need does not say whose it is.
        let is_for_a_queue = |entry: &Entry| matches!(entry.owner, Owner::Advance(_, Some(_)));
        let is_bounded = |(table, _): &Kept<'_>| {
            table.is_kept(site) && !table.at(site).any(|it| is_for_a_queue(it.0))
        };
        if let Some((table, counts)) = kept.filter(is_bounded) {
            let binds = |entry: &Entry| !matches!(entry.owner, Owner::Holder(it) if !counts(it));
            short = table.spare(site, pool.free(), |it| it.is_overrun_by(Some(now)) && binds(it));
            long = table.spare(site, pool.free(), binds);
            let latest = table.at(site).filter_map(|(entry, _)| entry.from).max();
            window = latest.map_or(0, |from| need::micros(from.saturating_sub(now)));
        }
        Self { reach: cache.cluster.selectors().reach_of_pool(index), short, long, window }
    }

    fn join(mut self, other: &Self) -> Self {
        units::combine(&mut self.short, &other.short, u64::max);
        units::combine(&mut self.long, &other.long, u64::max);
        Self { reach: self.reach.join(other.reach), window: self.window.max(other.window), ..self }
    }

    /// What a need may take here, if that is enough for one member.
    #[inline]
    fn for_member_of(&self, need: &[u64]) -> Option<&[u64]> {
        let room = if need[need::ESTIMATE] <= self.window { &self.short } else { &self.long };
        (units::fits(need::member(need), room) && need::reach(need).meets(self.reach))
            .then_some(room)
    }
}
