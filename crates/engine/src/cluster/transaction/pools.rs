//! Taking a member's room from a pool, and giving it back.

use std::ops::RangeInclusive;

use apportion_ranges::RangeSet;

use super::Transaction;
use crate::cluster::amounts::{add, give_back, subtract, take};
use crate::cluster::lease::Placements;
use crate::cluster::object::details_cell;
use crate::cluster::policy::Choice;
use crate::cluster::pool::{
    Demand, Details, FreeIds, IdSets, MANY_DEVICES, Pages, Pick, Room, Window, flip, room_lines,
};
use crate::cluster::status::{State, Status};
use crate::mcas::{Cell, Image};
use crate::model::id::PoolId;
use crate::model::placement::{DeviceMasks, Placement, no_ids};
use crate::model::refusal::{Refusal, RefusalKind, Subject};
use crate::model::schema::Family;

/// One of a request's members.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MemberIndex {
    pub(crate) number: usize,
    /// The place of its ask among the request's.
    pub(crate) ask: usize,
}

impl MemberIndex {
    pub(crate) const FIRST: Self = Self { number: 0, ask: 0 };

    /// This member and those after it, `count` in all, of the same ask.
    #[inline]
    pub(crate) fn and_next(self, count: usize) -> impl Iterator<Item = Self> {
        (self.number..self.number + count).map(move |number| Self { number, ..self })
    }
}

/// A member that has been placed.
#[derive(Clone, Copy)]
pub(crate) struct Placed {
    pub(crate) member: MemberIndex,
    pub(crate) choice: Choice,
    /// The transaction's number of cells, before it and after.
    cells: [usize; 2],
}

