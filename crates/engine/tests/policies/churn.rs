//! A random run of every kind of request and of change to the pools.

use apportion_engine::{Engine, Lease, Policy, PoolId, PoolSpec, Request};
use fastrand::Rng;

pub(crate) struct Churn {
    engine: Engine,
    pools: Vec<PoolId>,
    leases: Vec<Lease>,
    rng: Rng,
    /// Whether amounts vary by the smallest unit, so that states differ by less than `f32` can tell.
    is_fine: bool,
}

impl Churn {
    pub(crate) fn new(policy: impl Policy + 'static, pools: usize, seed: u64) -> Self {
        let engine = Engine::builder().policy(policy).build().unwrap();
        let (rng, is_fine) = (Rng::with_seed(seed), seed % 2 == 1);
        let mut churn = Self { engine, pools: Vec::new(), leases: Vec::new(), rng, is_fine };
        churn.pools = (0..pools).map(|at| churn.add(at)).collect();
        churn
    }

    /// Perhaps changes a pool or ends a lease, and then makes a claim. Returns whether it was granted.
    pub(crate) fn step(&mut self) -> bool {
        self.disturb();
        let request = self.request();
        let (every, from) = (self.rng.usize(1..12), self.rng.usize(..self.pools.len()));
        let filter = |pool: PoolId| pool.index() >= from && pool.index().is_multiple_of(every);
        let victim = self.rng.choice(&self.leases).map(Lease::id);
        let claim = self.engine.claim(&request);
        let claim = match self.rng.u8(..20) {
            0..=2 => claim.only(&filter),
            3 => claim.evicting(victim.as_slice()),
            4 => return claim.dry_run().is_ok(),
            _ => claim,
        };
        claim.try_allocate().map(|lease| self.leases.push(lease)).is_ok()
    }

    fn add(&mut self, at: usize) -> PoolId {
        let spec = PoolSpec::new(self.capacity().as_str())
            .label("host", at.to_string())
            .label("rack", (at / 10).to_string())
            .label("chip", self.rng.u8(..3).to_string());
        self.engine.add_pool(&at.to_string(), spec).unwrap()
    }

    fn capacity(&mut self) -> String {
        let (cpus, gpus) = self.rng.choice([(96, 8), (64, 2), (16, 2), (32, 0), (48, 4)]).unwrap();
        format!("cpu:{cpus}; memory:{}; gpu:{gpus}; ports:[1-6]", self.bytes(4 * cpus))
    }

    fn bytes(&mut self, gib: u64) -> u64 {
        (gib << 30) + if self.is_fine { self.rng.u64(..3) } else { 0 }
    }

    fn disturb(&mut self) {
        let at = self.rng.usize(..self.pools.len());
        let (pool, number) = (self.pools[at], self.rng.u8(..3));
        match self.rng.u8(..100) {
            0 | 1 => {
                self.engine.remove_pool(pool).unwrap();
                self.pools[at] = self.add(at);
            }
            2 => {
                let pool = self.add(self.pools.len());
                self.pools.push(pool);
            }
            3 | 4 => self.engine.cordon(pool).unwrap(),
            5..=10 => self.engine.uncordon(pool).unwrap(),
            11 | 12 => {
                let capacity = self.capacity();
                self.engine.resize_pool(pool, capacity.as_str()).unwrap();
            }
            13 | 14 => self.engine.relabel_pool(pool, [("chip", number.to_string())]).unwrap(),
            // The pool may have no such device.
            15 => _ = self.engine.disable_device(pool, "gpu", number.into()),
            16..=50 if !self.leases.is_empty() => {
                drop(self.leases.swap_remove(self.rng.usize(..self.leases.len())));
            }
            _ => {}
        }
    }

    fn request(&mut self) -> Request {
        let memory = self.bytes(8).to_string();
        let rng = &mut self.rng;
        let (host, chip) = (rng.usize(..self.pools.len()), rng.u8(..3).to_string());
        let request = self.engine.request().take("cpu", 3 << rng.u32(..3));
        let request = if rng.bool() { request.take("memory", memory.as_str()) } else { request };
        let request = match rng.u8(..12) {
            0 => request.shares("gpu", 2, "0.3"),
            1 => request.devices("gpu", [rng.usize(..4)]),
            _ => request.take("gpu", rng.choice(["0", "0.2", "0.45", "0.8", "1", "2"]).unwrap()),
        };
        let request = match rng.u8(..12) {
            0 => request.exact("ports", 1..=1),
            1 => request.any("ports", 2),
            2 => request.run("ports", 3),
            _ => request,
        };
        let request = match rng.u8(..12) {
            0 => request.label("host", &host.to_string()),
            1 => request.label("rack", &(host / 10).to_string()),
            2 => request.label_in("chip", [&chip, "0"]),
            3 => request.label_not_in("chip", [&chip]),
            4 => request.prefer("chip", &chip),
            _ => request,
        };
        let request = match rng.u8(..24) {
            0 => request.members(4),
            1 => request.members(6).distinct_pools(),
            2 => request.members(3).spread_over("rack"),
            3 => request.members(3).distinct_pools().within("rack"),
            4 => request.with(&self.engine.request().take("cpu", 20).build().unwrap()),
            _ => request,
        };
        request.build().unwrap()
    }
}
