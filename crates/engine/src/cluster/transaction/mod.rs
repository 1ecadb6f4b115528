//! A transaction in the cluster's own terms: members placed, leases ended, queues charged.
//!
//! Nothing is written until [`Transaction::commit`], which fails if any cell that it used has
//! changed. Until then its copies may be from different moments, so the arithmetic must not panic on
//! any mixture, and a refusal that rests on more than one cell must first be validated.

mod ids;
mod leases;
mod placed;
mod pools;
mod queues;
mod redefine;

pub(crate) use placed::{MemberIndex, Placed};
pub(crate) use queues::{Allowance, Denial};

use super::handle::{Local, Scratch};
use super::lease::{Entry, Name, RecordStock};
use super::live::Cluster;
use super::object::Object;
use crate::mcas::{Cell, Image, Txn};
use crate::model::limits::Full;
use crate::model::placement::Placement;

/// A transaction's buffers, which a handle keeps so that their allocations are reused.
#[derive(Default)]
pub(super) struct Notes {
    /// Differs between any two attempts, of any handle.
    serial: u64,
    /// The pools that have been copied or whose copies have changed, in order, with repeats.
    log: Vec<u32>,
    placed: Vec<Placed>,
    /// For each of `placed`.
    placements: Vec<Placement>,
    /// The pools of `placed`, as bits, if they are to be distinct.
    taken: Vec<u64>,
    /// The pools in `taken` that are not those of `placed`.
    barred: Vec<u32>,
    born: Vec<Name>,
    ended: Vec<Name>,
    /// The pools of the leases that end.
    freed: Vec<u32>,
    entries: Vec<Entry>,
}

impl Notes {
    pub(super) fn new(handle: usize) -> Self {
        Self { serial: (handle as u64) << 52, ..Self::default() }
    }
}

pub(crate) struct Transaction<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) handle: usize,
    txn: Txn<'a, Object>,
    notes: &'a mut Notes,
    stock: &'a mut RecordStock,
    is_stale: std::cell::Cell<bool>,
    is_wide: bool,
    /// The highest queue whose credit has been recalled.
    recalled: Option<u32>,
}

impl<'a> Transaction<'a> {
    #[inline]
    pub(crate) fn new(cluster: &'a Cluster, local: &'a mut Local) -> (Self, &'a mut Scratch) {
        let Local { id, writer, records: stock, scratch, edits, notes } = local;
        let txn = Txn::new(&cluster.store, writer, edits);
        let mut this = Self {
            cluster,
            handle: *id,
            txn,
            notes,
            stock,
            is_stale: false.into(),
            is_wide: false,
            recalled: None,
        };
        this.clear_notes();
        (this, scratch)
    }

    /// One for the administrator, who may change any number of cells.
    pub(crate) fn administrative(cluster: &'a Cluster, local: &'a mut Local) -> Self {
        let (mut this, _) = Self::new(cluster, local);
        this.txn.allow_long_ticket();
        this
    }

    #[inline]
    fn clear_notes(&mut self) {
        self.forget_placed();
        let Notes { serial, log, born, ended, freed, .. } = &mut *self.notes;
        *serial += 1;
        log.clear();
        ended.clear();
        freed.clear();
        born.clear();
        (self.recalled, self.is_stale) = (None, false.into());
    }

    /// Forgets everything.
    pub(crate) fn clear(&mut self) {
        self.txn.truncate(0);
        self.clear_notes();
    }

    /// As `clear`, after a lost race. It backs off, and in the end asks others to.
    pub(crate) fn restart(&mut self) {
        self.txn.restart();
        self.clear_notes();
    }

    /// Stops asking others to hold back, before work that may be slow.
    #[inline]
    pub(crate) fn withdraw_ticket(&mut self) {
        self.txn.withdraw_ticket();
    }

    pub(super) fn serial(&self) -> u64 {
        self.notes.serial
    }

    pub(super) fn log(&self) -> &[u32] {
        &self.notes.log
    }

    #[inline]
    pub(crate) fn peek(&self, cell: Cell) -> Image {
        self.txn.peek(cell)
    }

    /// Whether something that it has read is known to have changed, so that no refusal stands.
    #[inline]
    pub(crate) fn is_stale(&self) -> bool {
        self.is_stale.get()
    }

    /// As `is_stale`, and forgets it.
    pub(crate) fn take_stale(&mut self) -> bool {
        self.is_stale.take()
    }

    fn doubt_unless(&self, is_valid: bool) {
        self.is_stale.set(self.is_stale() || !is_valid);
    }

    /// Whether every cell is still as it was read, and so all were so at one instant.
    pub(crate) fn is_current(&self) -> bool {
        self.txn.are_current(|_| true)
    }

    /// Gives up everything but a recall of credit, so that the next transaction needs none.
    #[inline]
    pub(crate) fn abandon(&mut self) {
        if let Some(queue) = self.recalled {
            self.clear();
            self.recall(queue);
            // If this loses a race, the next one tries again.
            let _ = self.commit();
        }
    }

    /// Makes it all take effect, and tells the index. False means that something has changed.
    #[inline]
    pub(crate) fn commit(&mut self) -> Result<bool, Full> {
        let (records, Notes { born, ended, .. }) = (self.cluster.records(), &*self.notes);
        let is_committed = self.txn.commit(|epoch, effects| {
            effects.extend(born.iter().map(|&lease| records.birth(lease, epoch)));
            effects.extend(ended.iter().map(|lease| lease.death(epoch)));
        })?;
        if is_committed {
            self.txn.withdraw_ticket();
            if !born.is_empty() {
                self.stock.launch();
            }
            let rows = &self.cluster.store.records;
            for lease in ended {
                records.retire(self.stock, lease.row, rows.row(lease.row), self.txn.epoch());
            }
            self.notes.freed.iter().for_each(|&pool| self.cluster.raise(pool));
        }
        Ok(is_committed)
    }
}
