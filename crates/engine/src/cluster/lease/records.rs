//! The records that leases live in, from birth to reuse.
//!
//! A record is a link, a word, a name, an epoch of birth, and room for the payload of a plain
//! lease. A longer payload goes on in more records, chained by their links. The word is the lease's
//! name while it is live, its epoch of death afterwards, and a pending form of its name before.
//! Names are never repeated, so a late helper's effect finds nothing to swap.
//!
//! A scan as of a cut lists the records born before it that are live or died since. To keep those
//! readable, one that dies during an unpublished cut waits in its releaser's *limbo*.

use std::collections::BTreeSet;

use super::payload::{Head, member_words};
use crate::cluster::object::Object;
use crate::mcas::storage::{Link, NO_ROW, Spares, Words, WordsMut};
use crate::mcas::{Cell, Entry, LEASE_WORD, Space, Store};
use crate::model::id::LeaseId;
use crate::model::layout::Layout;
use crate::model::limits::{Full, low_bits};
use crate::sync::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::sync::{AtomicU64, fence};

const NAME: usize = LEASE_WORD + 1;
const BORN: usize = NAME + 1;
const PAYLOAD: usize = BORN + 1;

/// A name is `LIVE | generation:30 | incarnation:32`.
const LIVE: u64 = 1 << 63;
const PENDING: u64 = 1 << 62;
const LAST_GENERATION: u32 = low_bits(30) as u32;

pub(crate) fn record_words(layout: &Layout) -> usize {
    PAYLOAD + member_words(layout)
}

#[inline]
fn name_of(id: LeaseId) -> Option<u64> {
    let name = LIVE | u64::from(id.generation) << 32 | u64::from(id.incarnation);
    (id.generation <= LAST_GENERATION).then_some(name)
}

#[inline]
fn id_of(record: u32, name: u64) -> LeaseId {
    LeaseId { record, generation: (name >> 32) as u32 & LAST_GENERATION, incarnation: name as u32 }
}

/// The records that one handle keeps.
#[derive(Default)]
pub(crate) struct RecordStock {
    spares: Spares,
    /// A chain that was written for a commit which has not succeeded.
    staged: Option<u32>,
    limbo: Vec<u32>,
    limbo_cut: u64,
}

impl RecordStock {
    /// The staged records are a live lease now.
    #[inline]
    pub(crate) fn launch(&mut self) {
        self.staged = None;
    }
}

/// The ids and payloads of the leases as of one cut.
#[derive(Default)]
pub(crate) struct LeaseTable {
    /// Each with the start of its payload.
    pub(crate) leases: Vec<(LeaseId, usize)>,
    pub(crate) words: Vec<u64>,
}

#[derive(Clone, Copy)]
pub(crate) struct Records<'a>(pub(crate) &'a Store<Object>);

impl<'a> Records<'a> {
    /// Takes a record for a lease that the open commit is to begin, and gives its future id.
    #[inline(always)]
    pub(crate) fn stage(
        self,
        stock: &mut RecordStock,
        incarnation: u32,
    ) -> Result<(LeaseId, &'a [AtomicU64]), Full> {
        if stock.staged.is_some() || !stock.limbo.is_empty() {
            self.tidy(stock);
        }
        loop {
            let index = self.0.records.take(&mut stock.spares)?;
            let record = self.0.records.row(index);
            let generation = id_of(index, record.at(NAME)).generation + 1;
            // A record that has used up its generations is dropped for good.
            if generation <= LAST_GENERATION {
                record[0].set_next(NO_ROW);
                stock.staged = Some(index);
                return Ok((LeaseId { record: index, generation, incarnation }, record));
            }
        }
    }

    /// Takes the records of restored leases, in an engine that nobody else has yet.
    pub(crate) fn reserve(self, ids: impl Iterator<Item = LeaseId>) -> Result<(), Full> {
        let records: Option<BTreeSet<u32>> = ids.map(|id| name_of(id).map(|_| id.record)).collect();
        self.0.records.take_exactly(&records.ok_or(Full)?)
    }

