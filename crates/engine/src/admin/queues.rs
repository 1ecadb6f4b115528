//! Changing the tree of queues, with the accounts that the change affects, in one commit.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::transact;
use crate::cluster::Cluster;
use crate::cluster::queue::{Accounts, Maxima, Queue, Tree, ancestry};
use crate::model::error::Error;
use crate::model::id::QueueId;
use crate::model::limits::{LAST_GENERATION, MAX_QUEUES};

/// Each change pays for a look at this many draining queues, to see if their leases have ended.
const SWEEP_RATE: usize = 64;

/// The administrator's notes on the queues, by index.
#[derive(Default)]
pub(super) struct Queues {
    /// The places whose cells exist.
    places: u32,
    vacant: BTreeSet<u32>,
    draining: BTreeSet<u32>,
    sweep_budget: usize,
}

/// The tree as it is to be.
pub(crate) struct QueueDraft<'a> {
    cluster: &'a Cluster,
    queues: &'a mut Queues,
    tree: Tree,
    touched: BTreeSet<u32>,
}

impl QueueDraft<'_> {
    /// Sets a queue's maxima, and adds its missing ancestors without any.
    pub(crate) fn set(
        &mut self,
        path: &str,
        maxima: Maxima,
        is_managed: bool,
    ) -> Result<QueueId, Error> {
        let mut last: Option<QueueId> = None;
        for step in ancestry(path)? {
            let (is_ancestor, old) = (step.len() < path.len(), self.tree.find(step));
            last = Some(match old.map(|queue| (queue.id, queue.draining)) {
                Some((id, false)) if is_ancestor => id,
                old => {
                    let id =
                        old.map_or_else(|| self.queues.new_id(self.cluster), |(id, _)| Ok(id))?;
                    let maxima = if is_ancestor {
                        vec![None; maxima.len()].into()
                    } else {
                        Arc::clone(&maxima)
                    };
                    self.put(Queue {
                        id,
                        path: step.into(),
                        parent: last.map(|it| it.index),
                        maxima,
                        is_managed: is_managed && !is_ancestor,
                        draining: false,
                    });
                    id
                }
            });
        }
        Ok(last.expect("a path has a part"))
    }

    /// Drains a queue and its descendants.
    pub(crate) fn remove(&mut self, path: &str) -> Result<(), Error> {
        let tree = self.tree.clone();
        let queue =
            tree.find(path).filter(|it| !it.draining).ok_or_else(|| Error::unknown_queue(path))?;
        self.drain(tree.subtree(queue));
        Ok(())
    }

    pub(crate) fn remove_all(&mut self) {
        self.drain(self.tree.clone().queues());
    }

    fn drain<'q>(&mut self, queues: impl Iterator<Item = &'q Queue>) {
        queues
            .filter(|it| !it.draining)
            .for_each(|queue| self.put(Queue { draining: true, ..queue.clone() }));
    }

    fn put(&mut self, queue: Queue) {
        self.touched.insert(queue.id.index);
        self.tree.insert(queue);
    }
}

impl Queues {
    pub(super) fn change<R>(
        &mut self,
        cluster: &Cluster,
        change: impl FnOnce(&mut QueueDraft<'_>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let old = cluster.tree();
        let mut draft =
            QueueDraft { cluster, queues: self, tree: Tree::clone(&old), touched: BTreeSet::new() };
        let result = change(&mut draft);
        let (new, mut touched) = (Arc::new(draft.tree), draft.touched);
        touched.retain(|&index| old.at(index) != new.at(index));
        let added = || touched.iter().filter(|&&index| old.at(index).is_none());
        added().filter_map(|&index| new.at(index)).for_each(|queue| cluster.accounts.link(queue));
        let committed =
            result.and_then(|result| commit(cluster, &old, &new, &touched).map(|()| result));
        let result = committed.inspect_err(|_| self.vacant.extend(added()))?;

        for queue in touched.iter().filter_map(|&index| new.at(index)) {
            let _ = if queue.draining {
                self.draining.insert(queue.id.index)
            } else {
                self.draining.remove(&queue.id.index)
            };
        }
        self.sweep(cluster, &new, touched);
        Ok(result)
    }

    fn new_id(&mut self, cluster: &Cluster) -> Result<QueueId, Error> {
        if self.vacant.is_empty() && (self.places as usize) < MAX_QUEUES {
            Accounts::cells(cluster.layout(), self.places)
                .for_each(|cell| cluster.store.create(cell));
            self.vacant.insert(self.places);
            self.places += 1;
        }
        let index = self
            .vacant
            .pop_first()
            .ok_or_else(|| Error::limit(format!("an engine has at most {MAX_QUEUES} queues")))?;
        Ok(cluster.frame.queue_id(index, cluster.queue_status(index).generation))
    }

    /// Frees the places of draining queues that have no leases, and so can never have another.
    /// Nobody can tell, since snapshots leave such queues out.
    fn sweep(&mut self, cluster: &Cluster, old: &Tree, mut candidates: BTreeSet<u32>) {
        self.sweep_budget += SWEEP_RATE;
        if self.sweep_budget >= self.draining.len() {
            (candidates, self.sweep_budget) = (self.draining.clone(), 0);
        }
        let (mut new, mut gone) = (old.clone(), BTreeSet::new());
        for queue in candidates.iter().filter_map(|&index| old.at(index)) {
            if queue.draining
                && !gone.contains(&queue.id.index)
                && cluster.queue_status(queue.id.index).leases == 0
            {
                old.subtree(queue)
                    .filter(|it| gone.insert(it.id.index))
                    .for_each(|it| new.remove(it));
            }
        }
        if !gone.is_empty() && commit(cluster, old, &new.into(), &gone).is_ok() {
            for index in gone {
                self.draining.remove(&index);
                self.vacant.extend(
                    (cluster.queue_status(index).generation < LAST_GENERATION).then_some(index),
                );
            }
        }
    }
}

fn commit(
    cluster: &Cluster,
    old: &Tree,
    new: &Arc<Tree>,
    touched: &BTreeSet<u32>,
) -> Result<(), Error> {
    let changes: Vec<_> = touched.iter().map(|&index| (old.at(index), new.at(index))).collect();
    transact(cluster, |txn| {
        txn.set_tree(Arc::clone(new));
        changes.iter().try_for_each(|&(old, new)| txn.redefine_queue(old, new)).map(Some)
    })
}
