//! How often waiting tasks are polled, while they take turns at room for one.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;

use apportion_benches::card::Row;
use futures_executor::LocalPool;
use futures_task::LocalSpawn;

pub(super) fn row() -> Row {
    Row::cost(polls_per_grant(1_000), polls_per_grant(100), "ours at 100 waiters", "polls")
}

fn polls_per_grant(waiters: usize) -> f64 {
    let (engine, _) = super::cluster(1, "cpu:1");
    let request = engine.request().take("cpu", 1).build().expect("the request is valid");
    let held = Rc::new(RefCell::new(engine.try_allocate(&request).ok()));
    let polls = Rc::new(Cell::new(0));
    let mut tasks = LocalPool::new();
    for _ in 0..waiters {
        let (engine, request) = (engine.clone(), request.clone());
        let (held, polls) = (Rc::clone(&held), Rc::clone(&polls));
        let task = async move {
            let mut waiting = pin!(engine.claim(&request).allocate());
            let lease = poll_fn(|context| {
                polls.set(polls.get() + 1);
                waiting.as_mut().poll(context)
            });
            held.replace(Some(lease.await.expect("the request fits in its turn")));
        };
        tasks.spawner().spawn_local_obj(Box::new(task).into()).expect("the executor is running");
    }
    // The polls that begin the waits are not counted.
    tasks.run_until_stalled();
    polls.set(0);
    for _ in 0..waiters {
        drop(held.take());
        tasks.run_until_stalled();
        assert!(held.borrow().is_some(), "a waiter takes the room that was released");
    }
    f64::from(polls.get()) / waiters as f64
}
