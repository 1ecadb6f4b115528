//! A waiting allocation that is polled by hand, so that a lost wake-up is a failed assertion.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};

use apportion_engine::{Claim, Lease, Refusal};

struct Signal {
    is_woken: AtomicBool,
    on_wake: Box<dyn Fn() + Send + Sync>,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, SeqCst);
        (self.on_wake)();
    }
}

pub(crate) struct Task<'a> {
    future: Pin<Box<dyn Future<Output = Result<Lease, Refusal>> + 'a>>,
    signal: Arc<Signal>,
}

impl<'a> Task<'a> {
    /// Asserts that the claim has to wait.
    #[track_caller]
    pub(crate) fn waiting(claim: Claim<'a>) -> Self {
        Self::waiting_with(claim, || {})
    }

    #[track_caller]
    pub(crate) fn waiting_with(
        claim: Claim<'a>,
        on_wake: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let signal = Arc::new(Signal { is_woken: false.into(), on_wake: Box::new(on_wake) });
        let mut task = Self { future: Box::pin(claim.allocate()), signal };
        assert!(task.poll().is_none());
        task
    }

    pub(crate) fn is_woken(&self) -> bool {
        self.signal.is_woken.load(SeqCst)
    }

    /// The lease, unless it is still waiting.
    #[track_caller]
    pub(crate) fn poll(&mut self) -> Option<Lease> {
        self.signal.is_woken.store(false, SeqCst);
        let waker = Waker::from(Arc::clone(&self.signal));
        match self.future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(result) => Some(result.unwrap()),
            Poll::Pending => None,
        }
    }
}

/// Polls the tasks that are woken until none is. Returns their leases, and the number of polls.
pub(crate) fn run_woken(tasks: &mut Vec<Task<'_>>) -> (Vec<Lease>, usize) {
    let (mut leases, mut polls) = (Vec::new(), 0);
    while let Some(at) = tasks.iter().position(Task::is_woken) {
        polls += 1;
        if let Some(lease) = tasks[at].poll() {
            leases.push(lease);
            tasks.remove(at);
        }
    }
    (leases, polls)
}
