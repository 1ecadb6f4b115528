//! A cluster like Alibaba's fills from empty until 130% of its GPUs have been asked for.

use std::time::Instant;

use apportion_engine::{Engine, Policy, PoolSpec, Request};
use fastrand::Rng;

const SHAPES: usize = 150;

/// How common each is, then its CPUs, GiB, GPUs and model.
const MACHINES: [(usize, u32, u32, u64, &str); 8] = [
    (45, 96, 384, 8, "a"),
    (32, 104, 512, 2, "b"),
    (9, 16, 120, 2, "c"),
    (3, 128, 768, 8, "d"),
    (4, 32, 128, 4, "e"),
    (3, 64, 256, 2, "c"),
    (2, 96, 768, 8, "f"),
    (2, 8, 32, 1, "e"),
];
/// The milli-GPUs of the commonest shapes. Each rarer shape draws one of these, or a new share.
const GPUS: [u64; 12] = [810, 1000, 1000, 470, 0, 1000, 1000, 650, 320, 0, 1000, 1000];

pub(super) struct Packing {
    /// For one decision, its commit included.
    pub(super) micros: f64,
    /// For each pod that was placed, its pool's index and a bit for each of its GPUs.
    pub(super) placements: Vec<Option<(usize, u64)>>,
}

/// Runs the workload. Every `bound_every`th shape with GPUs allows only some models; 0 for none.
pub(super) fn pack(policy: impl Policy + 'static, nodes: usize, bound_every: usize) -> Packing {
    let mut rng = Rng::with_seed(1);
    let engine = Engine::builder().policy(policy).build().expect("the defaults are valid");
    let machines: Vec<_> = MACHINES.iter().flat_map(|it| std::iter::repeat_n(it, it.0)).collect();
    let mut capacity = 0;
    for number in 0..nodes {
        let (_, cpus, gib, gpus, model) = machines[rng.usize(..machines.len())];
        let (name, size) =
            (format!("node-{number}"), format!("cpu:{cpus}; memory:{gib}Gi; gpu:{gpus}"));
        let spec = PoolSpec::new(size.as_str()).label("model", *model).label("host", &name);
        engine.add_pool(&name, spec).expect("the pool is valid");
        capacity += 1000 * gpus;
    }

    let is_bound = |rank: usize| rank.checked_rem(bound_every) == Some(1);
    let shapes: Vec<_> =
        (0..SHAPES).map(|rank| shape(&engine, rank, is_bound(rank), &mut rng)).collect();
    let (mut pods, mut asked) = (Vec::new(), 0);
    while asked < capacity * 13 / 10 {
        // About Zipf's law.
        let pod = &shapes[(SHAPES as f64 + 1.0).powf(rng.f64()) as usize - 1];
        asked += pod.1;
        pods.push(pod);
    }

    let gpu = engine.schema().resource("gpu").expect("the schema is the standard one");
    let place = |request| {
        let grant = engine.claim(request).try_grant().ok()?;
        Some((grant.pool().index(), grant.placements()[0].devices(gpu).map(|at| 1 << at).sum()))
    };
    let start = Instant::now();
    let placements: Vec<_> = pods.iter().map(|(request, _)| place(request)).collect();
    let micros = start.elapsed().as_secs_f64() * 1e6 / pods.len() as f64;
    let granted: u64 =
        pods.iter().zip(&placements).filter_map(|(pod, at)| at.and(Some(pod.1))).sum();
    assert!((capacity * 3 / 4..=capacity).contains(&granted), "{granted} of {capacity}");
    Packing { micros, placements }
}

/// The request that is `rank`th commonest, and its milli-GPUs.
fn shape(engine: &Engine, rank: usize, is_bound: bool, rng: &mut Rng) -> (Request, u64) {
    let milli = GPUS.get(rank).copied().unwrap_or_else(|| match rng.u8(..20) {
        0 => 2000 << rng.u8(..3),
        1..=6 => 10 * rng.u64(5..60),
        _ => GPUS[rng.usize(..GPUS.len())],
    });
    let cpu = rng.u64(3_000..17_000) * milli.div_ceil(1000).max(1);
    let request = (engine.request())
        .take("cpu", format!("{cpu}m").as_str())
        .take("memory", format!("{}Mi", cpu * rng.u64(2..=5)).as_str())
        .take("gpu", format!("{milli}m").as_str());
    let request = match is_bound && milli > 0 {
        true => {
            request.label_in("model", [(); 2].map(|()| MACHINES[rng.usize(..MACHINES.len())].4))
        }
        false => request,
    };
    (request.build().expect("the request is valid"), milli)
}
