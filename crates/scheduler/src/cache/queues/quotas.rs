//! The queues' counterparts in the engine, whose quotas enforce the maxima.

use std::sync::Arc;

use apportion_engine::{Engine, QueueView, Quota, Schema, Snapshot};
use apportion_resources::{Quantity, QuantityError};
use foldhash::HashMap;

use crate::config::{Amounts, ConfigError};
use crate::model::units::{self, UNLIMITED, Units};

/// `amounts` in units, with `absent` for each resource left out. More than a cluster can have is
/// as good as unlimited.
pub(super) fn resolve(
    amounts: &Amounts,
    schema: &Schema,
    absent: u64,
) -> Result<Units, ConfigError> {
    let mut units = Units::from_elem(absent, schema.len());
    for (name, amount) in amounts.iter() {
        let Some(resource) = schema.resource(name) else { continue };
        units[resource.index()] = match resource.units(amount) {
            Ok(units) if units <= i64::MAX as u64 => units,
            Ok(_) | Err(QuantityError::TooLarge) => UNLIMITED,
            Err(error) => return Err(ConfigError::new(format!("{name} {amount}: {error}"))),
        };
    }
    Ok(units)
}

/// The maxima that the engine has for a queue.
pub(super) fn maxima(view: &QueueView<'_>, schema: &Schema) -> Units {
    schema.resources().map(|resource| view.max_units(resource).unwrap_or(UNLIMITED)).collect()
}

pub(super) fn quota(max: &[u64], schema: &Schema, is_managed: bool) -> Quota {
    let capped = schema.resources().zip(max).filter(|(_, max)| **max != UNLIMITED);
    let unlimited = if is_managed { Quota::new().managed() } else { Quota::new() };
    capped.fold(unlimited, |quota, (resource, &max)| {
        let amount: Quantity = resource.quantity(max);
        quota.max(schema.name(resource), amount)
    })
}

/// The engine's queues whose paths are not in lower case, as only the host's can be.
#[derive(Default)]
pub(super) struct Spellings {
    /// By the path in lower case: one spelling, and the least maxima of all.
    by_path: HashMap<String, (Arc<str>, Units)>,
    revision: Option<u64>,
}

impl Spellings {
    pub(super) fn of(snapshot: &Snapshot, schema: &Schema) -> Self {
        let mut spellings = Self::default();
        for view in snapshot.queues().filter(|it| !it.is_draining()) {
            let path = view.path().to_lowercase();
            if path != view.path() {
                let max = maxima(&view, schema);
                let new = || (view.path().into(), max.clone());
                units::combine(
                    &mut spellings.by_path.entry(path).or_insert_with(new).1,
                    &max,
                    u64::min,
                );
            }
        }
        spellings
    }

    pub(super) fn get(&self, path: &str) -> Option<&(Arc<str>, Units)> {
        self.by_path.get(path)
    }

    pub(super) fn refresh(&mut self, engine: &Engine, schema: &Schema) {
        let revision = Some(engine.revision());
        if self.revision != revision {
            *self = Self { revision, ..Self::of(&engine.snapshot(), schema) };
        }
    }

    /// Counts a change of the scheduler's own, so that creating many queues reads them all only once.
    pub(super) fn count_change(&mut self) {
        self.revision = self.revision.map(|revision| revision + 1);
    }
}
