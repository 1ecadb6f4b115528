//! The whole engine at one instant.

mod audit;
mod cut;
mod explain;
mod explanation;
mod fit;
mod ledger;
mod scan;
mod view;

pub use explanation::Explanation;
pub use ledger::Ledger;
pub(crate) use scan::Snapshots;
pub use view::Snapshot;
