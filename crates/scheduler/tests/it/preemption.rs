//! Restoring guarantees.

use apportion_scheduler::{Event, Job, Order, Preemption, QueueConfig, QueueSpec};

use crate::host::{Host, LONG, secs};

fn guaranteed(path: &str, cores: u64) -> QueueSpec {
    QueueSpec::new(path).guaranteed("cpu", cores)
}

/// Eight cores, all taken by `full`.
fn taken(full: &str, queues: impl IntoIterator<Item = QueueSpec>) -> Host {
    let mut host = Host::new(Order::Fair, &["cpu:8"], queues);
    host.load(full, 12, 1, LONG);
    host.pass();
    host
}

#[test]
fn nobody_takes_the_port_or_device_that_a_preemptor_counts_on() {
    for resource in ["ports", "gpu"] {
        let node = "cpu:8; gpu:2; ports:[80-82]";
        let mut host = Host::new(Order::Fair, &[node], [guaranteed("b", 4).guaranteed("gpu", 1)]);
        let cores = |count| host.engine.request().take("cpu", count);
        let [staying, owner, small] = match resource {
            "ports" => [cores(1), cores(4).exact("ports", 80..=80), cores(0).any("ports", 1)],
            _ => [
                cores(1).take("gpu", "0.5").devices("gpu", [1]),
                cores(4).take("gpu", 1),
                cores(0).take("gpu", "0.5"),
            ],
        }
        .map(|it| Job::new(it.build().unwrap()));
        host.submit(staying.queue("a").preemptible(false), LONG);
        let victim = host.load("a", 1, 7, LONG)[0];
        host.pass();
        let owner = host.submit(owner.queue("b"), LONG);
        host.obedient = false;
        host.run_to(31);
        host.submit(small.queue("a"), LONG);
        host.run_to(40);
        host.requeue(victim);
        host.pass();
        assert_eq!(
            (host.start_of(owner), &host.victims[..]),
            (Some(40), &[victim][..]),
            "{resource}"
        );
    }
}

#[test]
fn preemptors_that_want_one_port_go_to_different_pools() {
    let nodes = ["cpu:4; ports:[80-81]"; 2];
    let mut host = Host::new(Order::Fair, &nodes, [guaranteed("b", 4)]);
    // The first pool has the cheaper victims, and enough for both.
    for (pool, priority) in [("n0", 0), ("n1", 1)] {
        let pool = host.engine.pool_id(pool).unwrap();
        let job = Job::new(host.engine.request().take("cpu", 2).pool(pool).build().unwrap());
        (0..2).for_each(|_| _ = host.submit(job.clone().queue("a").priority(priority), LONG));
    }
    host.pass();
    let owners = [1, 2].map(|cores| {
        let request = host.engine.request().take("cpu", cores).exact("ports", 80..=80);
        host.submit(Job::new(request.build().unwrap()).queue("b").priority(1), LONG)
    });
    host.run_to(100);
    assert_eq!((owners.map(|it| host.start_of(it)), host.victims.len()), ([Some(30); 2], 2));
}

#[test]
fn exactly_the_guarantee_is_taken_back_once_after_the_delay() {
    let mut host = taken("a", [guaranteed("a", 4), guaranteed("b", 4)]);
    host.advance(10);
    host.load("b", 6, 1, LONG);
    host.run_to(39);
    assert_eq!((host.victims.len(), host.scheduler.next_due()), (0, Some(secs(40))));
    host.run_to(40);
    assert_eq!(host.running_in(["a", "b"]), [4, 4]);
    host.run_to(10_000);
    assert_eq!(host.victims, [7, 6, 5, 4].map(|newest| host.starts[newest]));
    assert_eq!(host.scheduler.next_due(), None);
}

#[test]
fn a_sibling_is_preempted_once_under_a_parent_below_its_own_guarantee() {
    let mut host = taken("p.a", [guaranteed("p", 20), guaranteed("p.a", 4), guaranteed("p.b", 4)]);
    host.load("p.b", 1, 2, LONG);
    host.run_to(10_000);
    assert_eq!((host.victims.len(), host.running_in(["p.a", "p.b"])), (2, [6, 1]));
}

#[test]
fn a_full_parent_is_made_room_in_though_the_cluster_has_some() {
    let mut host = taken("p.a", [QueueSpec::new("p").max("cpu", 4), guaranteed("p.b", 3)]);
    host.load("other", 1, 1, LONG);
    host.load("p.b", 5, 1, LONG);
    host.run_to(10_000);
    assert_eq!((host.victims.len(), host.running_in(["p.a", "p.b", "other"])), (3, [1, 3, 1]));
}

