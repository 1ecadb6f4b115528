//! Interleaved timing, so that a noisy machine slows every contender alike.

use std::time::{Duration, Instant};

const ROUNDS: usize = 15;
const SAMPLE: Duration = Duration::from_millis(4);

/// The median of `samples`, which must not be empty.
pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Samples each contender in turn, `rounds` times, and returns the median of each.
pub fn interleave(rounds: usize, contenders: &mut [&mut dyn FnMut() -> f64]) -> Vec<f64> {
    let mut samples = vec![Vec::new(); contenders.len()];
    for _ in 0..rounds {
        for (contender, samples) in contenders.iter_mut().zip(&mut samples) {
            samples.push(contender());
        }
    }
    samples.into_iter().map(median).collect()
}

/// Median nanoseconds per operation of each contender, where `contender(n)` does `n` operations.
pub fn nanos_per_op(contenders: &mut [&mut dyn FnMut(usize)]) -> Vec<f64> {
    let batches: Vec<usize> = contenders.iter_mut().map(|run| batch_size(run)).collect();
    let mut samples = vec![Vec::new(); contenders.len()];
    for _ in 0..ROUNDS {
        for ((run, &batch), samples) in contenders.iter_mut().zip(&batches).zip(&mut samples) {
            samples.push(time(run, batch).as_nanos() as f64 / batch as f64);
        }
    }
    samples.into_iter().map(median).collect()
}

fn batch_size(run: &mut dyn FnMut(usize)) -> usize {
    // A slow first operation would leave the batch at one, and the clock's own cost in each sample.
    run(1);
    let mut batch = 1;
    while time(run, batch) < SAMPLE {
        batch *= 2;
    }
    batch
}

fn time(run: &mut dyn FnMut(usize), batch: usize) -> Duration {
    let start = Instant::now();
    run(batch);
    start.elapsed()
}
