//! An advisory ticket, which keeps a stream of small commits from starving a large one.
//!
//! While it is posted, other writers and scanners hold back. It guards nothing: whoever runs out of
//! patience tears it down, so a frozen holder costs the others one short wait.

use std::time::Duration;

// Relaxed throughout: the ticket orders nothing, and commits validate themselves.
use crate::sync::Ordering::Relaxed;
use crate::sync::{AtomicU64, Instant, yield_now};

const PATIENCE: Duration = Duration::from_millis(10);
/// An administrator's commit has no bound on its size. If it outlasts its ticket it asks for twice
/// the patience, this many times at most.
const MAX_DOUBLINGS: u64 = 7;

/// Threads that only yield stay runnable, and with more threads than cores they take the time that
/// the ticket's holder needs.
const SLEEP_AFTER: Duration = Duration::from_millis(1);

/// 0, or `name | doublings:3`.
#[derive(Default)]
pub(super) struct Gate(AtomicU64);

impl Gate {
    /// Holds back until the ticket that is posted now, if any, is gone.
    #[inline]
    pub(super) fn pass(&self) {
        let ticket = self.0.load(Relaxed);
        if ticket != 0 {
            self.wait_out(ticket);
        }
    }

    #[cold]
    fn wait_out(&self, ticket: u64) {
        let patience = PATIENCE * (1 << (ticket & MAX_DOUBLINGS));
        let start = Instant::now();
        while self.0.load(Relaxed) == ticket {
            match start.elapsed() {
                waited if waited >= patience => return self.tear_down(ticket),
                waited if waited >= SLEEP_AFTER => std::thread::sleep(waited / 8),
                _ => yield_now(),
            }
        }
    }

    fn tear_down(&self, ticket: u64) {
        let _ = self.0.compare_exchange(ticket, 0, Relaxed, Relaxed);
    }
}

/// One call's claim on the gate, given up on drop.
pub(super) struct Ticket<'a> {
    gate: &'a Gate,
    posted: u64,
    most_doublings: u64,
}

impl<'a> Ticket<'a> {
    #[inline]
    pub(super) fn new(gate: &'a Gate) -> Self {
        Self { gate, posted: 0, most_doublings: 0 }
    }

    pub(super) fn let_grow(&mut self) {
        self.most_doublings = MAX_DOUBLINGS;
    }

    #[inline]
    pub(super) fn is_up(&self) -> bool {
        self.posted != 0 && self.gate.0.load(Relaxed) == self.posted
    }

    /// Makes sure that our ticket is up, after waiting out any other. `name` must differ from that
    /// of other threads' tickets.
    #[cold]
    pub(super) fn post(&mut self, name: u64) {
        if self.is_up() {
            return;
        }
        let doublings = match self.posted {
            0 => 0,
            expired => self.most_doublings.min((expired & MAX_DOUBLINGS) + 1),
        };
        let ticket = 1 << 63 | name << 3 | doublings;
        while let Err(other) = self.gate.0.compare_exchange(0, ticket, Relaxed, Relaxed) {
            self.gate.wait_out(other);
        }
        self.posted = ticket;
    }

    #[inline]
    pub(super) fn withdraw(&mut self) {
        if self.posted != 0 {
            self.gate.tear_down(std::mem::take(&mut self.posted));
        }
    }
}

impl Drop for Ticket<'_> {
    #[inline]
    fn drop(&mut self) {
        self.withdraw();
    }
}
