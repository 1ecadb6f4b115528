//! Reading the engine's state back, and comparing all of it with the model's.

use std::collections::{BTreeMap, BTreeSet};

use apportion_engine::{Group, Kind, LeaseInfo, Ledger, PoolId, PoolView, Resource};
use apportion_ranges::RangeSet;

use super::Run;
use super::hardware::Hardware;
use super::want::{Bins, ID_BINS, filled, first_id};
use super::world::{Labels, Lease, Member, Pool, is_under};

/// What a view of a pool shows.
#[derive(Debug, PartialEq)]
pub(super) struct Seen {
    id: PoolId,
    name: String,
    labels: Labels,
    cordoned: bool,
    overcommitted: bool,
    /// By resource: capacity, used and free.
    totals: Vec<[i64; 3]>,
    free: Vec<Bins>,
    hardware: Hardware,
    /// By resource, of the devices that it has.
    free_memory: Vec<Bins>,
    tags: BTreeSet<String>,
}

impl Seen {
    fn expected(id: PoolId, pool: &Pool, resources: &[Resource]) -> Self {
        let free_memory = |it: &Resource| {
            let count = if it.kind() == Kind::Devices {
                filled(&pool.installed[it.index()]).len()
            } else {
                0
            };
            pool.free_memory(it.index())[..count].iter().map(|&it| it.max(0)).collect()
        };
        let signed: Vec<Bins> = (0..pool.used.len()).map(|at| pool.free(at)).collect();
        let free: Vec<Bins> =
            signed.iter().map(|it| it.iter().map(|&it| it.max(0)).collect()).collect();
        let totals =
            |at| [&pool.capacity(at), &pool.used[at], &free[at]].map(|it: &Bins| it.iter().sum());
        Self {
            id,
            name: pool.name.clone(),
            labels: pool.labels.clone(),
            cordoned: pool.cordoned,
            overcommitted: signed != free
                || (0..free.len()).flat_map(|at| pool.free_memory(at)).any(|it| it < 0),
            hardware: pool.hardware.clone(),
            free_memory: resources.iter().map(free_memory).collect(),
            tags: pool.tags.clone(),
            totals: (0..free.len()).map(totals).collect(),
            free,
        }
    }
}

impl Run {
    fn id_bins(&self, resource: Resource, ids: &RangeSet) -> Bins {
        let mut bins = vec![0; ID_BINS];
        if resource.kind() == Kind::Names {
            let names = self.engine.names(resource, ids);
            names.iter().for_each(|name| bins[name.parse::<usize>().unwrap()] += 1);
        } else {
            ids.iter().for_each(|id| bins[(id - first_id(resource)) as usize] += 1);
        }
        bins
    }

    pub(super) fn members_of(&self, info: &LeaseInfo) -> Vec<Member> {
        let member = |(at, placement): (usize, &apportion_engine::Placement)| {
            let held = |(resource, &units): (Resource, &u64)| {
                let mut bins = match resource.kind() {
                    Kind::Ids | Kind::Names => self.id_bins(resource, placement.ids(resource)),
                    Kind::Devices => vec![0; self.shape.max_devices],
                    _ => vec![units as i64],
                };
                let devices = placement.devices(resource);
                devices
                    .clone()
                    .for_each(|it| bins[it] = units as i64 / devices.clone().count() as i64);
                assert_eq!(bins.iter().sum::<i64>(), units as i64);
                bins
            };
            let held = self.shape.schema.resources().zip(info.units(at)).map(held).collect();
            let memory =
                self.shape.schema.resources().map(|it| info.device_memory(at, it) as i64).collect();
            Member {
                pool: placement.pool(),
                held,
                memory,
                tags: info.tags(at).map(Into::into).collect(),
            }
        };
        info.placements().iter().enumerate().map(member).collect()
    }

