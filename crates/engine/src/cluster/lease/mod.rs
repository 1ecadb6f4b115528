//! Leases as they are stored, and as plain data for callers.

mod grant;
mod info;
mod payload;
mod records;

pub use grant::Grant;
pub(crate) use grant::Placements;
pub use info::LeaseInfo;
pub(crate) use payload::{Head, Member, Payload, encode, encode_ids};
pub(crate) use records::{LeaseTable, RecordStock, Records, record_words};
