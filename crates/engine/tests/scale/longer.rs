//! The random tests, with many more seeds and steps.

use crate::common::model::{Shape, run};
use crate::common::{churn, fuzz, history};
use crate::support::{assert_idle, gangs_beside_small_requests};

#[test]
#[ignore = "long"]
fn small_clusters_agree_with_the_model() {
    run(&Shape::standard(8, 2000), 100..115);
    run(&Shape::standard(40, 2000), 100..102);
    run(&Shape::of([3, 1, 1], 16, 6, 2000), 100..110);
    for (counts, devices) in
        [([1, 0, 0], 1), ([0, 2, 0], 1), ([0, 0, 1], 5), ([3, 2, 2], 9), ([16, 8, 4], 64)]
    {
        run(&Shape::of(counts, devices, 4, 2000), 100..103);
    }
}

#[test]
#[ignore = "long"]
fn real_hardware_agrees_with_the_model() {
    run(&Shape::standard(8, 2000).with_hardware(), 100..115);
    run(&Shape::of([1, 1, 1], 8, 4, 200).with_hardware(), 100..200);
    run(&Shape::of([5, 2, 2], 16, 6, 2000).with_hardware(), 100..105);
    run(&Shape::standard(300, 1000).with_hardware(), 100..101);
}

#[test]
#[ignore = "long"]
fn clusters_of_three_and_four_index_levels_agree_with_the_model() {
    run(&Shape::of([2, 0, 1], 4, 300, 2000), 100..103);
    run(&Shape::standard(4500, 600), 100..101);
}

#[test]
#[ignore = "long"]
fn concurrent_histories_are_linearizable() {
    history::record_and_check(100..300);
}

#[test]
#[ignore = "long"]
fn sixteen_threads_of_churn_keep_every_ledger_true() {
    churn::churn(20_000);
}

#[test]
#[ignore = "long"]
fn a_gang_of_4096_commits_beside_fifteen_threads_of_small_requests() {
    assert_idle(&gangs_beside_small_requests(4096, 15, 5));
}

#[test]
#[ignore = "long"]
fn mutated_checkpoints_are_refused_or_sound() {
    fuzz::fuzz(100..10_000);
}
