//! The model's state: maps of pools, queues and leases.

use std::collections::{BTreeMap, BTreeSet};

use apportion_engine::{LeaseId, PoolId, QueueId};

use super::hardware::Hardware;
use super::want::{Bins, filled};

pub(super) type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub(super) struct Pool {
    pub(super) name: String,
    pub(super) labels: Labels,
    pub(super) cordoned: bool,
    /// By resource, as are the next two. Devices that are out of service count here.
    pub(super) installed: Vec<Bins>,
    pub(super) disabled: Vec<Vec<bool>>,
    pub(super) used: Vec<Bins>,
    pub(super) hardware: Hardware,
    pub(super) used_memory: Vec<Bins>,
    pub(super) tags: BTreeSet<String>,
    /// The bin of the last fresh id, by resource; `None` once the model has lost track of it.
    pub(super) last_fresh: BTreeMap<usize, Option<usize>>,
}

impl Pool {
    pub(super) fn capacity(&self, resource: usize) -> Bins {
        let bins = self.installed[resource].iter().zip(&self.disabled[resource]);
        bins.map(|(&units, &disabled)| if disabled { 0 } else { units }).collect()
    }

    /// Negative where it is over-committed.
    pub(super) fn free(&self, resource: usize) -> Bins {
        let mut free = self.capacity(resource);
        free.iter_mut().zip(&self.used[resource]).for_each(|(free, used)| *free -= used);
        free
    }

    pub(super) fn free_memory(&self, resource: usize) -> Bins {
        self.used_memory[resource]
            .iter()
            .map(|used| self.hardware.memory[resource] - used)
            .collect()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Queue {
    pub(super) id: QueueId,
    pub(super) maxima: Vec<Option<i64>>,
    pub(super) removed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Member {
    pub(super) pool: PoolId,
    pub(super) held: Vec<Bins>,
    /// By resource, on each device.
    pub(super) memory: Vec<i64>,
    pub(super) tags: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Lease {
    pub(super) members: Vec<Member>,
    pub(super) queue: Option<String>,
    pub(super) key: Option<String>,
}

impl Lease {
    pub(super) fn units(&self, resource: usize) -> i64 {
        self.members.iter().flat_map(|member| &member.held[resource]).sum()
    }
}

#[derive(Debug, Default)]
pub(super) struct World {
    /// How many resources the engine was built with.
    pub(super) declared: usize,
    pub(super) pools: BTreeMap<PoolId, Pool>,
    /// By path.
    pub(super) queues: BTreeMap<String, Queue>,
    pub(super) leases: BTreeMap<LeaseId, Lease>,
}

/// Whether `path` is `ancestor` or lies below it.
pub(super) fn is_under(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

impl World {
    /// Takes what a member holds with a `sign` of 1, and returns it with -1.
    pub(super) fn book(&mut self, member: &Member, sign: i64) {
        let pool = self.pools.get_mut(&member.pool).unwrap();
        for (at, held) in member.held.iter().enumerate() {
            for bin in filled(held) {
                pool.used[at][bin] += sign * held[bin];
                pool.used_memory[at][bin] += sign * member.memory[at];
            }
        }
        for tag in &member.tags {
            let changed =
                if sign > 0 { pool.tags.insert(tag.clone()) } else { pool.tags.remove(tag) };
            assert!(changed, "{} has the tag {tag} twice", pool.name);
        }
    }

    pub(super) fn begin(&mut self, id: LeaseId, lease: Lease) {
        lease.members.iter().for_each(|member| self.book(member, 1));
        assert!(self.leases.insert(id, lease).is_none());
    }

    pub(super) fn end(&mut self, id: LeaseId) -> Option<Lease> {
        let lease = self.leases.remove(&id)?;
        lease.members.iter().for_each(|member| self.book(member, -1));
        Some(lease)
    }

    pub(super) fn holder_of(&self, key: &str) -> Option<LeaseId> {
        self.leases.iter().find(|(_, lease)| lease.key.as_deref() == Some(key)).map(|(&id, _)| id)
    }

    pub(super) fn leases_under(&self, path: &str) -> impl Iterator<Item = (&LeaseId, &Lease)> {
        self.leases
            .iter()
            .filter(move |(_, it)| it.queue.as_ref().is_some_and(|own| is_under(own, path)))
    }

    pub(super) fn usage(&self, path: &str, resource: usize) -> i64 {
        self.leases_under(path).map(|(_, lease)| lease.units(resource)).sum()
    }

    /// The path of a queue that takes new leases.
    pub(super) fn open_queue(&self, id: QueueId) -> Option<String> {
        self.queues.iter().find(|(_, it)| it.id == id && !it.removed).map(|(path, _)| path.clone())
    }

    /// Each queue and resource whose maximum `asked` would pass, with what is left of it.
    pub(super) fn overdrafts(&self, path: &str, asked: &[i64]) -> Vec<(QueueId, usize, i64)> {
        let mut found = Vec::new();
        for (ancestor, queue) in self.queues.iter().filter(|(other, _)| is_under(path, other)) {
            for (resource, max) in queue.maxima.iter().enumerate() {
                let left = max.map(|max| (max - self.usage(ancestor, resource)).max(0));
                found.extend(
                    left.filter(|&left| asked[resource] > left).map(|it| (queue.id, resource, it)),
                );
            }
        }
        found
    }

    /// Forgets the removed queues whose leases have ended.
    pub(super) fn sweep(&mut self) {
        let mut queues = std::mem::take(&mut self.queues);
        queues.retain(|path, queue| !queue.removed || self.leases_under(path).next().is_some());
        self.queues = queues;
    }
}
