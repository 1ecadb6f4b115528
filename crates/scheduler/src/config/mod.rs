//! The queue tree as its owner describes it, checked for consistency.

mod amounts;
mod error;
mod limit;
pub(crate) mod path;
mod spec;
mod tree;
mod validate;
#[cfg(feature = "yaml")]
pub(crate) mod yaml;

pub(crate) use amounts::Amounts;
pub use error::ConfigError;
pub use limit::Limit;
pub(crate) use limit::{ANYONE, Who};
pub use spec::{AppOrder, Preemption, QueueSpec, Reclaim};
pub use tree::QueueConfig;
