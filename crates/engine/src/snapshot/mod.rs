//! The whole engine at one instant.

mod audit;
pub(crate) mod cut;
mod explain;
mod fit;
mod ledger;
mod scan;
mod view;

pub use explain::Explanation;
pub use ledger::Ledger;
pub use view::Snapshot;
