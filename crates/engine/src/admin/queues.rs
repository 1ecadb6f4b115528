//! Changing the tree of queues, with the accounts that the change affects, in one commit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::cluster::object::{Object, TREE};
use crate::cluster::queue::{Account, Maxima, Queue, Tree, Usage, ancestry};
use crate::cluster::state::{Admin, Core, Transaction};
use crate::mcas::{Cell, State, Status, Stop};
use crate::model::error::Error;
use crate::model::id::QueueId;
use crate::model::limits::{LAST_GENERATION, MAX_QUEUES};

/// The queues that there are to be, by path. `None` is one that is to drain.
pub(crate) struct Wanted {
    queues: BTreeMap<Arc<str>, Option<Maxima>>,
    unlimited: Maxima,
}

impl Wanted {
    /// Sets a queue's maxima, and adds its missing ancestors without any.
    pub(crate) fn set(&mut self, path: &str, maxima: Maxima) -> Result<(), Error> {
        for ancestor in ancestry(path)? {
            self.queues
                .entry(ancestor.into())
                .or_default()
                .get_or_insert_with(|| Arc::clone(&self.unlimited));
        }
        self.queues.insert(path.into(), Some(maxima));
        Ok(())
    }

    /// Drains a queue and its descendants.
    pub(crate) fn remove(&mut self, path: &str) -> Result<(), Error> {
        self.queues
            .get_mut(path)
            .and_then(Option::take)
            .ok_or_else(|| Error::unknown_queue(path))?;
        let is_below =
            |other: &str| other.strip_prefix(path).is_some_and(|rest| rest.starts_with('.'));
        self.queues
            .iter_mut()
            .filter(|(other, _)| is_below(other))
            .for_each(|(_, maxima)| *maxima = None);
        Ok(())
    }

    pub(crate) fn remove_all(&mut self) {
        self.queues.values_mut().for_each(|maxima| *maxima = None);
    }
}

impl Core {
    /// Applies `change` to the queues, and returns the tree that results.
    pub(crate) fn change_queues(
        &self,
        change: impl FnOnce(&mut Wanted) -> Result<(), Error>,
    ) -> Result<Arc<Tree>, Error> {
        let admin = &mut *self.admin.lock();
        let old = self.tree();
        let as_wanted = |queue: &Queue| {
            (Arc::clone(&queue.path), (!queue.draining).then(|| Arc::clone(&queue.maxima)))
        };
        let unlimited = vec![None; self.frame.schema.len()].into();
        let mut wanted = Wanted { queues: old.queues().map(as_wanted).collect(), unlimited };
        change(&mut wanted)?;
        let new = self.plant(admin, &old, wanted)?;
        let tree = self
            .handle()
            .0
            .writer
            .transact(&self.store, |txn| rewrite(txn, &old, &new, self.frame.schema.len()))?;
        self.announce_revision();
        Ok(tree)
    }

    /// The tree that `wanted` describes, with a cell for each new queue.
    fn plant(&self, admin: &mut Admin, old: &Tree, wanted: Wanted) -> Result<Tree, Error> {
        let mut tree = old.clone();
        let mut vacant = (0..MAX_QUEUES as u32).filter(|&index| old.at(index).is_none());
        for (path, maxima) in wanted.queues {
            let draining = maxima.is_none();
            let queue = match (old.find(&path), maxima) {
                (Some(queue), maxima) => Queue {
                    maxima: maxima.unwrap_or_else(|| Arc::clone(&queue.maxima)),
                    draining,
                    ..queue.clone()
                },
                (None, Some(maxima)) => {
                    let parent = path
                        .rsplit_once('.')
                        .and_then(|(parent, _)| tree.paths.get(parent).copied());
                    Queue {
                        id: self.new_queue_id(admin, &mut vacant)?,
                        path,
                        parent,
                        maxima,
                        draining,
                    }
                }
                (None, None) => continue,
            };
            tree.insert(queue);
        }
        Ok(tree)
    }

    fn new_queue_id(
        &self,
        admin: &mut Admin,
        vacant: impl Iterator<Item = u32>,
    ) -> Result<QueueId, Error> {
        for index in vacant {
            if index == admin.queue_cells {
                self.handle().0.writer.create(&self.store, Cell::queue(index), None, |_| {})?;
                admin.queue_cells += 1;
            }
            let generation = self.status(Cell::queue(index)).generation;
            if generation < LAST_GENERATION {
                return Ok(QueueId { index, generation, incarnation: self.frame.incarnation });
            }
        }
        Err(Error::limit(format!("an engine has at most {MAX_QUEUES} queues")))
    }
}

fn rewrite(
    txn: &mut Transaction<'_, '_>,
    old: &Tree,
    new: &Tree,
    resources: usize,
) -> Result<Arc<Tree>, Stop<Error>> {
    // When a queue gains or loses its cap, its account comes to cover other leases, and those below
    // it to charge other accounts. That is rare, so then all are simply worked out afresh.
    let reshaped =
        old.queues().any(|was| new.get(was.id).is_some_and(|is| is.is_capped() != was.is_capped()));
    let touched: Vec<&Queue> = new
        .queues()
        .filter(|&queue| reshaped || queue.draining || old.get(queue.id) != Some(queue))
        .collect();

    let mut usage = vec![Usage::none(resources); new.places.len()];
    for was in touched.iter().filter_map(|queue| old.get(queue.id)) {
        usage[was.id.index()] = Account(txn.edit(Cell::queue(was.id.index))?).usage(was);
    }
    if reshaped {
        Usage::sum_subtrees(old, &mut usage);
        Usage::split_subtrees(new, &mut usage);
    }

    let (mut tree, mut parents) = (new.clone(), BTreeSet::new());
    for queue in touched.into_iter().rev() {
        let (id, usage) = (queue.id, &usage[queue.id.index()]);
        let (state, generation) = match queue.draining {
            false => (State::Open, id.generation),
            true if usage.leases > 0 || parents.contains(&id.index) => {
                (State::Draining, id.generation)
            }
            true => (State::Absent, id.generation + 1),
        };
        match state {
            State::Absent => tree.remove(queue),
            _ => parents.extend(queue.parent),
        }
        let status = Status { state, generation, leases: usage.leases };
        if Account(txn.edit(Cell::queue(id.index))?)
            .rewrite(new, queue, status, &usage.units)
            .is_none()
        {
            let settled = txn.cells().all(|cell| txn.is_current(cell));
            let overflow =
                Error::limit(format!("queue {} would be too far over its maximum", queue.path));
            return Err(if settled { Stop::Abort(overflow) } else { Stop::Retry });
        }
    }
    let tree = Arc::new(tree);
    txn.set_object(TREE, Object::Tree(Arc::clone(&tree)));
    Ok(tree)
}
