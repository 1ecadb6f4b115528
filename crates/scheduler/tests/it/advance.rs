//! Advance reservations.

use apportion_scheduler::{Job, JobId, Order, QueueConfig, QueueSpec, Reason, Reservation};

use crate::host::{Host, LONG, ORDERS, secs};

fn timed(host: &mut Host, queue: &str, cores: u64, run: u64) -> JobId {
    host.submit(host.cores(cores).queue(queue).estimate(secs(run)), run)
}

#[test]
fn jobs_backfill_up_to_maintenance_and_resume_after_it() {
    for order in [Order::Easy, Order::Fair] {
        let mut host = Host::new(order, &["cpu:5"], []);
        let pool = host.engine.pool_id("n0").unwrap();
        host.scheduler.reserve(Reservation::pools([pool], secs(100)..secs(200))).unwrap();
        let jobs = [101, 100, 60, 50].map(|run| timed(&mut host, "a", 2, run));
        let open = host.submit(host.cores(1), 5);
        host.run_to(50);
        host.scheduler.reload(QueueConfig::default()).unwrap();
        host.run_to(1000);
        assert_eq!(jobs.map(|job| host.start_of(job)), [200, 0, 0, 200].map(Some), "{order:?}");
        assert!(host.start_of(open) >= Some(200));
        assert_eq!((host.scheduler.reservations().len(), host.scheduler.next_due()), (0, None));
    }
}

#[test]
fn an_amount_is_there_for_its_queue_and_the_rest_for_anyone() {
    for order in ORDERS {
        let mut host = Host::new(order, &["cpu:8"], []);
        let amount = Reservation::amount(host.request(&[("cpu", "6")]), secs(100)..secs(200));
        host.scheduler.reserve(amount.queue("ML")).unwrap();
        timed(&mut host, "a", 4, 90);
        host.load("a", 8, 1, LONG);
        host.run_to(150);
        assert_eq!(host.running_in(["a"]), [2], "{order:?}");
        host.load("ml.train", 8, 1, 20);
        host.pass();
        assert_eq!(host.running_in(["ml"]), [6], "{order:?}");
        host.run_to(200);
        assert_eq!(host.running_in(["a"]), [8], "{order:?}");
    }
}

#[test]
fn amounts_add_up_only_where_their_times_overlap() {
    for (second, room) in [(150, 2), (200, 5)] {
        let mut host = Host::new(Order::Fair, &["cpu:8"], []);
        for start in [100, second] {
            let amount =
                Reservation::amount(host.request(&[("cpu", "3")]), secs(start)..secs(start + 100));
            host.scheduler.reserve(amount).unwrap();
        }
        host.load("a", 8, 1, LONG);
        host.pass();
        assert_eq!(host.scheduler.running(), room);
    }
}

#[test]
fn an_amount_moves_off_a_lost_node_and_can_be_cancelled() {
    let mut host = Host::new(Order::Fair, &["cpu:4", "cpu:4"], []);
    let amount = Reservation::amount(host.request(&[("cpu", "4")]), secs(0)..secs(100));
    let id = host.scheduler.reserve(amount).unwrap();
    let pool = host.scheduler.reservations().next().unwrap().pools()[0];
    host.engine.remove_pool(pool).unwrap();
    let job = host.submit(host.cores(1), LONG);
    host.run_to(10);
    assert!(host.scheduler.cancel_reservation(id) && !host.scheduler.cancel_reservation(id));
    host.run_to(20);
    assert_eq!(host.start_of(job), Some(10));
}

#[test]
fn a_preemptor_keeps_off_maintenance() {
    let mut host = Host::new(Order::Fair, &["cpu:1"], [QueueSpec::new("b").guaranteed("cpu", 1)]);
    host.load("a", 1, 1, LONG);
    host.pass();
    let pool = host.engine.pool_id("n0").unwrap();
    host.scheduler.reserve(Reservation::pools([pool], secs(100)..secs(200))).unwrap();
    let job = host.submit(Job::new(host.request(&[("cpu", "1")])).queue("b"), LONG);
    host.run_to(300);
    assert_eq!(host.start_of(job), Some(200));
}

#[test]
fn a_reservation_that_cannot_be_kept_is_an_error() {
    let mut host = Host::new(Order::Fair, &["cpu:4"], []);
    let (pool, gone) =
        (host.engine.pool_id("n0").unwrap(), host.engine.add_pool("gone", "cpu:1").unwrap());
    host.engine.remove_pool(gone).unwrap();
    let time = || secs(10)..secs(20);
    host.scheduler.reserve(Reservation::pools([pool], time()).queue("a")).unwrap();
    for (reservation, cause) in [
        (Reservation::pools([pool], secs(5)..secs(5)), "is empty or past"),
        (Reservation::pools([], time()), "names no pool"),
        (Reservation::pools([gone], time()), "was removed"),
        (Reservation::pools([pool], time()).queue("b"), "is in reservation-0"),
        (Reservation::pools([pool], time()).queue("a..b"), "empty name"),
        (Reservation::amount(host.request(&[("cpu", "5")]), time()), "needs 5 cpu, 4 available"),
        (Reservation::amount(host.request(&[("cpu", "1")]), time()), "leave no room"),
    ] {
        let error = host.scheduler.reserve(reservation).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(host.scheduler.reservations().len(), 1);
}

#[test]
fn an_amount_keeps_its_port_and_its_whole_devices() {
    for order in ORDERS {
        for is_port in [true, false] {
            let mut host = Host::new(order, &["cpu:8; gpu:4; ports:[80-90]"], []);
            let request = || host.engine.request().take("cpu", 1);
            let [wanted, other] = match is_port {
                true => [0; 2].map(|_| request().exact("ports", 80..=80)),
                false => [request().take("gpu", 2), request().take("gpu", "0.6")],
            }
            .map(|it| it.build().unwrap());
            let amount = Reservation::amount(wanted.clone(), secs(100)..secs(200));
            let id = host.scheduler.reserve(amount.queue("ml")).unwrap();
            let others = [0; 3].map(|_| host.submit(Job::new(other.clone()), LONG));
            host.run_to(100);
            assert_eq!(host.scheduler.running(), if is_port { 0 } else { 2 }, "{order:?}");
            let kept = host.scheduler.job(others[host.scheduler.running()]).unwrap();
            assert_eq!(kept.reason(), Some(Reason::Reserved(id)), "{order:?}");
            let kept = kept.id();
            let job = host.submit(Job::new(wanted).queue("ml"), 50);
            host.run_to(1000);
            assert_eq!([job, kept].map(|it| host.start_of(it)), [100, 200].map(Some), "{order:?}");
        }
    }
}
