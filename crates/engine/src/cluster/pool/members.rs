//! The ids that stand for the members of named sets. A name keeps its id for good.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use apportion_ranges::RangeSet;

use crate::model::error::{Error, check_name};
use crate::model::schema::{Kind, Resource};
use crate::sync::DashMap;

#[derive(Default)]
struct Dictionary {
    ids: DashMap<Arc<str>, u32>,
    names: DashMap<u32, Arc<str>>,
    count: AtomicU64,
}

impl Dictionary {
    fn id_of(&self, name: &str) -> Result<u32, Error> {
        check_name("a member of a set", name)?;
        let name: Arc<str> = name.into();
        let add = || {
            // Relaxed: the count only hands each id to one name.
            let id = u32::try_from(self.count.fetch_add(1, Relaxed));
            let id = id.map_err(|_| Error::limit("too many set members"))?;
            self.names.insert(id, Arc::clone(&name));
            Ok(id)
        };
        self.ids.entry(Arc::clone(&name)).or_try_insert_with(add).map(|id| *id)
    }
}

/// A dictionary for each declared resource of ids, by its ordinal, so that its ids are dense enough
/// for pages; and one more for all the added ones.
pub(crate) struct MemberNames(Box<[Dictionary]>);

impl MemberNames {
    pub(crate) fn new(id_resources: usize) -> Self {
        Self((0..=id_resources).map(|_| Dictionary::default()).collect())
    }

    fn of(&self, resource: Resource) -> &Dictionary {
        &self.0[resource.ordinal().unwrap_or(self.0.len() - 1)]
    }

    pub(crate) fn ids(
        &self,
        resource: Resource,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<RangeSet, Error> {
        names.into_iter().map(|name| self.of(resource).id_of(name.as_ref())).collect()
    }

    pub(crate) fn names(&self, resource: Resource, ids: &RangeSet) -> Vec<String> {
        let dictionary = (resource.kind() == Kind::Names).then(|| self.of(resource));
        ids.iter().map_while(|id| Some(dictionary?.names.get(&id)?.to_string())).collect()
    }
}