#[test]
fn room_changes_hands_only_when_all_victims_have_stopped() {
    let mut host = taken("a", [guaranteed("b", 4)]);
    host.obedient = false;
    let asker = host.load("b", 1, 2, LONG)[0];
    host.run_to(100);
    let [first, second] = host.victims[..] else { panic!("{:?}", host.victims) };
    host.requeue(first);
    host.run_to(200);
    assert!(host.engine.try_allocate(&host.request(&[("cpu", "1")])).is_err());
    assert_eq!(host.starts.len(), 8);
    host.scheduler.cancel(second);
    host.pass();
    assert_eq!((&host.starts[8..], host.victims.len()), (&[asker][..], 2));
}

#[test]
fn few_victims_are_taken() {
    // One large victim serves a large asker, or several small ones.
    for (askers, cores) in [(1, 4), (4, 1)] {
        let mut host = Host::new(Order::Fair, &["cpu:4", "cpu:4"], [guaranteed("b", 4)]);
        let large = host.load("a", 1, 4, LONG)[0];
        host.load("a", 4 / askers, askers as u64, LONG);
        host.pass();
        host.load("b", askers, cores, LONG);
        host.run_to(1000);
        assert_eq!((host.victims.len(), host.running_in(["b"])), (1, [askers]));
        assert!(askers > 1 || host.victims == [large]);
    }
}

#[test]
fn a_victims_queue_keeps_its_guarantee_or_nobody_is_stopped() {
    let mut host = taken("a", [guaranteed("a", 6), guaranteed("b", 4)]);
    host.load("b", 1, 3, LONG);
    host.run_to(1000);
    assert_eq!(host.victims, []);
}

#[test]
fn a_queue_with_a_policy_of_its_own_is_not_shielded_by_its_parent() {
    for own in [Preemption::Allowed, Preemption::Fence] {
        let parent = QueueSpec::new("a").preemption(Preemption::Disabled);
        let child = QueueSpec::new("a.x").preemption(own);
        let mut host = taken("a.x", [parent, child, guaranteed("b", 4)]);
        host.submit(host.cores(1).queue("b"), LONG);
        host.run_to(1000);
        assert_eq!(host.victims.len(), 1, "{own:?}");
    }
}

#[test]
fn fences_priorities_and_opting_out_are_respected() {
    let a = || QueueSpec::new("a");
    let fence = |path| QueueSpec::new(path).preemption(Preemption::Fence);
    for (rule, priority, victims) in [
        (a(), 0, 1),
        (a(), -1, 0),
        (a().priority_offset(1), 0, 0),
        (a().priority_offset(1), 1, 1),
        (QueueSpec::new("p").priority_fence(true).priority_offset(-1), 9, 0),
        (a().preemption(Preemption::Disabled), 0, 0),
        (fence("p"), 0, 0),
        (fence("a"), 0, 1),
    ] {
        let mut host = taken("a.x", [rule.clone(), guaranteed("p.b", 4)]);
        host.submit(host.cores(1).queue("p.b").priority(priority), LONG);
        host.run_to(1000);
        assert_eq!(host.victims.len(), victims, "{rule:?} {priority}");
    }

    let mut host = Host::new(Order::Fair, &["cpu:3"], [guaranteed("b", 3)]);
    let jobs = [host.cores(1).priority(-1), host.cores(1), host.cores(1).preemptible(false)];
    let jobs = jobs.map(|job| host.submit(job, LONG));
    host.pass();
    host.load("b", 3, 1, LONG);
    host.run_to(1000);
    assert_eq!(host.victims, jobs[..2]);

    let mut host = taken("a", []);
    host.scheduler
        .reload(QueueConfig::new([guaranteed("b", 4)]).unwrap().preemption(false))
        .unwrap();
    host.load("b", 1, 1, LONG);
    host.run_to(1000);
    assert_eq!(host.victims, []);
}

#[test]
fn a_lease_released_as_it_is_chosen_ends_once_and_costs_no_other_victim() {
    let mut host = taken("a", [guaranteed("b", 4)]);
    host.obedient = false;
    let asker = host.load("b", 1, 1, LONG)[0];
    host.run_to(30);
    let victim = host.victims[0];
    host.engine.release(host.running[&victim].1.id()).unwrap();
    host.run_to(31);
    host.scheduler.complete(victim);
    host.run_to(1000);
    assert_eq!((host.start_of(asker), host.victims.len()), (Some(31), 1));
    assert_eq!(host.running_in(["a", "b"]), [7, 1]);
    host.engine.ledger().audit().unwrap();
}

#[test]
fn a_victim_is_reprieved_when_its_asker_is_cancelled_or_finds_room() {
    for cancel in [true, false] {
        let mut host = taken("a", [guaranteed("b", 4)]);
        host.obedient = false;
        let asker = host.load("b", 1, 1, LONG)[0];
        host.run_to(30);
        host.scheduler.cancel(if cancel { asker } else { host.starts[0] });
        host.run_to(31);
        let spared = |event: &Event| matches!(event, Event::Reprieved { job, .. } if *job == host.victims[0]);
        assert!(host.others.iter().any(spared));
        assert_eq!(host.start_of(asker).is_none(), cancel);
    }
}

