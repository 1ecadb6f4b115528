//! Maxima, limits and rejections.

use apportion_engine::{Engine, Schema};
use apportion_scheduler::{
    Event, Job, Limit, Order, QueueConfig, QueueSpec, RejectionKind, Scheduler,
};

use crate::host::{Host, LONG, ORDERS, cluster, secs};

#[test]
fn a_max_limits_only_what_it_names_and_zero_forbids() {
    let queues = [
        QueueSpec::new("a").max("memory", "1Gi").max("fpga", 1),
        QueueSpec::new("b").max("gpu", 0),
    ];
    let mut host = Host::new(Order::Fair, &["cpu:1; memory:8Gi; gpu:8"], queues);
    let job = Job::new(host.request(&[("gpu", "4")]));
    let [a, b] = ["a", "b"].map(|queue| host.submit(job.clone().queue(queue), LONG));
    let cpu_only = host.load("b", 1, 1, LONG)[0];
    host.pass();
    assert_eq!(host.starts, [a, cpu_only]);
    assert_eq!(host.rejected[&b].to_string(), "needs 4 gpu, but is limited to 0 in queue root.b");
}

#[test]
fn what_can_never_run_is_rejected_at_once_even_behind_a_blocked_job() {
    for order in ORDERS {
        let queues = [
            QueueSpec::new("p").max("cpu", 2),
            QueueSpec::new("u").limit(Limit::user("*").max("cpu", 1)),
        ];
        let mut host = Host::new(order, &["cpu:4", "cpu:4"], queues);
        host.load("a", 3, 4, LONG);
        let schema = Schema::builder().scalar("cpu").build().unwrap();
        let narrow = Engine::builder().schema(schema).build().unwrap();
        let request = || host.engine.request().take("cpu", 3);
        let cases = [
            (host.cores(5), RejectionKind::NeverFits),
            (Job::new(request().label("zone", "x").build().unwrap()), RejectionKind::NeverFits),
            (Job::new(request().members(3).build().unwrap()), RejectionKind::NeverFits),
            (host.cores(3).queue("p.child"), RejectionKind::OverQueueMax),
            (host.cores(2).queue("u").user("ada"), RejectionKind::OverLimit),
            (host.cores(1).queue("a..b"), RejectionKind::Invalid),
            (Job::new(narrow.request().take("cpu", 1).build().unwrap()), RejectionKind::Invalid),
        ];
        let cases = cases.map(|(job, kind)| (host.submit(job, 1), kind));
        host.pass();
        for (job, kind) in cases {
            assert_eq!(host.rejected[&job].kind(), kind, "{}", host.rejected[&job]);
        }
        assert_eq!((host.scheduler.waiting(), host.scheduler.running()), (1, 2));
    }
}

#[test]
fn unlike_members_that_never_fit_together_are_rejected_once_the_cluster_is_idle() {
    for order in ORDERS {
        let mut host = Host::new(order, &["cpu:3", "cpu:3", "cpu:1"], []);
        let pair = host.engine.request().take("cpu", 2).members(2);
        let gang = pair.with(&host.request(&[("cpu", "3")])).build().unwrap();
        host.load("a", 1, 1, 10);
        let gang = host.submit(Job::new(gang), 1);
        host.load("a", 1, 1, 10);
        host.run_to(99);
        assert_eq!((host.rejected[&gang].kind(), host.done.len()), (RejectionKind::NeverFits, 2));
    }
}

#[test]
fn a_job_may_wait_for_the_cluster_to_grow_and_blocks_nobody() {
    for order in ORDERS {
        let engine = cluster(&["cpu:2"]);
        let scheduler = Scheduler::builder(&engine).order(order).wait_for_growth(true).build();
        let mut host = Host::of(&engine, scheduler.unwrap());
        let [large, small] = [8, 1].map(|cores| host.submit(host.cores(cores), LONG));
        host.run_to(5);
        assert_eq!((&host.starts[..], host.scheduler.waiting()), (&[small][..], 1));
        engine.add_pool("large", "cpu:8").unwrap();
        host.pass();
        assert_eq!(host.start_of(large), Some(5));
    }
}

