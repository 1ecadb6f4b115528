//! What jobs need beyond amounts, such as one port. Jobs that differ only in size share a key.

use apportion_engine::{Engine, PoolId, Request};
use foldhash::{HashMap, HashSet};

use crate::model::keys::{Arena, ParticularsKey};

#[derive(Default)]
pub(crate) struct Particulars {
    all: Arena<ParticularsKey, Request>,
    keys: HashMap<Request, ParticularsKey>,
}

impl Particulars {
    /// `None` unless the request has one kind of member, which is particular.
    pub(crate) fn add(&mut self, request: &Request, engine: &Engine) -> Option<ParticularsKey> {
        matches!(request.asks(), [ask] if ask.is_particular()).then_some(())?;
        let alone = engine.request().particulars_of(request, 0).build().ok()?;
        Some(*self.keys.entry(alone).or_insert_with_key(|it| self.all.insert(it.clone())))
    }

    pub(crate) fn retain(&mut self, used: &HashSet<ParticularsKey>) {
        let unused = self.all.iter().map(|(key, _)| key).filter(|key| !used.contains(key));
        for key in unused.collect::<Vec<_>>() {
            self.keys.remove(&self.all.remove(key));
        }
    }

    /// False only if no job that has these could go on a pool now.
    pub(crate) fn may_fit(&self, key: ParticularsKey, pool: PoolId, engine: &Engine) -> bool {
        !engine.claim(&self.all[key]).on(pool).dry_run().is_err_and(|it| it.is_certain())
    }
}
