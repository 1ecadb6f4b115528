//! What the engine's `sync` module exports, on real threads, one of which can be [held](while_held)
//! before any atomic operation. The locks and arc-swap are the real ones.

#![forbid(unsafe_code)]

mod atomic;
mod hold;
#[path = "../../tuning.rs"]
pub mod tuning;

pub use std::sync::OnceLock;
pub use std::sync::atomic::{Ordering, fence};
pub use std::thread::yield_now;
pub use std::thread_local;
pub use std::time::Instant;

pub use arc_swap::ArcSwap;
pub use atomic::AtomicU64;
pub use crossbeam_utils::Backoff;
pub use dashmap::DashMap;
pub use hold::{unheld, while_held};
pub use parking_lot::{Mutex, MutexGuard, RwLock};
pub use try_lock::{Locked, TryLock};
