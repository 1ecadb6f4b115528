use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use apportion_benches::allocator::{Allocator, Caller};
use apportion_benches::cluster::{Order, Place, Shape};
use apportion_benches::load::{Fill, Mix, Scenario, agree, contenders};
use apportion_benches::locks::{Global, Sharded, Spin, Tuned};

use crate::{BRIEF, crowded};

macro_rules! on_each_baseline {
    ($($test:ident),*) => {
        mod each {$(
            #[test]
            fn $test() {
                super::$test::<super::Global>();
                super::$test::<super::Spin>();
                super::$test::<super::Sharded>();
                super::$test::<super::Tuned>();
            }
        )*}
    };
}

on_each_baseline!(
    of_racing_releases_one_succeeds,
    a_stale_id_does_not_end_the_next_lease,
    a_key_gives_one_lease_until_that_is_released,
    a_snapshot_under_load_is_one_instant,
    a_search_never_misses_room_that_was_released
);

#[test]
fn baselines_answer_as_the_engine_does_and_pass_the_audit_after_load() {
    for (seed, place) in [Place::Named, Place::Any, Place::First].into_iter().enumerate() {
        for (cap, is_standard) in [(1.0, false), (0.01, false), (0.01, true)] {
            let workload =
                Scenario { cap, is_standard, seed: seed as u64, ..crowded(place) }.draw();
            let mut contenders = contenders(&workload);
            assert_eq!(agree(&mut contenders), Ok(()), "{place:?}, cap {cap}");
            for contender in &mut contenders {
                let trace = contender.trace();
                assert!(trace.iter().any(Vec::is_empty) && !trace.iter().all(Vec::is_empty));
                contender.run(BRIEF);
                assert_eq!(contender.audit(), Ok(()), "{}, {place:?}", contender.name());
            }
        }
    }
}

#[test]
fn nothing_fits_a_fragmented_cluster() {
    let workload = Scenario { fill: Fill::Fragmented, ..crowded(Place::Any) }.draw();
    for mut contender in contenders(&workload) {
        assert!(contender.trace().iter().all(Vec::is_empty), "{}", contender.name());
    }
}

const SMALL: Order = Order { pool: 0, shape: 0, queue: None, key: None };

fn two_threads<A: Allocator>() -> A {
    A::new(&Scenario { threads: 2, pools: 1, ..Scenario::default() }.draw().cluster)
}

fn of_racing_releases_one_succeeds<A: Allocator>() {
    let (allocator, caller) = (&two_threads::<A>(), &mut Caller::new(1));
    for _ in 0..50 {
        let id = A::id(&allocator.allocate(caller, SMALL, Place::Named).unwrap());
        let wins = thread::scope(|scope| {
            [(); 2]
                .map(|()| scope.spawn(move || allocator.release(id)))
                .map(|it| it.join().unwrap())
        });
        assert_ne!(wins[0], wins[1], "{}", A::NAME);
    }
}

fn a_stale_id_does_not_end_the_next_lease<A: Allocator>() {
    let (allocator, caller) = (two_threads::<A>(), &mut Caller::new(0));
    let mut grant = || A::id(&allocator.allocate(caller, SMALL, Place::Named).unwrap());
    let stale = grant();
    assert!(allocator.release(stale));
    let live = grant();
    assert!(!allocator.release(stale) && allocator.release(live), "{}", A::NAME);
}

fn a_key_gives_one_lease_until_that_is_released<A: Allocator>() {
    let mix = Mix { keys: 1.0, ..Mix::default() };
    let allocator =
        &A::new(&Scenario { threads: 2, pools: 2, mix, ..Scenario::default() }.draw().cluster);
    // Each thread names its own pool, so only the key can bring them to one lease.
    let grant = |thread: usize, key| {
        let order = Order { pool: thread as u32, key: NonZeroU32::new(key), ..SMALL };
        let grant = allocator.allocate(&mut Caller::new(thread), order, Place::Named).unwrap();
        (A::id(&grant), allocator.members(&grant))
    };
    for _ in 0..50 {
        let [first, second] = thread::scope(|scope| {
            [0, 1].map(|thread| scope.spawn(move || grant(thread, 1))).map(|it| it.join().unwrap())
        });
        assert_eq!(first.1, second.1, "{}", A::NAME);
        assert!(allocator.release(first.0) && !allocator.release(second.0), "{}", A::NAME);
    }
    let [one, other] = [0, 1].map(|thread| grant(thread, thread as u32 + 1));
    assert_ne!(one.1, other.1, "{}", A::NAME);
}

/// With every order a charged gang, a torn snapshot shows part of one, or a root that is out.
fn a_snapshot_under_load_is_one_instant<A: Allocator>() {
    let mix = Mix { gangs: 1.0, quotas: 1.0, ..Mix::default() };
    let workload = Scenario { threads: 2, pools: 64, mix, ..Scenario::default() }.draw();
    let (allocator, stop) = (&A::new(&workload.cluster), &AtomicBool::new(false));
    let capacity: u64 = workload.cluster.pools.iter().map(|pool| pool[0]).sum();
    let torn = thread::scope(|scope| {
        for (thread, orders) in workload.streams.iter().enumerate() {
            scope.spawn(move || {
                let caller = &mut Caller::new(thread);
                for &order in orders.iter().cycle().take_while(|_| !stop.load(SeqCst)) {
                    let grant = allocator.allocate(caller, order, Place::Named).unwrap();
                    assert!(allocator.release(A::id(&grant)));
                }
            });
        }
        let mut snapshot = A::Snapshot::default();
        let states = std::iter::repeat_with(|| {
            allocator.snapshot(&mut snapshot);
            allocator.state(&snapshot)
        });
        let busy = states.filter(|it| it.pools.iter().any(|pool| pool.leases > 0));
        let torn = busy.take(300).find(|state| {
            let members: usize = state.pools.iter().map(|pool| pool.leases).sum();
            let free: u64 = state.pools.iter().map(|pool| pool.scalars[0]).sum();
            !members.is_multiple_of(4) || capacity - free != state.queues[0][0]
        });
        stop.store(true, SeqCst);
        torn
    });
    assert_eq!(torn, None, "{}", A::NAME);
}

/// Each thread has a pool that alone holds its request, in a cluster that is otherwise too small.
/// Its refusals lower the index and leave misses there, racing with the other's releases.
fn a_search_never_misses_room_that_was_released<A: Allocator>() {
    let scenario = Scenario { threads: 2, pools: 600, place: Place::Any, ..Scenario::default() };
    let mut cluster = scenario.draw().cluster;
    let (cpu, memory) = (1 << 20, 1 << 36);
    let wanted = [[cpu, memory, 1 << 36, 1], [cpu, memory, 1, 1 << 20]];
    for (at, pool) in cluster.pools.iter_mut().enumerate() {
        *pool = [[cpu, 1, 1 << 36, 1 << 20], [1, memory, 1, 1]][at % 2];
    }
    cluster.pools[300..302].copy_from_slice(&wanted);
    cluster.shapes = wanted.map(Shape::of).into();
    let allocator = &A::new(&cluster);
    thread::scope(|scope| {
        for thread in 0..2 {
            scope.spawn(move || {
                let (caller, order) =
                    (&mut Caller::new(thread), Order { shape: thread as u16, ..SMALL });
                for round in 0..1000 {
                    let place = [Place::Any, Place::First][round % 2];
                    let grant = allocator.allocate(caller, order, place).expect(A::NAME);
                    assert!(allocator.allocate(caller, order, place).is_none());
                    assert!(allocator.release(A::id(&grant)));
                }
            });
        }
    });
}
