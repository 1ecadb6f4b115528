//! The baselines, the audit and the harness, tested through the library's public items.

mod audit;
mod baselines;
mod harness;
mod workload;

use std::time::Duration;

use apportion_benches::cluster::Place;
use apportion_benches::load::{Fill, Mix, Pace, Reader, Run, Scenario};

const BRIEF: Run =
    Run { duration: Duration::from_millis(20), pace: Pace::Flat, reader: Reader::Tireless };

/// Every feature at once, with more demand than room.
fn crowded(place: Place) -> Scenario {
    let mix = Mix { gpus: 0.9, ports: 0.5, gangs: 0.2, quotas: 0.5, labels: 0.3, keys: 0.5 };
    let (fill, window) = (Fill::Pools(0.95), 100);
    Scenario { threads: 3, pools: 300, place, fill, mix, window, ..Scenario::default() }
}
