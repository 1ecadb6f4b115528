//! The memory that a restore takes when few leases are left of many, so that their ids lie far apart.

use std::io::Read;

use apportion_benches::card::Row;
use apportion_engine::Engine;

use crate::child;

const LEASES: usize = 4_000;
/// One lease in this many is left. They must all be live at once first, which limits it.
const STRIDE: usize = 1_024;
const POOLS: usize = 100;
const SUBJECT: &str = "restore";

pub(super) fn serve_if_asked() {
    child::serve_if_asked(&[(SUBJECT, weigh)]);
}

pub(super) fn row() -> Row {
    let checkpoints = [STRIDE, 1].map(checkpoint);
    let [[sparse], [dense]] =
        checkpoints.each_ref().map(|it| child::weights(child::start(SUBJECT, it)));
    let [sparse_bytes, dense_bytes] = checkpoints.map(|it| it.len());
    Row::cost(sparse / 1e6, dense / 1e6, "ours with dense ids", "MB")
        .note(format!("checkpoints of {sparse_bytes} and {dense_bytes} bytes"))
}

fn checkpoint(stride: usize) -> Vec<u8> {
    let (engine, pools) = super::cluster(POOLS, "cpu:64");
    let request = engine.request().take("cpu", "1m").build().expect("the request is valid");
    let grant = |nth: usize| {
        let claim = engine.claim(&request).on(pools[nth / stride % POOLS]);
        claim.try_grant().expect("the pool has room").id()
    };
    let ids: Vec<_> = (0..LEASES * stride).map(grant).collect();
    for &id in ids.chunks(stride).flat_map(|group| &group[1..]) {
        engine.release(id).expect("the lease is live");
    }
    let mut bytes = Vec::new();
    engine.checkpoint(&mut bytes).expect("a vector takes any bytes");
    bytes
}

fn weigh() -> [f64; 1] {
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).expect("the parent writes a checkpoint");
    let (engine, weight) = child::weighed(|| Engine::builder().restore(&bytes[..]));
    assert_eq!(engine.expect("the checkpoint is sound").ledger().leases().len(), LEASES);
    [weight]
}
