//! The placement policies, tested through the public API.

#![forbid(unsafe_code)]

mod churn;
mod exact;
mod fill;
mod sharing;
mod simple;
mod workload;
