//! The engine, tested through its public API.

#![forbid(unsafe_code)]

mod callbacks;
mod checkpoint;
#[path = "../common/mod.rs"]
mod common;
mod credit;
mod faults;
mod gangs;
mod hardware;
mod ids;
mod journal;
mod linearizability;
mod memory;
mod metrics;
mod placed;
mod policies;
mod refusals;
mod removal;
mod search;
mod sequential;
mod stress;
mod waiting;
mod waking;
mod watching;

use common::support;
