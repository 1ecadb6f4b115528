//! The scheduler's values in a journal, which are JSON. `docs/journal.md` has the format.
//!
//! Jobs go by their numbers, pools by their names, and leases by their ids as they print.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use apportion_engine::Term;
use apportion_engine::journal::Journal;
use serde::{Deserialize, Serialize};

use super::job::End;
use super::job_spec::{JobSpec, is_default};

pub(crate) const VERSION: u32 = 2;

pub(crate) const FORMAT: &str = "scheduler/format";
pub(crate) const CLOCKS: &str = "scheduler/clocks";
pub(crate) const USAGE: &str = "scheduler/usage";

// A number follows each of these.
pub(crate) const JOBS: &str = "scheduler/job/";
pub(crate) const ADVANCES: &str = "scheduler/advance/";
pub(crate) const HOLDERS: &str = "scheduler/holder/";
pub(crate) const NOMINATIONS: &str = "scheduler/nomination/";
pub(crate) const VICTIMS: &str = "scheduler/victim/";

// Version 1 has one list for each kind instead.
pub(crate) const ADVANCE_LIST: &str = "scheduler/advances";
pub(crate) const HOLDER_LIST: &str = "scheduler/holders";
pub(crate) const NOMINATION_LIST: &str = "scheduler/nominations";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct StoredClocks {
    /// `None` before the first pass.
    pub(crate) time: Option<Duration>,
    pub(crate) ticks: u64,
    pub(crate) next_job: u64,
    #[serde(default)]
    pub(crate) next_advance: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredJob {
    pub(crate) job: JobSpec,
    /// It was adopted without one, or the pool that it names has gone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) lacks_request: bool,
    pub(crate) arrival: u64,
    pub(crate) since: Duration,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) attempt: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) protected: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) run: Option<StoredRun>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredRun {
    pub(crate) tick: u64,
    pub(crate) leases: Vec<String>,
    /// Those that an elastic gang has grown by, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) members: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) unconfirmed: bool,
}

#[derive(Default, Deserialize)]
pub(crate) struct StoredAdvances {
    pub(crate) next: u64,
    pub(crate) all: Vec<StoredAdvance>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredAdvance {
    pub(crate) id: u64,
    pub(crate) from: Duration,
    pub(crate) until: Duration,
    pub(crate) queue: Option<Arc<str>>,
    /// `None` if it is for the whole of its pools.
    pub(crate) request: Option<Vec<Term>>,
    pub(crate) pools: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredHolder {
    pub(crate) job: u64,
    #[serde(default)]
    pub(crate) seniority: u64,
    pub(crate) pools: Vec<String>,
    pub(crate) moves: u32,
    pub(crate) trims: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredNomination {
    pub(crate) job: u64,
    #[serde(default)]
    pub(crate) seniority: u64,
    /// One for each member.
    pub(crate) pools: Vec<String>,
    /// A request for the very devices and ids that it is to have, if it needs any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) assigned: Vec<Term>,
    pub(crate) needs_victims: bool,
    /// Each is a value of its own, since a gang may have thousands, which answer one by one.
    #[serde(default, skip_serializing)]
    pub(crate) victims: Vec<StoredVictim>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredVictim {
    pub(crate) job: u64,
    /// Set for a member that an elastic gang has grown by.
    pub(crate) member: Option<String>,
    #[serde(default)]
    pub(crate) preemptor: u64,
    pub(crate) answer: Option<End>,
}

/// Puts values in a journal, for one record.
pub(crate) struct Writer<'a> {
    journal: &'a mut Journal,
    /// Whether this scheduler's last record was of the same journal.
    is_same: bool,
    has_changed: bool,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(journal: &'a mut Journal, is_same: bool) -> Self {
        Self { journal, is_same, has_changed: false }
    }

    pub(crate) fn has_changed(&self) -> bool {
        self.has_changed
    }

    pub(crate) fn put(&mut self, key: &str, value: &impl Serialize) {
        let bytes = serde_json::to_vec(value).expect("these types are plain JSON");
        self.has_changed |= self.journal.set(key, bytes);
    }

    pub(crate) fn remove(&mut self, key: &str) {
        self.has_changed |= self.journal.remove(key);
    }

    /// Updates the values under `prefix` whose numbers are `marked`, or `all` of them if that is not known.
    pub(crate) fn put_each<T: Serialize>(
        &mut self,
        prefix: &str,
        marked: Option<&[u64]>,
        all: impl Iterator<Item = u64>,
        value: impl Fn(u64) -> Option<T>,
    ) {
        let (numbers, mut stale) = match marked.filter(|_| self.is_same) {
            Some(marked) => (marked.to_vec(), BTreeSet::new()),
            None => {
                (all.collect(), self.journal.values(prefix).map(|it| it.0.to_owned()).collect())
            }
        };
        for number in numbers {
            let key = format!("{prefix}{number}");
            stale.remove(&key);
            match value(number) {
                Some(value) => self.put(&key, &value),
                None => self.remove(&key),
            }
        }
        stale.iter().for_each(|key| self.remove(key));
    }
}
