//! From a description of a load to its cluster and its streams of orders, all drawn from one seed.

use std::num::NonZeroU32;

use fastrand::Rng;

use crate::cluster::{
    BANDWIDTH, Cluster, GPUS, KeyTexts, Order, PORTS, Place, Queue, SCALARS, Scalars, Shape,
    Totals, WHOLE,
};
use crate::labels::Labels;

const GIB: u64 = 1 << 30;
const UNIT: u64 = WHOLE as u64;
/// Kinds of pool.
const MODELS: usize = 16;
/// Each size of request comes with and without GPUs, ports, fellow members and constraints.
const VARIANTS: usize = 16;
/// Draws for a pool that meets an order's constraints. A tiny cluster may have none.
const DRAWS: usize = 100;
/// The least orders in a stream: too many for a branch predictor to learn.
const ORDERS: usize = 1 << 15;

/// What is held before the load begins, and throughout it.
#[derive(Clone, Copy, Debug)]
pub enum Fill {
    /// This share of the pools, chosen at random, is full. The rest are empty.
    Pools(f64),
    /// Half of the pools have no CPU left, and the others no memory.
    Fragmented,
}

/// The share of orders that has each feature. They are drawn independently.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mix {
    /// A share of one GPU or, a quarter of the time, one or two whole ones.
    pub gpus: f64,
    /// Two ports.
    pub ports: f64,
    /// Several members, on different pools.
    pub gangs: f64,
    /// Charged to three capped queues: the thread's own leaf and its parent, and the shared root.
    pub quotas: f64,
    /// Three label constraints. A named pool meets them, though a gang's further pools may not.
    pub labels: f64,
    /// A key that no live lease has.
    pub keys: f64,
}

/// A load.
#[derive(Clone, Copy, Debug)]
pub struct Scenario {
    /// The threads that allocate and release.
    pub threads: usize,
    /// The pools.
    pub pools: usize,
    /// How each order's pool is chosen.
    pub place: Place,
    /// What the pools hold already.
    pub fill: Fill,
    /// What the orders ask for.
    pub mix: Mix,
    /// Whether pools have ports even if no order asks for any.
    pub has_ports: bool,
    /// Whether the engine keeps its standard schema, which has ports, and its default limits.
    pub is_standard: bool,
    /// The members of a gang; no more than there are pools.
    pub gang_size: u16,
    /// How many different sizes of request there are.
    pub sizes: usize,
    /// The root queue's cap, as a share of the cluster. Each queue below may hold 3/4 of that.
    pub cap: f64,
    /// The exponent of the Zipf law by which pools are named; 0 names all alike.
    pub skew: f64,
    /// The leases that each thread keeps live.
    pub window: usize,
    /// What everything is drawn from.
    pub seed: u64,
}

/// A [`Scenario`], drawn.
#[derive(Debug)]
pub struct Workload {
    /// What each allocator is built from.
    pub cluster: Cluster,
    pub(super) place: Place,
    pub(super) window: usize,
    /// The orders, on named pools, that make up the fill.
    pub fillers: Vec<Order>,
    /// For each thread, the orders that it goes round.
    pub streams: Vec<Vec<Order>>,
}

impl Default for Scenario {
    /// One thread naming any of 10,000 empty pools, with GPUs in half of its orders.
    fn default() -> Self {
        Self {
            threads: 1,
            pools: 10_000,
            place: Place::Named,
            fill: Fill::Pools(0.0),
            mix: Mix { gpus: 0.5, ..Mix::default() },
            has_ports: false,
            is_standard: false,
            gang_size: 4,
            sizes: 32,
            cap: 1.0,
            skew: 0.0,
            window: 1024,
            seed: 1,
        }
    }
}