    fn see(&self, pool: PoolView<'_>) -> Seen {
        let free = |resource: Resource| match resource.kind() {
            Kind::Ids | Kind::Names => self.id_bins(resource, &pool.free_ids(resource)),
            Kind::Devices => {
                let present = pool.device_free(resource).map(|it| it as i64);
                present.chain(std::iter::repeat(0)).take(self.shape.max_devices).collect()
            }
            _ => vec![pool.free_units(resource) as i64],
        };
        let totals = |it| {
            [pool.capacity_units(it), pool.used_units(it), pool.free_units(it)].map(|it| it as i64)
        };
        let (resources, bins) = (self.resources(), |group: &Group, it: Resource| match it.kind() {
            Kind::Ids | Kind::Names => filled(&self.id_bins(it, group.members(it))),
            _ => group.members(it).iter().map(|device| device as usize).collect(),
        });
        let group = |group: &Group| {
            (group.kind().into(), resources.iter().map(|&it| bins(group, it)).collect())
        };
        let free_memory =
            |&it: &Resource| pool.device_memory_free(it).map(|it| it as i64).collect();
        Seen {
            hardware: Hardware {
                taints: pool.taints().map(|(key, value)| (key.into(), value.into())).collect(),
                groups: pool.groups().iter().map(group).collect(),
                memory: resources.iter().map(|&it| pool.device_memory(it) as i64).collect(),
            },
            free_memory: resources.iter().map(free_memory).collect(),
            tags: pool.tags().map(Into::into).collect(),
            id: pool.id(),
            name: pool.name().into(),
            labels: pool.labels().map(|(key, value)| (key.into(), value.into())).collect(),
            cordoned: pool.is_cordoned(),
            overcommitted: pool.is_overcommitted(),
            totals: self.shape.schema.resources().map(totals).collect(),
            free: self.shape.schema.resources().map(free).collect(),
        }
    }

    pub(super) fn compare(&mut self) {
        self.world.sweep();
        let ledger = self.engine.ledger();
        ledger.audit().unwrap();
        self.compare_pools(&ledger);
        self.compare_queues(&ledger);
        self.compare_leases(&ledger);
    }

    fn compare_pools(&mut self, ledger: &Ledger) {
        let (mut watch, mut mirror) =
            (std::mem::take(&mut self.watch), std::mem::take(&mut self.mirror));
        self.engine.changed(&mut watch, |index, pool| match pool {
            Some(pool) => drop(mirror.insert(index, self.see(pool))),
            None => drop(mirror.remove(&index)),
        });
        self.engine.changed(&mut watch, |index, _| panic!("pool {index} has not changed again"));

        let mut members: BTreeMap<PoolId, usize> = BTreeMap::new();
        for member in self.world.leases.values().flat_map(|lease| &lease.members) {
            *members.entry(member.pool).or_default() += 1;
        }
        let snapshot = ledger.snapshot();
        assert_eq!([snapshot.pools().count(), mirror.len()], [self.world.pools.len(); 2]);
        for (view, (&id, pool)) in snapshot.pools().zip(&self.world.pools) {
            let expected = Seen::expected(id, pool, &self.resources());
            assert_eq!(self.see(view), expected);
            assert_eq!(mirror[&id.index()], expected);
            assert_eq!(view.lease_count(), members.get(&id).copied().unwrap_or(0));
            assert_eq!(self.engine.pool_id(&pool.name), Some(id));
            assert_eq!(self.engine.pool_name(id).as_ref(), Some(&pool.name));
        }
        (self.watch, self.mirror) = (watch, mirror);
    }

    fn compare_queues(&self, ledger: &Ledger) {
        let snapshot = ledger.snapshot();
        assert!(snapshot.queues().map(|queue| queue.path()).eq(self.world.queues.keys()));
        for (view, (path, queue)) in snapshot.queues().zip(&self.world.queues) {
            assert_eq!((view.id(), view.is_draining()), (queue.id, queue.removed), "{path}");
            assert_eq!(self.engine.queue_id(path), Some(queue.id).filter(|_| !queue.removed));
            let parent =
                self.world.queues.iter().rfind(|(it, _)| *it != path && is_under(path, it));
            assert_eq!(view.parent(), parent.map(|(_, parent)| parent.id));
            for (at, resource) in self.shape.schema.resources().enumerate() {
                assert_eq!(
                    view.max_units(resource).map(|it| it as i64),
                    queue.maxima[at],
                    "{path}"
                );
                assert_eq!(view.used_units()[at] as i64, self.world.usage(path, at), "{path}");
            }
            let leases: BTreeSet<_> = ledger.in_queue(queue.id).map(|info| info.id()).collect();
            assert!(leases.iter().eq(self.world.leases_under(path).map(|(id, _)| id)));
            assert_eq!(view.lease_count(), leases.len());
        }
    }

    fn compare_leases(&self, ledger: &Ledger) {
        assert_eq!(ledger.leases().len(), self.world.leases.len());
        for info in ledger.leases() {
            let queue =
                info.queue().map(|id| ledger.snapshot().queue(id).unwrap().path().to_owned());
            let lease =
                Lease { members: self.members_of(&info), queue, key: info.key().map(Into::into) };
            assert_eq!(lease, self.world.leases[&info.id()]);
            assert!(info.key().is_none_or(|key| self.engine.lease_by_key(key).unwrap() == info));
            assert_eq!(self.engine.lease(info.id()), Some(info));
        }
    }
}
