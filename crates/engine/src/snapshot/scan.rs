//! Taking a snapshot.
//!
//! Scanners work on one cut at a time, the one after the last that was published. Any number may
//! scan it, and the first to finish publishes it for all; so a frozen scanner holds up nobody.

use std::sync::Arc;

use super::cut::{Branch, Cut, Leaf, Node};
use super::ledger::Ledger;
use super::view::Snapshot;
use crate::cluster::Cluster;
use crate::cluster::object::{Object, TREE, details_cell};
use crate::cluster::pool::copy_pool;
use crate::cluster::queue::Usage;
use crate::cluster::status::{State, Status};
use crate::mcas::dirty::{FANOUT, Seen, branches};
use crate::mcas::{Cell, Image, Version};
use crate::model::bits::ones;
use crate::sync::Ordering::SeqCst;
use crate::sync::{ArcSwap, AtomicU64};

pub(crate) struct Snapshots {
    published: ArcSwap<Cut>,
    /// Callers who are waiting for a snapshot with leases. `SeqCst`: it is raised before the clock
    /// is read, so each scanner of a later cut sees it.
    ledger_calls: AtomicU64,
}

impl Snapshots {
    pub(crate) fn new(cluster: &Cluster) -> Self {
        Self {
            published: ArcSwap::from_pointee(Cut::empty(cluster.frame.clone())),
            ledger_calls: AtomicU64::new(0),
        }
    }

    pub(crate) fn last(&self) -> Snapshot {
        Snapshot(self.published.load_full())
    }

    /// A cut that began after this call did.
    pub(crate) fn take(&self, cluster: &Cluster) -> Snapshot {
        let wanted = cluster.store.clock() + 1;
        let mut last = self.published.load_full();
        while last.epoch < wanted {
            let epoch = last.epoch + 1;
            cluster.store.begin_cut(epoch);
            let with_leases = self.ledger_calls.load(SeqCst) > 0;
            if let Some(cut) =
                (Scanner { cluster, epoch, lines: Vec::new() }).scan(&last, with_leases)
            {
                self.published.compare_and_swap(&last, Arc::new(cut));
                cluster.store.end_cut(epoch);
            }
            last = self.published.load_full();
        }
        Snapshot(last)
    }

    /// As `take`, with the leases. While this waits every scanner includes them, or else quick scans
    /// without them would publish each cut first, and this one would starve.
    pub(crate) fn take_ledger(&self, cluster: &Cluster) -> Ledger {
        self.ledger_calls.fetch_add(1, SeqCst);
        let snapshot = self.take(cluster);
        self.ledger_calls.fetch_sub(1, SeqCst);
        Ledger::new(snapshot)
    }
}

/// Its methods give `None` if another scanner has published the cut.
struct Scanner<'a> {
    cluster: &'a Cluster,
    epoch: u64,
    lines: Vec<Image>,
}

impl Scanner<'_> {
    fn read(&self, cell: Cell) -> Image {
        self.cluster.store.read_at(cell, self.epoch).1
    }

    fn scan(&mut self, last: &Cut, with_leases: bool) -> Option<Cut> {
        let (cluster, epoch, places) = (self.cluster, self.epoch, self.cluster.places());
        let mut all = last.branches.clone();
        all.resize(branches(places), Node::default());
        all.iter_mut()
            .enumerate()
            .try_for_each(|(number, branch)| self.update_branch(number, branch))?;

        let tree = Arc::clone(cluster.store.object_at(&self.read(TREE), epoch)?.tree());
        let frame = cluster.frame_before(epoch).clone();
        let added = |name: &Image| match cluster.store.object_at(name, epoch)? {
            Object::Headroom(headroom) => Some(headroom),
            _ => None,
        };
        let usage = Usage::of_queues(&frame, &tree, |cell| self.read(cell), added)?;
        // Reading the pools has finished every commit from before the cut, effects included.
        let leases = if with_leases { Some(cluster.records().scan(epoch)?) } else { None };
        Some(Cut { frame, epoch, places, branches: all, tree, usage, leases })
    }

    fn update_branch(&mut self, number: usize, (seen, branch): &mut Node<Branch>) -> Option<()> {
        let leaves;
        (leaves, *seen) = self.cluster.store.dirty.take_branch(number, *seen);
        if leaves != 0 {
            let branch = Arc::make_mut(branch.get_or_insert_default());
            for child in ones(leaves) {
                self.update_leaf(number * FANOUT + child, &mut branch[child])?;
                if branch[child].0 == Seen::default() {
                    *seen = Seen::default();
                }
            }
        }
        Some(())
    }

    fn update_leaf(&mut self, number: usize, (seen, leaf): &mut Node<Leaf>) -> Option<()> {
        let (store, pools) =
            (&self.cluster.store, self.cluster.store.dirty.take_leaf(number, *seen));
        let places = self.cluster.places();
        *seen = pools.1;
        for (at, pool) in ones(pools.0)
            .map(|at| (at, (number * FANOUT + at) as u32))
            .take_while(|it| it.1 < places)
        {
            if leaf.as_ref().is_some_and(|leaf| store.is_at(Cell::pool(pool), leaf.versions[at])) {
                continue;
            }
            // A pool that has changed since the cut began has lost its mark, so the next scan must look.
            if self.copy(pool, Arc::make_mut(leaf.get_or_insert_default()), at)?
                == Version::NEVER_SEEN
            {
                *seen = Seen::default();
            }
        }
        Some(())
    }

    fn copy(&mut self, pool: u32, leaf: &mut Leaf, at: usize) -> Option<Version> {
        let (store, epoch) = (&self.cluster.store, self.epoch);
        let (version, main) = store.read_at(Cell::pool(pool), epoch);
        self.lines.clear();
        if Status::of(&main).state == State::Absent {
            leaf.set_details(at, None);
        } else {
            let read = |cell| store.read_at(cell, epoch).1;
            copy_pool(self.cluster.layout(), pool, main, read, |line| self.lines.push(line));
            let name = read(details_cell(pool));
            if leaf.details_header(at) != Some(name.header) {
                let Object::Details(details) = store.object_at(&name, epoch)? else { return None };
                leaf.set_details(at, Some((name.header, details)));
            }
        }
        leaf.set_lines(at, &self.lines);
        leaf.versions[at] = version;
        Some(version)
    }
}
