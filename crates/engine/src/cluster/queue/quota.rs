//! A queue's maxima as a caller states them.

use apportion_resources::Quantity;

use super::tree::Maxima;
use crate::model::amount::{self, Amount};
use crate::model::error::Error;
use crate::model::schema::Schema;

/// The most that the leases of a queue and its descendants may hold together.
///
/// A resource that is not named is not limited by this queue, and a maximum of 0 forbids it.
///
/// ```
/// # use apportion_engine::{Engine, Quota};
/// # let engine = Engine::builder().build()?;
/// engine.set_queue("root.ml", Quota::new().max("gpu", 4).max("memory", "1Ti"))?;
/// # Ok::<(), apportion_engine::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Quota {
    maxima: Vec<(String, Result<Quantity, String>)>,
    pub(crate) is_managed: bool,
}

impl Quota {
    /// A quota that limits nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Limits one resource. A fault in the amount is reported when the quota is set.
    pub fn max(mut self, resource: &str, amount: impl Amount) -> Self {
        let amount = amount::quantity(resource, &amount).map_err(|error| error.to_string());
        self.maxima.push((resource.to_owned(), amount));
        self
    }

    /// Marks the queue as kept by a program, such as the scheduler, which may change or remove it. The
    /// mark does nothing else. It survives a checkpoint, so that the program knows its own queues again.
    pub fn managed(mut self) -> Self {
        self.is_managed = true;
        self
    }

    pub(crate) fn resolve(&self, schema: &Schema) -> Result<Maxima, Error> {
        let mut maxima = vec![None; schema.len()];
        for (name, amount) in &self.maxima {
            let resource = schema.require(name)?;
            let units = schema.units(resource, amount.clone().map_err(Error::invalid)?)?;
            maxima[resource.index()] = Some(units);
        }
        Ok(maxima.into())
    }
}
