//! What an administrator has said about the queues.

use std::sync::Arc;

use rpds::RedBlackTreeMapSync;

use crate::model::error::{Error, check_name};
use crate::model::id::QueueId;
use crate::model::limits::{MAX_QUEUE_DEPTH, MAX_UNITS};

/// By resource, in units, as far as there were resources when they were set.
pub(crate) type Maxima = Arc<[Option<u64>]>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Queue {
    pub(crate) id: QueueId,
    pub(crate) path: Arc<str>,
    pub(crate) parent: Option<u32>,
    pub(crate) maxima: Maxima,
    pub(crate) is_managed: bool,
    /// Removed, but kept until its leases have ended, so that they credit what they charged.
    pub(crate) draining: bool,
}

impl Queue {
    pub(crate) fn max(&self, resource: usize) -> Option<u64> {
        *self.maxima.get(resource)?
    }

    /// What its account's headroom is measured from.
    pub(crate) fn limit(&self, resource: usize) -> u64 {
        self.max(resource).unwrap_or(MAX_UNITS)
    }
}

/// Its maps are persistent, so a copy with one queue changed shares all the rest.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tree {
    by_index: RedBlackTreeMapSync<u32, Arc<Queue>>,
    by_path: RedBlackTreeMapSync<Arc<str>, Arc<Queue>>,
}

impl Tree {
    /// One more than the greatest index.
    pub(crate) fn places(&self) -> usize {
        self.by_index.last().map_or(0, |(&index, _)| index as usize + 1)
    }

    pub(crate) fn at(&self, index: u32) -> Option<&Queue> {
        self.by_index.get(&index).map(Arc::as_ref)
    }

    pub(crate) fn get(&self, id: QueueId) -> Option<&Queue> {
        self.at(id.index).filter(|queue| queue.id == id)
    }

    pub(crate) fn find(&self, path: &str) -> Option<&Queue> {
        self.by_path.get(path).map(Arc::as_ref)
    }

    /// Every queue in order of path, which puts parents before their children.
    pub(crate) fn queues(&self) -> impl Iterator<Item = &Queue> {
        self.by_path.values().map(Arc::as_ref)
    }

    /// A queue and then its descendants.
    pub(crate) fn subtree<'a>(&'a self, queue: &'a Queue) -> impl Iterator<Item = &'a Queue> {
        // A slash is the character after the dot.
        let [first, end] = ['.', '/'].map(|it| Arc::<str>::from(format!("{}{it}", queue.path)));
        std::iter::once(queue).chain(self.by_path.range(first..end).map(|(_, below)| &**below))
    }

    /// A queue and then its ancestors.
    pub(crate) fn lineage<'a>(&'a self, queue: &'a Queue) -> impl Iterator<Item = &'a Queue> {
        std::iter::successors(Some(queue), |queue| self.at(queue.parent?))
    }

    pub(crate) fn insert(&mut self, queue: Queue) {
        let queue = Arc::new(queue);
        self.by_path.insert_mut(Arc::clone(&queue.path), Arc::clone(&queue));
        self.by_index.insert_mut(queue.id.index, queue);
    }

    pub(crate) fn remove(&mut self, queue: &Queue) {
        self.by_path.remove_mut(&queue.path);
        self.by_index.remove_mut(&queue.id.index);
    }
}

/// The paths of a queue's ancestors from the top, and then its own.
pub(crate) fn ancestry(path: &str) -> Result<impl Iterator<Item = &str>, Error> {
    check_name("a queue's path", path)?;
    if path.split('.').any(str::is_empty) {
        return Err(Error::invalid(format!("the queue path {path:?} has an empty part")));
    }
    if path.split('.').count() > MAX_QUEUE_DEPTH {
        return Err(Error::limit(format!("queues nest at most {MAX_QUEUE_DEPTH} deep")));
    }
    Ok(path.match_indices('.').map(|(dot, _)| &path[..dot]).chain([path]))
}
