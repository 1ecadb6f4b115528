//! The four lock baselines. They keep the same books, and differ in what guards them.

mod books;
mod global;
mod index;
mod keys;
mod lanes;
mod quotas;
mod room;
mod sharded;
mod sharing;
mod slab;
mod spin;
mod tuned;

pub use global::Global;
pub use sharded::Sharded;
pub use spin::Spin;
pub use tuned::Tuned;
