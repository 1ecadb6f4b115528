//! The ids' part in a plain order, for a schema that has one resource of them.
//!
//! The footprint has already changed the pool's count of free ids. That agrees with the sets written
//! here if the commit succeeds, since both cells were then read as of the same moment.

use std::sync::Arc;

use apportion_ranges::RangeSet;

use super::{IDS, Miss};
use crate::cluster::handle::Local;
use crate::cluster::lease::encode_ids;
use crate::cluster::object::{Object, ids_cell};
use crate::cluster::pool::{IdDemand, IdSets};
use crate::cluster::state::Core;
use crate::mcas::{Draft, Writer};
use crate::model::id::LeaseId;
use crate::model::placement::Placement;
use crate::sync::AtomicU64;

impl Core {
    /// Takes ids for `placement`, and writes them after the first `record` of its lease.
    #[inline(never)]
    pub(super) fn take_ids<'s>(
        &'s self,
        local: &mut Local,
        demand: &IdDemand,
        record: &'s [AtomicU64],
        placement: &mut Placement,
    ) -> Result<Draft<'s>, Miss> {
        let take = |sets: &mut IdSets| demand.take_from(&mut sets.free);
        let (draft, taken) = self.rewrite_ids(&mut local.writer, placement.pool.index, take)?;
        let words = &mut local.scratch.payload;
        words.clear();
        encode_ids(&taken, words);
        self.records().append(&mut local.records, record, words).map_err(|_| Miss::Declined)?;
        placement.ids = Box::new([taken]);
        Ok(draft)
    }

    #[inline(never)]
    pub(super) fn give_ids(
        &self,
        local: &mut Local,
        id: LeaseId,
        pool: u32,
    ) -> Result<Draft<'_>, Miss> {
        let words = &mut local.scratch.payload;
        words.clear();
        self.records().read(id, words).ok_or(Miss::Declined)?;
        let held: RangeSet = self.payload(words).first_ids();
        // Strays do not become free, so with any the count would be wrong.
        let give = |sets: &mut IdSets| sets.strays.is_empty().then(|| sets.release(&held));
        Ok(self.rewrite_ids(&mut local.writer, pool, give)?.0)
    }

    #[inline(always)]
    fn rewrite_ids<R>(
        &self,
        writer: &mut Writer<Object>,
        pool: u32,
        edit: impl FnOnce(&mut IdSets) -> Option<R>,
    ) -> Result<(Draft<'_>, R), Miss> {
        let cell = ids_cell(self.layout(), pool, 0);
        let (version, mut sets) = self.store.read_object(cell, |it| IdSets::clone(it.ids()));
        let result = edit(&mut sets).ok_or(Miss::Declined)?;
        let draft = writer.replace(&self.store, IDS, cell, version, Object::Ids(Arc::new(sets)));
        Ok((draft.ok_or(Miss::Declined)?, result))
    }
}
