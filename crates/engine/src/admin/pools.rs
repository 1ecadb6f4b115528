//! Adding, changing and removing pools.

use std::sync::Arc;

use crate::cluster::lease::LeaseInfo;
use crate::cluster::object::{Object, definition_cell, ids_cell};
use crate::cluster::pool::{Definition, Room, WHOLE};
use crate::cluster::state::{Admin, Core, Transaction};
use crate::mcas::{Cell, State, Status, Stop};
use crate::model::error::{Error, ErrorKind, check_name};
use crate::model::id::PoolId;
use crate::model::limits::LAST_GENERATION;
use crate::sync::Ordering::SeqCst;

impl Core {
    pub(crate) fn add_pool(&self, definition: Definition, cordoned: bool) -> Result<PoolId, Error> {
        check_name("a pool's name", &definition.name)?;
        let admin = &mut *self.admin.lock();
        let definition = Arc::new(definition);
        if self.pool_names.lock(&definition.name).get(&definition.name).is_some() {
            return Err(Error::new(ErrorKind::Duplicate, "there is a pool of that name already"));
        }
        let place = self.vacant_place(admin)?;
        let id = self.frame.pool_id(place, self.status(Cell::pool(place)).generation);
        let state = if cordoned { State::Cordoned } else { State::Open };
        self.redefine(admin, id, &definition, state)?;
        admin.vacant.remove(&place);
        self.pool_names.lock(&definition.name).insert(&definition.name, id);
        Ok(id)
    }

    /// The lowest place that is free, made if need be. It is counted before anything commits there.
    fn vacant_place(&self, admin: &mut Admin) -> Result<u32, Error> {
        if let Some(&place) = admin.vacant.first() {
            return Ok(place);
        }
        let (place, layout) = (self.places(), self.layout());
        if place == self.max_pools {
            return Err(Error::limit(format!("this engine's `max_pools` is {place}")));
        }
        let writer = &mut self.handle().0.writer;
        writer
            .create(&self.store, Cell::pool(place), None, |slot| Room::new(layout, slot).clear())?;
        let definition =
            (definition_cell(layout, place), Object::Definition(Arc::clone(&admin.blank)));
        let ids = (0..layout.id_resources).map(|ordinal| {
            (ids_cell(layout, place, ordinal), Object::Ids(Arc::clone(&admin.no_ids)))
        });
        for (cell, value) in std::iter::once(definition).chain(ids) {
            writer.create(&self.store, cell, Some(value), |_| {})?;
        }
        // SeqCst: see `places`.
        self.places.store(u64::from(place) + 1, SeqCst);
        admin.vacant.insert(place);
        Ok(place)
    }

    /// The definition and state of a pool, which stand while the caller is the administrator.
    fn look_up(&self, _: &Admin, id: PoolId) -> Result<(Arc<Definition>, State), Error> {
        let status =
            (id.incarnation == self.frame.incarnation).then(|| self.status(Cell::pool(id.index)));
        let status = status
            .filter(|status| status.generation == id.generation)
            .ok_or_else(Error::unknown_pool)?;
        Ok((self.with_definition(id.index, Arc::clone), status.state))
    }

    pub(crate) fn change_pool(
        &self,
        id: PoolId,
        change: impl FnOnce(&mut Definition, &mut State) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let admin = &mut *self.admin.lock();
        let (mut definition, mut state) = self.look_up(admin, id)?;
        change(Arc::make_mut(&mut definition), &mut state)?;
        self.redefine(admin, id, &definition, state)
    }

    pub(crate) fn remove_pool(&self, id: PoolId) -> Result<Vec<LeaseInfo>, Error> {
        let admin = &mut *self.admin.lock();
        let (definition, _) = self.look_up(admin, id)?;
        // No lease can begin there after this, so one pass over the records finds them all.
        self.redefine(admin, id, &definition, State::Draining)?;
        let lost = self.end_leases_on(id);
        self.redefine(admin, id, &Arc::clone(&admin.blank), State::Absent)?;
        self.pool_names.lock(&definition.name).remove(&definition.name);
        if id.generation + 1 < LAST_GENERATION {
            admin.vacant.insert(id.index);
        }
        Ok(lost)
    }

