//! A spin lock that backs off.

use std::ops::DerefMut;

use spin::mutex::SpinMutex;

use super::global::{Lock, OneLock};

/// The first and the longest wait, in pauses: about 1 and 10 microseconds.
const FIRST_WAIT: u32 = 64;
const LONGEST_WAIT: u32 = 512;
/// After this many tries, the holder has probably lost its core.
const PATIENCE: u32 = 16;

/// Everything under one spin lock.
pub type Spin = OneLock<BackingOff>;

/// A lock whose waiters stay away for microseconds, so that the holder keeps its cache lines.
#[derive(Debug)]
pub enum BackingOff {}

impl Lock for BackingOff {
    const NAME: &'static str = "Spin";
    type Around<T: Send> = SpinMutex<T>;

    #[inline]
    fn lock<T: Send>(lock: &SpinMutex<T>) -> impl DerefMut<Target = T> {
        lock.try_lock().unwrap_or_else(|| back_off(|| lock.try_lock()))
    }
}

#[cold]
fn back_off<T>(attempt: impl Fn() -> Option<T>) -> T {
    let mut pauses = FIRST_WAIT;
    loop {
        for _ in 0..PATIENCE {
            (0..pauses).for_each(|_| std::hint::spin_loop());
            if let Some(held) = attempt() {
                return held;
            }
            pauses = LONGEST_WAIT.min(2 * pauses);
        }
        std::thread::yield_now();
    }
}
