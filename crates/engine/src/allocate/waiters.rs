//! Callers who are waiting for room.
//!
//! A waiter registers, and then tries to allocate. Whoever adds room does so, and then looks for
//! waiters. With all four steps `SeqCst`, one of the two sees the other, so no wake-up is lost.

use std::collections::BTreeMap;
use std::task::Waker;

use crossbeam_utils::CachePadded;

use crate::sync::Ordering::SeqCst;
use crate::sync::{AtomicU64, Mutex};

#[derive(Default)]
pub(crate) struct Waiters {
    /// The length of `list`, readable without its lock.
    count: CachePadded<AtomicU64>,
    list: Mutex<List>,
}

#[derive(Default)]
struct List {
    /// By ticket, so that the longest waiting is woken first.
    wakers: BTreeMap<u64, Waker>,
    tickets: u64,
}

impl Waiters {
    /// Wakes every waiter. If there are none, this is one load.
    #[inline]
    pub(crate) fn wake(&self) {
        if self.count.load(SeqCst) != 0 {
            self.wake_all();
        }
    }

    #[cold]
    fn wake_all(&self) {
        self.update(|list| std::mem::take(&mut list.wakers)).into_values().for_each(Waker::wake);
    }

    /// Wakers run callers' code when woken or dropped, so they leave through the result.
    fn update<R>(&self, change: impl FnOnce(&mut List) -> R) -> R {
        let mut list = self.list.lock();
        let result = change(&mut list);
        self.count.store(list.wakers.len() as u64, SeqCst);
        result
    }
}

/// One caller's place among the waiters, given up on drop.
pub(crate) struct Waiter<'a> {
    waiters: &'a Waiters,
    ticket: Option<u64>,
}

impl<'a> Waiter<'a> {
    pub(crate) fn new(waiters: &'a Waiters) -> Self {
        Self { waiters, ticket: None }
    }

    /// Has `waker` woken the next time that room is added.
    pub(crate) fn register(&mut self, waker: &Waker) {
        let waker = waker.clone();
        self.waiters.update(|list| {
            list.tickets += 1;
            list.wakers.insert(*self.ticket.get_or_insert(list.tickets), waker)
        });
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.waiters.update(|list| list.wakers.remove(&ticket));
        }
    }
}
