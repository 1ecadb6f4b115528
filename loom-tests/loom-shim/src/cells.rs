//! Cells that hand a value from one thread to another, each by way of one atomic word.

#![allow(missing_docs, clippy::missing_errors_doc, reason = "as in the originals")]

use std::hash::Hash;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

use crate::atomic::AtomicU64;
use crate::stage::Stage;

/// As the standard library's, for the engine's use of it: only one thread ever sets each.
#[derive(Debug)]
pub struct OnceLock<T>(std::sync::OnceLock<Box<Once<T>>>);

#[derive(Debug)]
struct Once<T> {
    value: T,
    /// Only for a value that was set during the race.
    flag: Option<AtomicU64>,
    /// A bit for each racer that has seen the flag, and so has nothing to learn from it.
    witnesses: AtomicU8,
}

impl<T> Default for OnceLock<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> OnceLock<T> {
    pub const fn new() -> Self {
        Self(std::sync::OnceLock::new())
    }

    pub fn get(&self) -> Option<&T> {
        let Once { value, flag, witnesses } = &**self.0.get()?;
        if let Some(flag) = flag
            && let Some(racer) = Stage::current().map(|stage| 1 << stage.racer())
            && witnesses.load(Relaxed) & racer == 0
        {
            (flag.load(Acquire) == 1).then(|| witnesses.fetch_or(racer, Relaxed))?;
        }
        Some(value)
    }

    pub fn set(&self, value: T) -> Result<(), T> {
        self.initialise(value);
        Ok(())
    }

    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| self.initialise(make()))
    }

    fn initialise(&self, value: T) -> &T {
        assert!(self.0.get().is_none(), "one of two threads would wait for the other");
        let flag = Stage::current().map(|_| AtomicU64::new(0));
        let once =
            self.0.get_or_init(|| Box::new(Once { value, flag, witnesses: AtomicU8::new(0) }));
        once.flag.iter().for_each(|flag| flag.store(1, Release));
        &once.value
    }
}

/// As arc-swap's: a `SeqCst` index into every value that it has been offered.
#[derive(Debug)]
pub struct ArcSwap<T> {
    values: std::sync::Mutex<Vec<Arc<T>>>,
    current: AtomicU64,
}

impl<T> ArcSwap<T> {
    pub fn from_pointee(value: T) -> Self {
        Self { values: vec![Arc::new(value)].into(), current: AtomicU64::new(0) }
    }

    pub fn load(&self) -> Arc<T> {
        self.load_full()
    }

    pub fn load_full(&self) -> Arc<T> {
        let current = self.current.load(SeqCst);
        Arc::clone(&self.values()[current as usize])
    }

    pub fn store(&self, value: Arc<T>) {
        self.current.swap(self.offer(value), SeqCst);
    }

    pub fn compare_and_swap(&self, old: &Arc<T>, new: Arc<T>) {
        let old = self.values().iter().rposition(|value| Arc::ptr_eq(value, old));
        let old = old.expect("it was loaded from here") as u64;
        let _ = self.current.compare_exchange(old, self.offer(new), SeqCst, SeqCst);
    }

    fn offer(&self, value: Arc<T>) -> u64 {
        let mut values = self.values();
        values.push(value);
        values.len() as u64 - 1
    }

    fn values(&self) -> std::sync::MutexGuard<'_, Vec<Arc<T>>> {
        self.values.lock().expect("nothing panics while it is held")
    }
}

/// As dashmap's, whose locks loom cannot see: each use begins with a step on one word instead.
#[derive(Debug)]
pub struct DashMap<K: Eq + Hash, V>(dashmap::DashMap<K, V>, AtomicU64);

impl<K: Eq + Hash, V> Default for DashMap<K, V> {
    fn default() -> Self {
        Self(dashmap::DashMap::with_shard_amount(2), AtomicU64::new(0))
    }
}

impl<K: Eq + Hash, V> Deref for DashMap<K, V> {
    type Target = dashmap::DashMap<K, V>;

    fn deref(&self) -> &Self::Target {
        self.1.fetch_add(1, AcqRel);
        &self.0
    }
}
