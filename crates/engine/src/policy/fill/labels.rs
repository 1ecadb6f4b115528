//! Each pool's value under the keys that constraints name, so that a new selector need not read
//! every pool from the engine.

use std::hash::{BuildHasher, RandomState};

use crate::{Constraint, PoolView};

struct Column {
    key: Box<str>,
    /// A hash of each pool's value, by index. A collision would only misjudge that pool's worth.
    values: Vec<u64>,
}

#[derive(Default)]
pub(super) struct LabelColumns {
    columns: Vec<Column>,
    hasher: RandomState,
}

impl LabelColumns {
    /// Keeps a column for each of these keys alone. Returns whether any is new, and so still empty.
    pub(super) fn track<'a>(&mut self, keys: impl Iterator<Item = &'a str> + Clone) -> bool {
        self.columns.retain(|column| keys.clone().any(|key| *column.key == *key));
        let kept = self.columns.len();
        for key in keys {
            if self.column(key).is_none() {
                self.columns.push(Column { key: key.into(), values: Vec::new() });
            }
        }
        self.columns.len() > kept
    }

    pub(super) fn record(&mut self, pool: &PoolView<'_>) {
        let index = pool.id().index();
        for Column { key, values } in &mut self.columns {
            if values.len() <= index {
                values.resize(index + 1, 0);
            }
            values[index] = self.hasher.hash_one(pool.label(key));
        }
    }

    /// Whether each of the first `pools` meets all the constraints, going by what was recorded.
    pub(super) fn matching(&self, constraints: &[Constraint], pools: usize) -> Vec<bool> {
        let mut matches = vec![true; pools];
        for constraint in constraints {
            let hash = |value| self.hasher.hash_one(Some(value));
            let mut listed: Vec<u64> = constraint.values().map(hash).collect();
            listed.sort_unstable();
            let column = self.column(constraint.key()).expect("its key is tracked");
            for (matches, value) in matches.iter_mut().zip(&column.values) {
                *matches &= listed.binary_search(value).is_ok() != constraint.is_negated();
            }
        }
        matches
    }

    fn column(&self, key: &str) -> Option<&Column> {
        self.columns.iter().find(|column| *column.key == *key)
    }
}