impl Placed {
    /// A choice that has been made for a request of one member, but not carried out.
    pub(crate) fn chosen(choice: Choice) -> Self {
        Self { member: MemberIndex::FIRST, choice, cells: [0; 2] }
    }
}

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

    pub(crate) fn is_cordoned(&self, pool: u32) -> bool {
        self.room(pool).status().state == State::Cordoned
    }

    /// As [`Cluster::pool_with_room`](crate::cluster::Cluster::pool_with_room), for a pool that is
    /// part of the transaction.
    pub(crate) fn pool_with_room(&self, pool: u32, demand: &Demand) -> Option<PoolId> {
        let (room, status) = (self.room(pool), self.room(pool).status());
        room.fit(demand, Pick::default()).filter(|_| status.state == State::Open)?;
        let has_ids = demand
            .wanted_ids()
            .all(|(at, wanted)| self.with_free_ids(pool, at, |free| wanted.fits(free)));
        if !has_ids {
            self.vouch_for(pool);
        }
        has_ids.then(|| self.cluster.frame.pool_id(pool, status.generation))
    }

    /// How much of a resource such a pool could give, in the form that `demand` asks for.
    pub(crate) fn available(&self, pool: u32, demand: &Demand, resource: usize) -> u64 {
        match self.cluster.frame.schema.at(resource).among(Family::Ids) {
            Some(at) => self.with_free_ids(pool, at, |free| demand.ids[at].available(free)),
            None => self.room(pool).available(demand, resource),
        }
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

    /// Runs `read` on a pool's free ids of one resource.
    pub(crate) fn with_free_ids<R>(
        &self,
        pool: u32,
        ordinal: usize,
        read: impl FnOnce(FreeIds<'_>) -> R,
    ) -> R {
        let Pages(pages) = Pages::read(pool, ordinal, |cell| self.txn.peek(cell));
        match Window::of(&pages[0]).has_more() {
            true => {
                self.with_details(pool, |it| read(FreeIds::new(&pages, &it.unpaged[ordinal].free)))
            }
            false => read(FreeIds::new(&pages, no_ids())),
        }
    }

    /// Changes a pool's ids of one resource as sets, and writes them back under a new `window`, or
    /// the same one.
    pub(super) fn edit_ids<R>(
        &mut self,
        pool: u32,
        ordinal: usize,
        window: Option<Window>,
        edit: impl FnOnce(&mut IdSets) -> R,
    ) -> R {
        let Pages(pages) = Pages::read(pool, ordinal, |cell| self.txn.peek(cell));
        let unpaged = &mut self.txn.edit_object(details_cell(pool)).details_mut().unpaged[ordinal];
        *unpaged = unpaged.with_pages(&pages);
        let result = edit(unpaged);
        let Pages(pages) = unpaged.take_pages(window.unwrap_or(Window::of(&pages[0])));
        for (number, page) in pages.into_iter().enumerate() {
            *self.txn.edit(Cell::page(pool, ordinal, number)) = page;
        }
        result
    }

    /// Marks held ids as free, or free ones as held, as `edit` would. Where the pages say it all,
    /// that is a matter of inverting bits.
    pub(super) fn flip_ids(
        &mut self,
        pool: u32,
        ordinal: usize,
        runs: impl Iterator<Item = RangeInclusive<u32>> + Clone,
        edit: fn(&mut IdSets, &RangeSet),
    ) {
        let window = Window::of(&self.txn.peek(Cell::page(pool, ordinal, 0)));
        let pages = |run: &RangeInclusive<u32>| {
            Some(window.page_of(*run.start())?..=window.page_of(*run.end())?)
        };
        if window.has_strays || runs.clone().any(|run| pages(&run).is_none()) {
            return self.edit_ids(pool, ordinal, None, |sets| edit(sets, &runs.collect()));
        }
        for run in runs {
            for page in pages(&run).into_iter().flatten() {
                let words = &mut self.txn.edit(Cell::page(pool, ordinal, page)).words;
                flip(words, window.base_of(page), run.clone());
            }
        }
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
        let Some(devices) = is_open.then(|| room.fit(demand, pick)).flatten() else {
            if room.is_wide() {
                self.vouch_for(pool.index);
            }
            self.txn.truncate(cells);
            return false;
        };
        self.notes
            .placements
            .extend(std::iter::once_with(|| Placement::new(self.cluster.layout(), pool, devices)));
        if !(allows() && (demand.ids.is_empty() || self.take_ids(pool.index, demand))) {
            self.notes.placements.pop();
            self.vouch_for(pool.index);
            self.txn.truncate(cells);
            return false;
        }
        self.take_lines(place, demand, pool.index, &devices);
        self.notes.placed.push(Placed { member, choice, cells: [cells, self.txn.len()] });
        true
    }

    /// Takes all the ids that `demand` asks for, or none, for the last placement.
    #[inline(never)]
    fn take_ids(&mut self, pool: u32, demand: &Demand) -> bool {
        let mut placements = std::mem::take(&mut self.notes.placements);
        let placement = placements.last_mut().expect("it has just been added");
        let has_all = demand.wanted_ids().all(|(ordinal, wanted)| {
            let ids = self.with_free_ids(pool, ordinal, |free| wanted.choose(free));
            ids.map(|ids| *placement.ids_mut(ordinal) = ids).is_some()
        });
        for (ordinal, ids) in placement.held_ids().filter(|_| has_all) {
            self.flip_ids(pool, ordinal, ids.ranges(), IdSets::hold);
        }
        self.notes.placements = placements;
        has_all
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

    /// Takes a `placement` whether or not there is room. An id still has one holder only.
    pub(crate) fn force(
        &mut self,
        member: MemberIndex,
        demand: &Demand,
        placement: Placement,
    ) -> Result<(), Refusal> {
        let (pool, cells, layout) = (placement.pool, self.txn.len(), self.cluster.layout());
        self.require_pool(pool)?;
        let definition = self.with_details(pool.index, |it| std::sync::Arc::clone(&it.definition));
        let room = self.room(pool.index);
        let overflows = |at| room.free(at).checked_sub_unsigned(demand.units[at]).is_none();
        let overfills = |kind: usize| {
            let bearing =
                room.devices(kind).bearing(demand.devices[kind].share, definition.working(kind));
            placement.devices[kind] & !bearing != 0
        };
        let mut fault = ((0..layout.scalars).any(overflows)
            || (0..layout.device_kinds).any(overfills))
        .then_some((RefusalKind::Limit, "cannot go so far over its capacity"));
        for (ordinal, ids) in placement.held_ids() {
            self.edit_ids(pool.index, ordinal, None, |sets| {
                if !sets.is_none_held(ids, &definition.ids[ordinal]) {
                    fault.get_or_insert((
                        RefusalKind::Invalid,
                        "has given one of those ids to another lease",
                    ));
                }
                sets.hold(ids);
            });
        }
        if let Some((kind, what)) = fault {
            self.vouch_for(pool.index);
            return Err(Refusal::new(kind, Subject::PoolIs(pool, what), None));
        }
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
            for (ordinal, ids) in placement.held_ids() {
                self.flip_ids(pool, ordinal, ids.ranges(), IdSets::release);
            }
        }
        self.txn.truncate(kept);
        self.set_taken(pool, false);
        self.notes.log.push(pool);
    }

    /// The members so far, in the order that they were placed.
    #[inline]
    pub(crate) fn placed(&self) -> &[Placed] {
        &self.notes.placed
    }

    /// Makes room for this many members.
    #[inline]
    pub(crate) fn expect_members(&mut self, count: usize) {
        self.notes.placements.reserve_exact(count);
    }

    /// Where the members are. A gang takes the buffer, and one member leaves it to be reused.
    #[inline]
    pub(crate) fn take_placements(&mut self) -> Placements {
        self.sort_placed();
        match &mut self.notes.placements {
            all if all.len() > 1 => Placements::from_vec(std::mem::take(all)),
            one => Placements::from_buf([one.pop().expect("a member was placed")]),
        }
    }

    /// Forgets the members. What they took stays taken.
    #[inline]
    pub(crate) fn forget_placed(&mut self) {
        let super::Notes { placed, placements, taken, .. } = &mut *self.notes;
        for pool in placed.drain(..).map(|it| it.choice.pool.index()) {
            taken.get_mut(pool / 64).into_iter().for_each(|word| *word = 0);
        }
        placements.clear();
    }

    /// Puts the members in the order of the request, after which none can be undone.
    #[inline]
    pub(super) fn sort_placed(&mut self) {
        let super::Notes { placed, placements, .. } = &mut *self.notes;
        for at in 0..placed.len() {
            while placed[at].member.number != at {
                let home = placed[at].member.number;
                placed.swap(at, home);
                placements.swap(at, home);
            }
        }
    }

    /// Whether the pool of a member has been [barred](Self::set_taken) to the others.
    #[inline]
    pub(crate) fn is_taken(&self, pool: u32) -> bool {
        self.notes.taken.get(pool as usize / 64).is_some_and(|word| word >> (pool % 64) & 1 == 1)
    }

    #[inline]
    pub(crate) fn set_taken(&mut self, pool: u32, is_taken: bool) {
        let (taken, word) = (&mut self.notes.taken, pool as usize / 64);
        if taken.len() <= word {
            taken.resize(word + 1, 0);
        }
        taken[word] = taken[word] & !(1 << (pool % 64)) | u64::from(is_taken) << (pool % 64);
    }

    /// A pool's main line.
    pub(super) fn main_line(&mut self, pool: u32) -> &mut Image {
        let place = self.include_pool(pool);
        &mut self.txn.images_mut()[place]
    }
}
