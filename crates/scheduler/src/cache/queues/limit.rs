//! A queue's maximum, or a limit on a user or group, and what is charged to it.

use std::sync::Arc;

use apportion_engine::Schema;

use crate::cache::jobs::Schedule;
use crate::config::Who;
use crate::model::reason::{Reason, Shortage};
use crate::model::rejection::{Rejection, RejectionKind};
use crate::model::units::{self, UNLIMITED, Units};

/// A limit in force. Its amounts are *charges*: apps, then resources.
pub(crate) struct Cap {
    path: Arc<str>,
    /// `None` for the queue's own.
    whose: Option<(Who, Arc<str>)>,
    pub(crate) max: Units,
    /// By running jobs, and by preemptors whose victims are stopping.
    pub(crate) used: Units,
    /// What victims will give up.
    pub(crate) leaving: Units,
    /// Its running jobs that gave an estimate.
    pub(crate) endings: Schedule,
}

pub(crate) fn charge(apps: u64, resources: &[u64]) -> Units {
    let mut charge = Units::from_elem(apps, 1);
    charge.extend_from_slice(resources);
    charge
}

impl Cap {
    pub(super) fn new(
        path: &Arc<str>,
        whose: Option<(Who, Arc<str>)>,
        max_apps: Option<u64>,
        max: &[u64],
    ) -> Self {
        let max = charge(max_apps.unwrap_or(UNLIMITED), max);
        let [used, leaving] = [(); 2].map(|()| units::zeros(max.len()));
        Self { path: Arc::clone(path), whose, max, used, leaving, endings: Schedule::default() }
    }

    /// `None` for a queue's own.
    pub(crate) fn who(&self) -> Option<Who> {
        self.whose.as_ref().map(|&(who, _)| who)
    }

    pub(crate) fn is_a_queues(&self) -> bool {
        self.whose.is_none()
    }

    pub(super) fn counts_apps(&self) -> bool {
        self.max[0] != UNLIMITED
    }

    pub(crate) fn room(&self) -> Units {
        units::minus(&self.max, &self.used)
    }

    /// Fails if a job of `total` could not run even alone.
    pub(crate) fn could_take(&self, total: &[u64], schema: &Schema) -> Result<(), Rejection> {
        let Some(shortage) = self.shortage(&charge(1, total), &self.max, schema) else {
            return Ok(());
        };
        let (asked, most, scope) = (shortage.asked, shortage.available, shortage.scope());
        let message = match shortage.resource() {
            Some(name) => format!("needs {asked} {name}, but is limited to {most}{scope}"),
            None => format!("no app may run{scope}"),
        };
        let kind =
            if self.is_a_queues() { RejectionKind::OverQueueMax } else { RejectionKind::OverLimit };
        Err(Rejection::new(kind, message).short_of(Some(shortage)))
    }

    /// Why it has no room for `charge` now, if it has none.
    pub(crate) fn reason(&self, charge: &[u64], schema: &Schema) -> Option<Reason> {
        let shortage = self.shortage(charge, &self.room(), schema)?;
        Some(if self.is_a_queues() { Reason::Maximum(shortage) } else { Reason::Limit(shortage) })
    }

    fn shortage(&self, charge: &[u64], room: &[u64], schema: &Schema) -> Option<Shortage> {
        let mut lanes = schema.resources().zip(charge[1..].iter().zip(&room[1..]));
        let shortage = match lanes.find(|(_, (asked, room))| asked > room) {
            Some((resource, (&asked, &room))) => Shortage::of(schema, resource, asked, room),
            None if charge[0] > room[0] => Shortage::new(None, 1.into(), 0.into()),
            None => return None,
        };
        let named = |who| self.whose.clone().filter(|it| it.0 == who).map(|(_, name)| name);
        let queue = Some(Arc::clone(&self.path));
        Some(Shortage { queue, user: named(Who::User), group: named(Who::Group), ..shortage })
    }
}
