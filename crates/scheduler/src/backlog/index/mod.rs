//! Finds the first waiting thing that might fit, without looking at the others.

pub(crate) mod need;
mod rank;
mod search;
mod tournament;

pub(crate) use rank::Rank;
pub(crate) use tournament::{Index, Ticket};
