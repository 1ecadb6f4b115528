//! No wake-up is lost: a future that is pending when there is room has been woken.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

use engine::{Engine, QueueId, Quota, Request};
use shim::{explore, race};

use crate::rig::*;

#[derive(Debug, PartialEq)]
enum Fate {
    Granted,
    Woken,
    Asleep,
}

#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// A task that waits for one CPU.
struct Task {
    future: Pin<Box<dyn Future<Output = ()> + Send>>,
    woken: Arc<Flag>,
    is_done: bool,
}

impl Task {
    fn start(engine: &Engine, queue: Option<QueueId>) -> Self {
        Self::of(engine.clone(), cpus(engine, 1), queue)
    }

    fn of(engine: Engine, request: Request, queue: Option<QueueId>) -> Self {
        let future = Box::pin(async move {
            let claim = engine.claim(&request);
            let claim = queue.map_or(claim, |queue| claim.queue(queue));
            let _ = claim.allocate().await.unwrap().detach();
        });
        Self { future, woken: Arc::default(), is_done: false }.poll()
    }

    fn poll(mut self) -> Self {
        self.woken = Arc::default();
        let waker = Waker::from(Arc::clone(&self.woken));
        self.is_done =
            self.future.as_mut().poll(&mut Context::from_waker(&waker)) == Poll::Ready(());
        self
    }

    fn fate(self) -> Fate {
        if self.is_done {
            Fate::Granted
        } else if self.woken.0.load(Relaxed) {
            assert!(self.poll().is_done, "there is room now");
            Fate::Woken
        } else {
            Fate::Asleep
        }
    }
}

#[test]
fn waiting_races_release() {
    explore(2, [Fate::Granted, Fate::Woken], || {
        let (engine, [pool]) = cluster([1]);
        let held = take(&engine, 1, pool).unwrap();
        race(&engine, |it| Task::start(it, None), move |it| release(it, held)).0.fate()
    });
}

#[test]
fn polling_again_races_release() {
    explore(2, [Fate::Granted, Fate::Woken], || {
        let (engine, [pool]) = cluster([1]);
        let held = take(&engine, 1, pool).unwrap();
        let task = Task::start(&engine, None);
        race(&engine, |_| task.poll(), move |it| release(it, held)).0.fate()
    });
}

#[test]
fn waiting_races_a_greater_quota() {
    explore(2, [Fate::Granted, Fate::Woken], || {
        let (engine, _) = cluster([2]);
        let set = |it: &Engine, max| it.set_queue("root", Quota::new().max("cpu", max)).unwrap();
        let root = set(&engine, 1);
        assert!(Task::start(&engine, Some(root)).is_done);
        race(&engine, move |it| Task::start(it, Some(root)), move |it| set(it, 2)).0.fate()
    });
}

#[test]
fn waiting_races_uncordon() {
    explore(2, [Fate::Granted, Fate::Woken], || {
        let (engine, [pool]) = cluster([1]);
        engine.cordon(pool).unwrap();
        race(&engine, |it| Task::start(it, None), move |it| it.uncordon(pool).unwrap()).0.fate()
    });
}

#[test]
fn a_cancelled_waiter_swallows_no_wake_up() {
    explore(2, [Fate::Woken], || {
        let (engine, [pool]) = cluster([1]);
        let held = take(&engine, 1, pool).unwrap();
        let [cancelled, patient] = [(); 2].map(|()| Task::start(&engine, None));
        race(&engine, |_| drop(cancelled), move |it| release(it, held));
        let fate = patient.fate();
        assert_eq!(settle(&engine), [1]);
        fate
    });
}

#[test]
fn a_labelled_waiter_races_a_relabel() {
    explore(2, [Fate::Granted, Fate::Woken], || {
        let (engine, [pool]) = cluster([1]);
        let request = engine.request().take("cpu", 1).label("zone", "a").build().unwrap();
        let relabel = move |it: &Engine| it.relabel_pool(pool, [("zone", "a")]).unwrap();
        race(&engine, |it| Task::of(it.clone(), request, None), relabel).0.fate()
    });
}

/// One release may find the lock taken by the other's round, and must then leave a note.
#[test]
fn two_releases_wake_two_waiters() {
    explore(2, [[Fate::Woken, Fate::Woken]], || {
        let (engine, pools) = cluster([1, 1]);
        let [a, b] = pools.map(|pool| take(&engine, 1, pool).unwrap());
        let tasks = [(); 2].map(|()| Task::start(&engine, None));
        race(&engine, move |it| release(it, a), move |it| release(it, b));
        assert!(tasks.iter().all(|task| task.woken.0.load(Relaxed)));
        tasks.map(Task::fate)
    });
}

/// The newcomer wants more than there will be, and may hold the lock when the release comes by.
#[test]
fn a_waiter_who_holds_the_lock_runs_the_round_that_fell_due() {
    explore(2, [Fate::Woken], || {
        let (engine, [pool]) = cluster([2]);
        let [held, _] = [1, 1].map(|count| take(&engine, count, pool).unwrap());
        let old = Task::start(&engine, None);
        let (_new, _) = race(
            &engine,
            |it| Task::of(it.clone(), cpus(it, 2), None),
            move |it| release(it, held),
        );
        old.fate()
    });
}

#[test]
fn a_woken_waiter_who_loses_the_room_is_woken_again() {
    explore(2, [Fate::Granted, Fate::Woken], || {
        let (engine, [pool]) = cluster([1]);
        let held = take(&engine, 1, pool).unwrap();
        let task = Task::start(&engine, None);
        release(&engine, held);
        race(&engine, |_| task.poll(), move |it| take(it, 1, pool).map(|id| release(it, id)))
            .0
            .fate()
    });
}
