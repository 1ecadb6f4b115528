//! Credit that threads hold in advance never shows: not in usage, and not in a refusal.

use apportion_engine::{Engine, Lease, QueueId, Quota, Refusal, RefusalKind};
use fastrand::Rng;

use crate::support::{ask, assert_idle, cluster, under_load};

/// Runs `call` inside `depth` other calls, so that it has a handle, and a wallet, of its own.
fn on_handle<R: Send>(engine: &Engine, depth: usize, call: impl FnOnce() -> R + Send) -> R {
    let Some(rest) = depth.checked_sub(1) else { return call() };
    let (call, result) = (std::sync::Mutex::new(Some(call)), std::sync::Mutex::new(None));
    let inner = |_| {
        let call = call.lock().unwrap().take();
        call.map(|call| result.lock().unwrap().replace(on_handle(engine, rest, call))).is_none()
    };
    let outer = || drop(engine.claim(&ask(engine, "")).only(&inner).dry_run());
    std::thread::scope(|scope| scope.spawn(outer).join().unwrap());
    result.into_inner().unwrap().unwrap()
}

fn take(engine: &Engine, queue: QueueId, cpus: u64) -> Result<Lease, Refusal> {
    engine.claim(&ask(engine, &format!("cpu:{cpus}"))).queue(queue).try_allocate()
}

#[test]
fn quotas_are_exact_whoever_holds_the_credit() {
    const PATHS: [&str; 4] = ["root", "root.a", "root.a.x", "root.b"];
    let is_within = |queue: usize, above: usize| PATHS[queue].starts_with(PATHS[above]);
    for seed in 0..6 {
        let (engine, _) = cluster(["cpu:100000"]);
        let (mut rng, mut maxima) = (Rng::with_seed(seed), [1000_u64, 800, 700, 600]);
        let set =
            |at: usize, max| engine.set_queue(PATHS[at], Quota::new().max("cpu", max)).unwrap();
        let (queues, mut leases) = ([0, 1, 2, 3].map(|at| set(at, maxima[at])), Vec::new());
        for step in 0..250 {
            let used = |above| -> u64 {
                leases
                    .iter()
                    .filter(|&&(queue, _, _)| is_within(queue, above))
                    .map(|it: &(_, u64, _)| it.1)
                    .sum()
            };
            let snapshot = engine.snapshot();
            for (at, queue) in queues.map(|id| snapshot.queue(id).unwrap()).iter().enumerate() {
                assert_eq!(queue.used_units()[0], used(at) * 10_000, "seed {seed}, step {step}");
                assert_eq!(
                    queue.lease_count(),
                    leases.iter().filter(|it| is_within(it.0, at)).count()
                );
            }
            let (queue, handle) = (rng.usize(..4), rng.usize(..5));
            let above = (0..4).filter(|&above| is_within(queue, above));
            let headroom =
                above.map(|above| maxima[above].saturating_sub(used(above))).min().unwrap();
            match rng.u8(..40) {
                0 => {
                    maxima[queue] = Some(used(queue) * rng.u64(..3) + rng.u64(..900))
                        .inspect(|&it| _ = set(queue, it))
                        .unwrap()
                }
                1 => drop(
                    on_handle(&engine, handle, || take(&engine, queues[queue], headroom)).unwrap(),
                ),
                2 => {
                    let refusal = take(&engine, queues[queue], headroom + 1).unwrap_err();
                    assert_eq!(refusal.shortfall().unwrap().available().to_units(0), Ok(headroom));
                }
                3..18 if !leases.is_empty() => {
                    let lease = leases.swap_remove(rng.usize(..leases.len()));
                    on_handle(&engine, handle, || drop(lease));
                }
                _ => {
                    let cpus = rng.u64(1..=6);
                    let lease = on_handle(&engine, handle, || take(&engine, queues[queue], cpus));
                    assert_eq!(lease.is_ok(), cpus <= headroom, "seed {seed}, step {step}");
                    leases.extend(lease.map(|lease| (queue, cpus, lease)));
                }
            }
        }
        drop(leases);
        assert_idle(&engine);
    }
}

#[test]
fn a_removed_queue_spends_no_credit_and_neither_does_its_successor() {
    let (engine, _) = cluster(["cpu:1000"]);
    let old = engine.set_queue("root.a", Quota::new()).unwrap();
    drop(take(&engine, old, 1).unwrap());
    engine.remove_queue("root.a").unwrap();
    assert_eq!(take(&engine, old, 1).unwrap_err().kind(), RefusalKind::UnknownQueue);
    let new = engine.set_queue("root.b", Quota::new()).unwrap();
    drop(take(&engine, new, 1).unwrap());
    assert_eq!(
        (new.index(), take(&engine, old, 1).unwrap_err().kind()),
        (old.index(), RefusalKind::UnknownQueue)
    );
    assert_idle(&engine);
}

#[test]
fn one_thread_may_end_all_that_another_begins() {
    let (engine, _) = cluster(["cpu:100000"]);
    let queue = engine.set_queue("root.a", Quota::new().max("cpu", 10_000)).unwrap();
    let leases: Vec<_> = (0..2000).map(|_| take(&engine, queue, 1).unwrap()).collect();
    on_handle(&engine, 1, || drop((take(&engine, queue, 1), leases)));
    assert_idle(&engine);
    drop(take(&engine, queue, 10_000).unwrap());
}

#[test]
fn a_cap_on_a_busy_queue_among_thousands_takes_effect() {
    let (engine, _) = cluster(["cpu:1000"]);
    engine
        .replace_queues((0..5000).map(|n| (format!("root.q{n}"), Quota::new().max("cpu", 500))))
        .unwrap();
    let (queue, request) = (engine.queue_id("root.q7").unwrap(), ask(&engine, "cpu:1"));
    under_load(
        2,
        |_| || drop(engine.claim(&request).queue(queue).try_allocate()),
        || {
            for max in [0, 400].repeat(10) {
                engine.set_queue("root.q7", Quota::new().max("cpu", max)).unwrap();
                assert_eq!(take(&engine, queue, 1).is_ok(), max > 0);
            }
        },
    );
    assert_idle(&engine);
}

#[test]
fn usage_that_would_wrap_is_refused_and_the_rest_restores() {
    let (engine, pools) = cluster(["memory:1"; 3]);
    let queues =
        ["root.a", "root.b", "root.c"].map(|path| engine.set_queue(path, Quota::new()).unwrap());
    let huge = ask(&engine, "memory:7Ei");
    let adopted =
        [0, 1, 2].map(|at| engine.claim(&huge).on(pools[at]).queue(queues[at]).adopt().is_ok());
    assert_eq!(adopted, [true, true, false]);
    let restored = Engine::builder().restore(&crate::support::checkpoint_of(&engine)[..]).unwrap();
    for ledger in [engine.ledger(), restored.ledger()] {
        ledger.audit().unwrap();
        assert_eq!(ledger.snapshot().queues().next().unwrap().used_units()[1], 14 << 60);
    }
}

#[test]
fn a_resize_opens_no_wallet_in_a_removed_queue() {
    let (engine, _) = cluster(["cpu:1000"]);
    let queue = engine.set_queue("root.x", Quota::new().max("cpu", 1000)).unwrap();
    let mut too_large_for_a_loan = take(&engine, queue, 500).unwrap();
    engine.remove_queue("root.x").unwrap();
    too_large_for_a_loan.resize(&ask(&engine, "cpu:1")).unwrap();
    assert_eq!(take(&engine, queue, 1).unwrap_err().kind(), RefusalKind::UnknownQueue);
}