#[test]
fn a_job_held_by_a_limit_blocks_no_other_queue_and_runs_later() {
    let a = || QueueSpec::new("a");
    let limited = [
        a().max("cpu", 1),
        a().max_apps(1),
        a().limit(Limit::user("ada").max("cpu", 1)),
        a().limit(Limit::user("*").max_apps(1)),
        a().limit(Limit::group("ops").max("cpu", 1)),
    ];
    for (order, queue) in ORDERS.iter().flat_map(|&order| limited.clone().map(|it| (order, it))) {
        let mut host = Host::new(order, &["cpu:4"], [queue]);
        let job = host.cores(1).queue("a").user("ada").groups(["staff", "ops"]);
        let held = [0; 3].map(|_| host.submit(job.clone(), 10));
        let free = host.load("b", 1, 3, LONG)[0];
        host.run_to(100);
        assert_eq!(held.map(|job| host.start_of(job)), [0, 10, 20].map(Some), "{order:?}");
        assert_eq!(host.start_of(free), Some(0));
    }
}

#[test]
fn each_user_has_the_wildcard_limit_but_other_groups_share_theirs() {
    let users = QueueSpec::new("u")
        .limit(Limit::user("ada").max("cpu", 3))
        .limit(Limit::user("*").max("cpu", 1));
    let groups = QueueSpec::new("g")
        .limit(Limit::group("ada").max("cpu", 3))
        .limit(Limit::group("*").max("cpu", 1));
    let mut host = Host::new(Order::Fair, &["cpu:99"], [users, groups]);
    for name in ["ada", "bob", "cy"].repeat(4) {
        for queue in ["u.x", "u.y", "g"] {
            host.submit(host.cores(1).queue(queue).user(name).groups([name]), LONG);
        }
    }
    host.pass();
    assert_eq!(host.running_in(["u", "g"]), [5, 4]);
}

#[test]
fn the_wildcard_group_limit_does_not_bind_a_job_without_groups() {
    let queue = QueueSpec::new("g").limit(Limit::group("*").max("cpu", 1));
    let mut host = Host::new(Order::Fair, &["cpu:99"], [queue]);
    for name in ["ada", "bob", "cy"] {
        host.submit(host.cores(1).queue("g").user(name), LONG);
    }
    host.pass();
    assert_eq!(host.running_in(["g"]), [3]);
}

#[test]
fn jobs_of_a_running_app_pass_an_app_that_waits() {
    let mut host = Host::new(Order::Fair, &["cpu:9"], [QueueSpec::new("default").max_apps(1)]);
    let [x, y] = ["x", "y"].map(|app| host.submit(host.cores(1).app(app), 10));
    host.run_to(5);
    let more = host.submit(host.cores(1).app("x"), 10);
    host.run_to(99);
    assert_eq!([x, more, y].map(|job| host.start_of(job)), [0, 5, 15].map(Some));
}

#[test]
fn a_short_job_backfills_under_a_maximum_and_a_long_one_does_not() {
    let mut host = Host::new(Order::Easy, &["cpu:9"], [QueueSpec::new("default").max("cpu", 4)]);
    let jobs = [(3, 10), (4, 10), (1, 20), (1, 5)]
        .map(|(cores, run)| host.submit(host.cores(cores).estimate(secs(run)), run));
    host.run_to(99);
    assert_eq!(jobs.map(|job| host.start_of(job)), [0, 10, 20, 0].map(Some));
}

#[test]
fn among_many_users_a_large_job_keeps_its_users_limit_from_the_small_ones_behind_it() {
    for order in ORDERS {
        let queue = QueueSpec::new("default").limit(Limit::user("*").max("cpu", 4));
        let mut host = Host::new(order, &["cpu:400"], [queue]);
        let large = Vec::from_iter((0..100).map(|user| {
            let mut submit =
                |cores, run| host.submit(host.cores(cores).user(user.to_string()), run);
            let [_, _, large] = [(2, 10), (2, 20), (4, 10)].map(|(cores, run)| submit(cores, run));
            (0..20).for_each(|small| _ = submit(1 + small % 2, 15));
            large
        }));
        host.run_to(20);
        assert!(large.iter().all(|&job| host.start_of(job) == Some(20)), "{order:?}");
        host.run_to(1_000);
        assert_eq!(host.done.len(), 2_300, "{order:?}");
    }
}

