//! The fast path: one member, which needs its pool's main line, at most one page of ids, and a
//! wallet or a few accounts.
//!
//! It never refuses on what it reads, since that is not validated. Anything out of the ordinary is
//! left to a transaction.

mod begin;
mod commit;
mod end;

pub(super) use end::release;

use crate::sync::Backoff;

/// The conflicts after which a call turns to a transaction, which can ask others to hold back.
const TRIES: usize = 16;

/// Why an attempt failed.
enum Miss {
    Conflict,
    Declined,
}

#[inline(always)]
fn require(condition: bool) -> Result<(), Miss> {
    if condition { Ok(()) } else { Err(Miss::Declined) }
}

/// Repeats an attempt while it loses races.
#[inline(always)]
fn persist<R>(mut attempt: impl FnMut() -> Result<R, Miss>) -> Option<R> {
    let backoff = Backoff::new();
    for _ in 0..TRIES {
        match attempt() {
            Ok(result) => return Some(result),
            Err(Miss::Conflict) => backoff.spin(),
            Err(Miss::Declined) => break,
        }
    }
    None
}
