//! How the time of one step grows with ten times the pools.

use std::ops::RangeInclusive;

use apportion_benches::card::{Card, Row};
use apportion_benches::cluster::Place;
use apportion_benches::load::{Fill, Mix, Scenario, contenders};
use apportion_benches::timing::median;

use super::figures::{Figures, OURS};
use super::race::{Race, checked};
use super::{FEW, FLAT};

const POOLS: [usize; 2] = [100_000, 10_000];
const ROUNDS: usize = 7;
const CHANGES: usize = 100;
/// Snapshots in a row, so that a contender is not timed on caches that another has just filled.
const STREAK: usize = 15;

pub(super) fn rows(card: &mut Card) {
    let any = Scenario { place: Place::Any, ..Scenario::default() };
    card.row("engine/growth", 0.5, || orders(Scenario { fill: Fill::Pools(0.95), ..any }, FEW));
    card.row("engine/refusal-growth", 0.7, || {
        orders(Scenario { fill: Fill::Fragmented, mix: Mix::default(), sizes: 1, ..any }, 1.0..=1.0)
    });
    card.row("engine/snapshot-growth", 0.25, snapshots);
}

/// The time for an order, with its release if it is granted.
fn orders(scenario: Scenario, refused: RangeInclusive<f64>) -> Row {
    let scenarios = POOLS.map(|pools| Scenario { pools, ..scenario });
    let race = Race::of(&scenarios, FLAT, ROUNDS).expect_refused(refused);
    row([0, 1].map(|case| race.rates(case, "ns", |rates| 1e9 / rates.orders)))
        .note(race.disturbance())
}

/// Each snapshot is timed alone, so the median passes over those that lost the core.
fn snapshots() -> Row {
    let workloads = POOLS.map(|pools| Scenario { pools, ..Scenario::default() }.draw());
    checked(workloads.iter().map(|it| contenders(it).into()).collect(), |cases| {
        let mut samples = vec![Vec::new(); cases.iter().flatten().count()];
        for _ in 0..ROUNDS {
            for (contender, samples) in cases.iter_mut().flatten().zip(&mut samples) {
                let micros = |_| contender.snapshot_after(CHANGES).as_secs_f64() * 1e6;
                samples.extend((0..STREAK).map(micros));
            }
        }
        let mut medians = samples.into_iter().map(median);
        row([0, 1].map(|case| {
            let names = cases[case].iter().map(|it| it.name());
            Figures { unit: "us", values: names.zip(&mut medians).collect() }
        }))
    })
}

fn row([large, small]: [Figures; 2]) -> Row {
    Row::cost(large.of(OURS), small.of(OURS), "ours at 10,000 pools", large.unit)
        .note(large.line("at 100,000 pools"))
        .note(small.line("at 10,000 pools"))
        .note(small.over(&large).line("each against itself"))
}
