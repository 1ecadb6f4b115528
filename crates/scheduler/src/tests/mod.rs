//! Tests that must see reservations that come and go within a pass. All others use the public API.

#[allow(dead_code, reason = "the public API's tests use the rest")]
#[path = "../../tests/it/host.rs"]
mod host;
mod reference;
#[path = "../../tests/it/world.rs"]
mod world;

use std::cell::RefCell;

use crate::{Event, JobId, ReservationStatus};

thread_local! {
    /// The reservations at each try of a job, with the last job that the pass had started by then.
    static SEEN: RefCell<Vec<(Option<JobId>, ReservationStatus)>> = RefCell::default();
    /// The firm holders at the start of each round. The public list omits one that no room can be kept for.
    static FIRM: RefCell<Vec<JobId>> = RefCell::default();
}

pub(crate) fn watch_firm(holders: impl Iterator<Item = JobId>) {
    FIRM.with_borrow_mut(|firm| firm.extend(holders));
}

pub(crate) fn watch(events: &[Event], reservations: Vec<ReservationStatus>) {
    let last = events.iter().rev().find_map(|event| match event {
        Event::Started { job, .. } => Some(*job),
        _ => None,
    });
    SEEN.with_borrow_mut(|seen| {
        seen.extend(reservations.into_iter().map(|it| (last, it)));
        assert!(seen.len() < 10_000, "the pass does not end");
    });
}