    fn end_leases_on(&self, pool: PoolId) -> Vec<LeaseInfo> {
        let (mut lost, mut words) = (Vec::new(), Vec::new());
        let mut is_on_pool = |&id: &_| {
            words.clear();
            self.records().read(id, &mut words).is_some()
                && self.payload(&words).members().any(|member| member.placement.pool == pool)
        };
        let mut live = self.records().live();
        while self.status(Cell::pool(pool.index)).leases > 0
            && let Some(id) = live.find(&mut is_on_pool)
        {
            // If its holder releases it first, it was not lost.
            lost.extend(self.lease(id).filter(|_| self.release(id)));
        }
        lost
    }

    /// Gives a pool a new definition and state in one commit, and brings the hints up to date.
    fn redefine(
        &self,
        admin: &mut Admin,
        id: PoolId,
        new: &Arc<Definition>,
        state: State,
    ) -> Result<(), Error> {
        let old = self.with_definition(id.index, Arc::clone);
        let resources = 0..self.frame.schema.len();
        if let Some(at) = resources
            .clone()
            .find(|&at| !admin.censuses[at].allows(old.capacity(at), new.capacity(at)))
        {
            let name = self.frame.schema.name(self.frame.schema.at(at));
            return Err(Error::limit(format!("the cluster's total of {name} would be too large")));
        }
        for at in resources.clone() {
            admin.censuses[at].replace(old.capacity(at), new.capacity(at));
            self.ceilings[at].raise(&admin.censuses[at]);
        }
        let result = self
            .handle()
            .0
            .writer
            .transact(&self.store, |txn| self.rewrite(txn, id, &old, new, state));
        for at in resources {
            if result.is_err() {
                admin.censuses[at].replace(new.capacity(at), old.capacity(at));
            }
            self.ceilings[at].set(&admin.censuses[at]);
        }
        result?;
        self.labels.relist(id.index, &old.labels, &new.labels);
        self.index.open(id.index);
        self.announce_revision();
        Ok(())
    }

    fn rewrite<'s>(
        &'s self,
        txn: &mut Transaction<'s, '_>,
        id: PoolId,
        old: &Definition,
        new: &Arc<Definition>,
        state: State,
    ) -> Result<(), Stop<Error>> {
        let layout = self.layout();
        let room = Room::new(layout, txn.edit(Cell::pool(id.index))?);
        let generation = id.generation + u32::from(state == State::Absent);
        room.set_status(Status { state, generation, ..room.status() });
        for resource in 0..layout.scalars {
            let free = room
                .free(resource)
                .checked_add(new.scalars[resource] as i64 - old.scalars[resource] as i64);
            let overflow =
                || Stop::Abort(Error::limit("the pool would be too far over its capacity"));
            room.set_free(resource, free.ok_or_else(overflow)?);
        }
        for kind in 0..layout.device_kinds {
            let (old, new) = (old.working(kind), new.working(kind));
            room.devices(kind).add(old & !new, -i32::from(WHOLE));
            room.devices(kind).add(new & !old, WHOLE.into());
        }
        for ordinal in (0..layout.id_resources).filter(|&it| old.ids[it] != new.ids[it]) {
            let sets =
                txn.edit_object(ids_cell(layout, id.index, ordinal), Object::copy_ids).ids_mut();
            sets.resize(&old.ids[ordinal], &new.ids[ordinal]);
            room.set_free(layout.scalars + ordinal, sets.free.len() as i64);
        }
        txn.set_object(definition_cell(layout, id.index), Object::Definition(Arc::clone(new)));
        Ok(())
    }
}
