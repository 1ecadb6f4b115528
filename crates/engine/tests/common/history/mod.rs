//! Concurrent histories, recorded and checked for linearizability.

mod calls;
pub(crate) mod check;
mod record;
pub(crate) mod state;

pub(crate) use record::record_and_check;
