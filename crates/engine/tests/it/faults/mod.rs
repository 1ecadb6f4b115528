//! Faults that other allocators have shipped, each with its right outcome.

mod amounts;
mod leases;
mod quotas;
mod schemas;

use apportion_engine::{Engine, Lease, Refusal, RefusalKind};

use crate::support::ask;

fn take(engine: &Engine, bag: &str) -> Result<Lease, Refusal> {
    engine.try_allocate(&ask(engine, bag))
}

fn refusal_of(engine: &Engine, bag: &str) -> RefusalKind {
    take(engine, bag).unwrap_err().kind()
}