#[test]
fn room_that_came_free_while_the_quota_was_full_is_not_forgotten() {
    let mut host = Host::new(
        Order::Easy,
        &["cpu:2", "cpu:1; gpu:1", "cpu:1; disk:1"],
        [QueueSpec::new("a").max("cpu", 2)],
    );
    let gpu = Job::new(host.request(&[("gpu", "1")]));
    host.load("b", 1, 2, 10);
    _ = [0; 2].map(|_| host.submit(gpu.clone(), LONG));
    let wide = host.load("a", 1, 2, 1)[0];
    host.run_to(1);
    host.submit(Job::new(host.request(&[("cpu", "1"), ("disk", "1")])).queue("a"), 19);
    host.run_to(99);
    assert_eq!(host.start_of(wide), Some(20));
}

#[test]
fn a_missing_queue_is_created_from_the_template_and_reported() {
    let parent = QueueSpec::new("teams").template(QueueSpec::new("").max("cpu", 2));
    let mut host = Host::new(Order::Fair, &["cpu:9"], [parent]);
    host.load("Teams.New", 2, 1, LONG);
    host.load("root.teams.new", 2, 1, LONG);
    host.pass();
    assert_eq!(host.running_in(["teams.new"]), [2]);
    assert!(
        matches!(&host.others[..], [Event::QueueCreated { path, .. }] if &**path == "root.teams.new")
    );
}

#[test]
fn an_amount_that_the_engine_cannot_count_names_its_queue() {
    let config = QueueConfig::new([QueueSpec::new("a").max("memory", "0.5")]).unwrap();
    let error = Scheduler::builder(&cluster(&[])).queues(config).build().unwrap_err();
    assert_eq!(error.queue(), Some("root.a"));
}

#[test]
fn a_strict_scheduler_refuses_what_it_does_not_know() {
    let engine = cluster(&["cpu:8"]);
    let build = |queues: Vec<_>| {
        Scheduler::builder(&engine).strict(true).queues(QueueConfig::new(queues).unwrap()).build()
    };
    let error = build(vec![QueueSpec::new("a").max("gpuu", 1)]).unwrap_err();
    assert_eq!(error.to_string(), "queue root.a: the engine has no resource \"gpuu\"");

    let queues = vec![QueueSpec::new("a"), QueueSpec::new("teams").template(QueueSpec::new(""))];
    let mut host = Host::of(&engine, build(queues).unwrap());
    let [known, templated, unknown] =
        ["A", "teams.new", "b"].map(|it| host.load(it, 1, 1, LONG)[0]);
    host.pass();
    assert_eq!(host.starts, [known, templated]);
    assert_eq!(
        (host.rejected[&unknown].kind(), engine.queue_id("root.b")),
        (RejectionKind::UnknownQueue, None)
    );
}

#[test]
fn users_who_have_left_take_no_memory() {
    let queues = [QueueSpec::new("root").limit(Limit::user("*").max("cpu", 1))];
    let Host { engine, mut scheduler, .. } = Host::new(Order::Fair, &["cpu:100"], queues);
    let job = Job::new(engine.request().take("cpu", 1).build().unwrap());
    let mut peak = |users: std::ops::Range<usize>| {
        let heap = allocation_counter::measure(|| {
            for first in users.step_by(100) {
                (first..first + 100)
                    .for_each(|user| _ = scheduler.submit(job.clone().user(user.to_string())));
                scheduler
                    .pass(secs(0))
                    .iter()
                    .filter_map(Event::job)
                    .for_each(|job| scheduler.complete(job));
            }
        });
        heap.bytes_max
    };
    let [few, many] = [peak(0..5_000), peak(5_000..30_000)];
    assert!(many < 2 * few, "{few} bytes, and then {many}");
}
