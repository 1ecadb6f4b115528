//! The engine as callers hold it.

mod builder;
mod claim;
mod core;
mod engine;
mod lease;
mod metrics;
mod pools;
mod queues;
mod wait;

pub use builder::EngineBuilder;
pub use claim::Claim;
pub use engine::Engine;
pub use lease::{Lease, LeaseStatus};
