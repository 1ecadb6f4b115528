//! Taking a snapshot.
//!
//! Scanners work on one cut at a time, the one after the last that was published. Any number may
//! scan it, and the first to finish publishes it for all; so a frozen scanner holds up nobody.

use std::sync::Arc;

use crate::allocate::timings::Timings;
use crate::cluster::object::{Object, TREE, companion, companions};
use crate::cluster::pool::room_words;
use crate::cluster::queue::{Account, Usage};
use crate::cluster::state::Core;
use crate::mcas::Cell;
use crate::mcas::storage::Words;
use crate::snapshot::cut::{Column, Cut, Page};
use crate::sync::Ordering::SeqCst;
use crate::sync::tuning::PAGE;

impl Core {
    /// A cut that began after this call did.
    pub(crate) fn snapshot(&self) -> Arc<Cut> {
        let _timer = self.timings.as_ref().map(Timings::time_snapshot);
        let wanted = self.store.clock() + 1;
        let mut last = self.published.load_full();
        while last.epoch < wanted {
            let epoch = last.epoch + 1;
            self.store.begin_cut(epoch);
            if let Some(cut) = self.scan(&last, epoch) {
                self.published.compare_and_swap(&last, Arc::new(cut));
                self.store.end_cut(epoch);
            }
            last = self.published.load_full();
        }
        last
    }

    /// As `snapshot`, with the leases. While this waits every scanner includes them, or else quick
    /// scans without them would publish each cut first, and this one would starve.
    pub(crate) fn snapshot_with_leases(&self) -> Arc<Cut> {
        // SeqCst: raised before the clock is read, so that each scanner of a later cut sees it.
        self.ledger_calls.fetch_add(1, SeqCst);
        let cut = self.snapshot();
        self.ledger_calls.fetch_sub(1, SeqCst);
        cut
    }

    /// `None` means that another scanner has published the cut.
    fn scan(&self, last: &Cut, epoch: u64) -> Option<Cut> {
        let places = self.places() as usize;
        let mut pages = Vec::with_capacity(places.div_ceil(PAGE));
        for first in (0..places).step_by(PAGE) {
            let (pools, old) =
                (first as u32..places.min(first + PAGE) as u32, last.pages.get(first / PAGE));
            let is_unchanged = |page: &&Arc<Page>| {
                let versions = &page.rooms.versions;
                versions.len() == pools.len()
                    && self.store.next_changed_pool(pools.start, versions, pools.start).is_none()
            };
            pages.push(match old.filter(is_unchanged) {
                Some(page) => Arc::clone(page),
                None => Arc::new(self.scan_page(pools, old.map(|page| &**page), epoch)?),
            });
        }

        let tree = Arc::clone(self.store.object_at(TREE, epoch)?.1.tree());
        let mut usage = vec![Usage::none(self.frame.schema.len()); tree.places.len()];
        for queue in tree.queues() {
            let read = |slot: &[_]| Account(slot).usage(queue);
            usage[queue.id.index()] =
                self.store.read_at(Cell::queue(queue.id.index), epoch, read)?.1;
        }
        Usage::sum_subtrees(&tree, &mut usage);

        // Reading the pools has finished every commit from before the cut, effects included.
        let leases = match self.ledger_calls.load(SeqCst) {
            0 => None,
            _ => Some(self.records().scan(epoch)?),
        };
        Some(Cut { frame: self.frame.clone(), epoch, pages, tree, usage, leases })
    }

    fn scan_page(
        &self,
        pools: std::ops::Range<u32>,
        old: Option<&Page>,
        epoch: u64,
    ) -> Option<Page> {
        let (layout, width) = (self.layout(), room_words(self.layout()));
        let mut rooms = old.map_or_else(Column::default, |page| page.rooms.clone());
        rooms.resize(pools.len(), width);
        let mut from = pools.start;
        let mut objects: smallvec::SmallVec<_> = match old {
            Some(page) => page.objects.clone(),
            None => (0..companions(layout)).map(|_| Arc::default()).collect(),
        };
        while let Some(pool) = self.store.next_changed_pool(pools.start, &rooms.versions, from) {
            let at = (pool - pools.start) as usize;
            let words = &mut rooms.values[at * width..][..width];
            let copy = |slot: &[_]| {
                words.iter_mut().enumerate().for_each(|(at, word)| *word = slot.at(at))
            };
            rooms.versions[at] = self.store.read_at(Cell::pool(pool), epoch, copy)?.0;
            for (which, column) in objects.iter_mut().enumerate() {
                self.scan_object(companion(layout, pool, which), column, at, epoch)?;
            }
            from = pool + 1;
        }
        Some(Page { rooms, objects })
    }

    fn scan_object(
        &self,
        cell: Cell,
        column: &mut Arc<Column<Object>>,
        at: usize,
        epoch: u64,
    ) -> Option<()> {
        if column.versions.get(at) != Some(&self.store.version(cell)) {
            let (version, value) = self.store.object_at(cell, epoch)?;
            Arc::make_mut(column).set(at, version, value);
        }
        Some(())
    }
}
