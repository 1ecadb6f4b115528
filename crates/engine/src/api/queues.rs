//! The engine's calls on queues.

use std::collections::BTreeMap;

use super::engine::Engine;
use crate::cluster::queue::Quota;
use crate::model::error::{Error, ErrorKind};
use crate::model::id::QueueId;

/// # Queues
///
/// A queue is named by its path, such as `root.ml`, of up to 64 parts; letter case counts. Any queue
/// can hold leases, and they count against its ancestors too. Lowering a maximum ends no lease.
///
/// Each change is one atomic step, and takes time in proportion to the queues that it affects.
/// These calls wait for each other, and for the calls on pools. Allocation does not take their lock.
impl Engine {
    /// Adds a queue or replaces its quota. Missing ancestors are added without limits.
    ///
    /// # Errors
    /// If the path or an amount is malformed, a resource is not in the schema, or there would be
    /// more than 65,535 queues.
    pub fn set_queue(&self, path: &str, quota: Quota) -> Result<QueueId, Error> {
        let set = |maxima| {
            self.core.admin.change_queues(&self.core.allocator, |draft| {
                draft.set(path, maxima, quota.is_managed)
            })
        };
        quota.resolve(self.schema()).and_then(set).map_err(|error| about(path, error))
    }

    /// Removes a queue and its descendants. They take no new leases, and are gone once theirs have
    /// ended; until then those count against the ancestors, and adding the path again revives it.
    ///
    /// # Errors
    /// If there is no such queue.
    pub fn remove_queue(&self, path: &str) -> Result<(), Error> {
        self.core.admin.change_queues(&self.core.allocator, |draft| draft.remove(path))
    }

    /// Replaces the whole tree. Queues that stay keep their ids and usage; the others are
    /// [removed](Self::remove_queue).
    ///
    /// # Errors
    /// If a path is listed twice, or as for [`set_queue`](Self::set_queue).
    pub fn replace_queues(
        &self,
        queues: impl IntoIterator<Item = (impl AsRef<str>, Quota)>,
    ) -> Result<(), Error> {
        let mut wanted = BTreeMap::new();
        for (path, quota) in queues {
            let path = path.as_ref();
            let maxima = quota.resolve(self.schema()).map_err(|error| about(path, error))?;
            if wanted.insert(path.to_owned(), (maxima, quota.is_managed)).is_some() {
                return Err(about(path, Error::new(ErrorKind::Duplicate, "it is listed twice")));
            }
        }
        self.core.admin.change_queues(&self.core.allocator, |draft| {
            draft.remove_all();
            wanted.into_iter().try_for_each(|(path, (maxima, is_managed))| {
                draft.set(&path, maxima, is_managed).map(drop).map_err(|error| about(&path, error))
            })
        })
    }

    /// The queue with this path. This is lock-free.
    pub fn queue_id(&self, path: &str) -> Option<QueueId> {
        self.core.cluster().queue_id(path)
    }
}

fn about(path: &str, error: Error) -> Error {
    error.context(format_args!("cannot set queue \"{path:.80}\""))
}
