//! Each distinct label once, with the pools that bear it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::pool_set::PoolSet;
use crate::cluster::registry::Registry;
use crate::model::error::{Error, check_length, check_name};
use crate::sync::Ordering::SeqCst;
use crate::sync::{ArcSwap, AtomicU64};

/// A key and a value. Within an engine, equal labels are the same object.
#[derive(Clone)]
pub(crate) struct Label(Arc<Interned>);

struct Interned {
    key: Box<str>,
    value: Box<str>,
    /// A hint for searches, brought up to date just after each commit that changes a pool's labels.
    pools: ArcSwap<PoolSet>,
}

impl Label {
    pub(crate) fn key(&self) -> &str {
        &self.0.key
    }

    pub(crate) fn value(&self) -> &str {
        &self.0.value
    }

    pub(super) fn pools(&self) -> &ArcSwap<PoolSet> {
        &self.0.pools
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
        write!(f, "{}={}", self.key(), self.value())
    }
}

#[derive(Default)]
pub(crate) struct Labels {
    interned: Registry<Label>,
    /// Advances while a pool is listed under both its old labels and its new. A reader of several
    /// lists who sees it stand still has found the pool in at least one.
    pub(super) moves: AtomicU64,
}

impl Labels {
    pub(crate) fn intern(&self, key: &str, value: &str) -> Result<Label, Error> {
        check_name("a label's key", key)?;
        check_length("a label's value", value)?;
        let name = format!("{}:{key}{value}", key.len());
        let mut shard = self.interned.lock(&name);
        Ok(shard.get(&name).unwrap_or_else(|| {
            shard.sweep(|label| Arc::strong_count(&label.0) > 1);
            let pools = ArcSwap::from_pointee(PoolSet::default());
            let label = Label(Arc::new(Interned { key: key.into(), value: value.into(), pools }));
            shard.insert(&name, label.clone());
            label
        }))
    }

    /// Moves a pool between lists. Only the administrator calls this.
    pub(crate) fn relist(&self, pool: u32, old: &[Label], new: &[Label]) {
        let update = |labels: &[Label], except: &[Label], member| {
            for label in labels.iter().filter(|label| !except.contains(label)) {
                label.pools().store(Arc::new(label.pools().load().with(pool, member)));
            }
        };
        update(new, old, true);
        // SeqCst: like the stores around it, and the loads in `Filter::new`.
        self.moves.fetch_add(1, SeqCst);
        update(old, new, false);
    }
}
