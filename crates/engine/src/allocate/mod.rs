//! Beginning and ending leases.
//!
//! Every allocation is one transaction: end the victims, place the members, charge the queue, and
//! write the lease. Adopting and resizing differ only in how they place. The commonest cases, one
//! plain member, skip the transaction's bookkeeping (`plain`).

mod adopt;
mod books;
mod finder;
mod gang;
mod grant;
mod member;
mod order;
mod plain;
mod plan;
mod release;
mod resize;
pub(crate) mod timings;
pub(crate) mod waiters;

pub(crate) use order::{Order, Target};
