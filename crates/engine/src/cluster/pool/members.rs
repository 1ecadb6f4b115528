//! The ids that stand for the members of named sets. A name keeps its id for good.

use std::collections::HashMap;
use std::sync::Arc;

use apportion_ranges::RangeSet;

use crate::model::error::{Error, check_name};
use crate::model::limits::MAX_ID_RESOURCES;
use crate::sync::Mutex;

#[derive(Default)]
struct Dictionary {
    ids: HashMap<Arc<str>, u32>,
    names: Vec<Arc<str>>,
}

/// A dictionary for each resource of names, by its ordinal.
#[derive(Default)]
pub(crate) struct MemberNames(Mutex<[Dictionary; MAX_ID_RESOURCES]>);

impl MemberNames {
    pub(crate) fn ids(
        &self,
        ordinal: usize,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<RangeSet, Error> {
        let Dictionary { ids, names: known } = &mut self.0.lock()[ordinal];
        let mut id_of = |name: &str| {
            check_name("a member of a set", name)?;
            if let Some(&id) = ids.get(name) {
                return Ok(id);
            }
            let id =
                u32::try_from(known.len()).map_err(|_| Error::limit("too many set members"))?;
            known.push(name.into());
            ids.insert(Arc::clone(&known[id as usize]), id);
            Ok(id)
        };
        names.into_iter().map(|name| id_of(name.as_ref())).collect()
    }

    pub(crate) fn names(&self, ordinal: usize, ids: &RangeSet) -> Vec<String> {
        let names = &self.0.lock()[ordinal].names;
        ids.iter().map_while(|id| names.get(id as usize)).map(|name| name.to_string()).collect()
    }
}