#[test]
fn victims_are_found_for_a_gang_of_whole_devices_among_shares() {
    let mut host =
        Host::new(Order::Fair, &["gpu:2"; 3], [QueueSpec::new("b").guaranteed("gpu", 2)]);
    (0..6).for_each(|_| _ = host.submit(Job::new(host.request(&[("gpu", "0.6")])), LONG));
    host.pass();
    (0..6).for_each(|_| _ = host.submit(Job::new(host.request(&[("gpu", "0.1")])), LONG));
    host.pass();
    let gang = host.engine.request().take("gpu", 1).members(2).distinct_pools().build().unwrap();
    let gang = host.submit(Job::new(gang).queue("b"), LONG);
    host.run_to(1000);
    assert_eq!(host.start_of(gang), Some(30));
    assert!((2..=6).contains(&host.victims.len()), "{:?}", host.victims);
}

#[test]
fn jobs_that_find_no_victims_do_not_hide_one_that_does() {
    let queues = [QueueSpec::new("b").guaranteed("cpu", 100).guaranteed("gpu", 1)];
    let mut host = Host::new(Order::Fair, &["cpu:100", "gpu:1"], queues);
    host.submit(host.cores(100).preemptible(false), LONG);
    let gpu = Job::new(host.request(&[("gpu", "1")]));
    host.submit(gpu.clone(), LONG);
    host.pass();
    (1..=50).rev().for_each(|cores| _ = host.load("b", 1, cores, LONG));
    let last = host.submit(gpu.queue("b"), LONG);
    host.run_to(100);
    assert_eq!(host.start_of(last), Some(30));
}

#[test]
fn the_device_with_the_fewest_shares_is_cleared() {
    for pools in [&["gpu:1", "gpu:1"][..], &["gpu:2"]] {
        let mut host = Host::new(Order::Fair, pools, [QueueSpec::new("b").guaranteed("gpu", 1)]);
        let large = host.submit(Job::new(host.request(&[("gpu", "0.6")])), LONG);
        let last = host.engine.pool_id(&format!("n{}", pools.len() - 1)).unwrap();
        let small =
            host.engine.request().take("gpu", "0.1").devices("gpu", [2 - pools.len()]).pool(last);
        let small = Job::new(small.build().unwrap());
        (0..5).for_each(|_| _ = host.submit(small.clone(), LONG));
        host.pass();
        host.submit(Job::new(host.request(&[("gpu", "1")])).queue("b"), LONG);
        host.run_to(100);
        assert_eq!(host.victims, [large]);
    }
}

#[test]
fn two_small_jobs_go_before_a_gang_or_a_higher_priority() {
    for (members, priority) in [(8, 0), (1, 1)] {
        let mut host = Host::new(
            Order::Fair,
            &["gpu:2"; 9][..=members],
            [QueueSpec::new("b").guaranteed("gpu", 2)],
        );
        let gang = host.engine.request().take("gpu", 2).members(members).build().unwrap();
        let small = [0; 2].map(|_| host.submit(Job::new(host.request(&[("gpu", "1")])), LONG));
        host.pass();
        host.submit(Job::new(gang).priority(priority), LONG);
        host.pass();
        host.submit(Job::new(host.request(&[("gpu", "2")])).queue("b").priority(5), LONG);
        host.run_to(100);
        host.victims.sort();
        assert_eq!(host.victims, small);
    }
}

#[test]
fn a_child_takes_back_what_its_parent_is_guaranteed() {
    let mut host = taken("a", [guaranteed("p", 4), guaranteed("p.x", 1), guaranteed("p.y", 3)]);
    host.load("p.x", 6, 1, LONG);
    host.run_to(100);
    assert_eq!(host.running_in(["a", "p.x"]), [4, 4]);
    // Having preempted does not shield it from its sibling's guarantee.
    host.load("p.y", 6, 1, LONG);
    host.run_to(1000);
    assert_eq!(host.running_in(["a", "p.x", "p.y"]), [4, 1, 3]);
}

#[test]
fn a_victim_whose_node_goes_is_lost_while_another_is_stopping() {
    let mut host = Host::new(
        Order::Fair,
        &["cpu:1", "cpu:1", "cpu:1"],
        [QueueSpec::new("p").max("cpu", 2), guaranteed("p.b", 2)],
    );
    host.obedient = false;
    host.load("p.a", 2, 1, LONG);
    host.pass();
    let gang = host.engine.request().take("cpu", 1).members(2).build().unwrap();
    host.submit(Job::new(gang).queue("p.b"), LONG);
    host.run_to(30);
    let [first, _] = host.victims[..] else { panic!("{:?}", host.victims) };
    host.engine.remove_pool(host.running[&first].1.pool()).unwrap();
    host.pass();
    assert!(host.others.iter().any(|it| matches!(it, Event::Lost { job, .. } if *job == first)));
}
