//! A label, and the pools that bear it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::bearers::Bearers;
use super::slices::Numbers;
use crate::sync::OnceLock;

/// What a label is for. Equal text in two spaces makes two labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Space {
    Label,
    Taint,
    Feature,
}

/// Something that only some pools have, and that the fit index cannot see. It has a label, so that a
/// search for it skips the others.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Feature {
    /// An added one.
    Resource,
    DeviceMemory,
    Group,
}

/// A key and a value; or a key alone, which a pool bears whatever its value there. Within an engine,
/// equal labels are the same object.
#[derive(Clone)]
pub(crate) struct Label(Arc<Interned>);

struct Interned {
    space: Space,
    /// `key=value`, or the key if the value is empty.
    text: Arc<str>,
    /// The key alone, unless this is that.
    key: Option<Label>,
    bearers: Bearers,
    /// Of a key alone.
    numbers: OnceLock<Box<Numbers>>,
}

impl Label {
    pub(super) fn new_key(space: Space, key: &str) -> Self {
        let (bearers, numbers) = Default::default();
        Self(Arc::new(Interned { space, text: key.into(), key: None, bearers, numbers }))
    }

    pub(super) fn with_value(&self, value: &str) -> Self {
        let text = match value {
            "" => Arc::clone(self.text()),
            _ => format!("{}={value}", self.text()).into(),
        };
        let (space, key, (bearers, numbers)) =
            (self.space(), Some(self.clone()), Default::default());
        Self(Arc::new(Interned { space, text, key, bearers, numbers }))
    }

    #[inline]
    pub(crate) fn space(&self) -> Space {
        self.0.space
    }

    pub(crate) fn text(&self) -> &Arc<str> {
        &self.0.text
    }

    #[inline]
    pub(crate) fn key_alone(&self) -> &Self {
        self.0.key.as_ref().unwrap_or(self)
    }

    pub(crate) fn key(&self) -> &str {
        self.key_alone().text()
    }

    pub(crate) fn value(&self) -> &str {
        self.text().get(self.key().len() + 1..).unwrap_or_default()
    }

    /// Its value, if that is an integer.
    pub(super) fn number(&self) -> Option<i64> {
        self.value().parse().ok()
    }

    pub(super) fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    #[inline(always)]
    pub(super) fn bearers(&self) -> &Bearers {
        &self.0.bearers
    }

    pub(super) fn numbers(&self) -> Option<&Numbers> {
        self.0.numbers.get().map(Box::as_ref)
    }

    /// Puts a pool in its sets and its key's, or takes it out. Only the administrator calls this.
    pub(super) fn set(&self, pool: u32, is_bearer: bool, max_pools: u32) {
        self.bearers().set(pool, is_bearer, max_pools);
        let Some(key) = &self.0.key else { return };
        key.bearers().set(pool, is_bearer, max_pools);
        if let Some(number) = self.number().filter(|_| self.space() == Space::Label) {
            key.0.numbers.get_or_init(Box::default).set(pool, number, is_bearer, max_pools);
        }
    }
}

impl PartialEq for Label {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Label {}

impl Hash for Label {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Debug for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}
