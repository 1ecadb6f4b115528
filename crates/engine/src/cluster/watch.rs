//! A reader's memory of the pools, for finding the ones that have changed.

use std::fmt;

use super::live::Cluster;
use super::pool::PoolView;
use super::transaction::Transaction;
use crate::mcas::dirty::{FANOUT, Seen, branches};
use crate::mcas::{Cell, Version};
use crate::model::bits::ones;

/// Remembers each pool as it was last reported, for [`Engine::changed`](crate::Engine::changed) and
/// [`Search::changed`](crate::Search::changed). A new one has seen nothing.
///
/// It serves one engine at a time. Used with another, it first reports every pool as gone.
#[derive(Clone, Default)]
pub struct Watch {
    incarnation: u32,
    /// By pool: its version, and its generation if it was there.
    pools: Vec<(Version, Option<u32>)>,
    leaves: Vec<Seen>,
    branches: Vec<Seen>,
    /// The transaction whose private copies were last shown, and how much of its log.
    log: Option<(u64, usize)>,
    /// The pools that were shown from those copies.
    uncommitted: Vec<u32>,
}

/// One call's means of showing a pool.
struct Reporter<'a, V> {
    cluster: &'a Cluster,
    txn: Option<&'a Transaction<'a>>,
    visit: V,
}

impl Watch {
    /// A watch that has seen nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Shows `visit` each pool that is not as it last saw it, as `txn` has the pool if it does.
    ///
    /// What it has seen is noted only after the visits, so that a panic in one loses no change.
    pub(crate) fn update(
        &mut self,
        cluster: &Cluster,
        txn: Option<&Transaction<'_>>,
        mut visit: impl FnMut(usize, Option<PoolView<'_>>),
    ) {
        if self.incarnation != cluster.frame.incarnation {
            (0..self.pools.len()).for_each(|pool| visit(pool, None));
            *self = Self { incarnation: cluster.frame.incarnation, ..Self::default() };
        }
        let reporter = &mut Reporter { cluster, txn, visit };
        if self.log.map(|(serial, _)| serial) != txn.map(Transaction::serial) {
            while let Some(&pool) = self.uncommitted.last() {
                let rest = self.uncommitted.len() - 1;
                self.report(pool, reporter);
                self.uncommitted.truncate(rest);
            }
            self.log = txn.map(|txn| (txn.serial(), 0));
        }
        self.follow_marks(reporter);
        if let Some((txn, (serial, shown))) = txn.zip(self.log) {
            for &pool in &txn.log()[shown..] {
                self.uncommitted.push(pool);
                self.report(pool, reporter);
            }
            self.log = Some((serial, txn.log().len()));
        }
    }

    fn follow_marks(
        &mut self,
        reporter: &mut Reporter<'_, impl FnMut(usize, Option<PoolView<'_>>)>,
    ) {
        let (cluster, marks) = (reporter.cluster, &reporter.cluster.store.dirty);
        self.branches.resize(branches(cluster.places()), Seen::default());
        self.leaves.resize(self.branches.len() * FANOUT, Seen::default());
        for branch in 0..self.branches.len() {
            let (leaves, seen) = marks.take_branch(branch, self.branches[branch]);
            for leaf in ones(leaves).map(|child| branch * FANOUT + child) {
                let (pools, seen) = marks.take_leaf(leaf, self.leaves[leaf]);
                let (places, pools) =
                    (cluster.places(), ones(pools).map(|it| (leaf * FANOUT + it) as u32));
                for pool in pools.take_while(|&pool| pool < places) {
                    let known = self.pools.get(pool as usize);
                    if !known
                        .is_some_and(|&(version, _)| cluster.store.is_at(Cell::pool(pool), version))
                    {
                        self.report(pool, reporter);
                    }
                }
                self.leaves[leaf] = seen;
            }
            self.branches[branch] = seen;
        }
    }

    fn report(
        &mut self,
        pool: u32,
        reporter: &mut Reporter<'_, impl FnMut(usize, Option<PoolView<'_>>)>,
    ) {
        let (Reporter { cluster, txn, visit }, index) = (reporter, pool as usize);
        if self.pools.len() <= index {
            self.pools.resize(index + 1, (Version::NEVER_SEEN, None));
        }
        let before = self.pools[index].1;
        self.pools[index] = cluster.view(pool, *txn, |view| {
            let generation = view.map(|view| view.id().generation);
            if before.zip(generation).is_some_and(|(before, now)| before != now) {
                visit(index, None);
            }
            visit(index, view);
            generation
        });
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("pools", &self.pools.len()).finish()
    }
}
