//! The engine's calls on queues.

use std::collections::HashSet;

use super::engine::Engine;
use crate::cluster::queue::Quota;
use crate::model::error::{Error, ErrorKind};
use crate::model::id::QueueId;

/// # Queues
///
/// A queue is named by its path, such as `root.ml`, of up to 64 parts; letter case counts. Any queue
/// can hold leases, and they count against its ancestors too. Lowering a maximum ends no lease.
///
/// Each change is one atomic step, and takes time in proportion to the number of queues. These
/// calls wait for each other, and for the calls on pools. Allocation never waits for them.
impl Engine {
    /// Adds a queue or replaces its quota. Missing ancestors are added without limits.
    ///
    /// # Errors
    /// If the path or an amount is malformed, a resource is not in the schema, or there would be
    /// more than 65,535 queues.
    pub fn set_queue(&self, path: &str, quota: Quota) -> Result<QueueId, Error> {
        let set =
            || self.core.change_queues(|wanted| wanted.set(path, quota.resolve(self.schema())?));
        let tree = set().map_err(|error| about(path, error))?;
        Ok(tree.find(path).expect("it has just been set").id)
    }

    /// Removes a queue and its descendants. They take no new leases, and are gone once theirs have
    /// ended; until then those count against the ancestors, and adding the path again revives it.
    ///
    /// # Errors
    /// If there is no such queue.
    pub fn remove_queue(&self, path: &str) -> Result<(), Error> {
        self.core.change_queues(|wanted| wanted.remove(path)).map(drop)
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
        let queues: Vec<_> = queues.into_iter().collect();
        let mut seen = HashSet::new();
        let change = self.core.change_queues(|wanted| {
            wanted.remove_all();
            queues.iter().map(|(path, quota)| (path.as_ref(), quota)).try_for_each(
                |(path, quota)| {
                    let set = match seen.insert(path) {
                        true => {
                            quota.resolve(self.schema()).and_then(|maxima| wanted.set(path, maxima))
                        }
                        false => Err(Error::new(ErrorKind::Duplicate, "it is listed twice")),
                    };
                    set.map_err(|error| about(path, error))
                },
            )
        });
        change.map(drop)
    }

    /// The queue with this path. This is lock-free.
    pub fn queue_id(&self, path: &str) -> Option<QueueId> {
        self.core.queue_id(path)
    }
}

fn about(path: &str, error: Error) -> Error {
    error.context(format_args!("cannot set queue \"{path:.80}\""))
}
