//! Whatever the index has remembered, a search is refused only if every pool would refuse.

use fastrand::Rng;

use crate::support::{ask, cluster};

#[test]
fn bounds_and_misses_never_hide_a_pool_that_fits() {
    // Enough pools for a level that remembers misses. Only the last has both resources.
    let capacities: [_; 20] = std::array::from_fn(|at| match at {
        19 => "cpu:8; memory:8Gi; ports:[1-2]",
        _ if at % 2 == 0 => "cpu:4",
        _ => "memory:4Gi",
    });
    let bags =
        ["cpu:1; memory:1Gi", "cpu:4; memory:4Gi", "cpu:8; memory:8Gi", "cpu:8", "ports:[1-1]"];
    for seed in 0..20 {
        let ((engine, pools), mut rng) = (cluster(capacities), Rng::with_seed(seed));
        let (requests, mut leases) = (bags.map(|bag| ask(&engine, bag)), Vec::new());
        for step in 0..300 {
            if !leases.is_empty() && rng.u8(..4) == 0 {
                drop(leases.swap_remove(rng.usize(..leases.len())));
                continue;
            }
            let claim = engine.claim(rng.choice(&requests).unwrap());
            let first = pools.into_iter().find(|&pool| claim.on(pool).dry_run().is_ok());
            let lease = claim.try_allocate().ok();
            assert_eq!(lease.as_ref().map(|it| it.pool()), first, "seed {seed}, step {step}");
            leases.extend(lease);
        }
    }
}
