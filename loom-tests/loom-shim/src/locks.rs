//! Locks. Loom decides who holds each; a standard lock, never contended, then lends out the value.

#![allow(missing_docs, reason = "as in the originals")]

use std::ops::{Deref, DerefMut};
use std::sync::PoisonError;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::atomic::AtomicU64;
use crate::stage::Stage;

/// A borrowed value, and the right to it, which is given up second.
#[derive(Debug)]
pub struct Held<V, R> {
    value: V,
    _right: R,
}

impl<V: Deref, R> Deref for Held<V, R> {
    type Target = V::Target;

    fn deref(&self) -> &V::Target {
        &self.value
    }
}

impl<V: DerefMut, R> DerefMut for Held<V, R> {
    fn deref_mut(&mut self) -> &mut V::Target {
        &mut self.value
    }
}

/// As parking_lot's.
#[derive(Debug, Default)]
pub struct Mutex<T> {
    value: std::sync::Mutex<T>,
    gate: std::sync::OnceLock<loom::sync::Mutex<()>>,
}

pub type MutexGuard<'a, T> = Held<std::sync::MutexGuard<'a, T>, Option<Pass<'a>>>;

#[derive(Debug)]
pub struct Pass<'a>(Option<loom::sync::MutexGuard<'a, ()>>);

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        // Loom is gone when it unwinds the other threads of a failed model.
        if std::thread::panicking() {
            std::mem::forget(self.0.take());
        }
    }
}

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self { value: value.into(), gate: std::sync::OnceLock::new() }
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        let pass = Stage::current().map(|stage| {
            let gate = self.gate.get_or_init(Default::default);
            Pass(stage.step(|| gate.lock().ok()))
        });
        Held { value: self.value.lock().unwrap_or_else(PoisonError::into_inner), _right: pass }
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        let pass = Stage::current().map(|stage| {
            let gate = self.gate.get_or_init(Default::default);
            Pass(stage.step(|| gate.try_lock().ok()))
        });
        pass.as_ref().is_none_or(|pass| pass.0.is_some()).then_some(())?;
        Some(Held { value: self.value.try_lock().ok()?, _right: pass })
    }
}

const READER: u64 = 1;
const WRITER: u64 = 1 << 32;

/// A part of a lock's word, taken back on drop.
#[derive(Debug)]
pub struct Share<'a>(&'a AtomicU64, u64);

impl<'a> Share<'a> {
    fn exclusive(state: &'a AtomicU64) -> Option<Self> {
        state.compare_exchange(0, WRITER, Acquire, Relaxed).ok().map(|_| Self(state, WRITER))
    }

    fn shared(state: &'a AtomicU64) -> Option<Self> {
        let before = state.fetch_add(READER, Acquire);
        Some(Self(state, READER)).filter(|_| before < WRITER)
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Release);
    }
}

/// As try-lock's.
#[derive(Debug)]
pub struct TryLock<T> {
    value: std::sync::Mutex<T>,
    state: AtomicU64,
}

pub type Locked<'a, T> = Held<std::sync::MutexGuard<'a, T>, Share<'a>>;

impl<T> TryLock<T> {
    pub fn new(value: T) -> Self {
        Self { value: value.into(), state: AtomicU64::new(0) }
    }

    pub fn try_lock(&self) -> Option<Locked<'_, T>> {
        let share = Share::exclusive(&self.state)?;
        Some(Held { value: self.value.try_lock().expect("it is ours"), _right: share })
    }
}

/// As parking_lot's, without the methods that wait.
#[derive(Debug)]
pub struct RwLock<T> {
    value: std::sync::RwLock<T>,
    state: AtomicU64,
}

impl<T> RwLock<T> {
    pub fn new(value: T) -> Self {
        Self { value: value.into(), state: AtomicU64::new(0) }
    }

    pub fn try_read(&self) -> Option<impl Deref<Target = T>> {
        let share = Share::shared(&self.state)?;
        Some(Held { value: self.value.try_read().expect("nobody writes"), _right: share })
    }

    pub fn try_write(&self) -> Option<impl DerefMut<Target = T>> {
        let share = Share::exclusive(&self.state)?;
        Some(Held { value: self.value.try_write().expect("it is ours"), _right: share })
    }
}
