//! What an administrator has said about the queues.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::model::error::{Error, check_name};
use crate::model::id::QueueId;
use crate::model::limits::{MAX_QUEUE_DEPTH, MAX_UNITS};

/// By resource, in units.
pub(crate) type Maxima = Arc<[Option<u64>]>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Queue {
    pub(crate) id: QueueId,
    pub(crate) path: Arc<str>,
    pub(crate) parent: Option<u32>,
    pub(crate) maxima: Maxima,
    /// Removed, but kept until its leases have ended, so that they credit what they charged.
    pub(crate) draining: bool,
}

impl Queue {
    /// Whether the leases of its descendants charge it too.
    pub(crate) fn is_capped(&self) -> bool {
        self.maxima.iter().any(Option::is_some)
    }

    /// What its account's headroom is measured from.
    pub(crate) fn limit(&self, resource: usize) -> u64 {
        self.maxima[resource].unwrap_or(MAX_UNITS)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tree {
    /// By index.
    pub(crate) places: Vec<Option<Queue>>,
    pub(crate) paths: BTreeMap<Arc<str>, u32>,
}

impl Tree {
    pub(crate) fn at(&self, index: u32) -> Option<&Queue> {
        self.places.get(index as usize)?.as_ref()
    }

    pub(crate) fn get(&self, id: QueueId) -> Option<&Queue> {
        self.at(id.index).filter(|queue| queue.id == id)
    }

    pub(crate) fn find(&self, path: &str) -> Option<&Queue> {
        self.at(*self.paths.get(path)?)
    }

    /// Every queue in order of path, which puts parents before their children.
    pub(crate) fn queues(&self) -> impl DoubleEndedIterator<Item = &Queue> {
        self.paths.values().filter_map(|&index| self.at(index))
    }

    /// A queue and then its ancestors.
    pub(crate) fn lineage<'a>(&'a self, queue: &'a Queue) -> impl Iterator<Item = &'a Queue> {
        std::iter::successors(Some(queue), |queue| self.at(queue.parent?))
    }

    /// The nearest capped ancestor.
    pub(crate) fn charged_above(&self, queue: &Queue) -> Option<u32> {
        self.lineage(queue).skip(1).find(|above| above.is_capped()).map(|above| above.id.index)
    }

    pub(crate) fn insert(&mut self, queue: Queue) {
        let index = queue.id.index;
        self.paths.insert(Arc::clone(&queue.path), index);
        self.places.resize(self.places.len().max(index as usize + 1), None);
        self.places[index as usize] = Some(queue);
    }

    pub(crate) fn remove(&mut self, queue: &Queue) {
        self.paths.remove(&queue.path);
        self.places[queue.id.index()] = None;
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
