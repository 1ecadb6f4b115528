//! What jobs, events and amounts are. Nothing here has any behaviour of its own.

pub(crate) mod event;
pub(crate) mod filter;
pub(crate) mod job;
pub(crate) mod job_spec;
pub(crate) mod keys;
pub(crate) mod metrics;
pub(crate) mod options;
pub(crate) mod reason;
pub(crate) mod rejection;
pub(crate) mod reservation;
pub(crate) mod stamp;
#[cfg(feature = "journal")]
pub(crate) mod stored;
pub(crate) mod units;
pub(crate) mod unrecorded;