    /// As `stage`, for a record that was reserved.
    pub(crate) fn reserved(self, id: LeaseId) -> &'a [AtomicU64] {
        let record = self.0.records.row(id.record);
        record[0].set_next(NO_ROW);
        record
    }

    /// The room for a payload in one record.
    #[inline]
    pub(crate) fn payload(record: &[AtomicU64]) -> &[AtomicU64] {
        &record[PAYLOAD..]
    }

    /// Writes a payload of any length, from `record` on.
    #[inline]
    pub(crate) fn write(
        self,
        stock: &mut RecordStock,
        record: &'a [AtomicU64],
        words: &[u64],
    ) -> Result<(), Full> {
        let (first, rest) = words.split_at(Self::payload(record).len());
        Self::payload(record).iter().zip(first).for_each(|(to, &word)| to.store(word, Relaxed));
        self.append(stock, record, rest)
    }

    /// Chains more of a payload to its first `record`.
    #[inline]
    pub(crate) fn append(
        self,
        stock: &mut RecordStock,
        mut record: &'a [AtomicU64],
        words: &[u64],
    ) -> Result<(), Full> {
        for part in words.chunks(Self::payload(record).len()) {
            let next = self.0.records.take(&mut stock.spares)?;
            record[0].set_next(next);
            record = self.0.records.row(next);
            record[0].set_next(NO_ROW);
            Self::payload(record).iter().zip(part).for_each(|(to, &word)| to.store(word, Relaxed));
        }
        Ok(())
    }

    /// Readies a written record to be born at `epoch`, and gives the effect that does it.
    #[inline(always)]
    pub(crate) fn birth(id: LeaseId, record: &[AtomicU64], epoch: u64) -> Entry {
        let name = name_of(id).expect("staged and reserved generations are in range");
        record.put(NAME, name);
        // Never lower: a scanner that saw the last tenant live must not then take it for one born
        // before the cut, just because we read the clock long ago.
        record.put(BORN, epoch.max(record.at(BORN)));
        // Release: a scanner that sees this is past the last tenant altogether.
        record[LEASE_WORD].store(name ^ LIVE | PENDING, Release);
        Entry { cell: Cell::new(Space::Lease, id.record), old: name ^ LIVE | PENDING, new: name }
    }

    /// The effect that ends a lease, which has been seen live, at `epoch`.
    #[inline]
    pub(crate) fn death(id: LeaseId, epoch: u64) -> Entry {
        let name = name_of(id).expect("the lease was live");
        Entry { cell: Cell::new(Space::Lease, id.record), old: name, new: epoch }
    }

    /// Recycles the records of a lease that this handle ended at `epoch`, of which `record` is the first.
    #[inline(always)]
    pub(crate) fn retire(
        self,
        stock: &mut RecordStock,
        index: u32,
        record: &[AtomicU64],
        epoch: u64,
    ) {
        if !stock.limbo.is_empty() {
            self.tidy(stock);
        }
        if !self.0.is_published(epoch) && record.at(BORN) < epoch {
            stock.limbo.push(index);
            stock.limbo_cut = epoch;
        } else if record[0].next() == NO_ROW {
            self.0.records.give(&mut stock.spares, index);
        } else {
            self.free(stock, index);
        }
    }

    /// Recycles what a failed commit staged, and the limbo if its cut is over.
    #[inline(never)]
    fn tidy(self, stock: &mut RecordStock) {
        if let Some(abandoned) = stock.staged.take() {
            self.free(stock, abandoned);
        }
        if !stock.limbo.is_empty() && self.0.is_published(stock.limbo_cut) {
            // Release: a late scanner who sees these rewritten also sees their cut published.
            fence(Release);
            while let Some(head) = stock.limbo.pop() {
                self.free(stock, head);
            }
        }
    }

    #[inline(never)]
    fn free(self, stock: &mut RecordStock, mut index: u32) {
        while index != NO_ROW {
            let next = self.0.records.row(index)[0].next();
            self.0.records.give(&mut stock.spares, index);
            index = next;
        }
    }

    /// The lease's word, if it says that the lease is live. That is the last word only for a caller
    /// that has read one of the lease's pools first, since a release may be in progress there.
    #[inline]
    pub(crate) fn live_word(self, id: LeaseId) -> Option<&'a AtomicU64> {
        let word = &self.0.records.get(id.record)?[LEASE_WORD];
        Self::says_live(word, id).then_some(word)
    }

    #[inline]
    pub(crate) fn says_live(word: &AtomicU64, id: LeaseId) -> bool {
        // Acquire: whoever has read part of a later tenant's payload sees this one dead.
        fence(Acquire);
        Some(word.load(SeqCst)) == name_of(id)
    }

    /// The first record and the head of a lease that `live_word` would find.
    #[inline(always)]
    pub(crate) fn head(self, id: LeaseId) -> Option<(&'a [AtomicU64], Head)> {
        let record = self.0.records.get(id.record)?;
        let head = Self::says_live(&record[LEASE_WORD], id).then(|| Head(record.at(PAYLOAD)))?;
        Self::says_live(&record[LEASE_WORD], id).then_some((record, head))
    }

    /// Whether the lease is live at some instant during the call.
    pub(crate) fn is_live(self, id: LeaseId) -> bool {
        self.head(id).is_some_and(|(record, head)| {
            self.0.version(Cell::pool(head.pool()));
            Self::says_live(&record[LEASE_WORD], id)
        })
    }

    /// Appends the payload of a live lease to `out`, and returns its word as `live_word` does.
    #[inline]
    pub(crate) fn read(self, id: LeaseId, out: &mut Vec<u64>) -> Option<&'a AtomicU64> {
        let word = self.live_word(id)?;
        self.copy_chain(id.record, out, || Self::says_live(word, id)).then_some(word)
    }

    /// Follows no link until `is_valid` has vouched for it, since a recycled chain may be a loop.
    #[inline]
    fn copy_chain(self, mut index: u32, out: &mut Vec<u64>, is_valid: impl Fn() -> bool) -> bool {
        while index != NO_ROW {
            let record = self.0.records.row(index);
            out.extend(Self::payload(record).iter().map(|word| word.load(Relaxed)));
            index = record[0].next();
            if !is_valid() {
                return false;
            }
        }
        true
    }

    /// The leases that seem live, as the scan passes each.
    pub(crate) fn live(self) -> impl Iterator<Item = LeaseId> + 'a {
        let words =
            self.0.records.rows().map(|(index, record)| (index, record[LEASE_WORD].load(SeqCst)));
        words.filter(|(_, word)| word & LIVE != 0).map(|(index, name)| id_of(index, name))
    }

    /// The leases as of `cut`, for a caller that has read every pool since the cut began. `None`
    /// means that another thread has published the cut.
    pub(crate) fn scan(self, cut: u64) -> Option<LeaseTable> {
        let is_valid = || {
            // Acquire: whoever has read part of a recycled record sees the cut published.
            fence(Acquire);
            !self.0.is_published(cut)
        };
        let mut table = LeaseTable::default();
        for (index, record) in self.0.records.rows() {
            let word = record[LEASE_WORD].load(SeqCst);
            if word & PENDING == 0 && word >= cut && record.at(BORN) < cut {
                table.leases.push((id_of(index, record.at(NAME)), table.words.len()));
                if !self.copy_chain(index, &mut table.words, is_valid) {
                    return None;
                }
            }
        }
        Some(table)
    }
}
