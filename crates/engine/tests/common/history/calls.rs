//! Random calls on one engine, each with the steps that its result claims.

use std::sync::Mutex;
use std::time::Duration;

use apportion_engine::{
    Engine, ErrorKind, LeaseId, Ledger, Placement, PoolId, PoolView, QueueId, Quota, Refusal,
    RefusalKind, Snapshot, Watch,
};
use fastrand::Rng;

use super::state::{CPUS, Change, Held, POOLS, Pool, Shown, Step, Summary};
use crate::support::{checkpoint_of, cluster};

const QUEUES: [&str; 3] = ["root.a", "root.b", "root"];
const LAST: usize = POOLS - 1;

/// The steps of one call. Several are one for each pool, which need not be of one instant.
pub(super) type Call = Vec<Step>;

/// One thread's watch, and what that has shown it.
#[derive(Default)]
pub(super) struct Mirror(Watch, [Option<Shown>; POOLS]);

pub(super) struct Caller {
    engine: Engine,
    /// The latest ids, which may be out of date.
    pools: Mutex<[PoolId; POOLS]>,
    queues: Mutex<[QueueId; 2]>,
    /// Leases that were live not long ago.
    recent: Mutex<Vec<LeaseId>>,
}

fn capacity(cpu: u64) -> String {
    format!("cpu:{cpu}; ports:[1-1]; gpu:1")
}

/// Lets other threads in, however few the cores.
fn pause() -> bool {
    std::thread::sleep(Duration::from_micros(1));
    true
}

impl Caller {
    /// With the step that brings the model to the same state.
    pub(super) fn new() -> (Self, Step) {
        let (engine, pools) = cluster([capacity(CPUS).as_str(); POOLS]);
        let queues = [0, 1].map(|at| engine.set_queue(QUEUES[at], Quota::new()).unwrap());
        let caller =
            Self { engine, pools: pools.into(), queues: queues.into(), recent: Mutex::default() };
        (caller, Step::Change(Change::SecondQueue(Some(queues[1]))))
    }

    fn some_lease(&self, rng: &mut Rng) -> Option<LeaseId> {
        let mut recent = self.recent.lock().unwrap();
        let at = rng.choice(0..recent.len())?;
        Some(if rng.u8(..4) == 0 { recent[at] } else { recent.swap_remove(at) })
    }

    fn keep(&self, id: LeaseId) -> LeaseId {
        self.recent.lock().unwrap().push(id);
        id
    }

    fn pool(&self, at: usize) -> PoolId {
        self.pools.lock().unwrap()[at]
    }

    pub(super) fn call(&self, rng: &mut Rng, mirror: &mut Mirror) -> Call {
        let (engine, choice) = (&self.engine, rng.u8(..30));
        let step = match (choice, (choice < 11).then(|| self.some_lease(rng)).flatten()) {
            (0..6, Some(id)) if engine.release(id).is_ok() => Step::End(id),
            (0..6, Some(id)) => Step::IsLive(id, false),
            (6 | 7, Some(id)) => self.ask_about(self.keep(id), rng),
            (8, Some(id)) => return self.resize(id, rng.u64(1..=3)),
            (9 | 10, victim) => return self.allocate(rng, victim),
            (11..15, _) => self.look(rng),
            (15, _) => {
                engine.changed(&mut mirror.0, |at, pool| mirror.1[at] = pool.map(shown));
                return (0..POOLS).map(|at| Step::Shows(at, mirror.1[at])).collect();
            }
            (16..19, _) => self.change_pool(rng),
            (19 | 20, _) => self.change_queues(rng),
            _ => return self.allocate(rng, None),
        };
        vec![step]
    }

    fn ask_about(&self, id: LeaseId, rng: &mut Rng) -> Step {
        match rng.u8(..3) {
            0 => Step::IsLive(id, self.engine.is_live(id)),
            1 => Step::IsLive(id, self.engine.attach(id).map(|lease| lease.detach()).is_some()),
            _ => self.engine.lease(id).map_or(Step::IsLive(id, false), |lease| {
                Step::Describes(id, indices(lease.placements()), lease.units(0)[0] / 10_000)
            }),
        }
    }

