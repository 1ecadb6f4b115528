//! Retrying an allocation whenever room is added, in a task or on a thread.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::allocate::Waiter;
use crate::model::refusal::Refusal;

fn is_final<T>(result: &Result<T, Refusal>) -> bool {
    !result.as_ref().is_err_and(Refusal::is_temporary)
}

/// Tries once without registering, so that a caller who need not wait takes no lock.
pub(super) async fn until_granted<'a, T>(
    waiter: impl FnOnce() -> Waiter<'a>,
    attempt: impl Fn() -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    if let Some(result) = Some(attempt()).filter(is_final) {
        return result;
    }
    let mut waiter = waiter();
    poll_fn(move |context| {
        Some(waiter.attempt(context.waker(), &attempt))
            .filter(is_final)
            .map_or(Poll::Pending, Poll::Ready)
    })
    .await
}

pub(super) fn block<'a, T>(
    waiter: impl FnOnce() -> Waiter<'a>,
    timeout: Duration,
    attempt: impl Fn() -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    let result = attempt();
    if is_final(&result) || timeout.is_zero() {
        return result;
    }
    let (start, mut waiter) = (Instant::now(), waiter());
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    loop {
        let (result, left) =
            (waiter.attempt(&waker, &attempt), timeout.saturating_sub(start.elapsed()));
        if is_final(&result) || left.is_zero() {
            return result;
        }
        thread::park_timeout(left);
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
