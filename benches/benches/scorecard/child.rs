//! Weighing things in a process of their own, where no memory that was freed earlier can be reused.

use std::hint::black_box;
use std::io::Write;
use std::process::{Child, Command, Stdio};

/// Tells a child process what to weigh.
const SUBJECT: &str = "APPORTION_SCORECARD_WEIGH";

/// A name, and what a child that is given that name does.
pub(crate) type Subject<T> = (&'static str, fn() -> T);

/// In a child that was started for one of `subjects`, prints its weights and exits.
pub(crate) fn serve_if_asked<const N: usize>(subjects: &[Subject<[f64; N]>]) {
    let Ok(asked) = std::env::var(SUBJECT) else { return };
    if let Some((_, weigh)) = subjects.iter().find(|(name, _)| *name == asked) {
        println!("{:?}", weigh());
        std::process::exit(0);
    }
}

/// Starts a child that weighs `subject`, with `input` as its standard input.
pub(crate) fn start(subject: &str, input: &[u8]) -> Child {
    let mut command = Command::new(std::env::current_exe().expect("the scorecard can find itself"));
    // No row has this prefix, so the child measures nothing else.
    command.arg("none/").env(SUBJECT, subject).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().expect("the scorecard can run itself");
    child.stdin.take().expect("it is piped").write_all(input).expect("the child reads its input");
    child
}

/// Waits for a child's weights.
pub(crate) fn weights<const N: usize>(child: Child) -> [f64; N] {
    let output = child.wait_with_output().expect("the child was started");
    assert!(output.status.success(), "weighing failed: {}", output.status);
    let weights: Vec<f64> = serde_json::from_slice(&output.stdout).expect("a child prints numbers");
    weights.try_into().expect("a child prints each weight")
}

/// What `build` makes, and the bytes by which resident memory grew.
pub(crate) fn weighed<T>(build: impl FnOnce() -> T) -> (T, f64) {
    let resident = || memory_stats::memory_stats().expect("the system reports memory").physical_mem;
    let before = resident();
    let built = black_box(build());
    (built, resident() as f64 - before as f64)
}