    fn look(&self, rng: &mut Rng) -> Step {
        let with_leases = |ledger: Ledger| {
            let mut leases: Vec<_> = ledger.leases().map(|lease| lease.id()).collect();
            leases.sort();
            Step::Snapshot(summary(ledger.snapshot()), Some(leases))
        };
        let engine = &self.engine;
        match rng.u8(..8) {
            0 => Step::KeyHolder(engine.lease_by_key("key").map(|lease| lease.id())),
            1 => Step::IsPresent(LAST, engine.pool_id("node-2").is_some()),
            2 => Step::SecondQueueIs(engine.queue_id(QUEUES[1])),
            3 => with_leases(engine.ledger()),
            4 => {
                with_leases(Engine::builder().restore(&checkpoint_of(engine)[..]).unwrap().ledger())
            }
            _ => Step::Snapshot(summary(&engine.snapshot()), None),
        }
    }

    fn change_pool(&self, rng: &mut Rng) -> Step {
        let (at, cpu, flag) = (rng.usize(..POOLS), rng.u64(2..=6), rng.u8(..3) == 0);
        let (engine, id) = (&self.engine, self.pool(at));
        let result = match rng.u8(..7) {
            0 => engine.resize_pool(id, capacity(cpu)).map(|()| Change::Capacity(at, cpu)),
            1 => if flag { engine.cordon(id) } else { engine.uncordon(id) }
                .map(|()| Change::Cordon(at, flag)),
            2 if flag => engine.disable_device(id, "gpu", 0).map(|()| Change::Disable(at, true)),
            2 => engine.enable_device(id, "gpu", 0).map(|()| Change::Disable(at, false)),
            3 | 4 if at == LAST => engine
                .remove_pool(id)
                .map(|lost| Change::Remove(id, lost.iter().map(|it| it.id()).collect())),
            3 | 4 => engine.add_pool("node-2", capacity(CPUS)).map(|id| {
                self.pools.lock().unwrap()[LAST] = id;
                Change::Add(LAST)
            }),
            _ => engine
                .relabel_pool(id, (!flag).then_some(("zone", "a")))
                .map(|()| Change::Label(at, !flag)),
        };
        match result.map_err(|error| error.kind()) {
            Ok(change) => Step::Change(change),
            Err(ErrorKind::Duplicate) => Step::IsPresent(LAST, true),
            Err(ErrorKind::UnknownPool) => Step::IsGone(id),
            Err(other) => panic!("{other:?}"),
        }
    }

    /// The largest maximum, and none, leave enough for threads to hold credit.
    fn change_queues(&self, rng: &mut Rng) -> Step {
        let (engine, maximum) =
            (&self.engine, [Some(rng.u64(2..=6)), Some(80), None][rng.usize(..3)]);
        let quota = maximum.map_or(Quota::new(), |cpu| Quota::new().max("cpu", cpu));
        Step::Change(match rng.u8(..8) {
            0 if engine.remove_queue(QUEUES[1]).is_ok() => Change::SecondQueue(None),
            0 => return Step::SecondQueueIs(None),
            1 => engine
                .replace_queues([("root", quota), (QUEUES[0], Quota::new())])
                .map(|()| Change::ReplaceQueues(maximum))
                .unwrap(),
            2..5 => {
                let id = engine.set_queue(QUEUES[1], Quota::new()).unwrap();
                self.queues.lock().unwrap()[1] = id;
                Change::SecondQueue(Some(id))
            }
            _ => engine.set_queue("root", quota).map(|_| Change::RootMaximum(maximum)).unwrap(),
        })
    }

