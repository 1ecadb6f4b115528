//! Putting an allocator under load, and checking it afterwards.

mod audit;
mod contender;
mod scenario;
mod slices;
mod worker;

pub use contender::{Contender, Outcome, Reader, Run, agree, contenders, enter};
pub use scenario::{Fill, Mix, Scenario, Workload};
pub use slices::Rates;
pub use worker::{Pace, Tally};
