//! Recorded histories, and the checker that judges them.

use crate::common::history::check::{Event, is_linearizable};
use crate::common::history::record_and_check;
use crate::common::history::state::{self, Change, Held, Step};

#[test]
fn concurrent_histories_are_linearizable() {
    record_and_check(0..40);
}

/// Takes all of pool 0.
fn grant(lease: u8) -> Step {
    let held = Held { pools: vec![0], cpu: state::CPUS, ..Held::default() };
    Step::Grant { id: id(lease), held, victim: None }
}

fn id(lease: u8) -> apportion_engine::LeaseId {
    format!("{lease:024x}").parse().unwrap()
}

fn accepts<const N: usize>(events: [(u64, u64, Step); N]) -> bool {
    is_linearizable(events.map(|(start, end, step)| Event { start, end, step }).into())
}

#[test]
fn the_checker_accepts_an_order_only_if_the_calls_overlap() {
    let release = || Step::End(id(1));
    assert!(accepts([(0, 1, grant(1)), (2, 5, grant(2)), (3, 4, release())]));
    assert!(!accepts([(0, 1, grant(1)), (2, 3, grant(2)), (4, 5, release())]));

    let full = || Step::NoRoom { pool: 0, cpu: 1, port: false, needs_label: false, victim: None };
    assert!(accepts([(0, 3, grant(1)), (1, 2, full())]));
    assert!(!accepts([(0, 1, full()), (2, 3, grant(1))]));
}

#[test]
fn the_checker_rejects_a_double_release_a_cordoned_grant_and_a_torn_snapshot() {
    assert!(!accepts([(0, 1, grant(1)), (2, 5, Step::End(id(1))), (3, 4, Step::End(id(1)))]));
    assert!(!accepts([(0, 1, Step::Change(Change::Cordon(0, true))), (2, 3, grant(1))]));

    let gang = Held { pools: vec![0, 1], cpu: 1, ..Held::default() };
    let with_snapshot = |used: [u64; 3]| {
        let mut summary = state::State::new().summary();
        summary.pools.iter_mut().flatten().zip(used).for_each(|(pool, used)| pool.1 = used);
        let grant = Step::Grant { id: id(1), held: gang.clone(), victim: None };
        accepts([(0, 3, grant), (1, 2, Step::Snapshot(summary, None))])
    };
    assert!(with_snapshot([0, 0, 0]) && with_snapshot([1, 1, 0]));
    assert!(!with_snapshot([1, 0, 0]));
}