    fn allocate(&self, rng: &mut Rng, victim: Option<LeaseId>) -> Call {
        let mut held = Held {
            // No pools means any one.
            pools: (0..rng.usize(..3)).map(|_| rng.usize(..POOLS)).collect(),
            cpu: rng.u64(1..=2),
            port: rng.u8(..4) == 0,
            queue: rng.bool().then(|| rng.usize(..2)),
            keyed: rng.u8(..6) == 0,
            needs_label: rng.u8(..5) == 0,
            ..Held::default()
        };
        held.port &= held.pools.len() < 2 || held.pools[0] != held.pools[1];
        let request = self.engine.request().take("cpu", held.cpu).any("ports", held.port.into());
        let request = if held.needs_label { request.label("zone", "a") } else { request };
        let request = request.members(held.pools.len().max(1)).build().unwrap();
        let pools: Vec<_> = held.pools.iter().map(|&at| self.pool(at)).collect();
        let queue = held.queue.map(|at| self.queues.lock().unwrap()[at]);
        held.ids.1 = queue.filter(|_| held.queue == Some(1));

        let mut claim = self.engine.claim(&request).evicting(victim.as_slice());
        claim = match pools[..] {
            [] => claim,
            [pool] => claim.on(pool),
            _ => claim.on_each(&pools),
        };
        claim = queue.map_or(claim, |queue| claim.queue(queue));
        claim = if held.keyed { claim.key("key") } else { claim };
        claim = if rng.u8(..3) == 0 { claim.only(&|_| pause()) } else { claim };
        let placed = |placements: &[Placement]| {
            let ids: Vec<_> = placements.iter().map(Placement::pool).collect();
            assert!(pools.is_empty() || pools == ids);
            Held { pools: indices(placements), ids: (ids, held.ids.1), ..held.clone() }
        };
        let adopts = rng.u8(..6) == 0 && !pools.is_empty() && !held.port && victim.is_none();
        let result = match rng.u8(..6) {
            0 => claim.dry_run().map(|it| Step::Fits { held: placed(&it), victim }),
            _ => {
                if adopts { claim.adopt() } else { claim.try_grant() }.map(|it| match it.is_new() {
                    true if adopts => Step::Adopt(self.keep(it.id()), placed(it.placements())),
                    true => Step::Grant {
                        id: self.keep(it.id()),
                        held: placed(it.placements()),
                        victim,
                    },
                    false => Step::KeyHolder(Some(it.id())),
                })
            }
        };
        victim.filter(|_| !matches!(result, Ok(Step::Grant { .. }))).map(|it| self.keep(it));
        result.map_or_else(|it| refused(&it, &held, victim), |step| vec![step])
    }

    fn resize(&self, old: LeaseId, cpu: u64) -> Call {
        match self.engine.resize(old, &self.engine.request().take("cpu", cpu).build().unwrap()) {
            Ok(grant) => vec![Step::Resize { old, id: self.keep(grant.id()), cpu }],
            // It is a gang.
            Err(refusal) if refusal.kind() == RefusalKind::Invalid => {
                vec![Step::IsLive(self.keep(old), true)]
            }
            Err(refusal) => {
                refused(&refusal, &Held { cpu, ..Held::default() }, Some(self.keep(old)))
            }
        }
    }
}

fn indices(placements: &[Placement]) -> Vec<usize> {
    placements.iter().map(|it| it.pool().index()).collect()
}

fn whole(amount: apportion_resources::Quantity) -> u64 {
    amount.to_units(0).unwrap()
}

fn shown(view: PoolView<'_>) -> Shown {
    let pool = Pool {
        capacity: whole(view.capacity("cpu")),
        cordoned: view.is_cordoned(),
        has_label: view.label("zone").is_some(),
        gpu_is_disabled: view.capacity("gpu").is_zero(),
    };
    (pool, whole(view.used("cpu")), view.free("ports").is_zero())
}

fn summary(snapshot: &Snapshot) -> Summary {
    let (mut pools, queues) =
        (snapshot.pools(), QUEUES.map(|path| snapshot.queues().find(|it| it.path() == path)));
    Summary {
        pools: [(); POOLS].map(|()| pools.next().map(shown)),
        maximum: queues[2].unwrap().max("cpu").map(whole),
        charged: queues.map(|queue| queue.map_or(0, |it| whole(it.used("cpu")))),
    }
}

fn refused(refusal: &Refusal, held: &Held, victim: Option<LeaseId>) -> Call {
    let no_room = |pool| {
        let members = held.pools.iter().filter(|&&it| it == pool).count().max(1) as u64;
        Step::NoRoom {
            pool,
            cpu: held.cpu * members,
            port: held.port,
            needs_label: held.needs_label,
            victim,
        }
    };
    vec![match (refusal.kind(), refusal.pool()) {
        (RefusalKind::UnknownLease, _) => Step::IsLive(victim.unwrap(), false),
        (RefusalKind::UnknownPool, Some(pool)) => Step::IsGone(pool),
        (RefusalKind::UnknownQueue, _) => Step::SecondQueueIsNot(held.ids.1.unwrap()),
        (RefusalKind::OverQuota, _) => {
            Step::OverQuota { cpu: held.cpu * held.pools.len().max(1) as u64, victim }
        }
        (RefusalKind::NotNow | RefusalKind::NeverFits, Some(pool)) => no_room(pool.index()),
        (RefusalKind::NotNow, None) => return (0..POOLS).map(no_room).collect(),
        _ => panic!("{refusal}"),
    }]
}
