//! Running jobs in the order of their expected ends.

use std::collections::BTreeSet;
use std::time::Duration;

use super::record::Record;
use crate::model::keys::{JobKey, Key};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ending {
    has_no_estimate: bool,
    /// Its end; or for a job without an estimate, its start counted down, which puts the newest first.
    order: Duration,
    tick: u64,
    job: JobKey,
}

impl Ending {
    pub(crate) fn of(job: JobKey, record: &Record) -> Self {
        let order = record.end().unwrap_or(Duration::MAX - record.since);
        let tick = record.run.as_ref().map_or(0, |run| run.tick);
        Self { has_no_estimate: record.details.estimate.is_none(), order, tick, job }
    }

    fn first(has_no_estimate: bool, order: Duration) -> Self {
        Self { has_no_estimate, order, tick: 0, job: JobKey::default() }
    }
}

/// Only a forecast needs the order, and many jobs start and end between two, so sorting waits.
#[derive(Default)]
pub(crate) struct Endings {
    sorted: Schedule,
    fresh: Vec<Ending>,
    /// By job, its place in `fresh`, if it is there.
    places: Vec<u32>,
}

/// Endings that are in order.
#[derive(Default)]
pub(crate) struct Schedule(BTreeSet<Ending>);

impl Endings {
    pub(super) fn insert(&mut self, ending: Ending) {
        let job = ending.job.index();
        if job >= self.places.len() {
            self.places.resize(2 * job + 1, 0);
        }
        self.places[job] = self.fresh.len() as u32;
        self.fresh.push(ending);
    }

    pub(super) fn remove(&mut self, ending: &Ending) {
        let Some(place) = self.places.get(ending.job.index()).map(|&it| it as usize) else {
            return;
        };
        if self.fresh.get(place) == Some(ending) {
            self.fresh.swap_remove(place);
            if let Some(moved) = self.fresh.get(place) {
                self.places[moved.job.index()] = place as u32;
            }
        } else {
            self.sorted.remove(ending);
        }
    }

    pub(super) fn sort(&mut self) {
        self.sorted.0.extend(self.fresh.drain(..));
    }

    /// `None` unless they have been sorted since the last insertion.
    pub(super) fn sorted(&self) -> Option<&Schedule> {
        self.fresh.is_empty().then_some(&self.sorted)
    }
}

impl Schedule {
    pub(crate) fn insert(&mut self, ending: Ending) {
        self.0.insert(ending);
    }

    pub(crate) fn remove(&mut self, ending: &Ending) {
        self.0.remove(ending);
    }

    /// The jobs that should end at `time` or later, with their ends, soonest first.
    pub(crate) fn from(&self, time: Duration) -> impl Iterator<Item = (Duration, JobKey)> {
        let range = Ending::first(false, time)..Ending::first(true, Duration::ZERO);
        self.0.range(range).map(|it| (it.order, it.job))
    }

    /// The jobs that should have ended before `time`, with their ends, latest first.
    pub(crate) fn overdue(&self, time: Duration) -> impl Iterator<Item = (Duration, JobKey)> {
        self.0.range(..Ending::first(false, time)).rev().map(|it| (it.order, it.job))
    }

    /// The jobs without estimates, with their starts, latest first.
    pub(crate) fn open_ended(&self) -> impl Iterator<Item = (Duration, JobKey)> {
        self.0
            .range(Ending::first(true, Duration::ZERO)..)
            .map(|it| (Duration::MAX - it.order, it.job))
    }
}

impl FromIterator<Ending> for Schedule {
    fn from_iter<I: IntoIterator<Item = Ending>>(endings: I) -> Self {
        Self(endings.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_set_that_is_always_sorted() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut endings, mut model) = (Endings::default(), BTreeSet::<Ending>::new());
        for tick in 0..5_000 {
            let job = JobKey::new(random.usize(..20));
            if let Some(&ending) = model.iter().find(|it| it.job == job) {
                endings.remove(&ending);
                model.remove(&ending);
            } else {
                let order = Duration::from_secs(random.u64(..9));
                let ending = Ending { has_no_estimate: random.bool(), order, tick, job };
                endings.insert(ending);
                model.insert(ending);
            }
            if random.u8(..30) == 0 {
                endings.sort();
                assert_eq!(endings.sorted().unwrap().0, model);
            }
        }
    }
}
