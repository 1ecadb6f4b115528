//! What the cells hold: pools, queues and leases, and the indexes over them.

mod additions;
pub(crate) mod amounts;
pub(crate) mod ask;
pub(crate) mod candidates;
pub(crate) mod handle;
pub(crate) mod index;
pub(crate) mod label;
pub(crate) mod lease;
mod live;
pub(crate) mod object;
pub(crate) mod policy;
pub(crate) mod pool;
pub(crate) mod queue;
pub(crate) mod sample;
pub(crate) mod status;
pub(crate) mod transaction;
pub(crate) mod watch;

pub(crate) use live::Cluster;
