//! The administrator's changes to the cells of pools and queues.

use std::sync::Arc;

use super::Transaction;
use crate::cluster::object::{Object, TREE, details_cell};
use crate::cluster::pool::devices::add_to_each;
use crate::cluster::pool::{
    Definition, Details, MANY_DEVICES, REMOVING, Room, Topology, WHOLE, Window, blank_line,
};
use crate::cluster::queue::{Queue, Tree};
use crate::cluster::status::{State, Status};
use crate::mcas::{Cell, Image};
use crate::model::error::Error;
use crate::model::frame::Frame;
use crate::model::id::PoolId;
use crate::model::layout::MAIN_DEVICES;
use crate::model::limits::MAX_UNITS;
use crate::model::schema::Family;

impl Transaction<'_> {
    /// Gives a pool a new definition and state. Its leases keep what they hold.
    pub(crate) fn redefine_pool(
        &mut self,
        id: PoolId,
        [old, new]: [&Arc<Definition>; 2],
        state: State,
    ) -> Result<(), Error> {
        let Frame { schema, layout, .. } = &self.cluster.frame;
        let (pool, place) = (id.index, self.include_pool(id.index));
        let lines = &mut self.txn.images_mut()[place..=place + layout.wide_lines];
        let status = Status::of(&lines[0]);
        if status.state == State::Absent {
            lines.iter_mut().enumerate().for_each(|(at, line)| line.words = blank_line(layout, at));
        }
        let generation = id.generation + u32::from(state == State::Absent);
        Status { state, generation, ..status }.write(&mut lines[0]);
        Topology::write(new.topology.as_deref(), &mut lines[0]);

        for (ordinal, resource) in schema.of(Family::Scalar).enumerate() {
            let (line, word) = layout.scalar(ordinal);
            let growth = new.capacity(resource) as i64 - old.capacity(resource) as i64;
            let free = (lines[line].words[word] as i64).checked_add(growth);
            let Some(free) = free else {
                self.vouch_for(pool);
                return Err(Error::limit("the pool would be too far over its capacity"));
            };
            lines[line].words[word] = free as u64;
        }
        for (kind, resource) in schema.of(Family::Devices).enumerate() {
            let (old, new) = (old.devices(resource).working(), new.devices(resource).working());
            add_to_each(layout, lines, kind, old & !new, -i32::from(WHOLE));
            add_to_each(layout, lines, kind, new & !old, WHOLE.into());
        }
        let is_narrow = schema.of(Family::Devices).next().is_none_or(|first| {
            let mut high = Room::new(layout, lines).devices(0).each_free().skip(MAIN_DEVICES);
            usize::from(new.devices(first).count) <= MAIN_DEVICES && high.all(|free| free == 0)
        });
        lines[0].header &= !(REMOVING | if is_narrow { MANY_DEVICES } else { 0 });

        match status.state {
            State::Absent => self.txn.set_object(
                details_cell(pool),
                Object::Details(Details::new(Arc::clone(new)).into()),
            ),
            _ => {
                self.txn.edit_object(details_cell(pool)).details_mut().definition = Arc::clone(new)
            }
        }
        let ids = schema.of(Family::Ids).map(|resource| (old.ids(resource), new.ids(resource)));
        for (ordinal, (old, new)) in ids.enumerate().filter(|(_, (old, new))| old != new) {
            let window = Window::over(new);
            (0..window.pages)
                .for_each(|page| self.cluster.store.create(Cell::page(pool, ordinal, page)));
            self.edit_ids(pool, ordinal, Some(window), |sets| sets.resize(old, new));
        }
        Ok(())
    }

    /// Has each lease that begins on a pool from now on list itself among the late leases.
    pub(crate) fn mark_for_removal(&mut self, pool: u32) {
        self.main_line(pool).header |= REMOVING;
    }

    /// Makes the account of `old` that of `new`. With no `old` it is added, and with no `new` removed.
    pub(crate) fn redefine_queue(
        &mut self,
        old: Option<&Queue>,
        new: Option<&Queue>,
    ) -> Result<(), Error> {
        let (layout, Some(queue)) = (self.cluster.layout(), new.or(old)) else { return Ok(()) };
        let index = queue.id.index;
        if old.is_none() {
            (0..layout.account_lines)
                .for_each(|line| *self.account(index, line) = Image::default());
        }
        // An absent queue's lines are 0, and its headroom of added resources is not listed.
        let limit = |queue: Option<&Queue>, resource| {
            let absent = if resource < layout.resources() { 0 } else { MAX_UNITS };
            queue.map_or(absent, |it| it.limit(resource)) as i64
        };
        let resources = old.into_iter().chain(new).map(|it| it.maxima.len()).max().unwrap_or(0);
        for resource in 0..resources {
            let growth = limit(new, resource) - limit(old, resource);
            if growth == 0 && resource >= layout.resources() {
                continue;
            }
            let grown =
                |this: &mut Self| (*this.headroom(index, resource) as i64).checked_add(growth);
            if queue.draining || grown(self).is_none_or(|headroom| headroom < 0) {
                self.recall(index);
            }
            let Some(headroom) = grown(self) else {
                self.doubt_unless(self.is_current());
                return Err(Error::limit(format!(
                    "queue {} would be too far over its maximum",
                    queue.path
                )));
            };
            *self.headroom(index, resource) = headroom as u64;
        }
        let (state, generation) = match new {
            Some(Queue { draining: false, id, .. }) => (State::Open, id.generation),
            Some(Queue { draining: true, id, .. }) => (State::Draining, id.generation),
            None => (State::Absent, queue.id.generation + 1),
        };
        let account = self.account(index, 0);
        Status { state, generation, ..Status::of(account) }.write(account);
        Ok(())
    }

    pub(crate) fn set_tree(&mut self, tree: Arc<Tree>) {
        self.txn.set_object(TREE, Object::Tree(tree));
    }
}
