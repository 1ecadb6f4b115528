//! Taking a member's room from a pool, and giving it back.

use super::{MemberIndex, Placed, Transaction};
use crate::cluster::amounts::{add, give_back, subtract, take};
use crate::cluster::object::details_cell;
use crate::cluster::policy::Choice;
use crate::cluster::pool::{
    Demand, Details, Held, IdSets, MANY_DEVICES, PagedIds, Pick, PoolView, Room, room_lines,
};
use crate::cluster::status::{State, Status};
use crate::mcas::{Cell, Image};
use crate::model::id::PoolId;
use crate::model::obstacle::ObstacleKind;
use crate::model::placement::{DeviceMasks, Placement};
use crate::model::refusal::{Refusal, RefusalKind};

impl Transaction<'_> {
    /// Whether each pool that is added from now on is to use its wide lines.
    #[inline]
    pub(crate) fn set_wide(&mut self, is_wide: bool) {
        self.is_wide = is_wide;
    }

    #[inline]
    pub(crate) fn has_pool(&self, pool: u32) -> bool {
        self.txn.place_of(Cell::pool(pool)).is_some()
    }

    /// The place of a pool's main line, which its other lines of room follow.
    #[inline(always)]
    pub(super) fn include_pool(&mut self, pool: u32) -> usize {
        if let Some(place) = self.txn.place_of(Cell::pool(pool)) {
            return place;
        }
        let (store, layout) = (&self.cluster.store, self.cluster.layout());
        let mut main = store.read(Cell::pool(pool));
        main.image.header |= if self.is_wide { MANY_DEVICES } else { 0 };
        let (lines, place) = (room_lines(layout, &main.image), self.txn.add(main));
        (1..lines).for_each(|line| _ = self.txn.add(store.read(Cell::wide(pool, line))));
        place
    }

    /// The room of a pool that is part of the transaction.
    #[inline]
    pub(crate) fn room(&self, pool: u32) -> Room<'_> {
        let place = self.txn.place_of(Cell::pool(pool)).expect("the pool has been included");
        Room::new(self.cluster.layout(), &self.txn.images()[place..])
    }

    /// Shows `look` a pool as the transaction has it, unless it is absent.
    #[inline]
    pub(crate) fn view<R>(&self, pool: u32, mut look: impl FnMut(PoolView<'_>) -> R) -> Option<R> {
        self.cluster.view(pool, Some(self), |view| view.map(&mut look)).1
    }

    /// As `view`, for a pool that `require_pool` has included.
    pub(crate) fn inspect<R>(&self, pool: PoolId, look: impl FnMut(PoolView<'_>) -> R) -> R {
        self.view(pool.index, look).expect("the transaction's copy is of a pool that is present")
    }

    /// As [`Cluster::pool_with_room`](crate::cluster::Cluster::pool_with_room), for a pool that is
    /// part of the transaction.
    pub(crate) fn pool_with_room(
        &self,
        pool: u32,
        demand: &Demand,
        is_tight: bool,
    ) -> Option<PoolId> {
        let (room, status) = (self.room(pool), self.room(pool).status());
        room.fit(demand, Pick::default()).filter(|_| status.state == State::Open)?;
        let has_rest = match demand.needs_view() {
            true => self.view(pool, |it| it.fits(demand, is_tight)) == Some(true),
            false => demand.ids.iter().all(|&PagedIds { ordinal, ref wanted, .. }| {
                self.with_free_ids(pool, ordinal, |free| wanted.fits(free))
            }),
        };
        if !has_rest {
            self.vouch_for(pool);
        }
        has_rest.then(|| self.cluster.frame.pool_id(pool, status.generation))
    }

    /// Includes a pool that the caller has named, cordoned or not.
    #[inline]
    pub(crate) fn require_pool(&mut self, pool: PoolId) -> Result<(), Refusal> {
        let is_known = pool.incarnation == self.cluster.frame.incarnation
            && Status::of(self.main_line(pool.index)).is_present(pool.generation);
        is_known.then(|| self.notes.log.push(pool.index)).ok_or_else(|| Refusal::unknown_pool(pool))
    }

    /// Validates a refusal that rests on a pool's companions as well as its main line.
    pub(crate) fn vouch_for(&self, pool: u32) {
        self.doubt_unless(self.txn.is_current(Cell::pool(pool)));
    }

    pub(crate) fn with_details<R>(&self, pool: u32, read: impl FnOnce(&Details) -> R) -> R {
        self.txn.peek_object(details_cell(pool), |it| read(it.details()))
    }

    /// A pool's details, which change only together with its main line.
    pub(super) fn details_mut(&mut self, pool: u32) -> &mut Details {
        self.include_pool(pool);
        self.txn.edit_object(details_cell(pool)).details_mut()
    }

    /// Takes room for a member, if the pool is open and has it, and `allows` it. That is asked after
    /// the pool has been read, so the commit fails if its answer about labels goes out of date.
    #[inline]
    pub(crate) fn take(
        &mut self,
        member: MemberIndex,
        demand: &Demand,
        choice @ Choice { pool, pick }: Choice,
        allows: impl FnOnce() -> bool,
    ) -> bool {
        let (cells, place) = (self.txn.len(), self.include_pool(pool.index));
        let room = Room::new(self.cluster.layout(), &self.txn.images()[place..]);
        let is_open = room.status().is_open(pool.generation);
        let Some(mut devices) = is_open.then(|| room.fit(demand, pick)).flatten() else {
            if room.is_wide() {
                self.vouch_for(pool.index);
            }
            self.txn.truncate(cells);
            return false;
        };
        self.notes
            .placements
            .extend(std::iter::once_with(|| Placement::new(self.cluster.layout(), pool, devices)));
        let needs_more = !demand.ids.is_empty() || demand.needs_view();
        if !allows() || (needs_more && !self.take_rest(demand, choice, &mut devices)) {
            self.notes.placements.pop();
            self.vouch_for(pool.index);
            self.txn.truncate(cells);
            return false;
        }
        self.take_lines(place, demand, pool.index, &devices);
        self.notes.placed.push(Placed { member, choice, cells: [cells, self.txn.len()] });
        true
    }

    /// Takes all that `demand` asks for beyond a pool's lines of room, or none of it, for the last
    /// placement. That may change the choice of `devices`.
    #[inline(never)]
    fn take_rest(
        &mut self,
        demand: &Demand,
        Choice { pool, pick }: Choice,
        devices: &mut DeviceMasks,
    ) -> bool {
        let (pool, mut placements) = (pool.index, std::mem::take(&mut self.notes.placements));
        let placement = placements.last_mut().expect("it has just been added");
        let has_all = match demand.needs_view() {
            true => self
                .view(pool, |it| it.choose(demand, pick).map(|it| *placement = it))
                .flatten()
                .is_some(),
            false => demand.ids.iter().all(|&PagedIds { resource, ordinal, ref wanted }| {
                let ids = self.with_free_ids(pool, ordinal, |free| wanted.choose(free));
                ids.map(|ids| *placement.ids_mut(resource) = ids).is_some()
            }),
        };
        if has_all {
            for (resource, wanted) in demand.wanted_ids() {
                let ids = placement.ids(resource);
                if let Some(ordinal) = resource.ordinal() {
                    self.flip_ids(pool, ordinal, ids.ranges(), IdSets::hold);
                }
                self.rotate(pool, resource, wanted, ids);
            }
            self.edit_held(demand, placement, Held::add);
            *devices = placement.devices;
        }
        self.notes.placements = placements;
        has_all
    }

    /// Adds a member's part to what is held in its pool's details, or subtracts it.
    #[inline]
    fn edit_held(&mut self, demand: &Demand, placement: &Placement, edit: fn(&mut Held, &Held)) {
        if demand.uses_details {
            edit(self.details_mut(placement.pool.index).held_mut(), &Held::by(demand, placement));
        }
    }

    #[inline(always)]
    fn take_lines(&mut self, place: usize, demand: &Demand, pool: u32, devices: &DeviceMasks) {
        let lines = &mut self.txn.images_mut()[place..];
        take(&mut lines[0], &demand.main_footprint(devices[0]));
        for (line, words) in demand.wide_footprint(self.cluster.layout(), devices) {
            subtract(&mut lines[line].words, &words);
        }
        self.notes.log.push(pool);
    }

    /// Takes a `placement` whether or not there is room. An id or a tag still has one holder only.
    pub(crate) fn force(
        &mut self,
        member: MemberIndex,
        demand: &Demand,
        placement: Placement,
    ) -> Result<(), Refusal> {
        let (pool, cells) = (placement.pool, self.txn.len());
        self.require_pool(pool)?;
        let refusal = self.inspect(pool, |view| {
            let obstacle = view.obstacle_to_forcing(demand, &placement)?;
            let is_limit = obstacle.kind() == ObstacleKind::Overcommit;
            let kind = if is_limit { RefusalKind::Limit } else { RefusalKind::Invalid };
            Some(Refusal::new(kind, view.subject(), None).because(Some(obstacle)))
        });
        if let Some(refusal) = refusal {
            self.vouch_for(pool.index);
            return Err(refusal);
        }
        for &PagedIds { resource, ordinal, .. } in &demand.ids {
            self.edit_ids(pool.index, ordinal, None, |sets| sets.hold(placement.ids(resource)));
        }
        self.edit_held(demand, &placement, Held::add);
        let place = self.include_pool(pool.index);
        self.take_lines(place, demand, pool.index, &placement.devices);
        self.notes.placed.push(Placed {
            member,
            choice: Choice::new(pool),
            cells: [cells, self.txn.len()],
        });
        self.notes.placements.push(placement);
        Ok(())
    }

    /// Undoes the last `take`, which was of `demand`.
    pub(crate) fn untake(&mut self, demand: &Demand) {
        let last = self.notes.placed.pop().zip(self.notes.placements.pop());
        let (Placed { cells: [before, after], .. }, placement) = last.expect("a member was placed");
        let (pool, place) = (placement.pool.index, self.include_pool(placement.pool.index));
        let kept = if self.txn.len() == after { before } else { self.txn.len() };
        if place < kept {
            let lines = &mut self.txn.images_mut()[place..];
            give_back(&mut lines[0], &demand.main_footprint(placement.devices[0]));
            for (line, words) in demand.wide_footprint(self.cluster.layout(), &placement.devices) {
                add(&mut lines[line].words, &words);
            }
            for &PagedIds { resource, ordinal, .. } in &demand.ids {
                self.flip_ids(pool, ordinal, placement.ids(resource).ranges(), IdSets::release);
            }
            self.edit_held(demand, &placement, Held::subtract);
        }
        self.txn.truncate(kept);
        self.set_taken(pool, false);
        self.notes.log.push(pool);
    }

    /// A pool's main line.
    pub(super) fn main_line(&mut self, pool: u32) -> &mut Image {
        let place = self.include_pool(pool);
        &mut self.txn.images_mut()[place]
    }
}
