//! Policies: which of the pools that fit gets the request.

mod best_fit;
mod exact;
mod fill;
mod partition;
mod sampled;
mod score;
mod sieve;
mod simple;
mod spread;

pub use best_fit::BestFit;
pub use fill::Fill;
pub use simple::{AnyFit, FirstFit};
pub use spread::Spread;

#[doc(no_inline)]
pub use crate::{Choice, Policy, Search};
