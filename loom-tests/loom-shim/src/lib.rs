//! What the engine's `sync` module exports, under loom, and the means to write a model.
//!
//! A model builds an engine, [races](race) two or three threads on it, and checks what is left.
//! Only the race goes through loom. Before and after it the primitives are plain memory, which
//! makes an execution many times cheaper.

#![forbid(unsafe_code)]

mod atomic;
mod cells;
mod locks;
mod model;
mod stage;
#[path = "../../tuning.rs"]
pub mod tuning;

pub use std::sync::atomic::Ordering;
use std::time::Duration;

pub use atomic::{AtomicU64, fence};
pub use cells::{ArcSwap, DashMap, OnceLock};
pub use locks::{Locked, Mutex, MutexGuard, RwLock, TryLock};
#[doc(hidden)]
pub use loom;
pub use model::{explore, race, race3};

/// Loom's macro, for the `const` form that it does not parse.
#[macro_export]
macro_rules! thread_local {
    ($(static $name:ident: $type:ty = $value:expr;)*) => {
        $($crate::loom::thread_local!(static $name: $type = $value);)*
    };
}

/// Lets another racer run. This does not count as a preemption.
pub fn yield_now() {
    if let Some(stage) = stage::Stage::current() {
        stage.step(loom::thread::yield_now);
    }
}

/// Never waits: loom tries every delay anyway.
#[derive(Debug, Default)]
pub struct Backoff;

#[allow(missing_docs, reason = "as in the original")]
impl Backoff {
    pub fn new() -> Self {
        Self
    }

    pub fn spin(&self) {}

    pub fn snooze(&self) {}
}

/// A time so long ago that all patience has run out.
#[derive(Debug)]
pub struct Instant;

#[allow(missing_docs, reason = "as in the original")]
impl Instant {
    pub fn now() -> Self {
        Self
    }

    pub fn elapsed(&self) -> Duration {
        Duration::MAX
    }
}