impl Scenario {
    /// Draws the cluster and the orders.
    pub fn draw(&self) -> Workload {
        let rng = &mut Rng::with_seed(self.seed);
        let has_ports = self.has_ports || self.is_standard || self.mix.ports > 0.0;
        let models: Vec<Scalars> =
            (0..MODELS).map(|_| self.in_schema(Self::capacity(rng))).collect();
        let model_of: Vec<usize> = (0..self.pools).map(|_| rng.usize(..MODELS)).collect();
        let pools: Vec<Scalars> = model_of.iter().map(|&model| models[model]).collect();
        let labelled = if self.mix.labels > 0.0 { self.pools } else { 0 };
        let labels: Vec<Labels> = (0..labelled).map(|_| Labels::of_pool(rng)).collect();

        let mut shapes: Vec<Shape> =
            (0..self.sizes).flat_map(|_| self.variants(rng, has_ports)).collect();
        let first_filler = shapes.len();
        shapes.extend(models.iter().flat_map(|&model| self.fillers(model)));
        let filled = match self.fill {
            Fill::Pools(share) => (share * self.pools as f64).round() as usize,
            Fill::Fragmented => self.pools,
        };
        let filler = |(nth, pool): (usize, u32)| {
            let shape = (first_filler + 2 * model_of[pool as usize] + nth % 2) as u16;
            Order { pool, shape, queue: None, key: None }
        };
        let fillers = self.shuffled_pools(rng).into_iter().take(filled).enumerate().map(filler);

        Workload {
            fillers: fillers.collect(),
            streams: self.streams(rng, &shapes, &labels),
            cluster: Cluster {
                queues: self.queues(&pools),
                pools,
                labels,
                is_standard: self.is_standard,
                has_ports,
                is_searched: self.place != Place::Named,
                shapes,
                keys: self.keys(),
                threads: self.threads,
            },
            place: self.place,
            window: self.window,
        }
    }

    /// Sets the cap so that, if nothing were refused, the live leases would on average use this
    /// `share` of the root queue's scarcest resource.
    #[must_use]
    pub fn using_quota(self, share: f64) -> Self {
        let Workload { cluster, streams, .. } = self.draw();
        let whole = Self::whole(&cluster.pools);
        let mut used = [0.0; SCALARS + 2];
        for orders in &streams {
            let live = self.window as f64 / orders.len() as f64;
            for order in orders.iter().filter(|order| order.queue.is_some()) {
                let totals = cluster.shapes[usize::from(order.shape)].totals();
                for (at, used) in used.iter_mut().enumerate() {
                    *used += live * totals[at] as f64 / whole[at].max(1) as f64;
                }
            }
        }
        Self { cap: used.into_iter().fold(0.0, f64::max) / share, ..self }
    }

    /// A pool's scalars, at random.
    pub fn capacity(rng: &mut Rng) -> Scalars {
        let (cpu, bandwidth) = (rng.u64(64..=192) * UNIT, rng.u64(25..=200) * UNIT);
        [cpu, rng.u64(256..=1024) * GIB, rng.u64(1024..=4096) * GIB, bandwidth]
    }

    fn in_schema(&self, mut scalars: Scalars) -> Scalars {
        if self.is_standard {
            scalars[BANDWIDTH] = 0;
        }
        scalars
    }

    /// One size of request, in each variant: bits 0 to 3 add GPUs, ports, members and constraints.
    fn variants(&self, rng: &mut Rng, has_ports: bool) -> [Shape; VARIANTS] {
        let (cpu, bandwidth) = (rng.u64(1..=32) * UNIT / 4, rng.u64(1..=20) * UNIT / 10);
        let scalars =
            self.in_schema([cpu, rng.u64(1..=64) * GIB / 2, rng.u64(1..=100) * GIB, bandwidth]);
        let (gpus, share) = match rng.u8(..4) {
            0 => (rng.u8(1..=2), WHOLE),
            _ => (1, rng.u16(1..=15) * (WHOLE / 20)),
        };
        let barred = (self.mix.labels > 0.0).then(|| Labels::barred(rng));
        std::array::from_fn(|bits| {
            let (gpus, share) = if bits & 1 == 0 { (0, 0) } else { (gpus, share) };
            let members = if bits & 4 == 0 { 1 } else { self.gang_size };
            let barred = barred.filter(|_| bits & 8 != 0).unwrap_or_default();
            Shape { scalars, gpus, share, ports: has_ports && bits & 2 != 0, members, barred }
        })
    }

