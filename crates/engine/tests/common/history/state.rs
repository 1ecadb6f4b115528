//! A small sequential model: three pools with CPUs, one port and one GPU each, and a root with two
//! queues. The last pool and the second queue come and go.

use std::collections::{BTreeMap, BTreeSet};

use apportion_engine::{LeaseId, PoolId, QueueId};

pub(crate) const POOLS: usize = 3;
pub(crate) const CPUS: u64 = 4;

/// A lease: the same CPUs for each member, and perhaps each member's pool's one port.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Held {
    pub(crate) pools: Vec<usize>,
    pub(crate) cpu: u64,
    pub(crate) port: bool,
    pub(crate) queue: Option<usize>,
    pub(crate) keyed: bool,
    pub(crate) needs_label: bool,
    /// The ids of its pools, and of the second queue if it charges that.
    pub(crate) ids: (Vec<PoolId>, Option<QueueId>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pool {
    pub(crate) capacity: u64,
    pub(crate) cordoned: bool,
    pub(crate) has_label: bool,
    pub(crate) gpu_is_disabled: bool,
}

impl Pool {
    const NEW: Self =
        Self { capacity: CPUS, cordoned: false, has_label: false, gpu_is_disabled: false };
}

#[derive(Clone, Debug)]
pub(crate) enum Change {
    Capacity(usize, u64),
    Cordon(usize, bool),
    Label(usize, bool),
    Disable(usize, bool),
    Add(usize),
    /// With the leases that were lost, in order.
    Remove(PoolId, Vec<LeaseId>),
    RootMaximum(Option<u64>),
    SecondQueue(Option<QueueId>),
    /// Both of those at once.
    ReplaceQueues(Option<u64>),
}

/// One call with its result.
#[derive(Clone, Debug)]
pub(crate) enum Step {
    Grant {
        id: LeaseId,
        held: Held,
        victim: Option<LeaseId>,
    },
    Adopt(LeaseId, Held),
    Resize {
        old: LeaseId,
        id: LeaseId,
        cpu: u64,
    },
    End(LeaseId),
    Change(Change),
    /// A dry run.
    Fits {
        held: Held,
        victim: Option<LeaseId>,
    },
    IsLive(LeaseId, bool),
    /// Its pools and CPUs.
    Describes(LeaseId, Vec<usize>, u64),
    KeyHolder(Option<LeaseId>),
    NoRoom {
        pool: usize,
        cpu: u64,
        port: bool,
        needs_label: bool,
        victim: Option<LeaseId>,
    },
    OverQuota {
        cpu: u64,
        victim: Option<LeaseId>,
    },
    IsPresent(usize, bool),
    IsGone(PoolId),
    SecondQueueIs(Option<QueueId>),
    SecondQueueIsNot(QueueId),
    Shows(usize, Option<Shown>),
    /// With the leases, if it was a ledger or a checkpoint.
    Snapshot(Summary, Option<Vec<LeaseId>>),
}

impl Step {
    pub(crate) fn only_observes(&self) -> bool {
        !matches!(
            self,
            Self::Grant { .. }
                | Self::Adopt(..)
                | Self::Resize { .. }
                | Self::End(_)
                | Self::Change(_)
        )
    }
}

/// A pool, its CPUs in use, and whether its port is held.
pub(crate) type Shown = (Pool, u64, bool);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Summary {
    pub(crate) pools: [Option<Shown>; POOLS],
    pub(crate) maximum: Option<u64>,
    /// The two queues, and then the root.
    pub(crate) charged: [u64; 3],
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct State {
    pools: [Option<Pool>; POOLS],
    removed: BTreeSet<PoolId>,
    maximum: Option<u64>,
    second_queue: Option<QueueId>,
    leases: BTreeMap<LeaseId, Held>,
}

impl State {
    pub(crate) fn new() -> Self {
        let (removed, maximum, second_queue, leases) = Default::default();
        Self { pools: [Some(Pool::NEW); POOLS], removed, maximum, second_queue, leases }
    }

    pub(crate) fn summary(&self) -> Summary {
        let (mut pools, mut charged) =
            (self.pools.map(|it| it.map(|pool| (pool, 0, false))), [0; 3]);
        for held in self.leases.values() {
            for &pool in &held.pools {
                let (_, used, port_is_held) =
                    pools[pool].as_mut().expect("leases go with their pool");
                (*used, *port_is_held) = (*used + held.cpu, *port_is_held || held.port);
                held.queue
                    .into_iter()
                    .flat_map(|it| [it, 2])
                    .for_each(|it| charged[it] += held.cpu);
            }
        }
        Summary { pools, maximum: self.maximum, charged }
    }

    fn has_room(&self, pool: usize, cpu: u64, port: bool) -> bool {
        self.summary().pools[pool]
            .is_some_and(|(pool, used, is_held)| used + cpu <= pool.capacity && !(port && is_held))
    }

    fn allows(&self, pool: usize, needs_label: bool) -> bool {
        self.pools[pool].is_some_and(|it| !it.cordoned && (it.has_label || !needs_label))
    }

    fn has_quota(&self, cpu: u64) -> bool {
        self.maximum.is_none_or(|maximum| self.summary().charged[2] + cpu <= maximum)
    }

    fn key_holder(&self) -> Option<LeaseId> {
        self.leases.iter().find(|(_, held)| held.keyed).map(|(&id, _)| id)
    }

    fn knows(&self, Held { pools, ids: (ids, queue), .. }: &Held) -> bool {
        pools.iter().all(|&it| self.pools[it].is_some())
            && !ids.iter().any(|id| self.removed.contains(id))
            && queue.is_none_or(|id| self.second_queue == Some(id))
    }

    fn fits(&self, held: &Held) -> bool {
        let members = |pool| held.pools.iter().filter(|&&it| it == pool).count() as u64;
        let fits = |&pool: &usize| {
            self.allows(pool, held.needs_label)
                && self.has_room(pool, held.cpu * members(pool), held.port)
        };
        self.knows(held)
            && held.pools.iter().all(fits)
            && (held.queue.is_none() || self.has_quota(held.cpu * held.pools.len() as u64))
    }

    fn without(&self, victim: Option<LeaseId>) -> Option<Self> {
        let mut state = self.clone();
        victim.is_none_or(|id| state.leases.remove(&id).is_some()).then_some(state)
    }

    fn begin(&mut self, id: LeaseId, held: &Held) -> bool {
        !(held.keyed && self.key_holder().is_some())
            && self.leases.insert(id, held.clone()).is_none()
    }

    fn change(&mut self, change: &Change) -> Option<()> {
        match *change {
            Change::Capacity(pool, cpu) => self.pools[pool].as_mut()?.capacity = cpu,
            Change::Cordon(pool, flag) => self.pools[pool].as_mut()?.cordoned = flag,
            Change::Label(pool, flag) => self.pools[pool].as_mut()?.has_label = flag,
            Change::Disable(pool, flag) => self.pools[pool].as_mut()?.gpu_is_disabled = flag,
            Change::Add(pool) => self.pools[pool].replace(Pool::NEW).is_none().then_some(())?,
            Change::Remove(id, ref lost) => {
                let on_pool = self.leases.iter().filter(|(_, it)| it.pools.contains(&id.index()));
                (on_pool.map(|(id, _)| id).eq(lost) && self.removed.insert(id)).then_some(())?;
                self.leases.retain(|id, _| !lost.contains(id));
                self.pools[id.index()].take()?;
            }
            Change::RootMaximum(maximum) => self.maximum = maximum,
            Change::SecondQueue(None) => _ = self.second_queue.take()?,
            Change::SecondQueue(id) => self.second_queue = id,
            Change::ReplaceQueues(maximum) => (self.maximum, self.second_queue) = (maximum, None),
        }
        Some(())
    }

    /// The state after `step`, if it could have had its result now.
    pub(crate) fn after(&self, step: &Step) -> Option<Self> {
        let mut next = self.clone();
        let is_allowed = match *step {
            Step::Grant { id, ref held, victim } => {
                next = self.without(victim)?;
                next.fits(held) && next.begin(id, held)
            }
            Step::Adopt(id, ref held) => self.knows(held) && next.begin(id, held),
            Step::Resize { old, id, cpu } => {
                let old = next.leases.remove(&old)?;
                let fits = next.has_room(old.pools[0], cpu, false)
                    && (old.queue.is_none() || next.has_quota(cpu));
                (fits || cpu <= old.cpu) && next.begin(id, &Held { cpu, port: false, ..old })
            }
            Step::End(id) => next.leases.remove(&id).is_some(),
            Step::Change(ref change) => next.change(change).is_some(),
            Step::Fits { ref held, victim } => self.without(victim)?.fits(held),
            Step::IsLive(id, is_live) => self.leases.contains_key(&id) == is_live,
            Step::Describes(id, ref pools, cpu) => {
                self.leases.get(&id).is_some_and(|it| (&it.pools, it.cpu) == (pools, cpu))
            }
            Step::KeyHolder(id) => self.key_holder() == id,
            Step::NoRoom { pool, cpu, port, needs_label, victim } => {
                !self.allows(pool, needs_label) || !self.without(victim)?.has_room(pool, cpu, port)
            }
            Step::OverQuota { cpu, victim } => !self.without(victim)?.has_quota(cpu),
            Step::IsPresent(pool, is_present) => self.pools[pool].is_some() == is_present,
            Step::IsGone(id) => self.removed.contains(&id),
            Step::SecondQueueIs(id) => self.second_queue == id,
            Step::SecondQueueIsNot(id) => self.second_queue != Some(id),
            Step::Shows(pool, shown) => self.summary().pools[pool] == shown,
            Step::Snapshot(ref summary, ref leases) => {
                *summary == self.summary()
                    && leases.iter().all(|it| it.iter().eq(self.leases.keys()))
            }
        };
        is_allowed.then_some(next)
    }
}
