//! Describing real machines, case by case. The sequential model tries the same at random.

mod added;
mod elastic;
mod groups;
mod obstacles;
mod sharing;

use apportion_engine::{Engine, PoolId, PoolSpec, RequestBuilder, Schema};

/// An engine with cores, and pools called `node-0`, `node-1`...
fn engine_of<const N: usize>(specs: [PoolSpec; N]) -> (Engine, [PoolId; N]) {
    let schema = Schema::standard().to_builder().ids("cores").names("nics").build().unwrap();
    let engine = Engine::builder().schema(schema).max_pools(64).build().unwrap();
    let pools = std::array::from_fn(|at| {
        engine.add_pool(&format!("node-{at}"), specs[at].clone()).unwrap()
    });
    (engine, pools)
}

/// Makes a lease that stays, and says where: its pool's index, its GPUs and its cores.
fn place(engine: &Engine, request: RequestBuilder<'_>) -> Option<(usize, Vec<usize>, String)> {
    let grant = engine.claim(&request.build().unwrap()).try_grant().ok()?;
    Some((grant.pool().index(), grant.devices("gpu").collect(), grant.ids("cores").to_string()))
}

fn pool_of(engine: &Engine, request: RequestBuilder<'_>) -> Option<usize> {
    engine.try_allocate(&request.build().unwrap()).ok().map(|lease| lease.pool().index())
}