    /// The two requests, used in turn, that fill a pool of this model.
    fn fillers(&self, model: Scalars) -> [Shape; 2] {
        let [cpu, memory, ..] = model;
        match self.fill {
            Fill::Pools(_) => [Shape { gpus: GPUS as u8, share: WHOLE, ..Shape::of(model) }; 2],
            Fill::Fragmented => [[cpu, memory / 2, 0, 0], [cpu / 2, memory, 0, 0]].map(Shape::of),
        }
    }

    /// The root, then a parent and a leaf for each thread.
    fn queues(&self, pools: &[Scalars]) -> Vec<Queue> {
        if self.mix.quotas == 0.0 {
            return Vec::new();
        }
        let max = Self::whole(pools).map(|units| (units as f64 * self.cap) as u64);
        let below = |parent| Queue { parent: Some(parent), max: max.map(|max| max / 4 * 3) };
        let branches = (0..self.threads as u16).flat_map(|it| [below(0), below(2 * it + 1)]);
        std::iter::once(Queue { parent: None, max }).chain(branches).collect()
    }

    /// All that the pools have.
    fn whole(pools: &[Scalars]) -> Totals {
        let each = [GPUS as u64 * UNIT, PORTS.into()];
        std::array::from_fn(|at| match at.checked_sub(SCALARS) {
            None => pools.iter().map(|pool| pool[at]).sum(),
            Some(at) => each[at] * pools.len() as u64,
        })
    }

    /// A thread goes round this many keys, so each is long released when its turn comes again.
    fn keys_each(&self) -> usize {
        2 * self.window
    }

    fn keys(&self) -> KeyTexts {
        let count = if self.mix.keys > 0.0 { self.threads * self.keys_each() } else { 0 };
        KeyTexts((0..count).map(|key| format!("default/worker-{key:08}").into()).collect())
    }

    fn streams(&self, rng: &mut Rng, shapes: &[Shape], labels: &[Labels]) -> Vec<Vec<Order>> {
        let by_rank = self.shuffled_pools(rng);
        let add_weight = |sum: &mut f64, rank: usize| {
            *sum += (rank as f64).powf(-self.skew);
            Some(*sum)
        };
        let weights: Vec<f64> = (1..=self.pools).scan(0.0, add_weight).collect();
        let mut order = |thread: usize, nth: usize| {
            let mix = self.mix;
            let shares = [mix.gpus, mix.ports, mix.gangs, mix.labels, mix.quotas, mix.keys];
            let [features @ .., is_charged, is_keyed] = shares.map(|share| rng.f64() < share);
            let variant = features.iter().rfold(0, |bits, &it| bits << 1 | usize::from(it));
            let shape = rng.usize(..self.sizes) * VARIANTS + variant;
            let Shape { members, barred, .. } = shapes[shape];
            let mut draw = || {
                let point = rng.f64() * weights[self.pools - 1];
                let pool = by_rank[weights.partition_point(|&sum| sum < point)];
                pool.min(self.pools as u32 - u32::from(members))
            };
            let allowed = (0..DRAWS).map(|_| draw()).find(|&pool| barred.allows(labels, pool));
            let key = thread * self.keys_each() + nth % self.keys_each() + 1;
            Order {
                pool: allowed.unwrap_or_else(draw),
                shape: shape as u16,
                queue: is_charged.then_some(2 * thread as u16 + 2),
                key: NonZeroU32::new(key as u32).filter(|_| is_keyed),
            }
        };
        let reach = if self.place == Place::Named { 4 * self.pools / self.threads } else { 0 };
        let length = ORDERS.max(reach).next_multiple_of(self.keys_each());
        (0..self.threads)
            .map(|thread| (0..length).map(|nth| order(thread, nth)).collect())
            .collect()
    }

    fn shuffled_pools(&self, rng: &mut Rng) -> Vec<u32> {
        let mut pools: Vec<u32> = (0..self.pools as u32).collect();
        rng.shuffle(&mut pools);
        pools
    }
}
