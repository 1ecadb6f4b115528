//! Which waiters are woken: all that the room could satisfy, and few others.

use apportion_engine::policy::AnyFit;
use apportion_engine::{Claim, PoolId, Quota};
use fastrand::Rng;

use crate::common::task::{Task, run_woken};
use crate::support::{ask, cluster};

fn woken(tasks: &[Task<'_>]) -> Vec<usize> {
    (0..tasks.len()).filter(|&at| tasks[at].is_woken()).collect()
}

#[test]
fn room_for_three_wakes_the_three_oldest_that_fit() {
    let (engine, _) = cluster(["cpu:3; memory:1Gi; gpu:1"]);
    let _gpu = engine.try_allocate(&ask(&engine, "gpu:1")).unwrap();
    let held = engine.try_allocate(&ask(&engine, "cpu:3")).unwrap();
    let bags = (0..200).map(|n| format!("cpu:1; memory:{}; gpu:{}", 1 + n % 50, n % 2));
    let requests: Vec<_> = bags.map(|bag| ask(&engine, &bag)).collect();
    let mut tasks: Vec<_> = requests.iter().map(|it| Task::waiting(engine.claim(it))).collect();
    drop(held);
    assert_eq!(woken(&tasks), [0, 2, 4]);
    let (mut leases, polls) = run_woken(&mut tasks);
    assert_eq!((leases.len(), polls), (3, 3));
    leases.pop();
    assert_eq!(woken(&tasks), [3]);
}

#[test]
fn quota_for_one_wakes_one() {
    let (engine, _) = cluster(["cpu:64"]);
    let queue = engine.set_queue("root", Quota::new().max("cpu", 1)).unwrap();
    let request = ask(&engine, "cpu:1");
    let held = engine.claim(&request).queue(queue).try_allocate().unwrap();
    let tasks = [(); 9].map(|()| Task::waiting(engine.claim(&request).queue(queue)));
    drop(held);
    assert_eq!(woken(&tasks), [0]);
}

#[test]
fn room_that_a_woken_waiter_does_not_use_passes_to_the_next() {
    let (engine, [a, b]) = cluster(["cpu:1", "cpu:1"]);
    let (request, only_b) = (ask(&engine, "cpu:1"), move |pool| pool == b);
    let pair = engine.request().take("cpu", 1).members(2).build().unwrap();
    let held = engine.try_allocate(&pair).unwrap();
    let any = engine.claim(&request);
    let mut tasks = [any.only(&only_b), any.on(a)].map(Task::waiting);
    drop(held);
    assert_eq!(woken(&tasks), [0]);
    let _first = tasks[0].poll().unwrap();
    assert_eq!(woken(&tasks), [1]);
}

#[test]
fn a_waiter_that_is_never_polled_keeps_only_its_own_room_from_the_others() {
    let (engine, [a, b, _]) = cluster(["cpu:1", "cpu:1", "gpu:1"]);
    let (cpu, gpu, only_b) = (ask(&engine, "cpu:1"), ask(&engine, "gpu:1"), move |pool| pool == b);
    let all = engine.request().take("cpu", 1).members(2).with(&gpu).build().unwrap();
    let held = engine.try_allocate(&all).unwrap();
    let parked = Task::waiting(engine.claim(&gpu));
    let mut tasks: Vec<_> =
        [engine.claim(&cpu).only(&only_b), engine.claim(&cpu).on(a)].map(Task::waiting).into();
    drop(held);
    assert!(parked.is_woken() && run_woken(&mut tasks).0.len() == 2);
}

#[test]
fn waiters_whose_filters_refuse_the_room_try_once_each() {
    let (engine, _) = cluster(["cpu:1"]);
    let request = ask(&engine, "cpu:1");
    let held = engine.try_allocate(&request).unwrap();
    let mut tasks: Vec<_> =
        (0..50).map(|_| Task::waiting(engine.claim(&request).only(&|_| false))).collect();
    tasks.push(Task::waiting(engine.claim(&request)));
    drop(held);
    let (leases, polls) = run_woken(&mut tasks);
    assert_eq!((leases.len(), polls), (1, 51));
}

#[test]
fn two_waiters_with_one_key_both_get_its_lease() {
    let (engine, _) = cluster(["cpu:1"]);
    let request = ask(&engine, "cpu:1");
    let held = engine.try_allocate(&request).unwrap();
    let mut tasks = (0..2).map(|_| Task::waiting(engine.claim(&request).key("job"))).collect();
    drop(held);
    let (leases, _) = run_woken(&mut tasks);
    assert_eq!(leases[0].id(), leases[1].id());
}

#[test]
fn a_waiter_with_victims_is_woken_when_they_and_the_free_room_suffice() {
    let (engine, _) = cluster(["cpu:2"]);
    let (one, two) = (ask(&engine, "cpu:1"), ask(&engine, "cpu:2"));
    let [victim, other] = [(); 2].map(|()| engine.try_allocate(&one).unwrap());
    let victims = [victim.id()];
    let mut tasks = vec![Task::waiting(engine.claim(&two).evicting(&victims))];
    drop(other);
    assert_eq!(run_woken(&mut tasks).0.len(), 1);
}

#[test]
fn once_the_woken_have_run_no_sleeper_could_be_granted() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let (engine, pools) = cluster(["cpu:6; gpu:1; ports:[1-2]"; 3]);
        let queue =
            engine.set_queue("root", Quota::new().max("cpu", [6, 100][seed as usize % 2])).unwrap();
        let bags = ["cpu:1", "cpu:4", "cpu:2; gpu:0.5", "cpu:3; ports:1", "ports:[1-1]"];
        let mut requests: Vec<_> = bags.iter().map(|bag| ask(&engine, bag)).collect();
        requests.push(engine.request().take("cpu", 2).members(2).distinct_pools().build().unwrap());
        requests.push(engine.request().take("cpu", 2).with(&requests[1]).build().unwrap());
        let (policy, odd) = (AnyFit::new(seed), |pool: PoolId| pool.index() % 2 == 1);
        let (mut leases, mut tasks, mut claims) = (Vec::new(), Vec::new(), Vec::<Claim<'_>>::new());
        for _ in 0..300 {
            let request = rng.choice(&requests).unwrap();
            let claim = match (rng.u8(..5), engine.claim(request)) {
                (0, claim) if request.members() == 1 => claim.on(pools[rng.usize(..3)]),
                (1, claim) => claim.policy(&policy),
                (2, claim) => claim.only(&odd),
                (3, claim) => claim.queue(queue),
                (_, claim) => claim,
            };
            match rng.u8(..8) {
                0..3 if !leases.is_empty() => drop(leases.swap_remove(rng.usize(..leases.len()))),
                3 if !tasks.is_empty() => drop((tasks.remove(0), claims.remove(0))),
                _ => match claim.try_allocate() {
                    Ok(lease) => leases.push(lease),
                    Err(_) => _ = (tasks.push(Task::waiting(claim)), claims.push(claim)),
                },
            }
            if rng.bool() {
                while let Some(&at) = rng.choice(&woken(&tasks)) {
                    if let Some(lease) = tasks[at].poll() {
                        leases.push(lease);
                        drop((tasks.remove(at), claims.remove(at)));
                    }
                }
                assert!(claims.iter().all(|claim| claim.dry_run().is_err()), "seed {seed}");
            }
        }
    }
}
