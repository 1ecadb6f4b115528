//! Policies: which of the pools that fit gets the request.

mod fill;
mod simple;

pub use fill::Fill;
pub use simple::{AnyFit, BestFit, FirstFit, Spread};
