//! The scheduler's values in a journal, which are JSON. `docs/journal.md` has the format.
//!
//! Jobs go by their numbers, pools by their names, and leases by their ids as they print.

use std::sync::Arc;
use std::time::Duration;

use apportion_engine::Term;
use serde::{Deserialize, Serialize};

use super::job::End;
use super::job_spec::{JobSpec, is_default};

pub(crate) const VERSION: u32 = 1;

pub(crate) const FORMAT: &str = "scheduler/format";
pub(crate) const CLOCKS: &str = "scheduler/clocks";
/// A job's number follows it.
pub(crate) const JOBS: &str = "scheduler/job/";
pub(crate) const ADVANCES: &str = "scheduler/advances";
pub(crate) const HOLDERS: &str = "scheduler/holders";
pub(crate) const NOMINATIONS: &str = "scheduler/nominations";
pub(crate) const USAGE: &str = "scheduler/usage";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct StoredClocks {
    /// `None` before the first pass.
    pub(crate) time: Option<Duration>,
    pub(crate) ticks: u64,
    pub(crate) next_job: u64,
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

#[derive(Default, Serialize, Deserialize)]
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
    pub(crate) pools: Vec<String>,
    pub(crate) moves: u32,
    pub(crate) trims: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredNomination {
    pub(crate) job: u64,
    /// One for each member.
    pub(crate) pools: Vec<String>,
    /// A request for the very devices and ids that it is to have, if it needs any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) assigned: Vec<Term>,
    pub(crate) needs_victims: bool,
    pub(crate) victims: Vec<StoredVictim>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredVictim {
    pub(crate) job: u64,
    /// Set for a member that an elastic gang has grown by.
    pub(crate) member: Option<String>,
    pub(crate) answer: Option<End>,
}
