//! What Apportion's benchmarks share.

#![forbid(unsafe_code)]

pub mod allocator;
pub mod card;
pub mod cluster;
pub mod harness;
pub mod intervals;
pub mod labels;
pub mod load;
pub mod locks;
pub mod mesos_cases;
pub mod timing;
pub mod yarn_cases;
