//! Which leaf, limits, user and app a job is counted under.

use std::sync::Arc;
use std::time::Duration;

use apportion_engine::Engine;
use foldhash::HashMap;
use smallvec::SmallVec;

use super::Queues;
use super::limit::{self, Cap};
#[cfg(feature = "journal")]
use super::usage::PastUsage;
use super::usage::{Measure, Usage};
use crate::cache::jobs::{Ending, Home, Record};
use crate::config::{ANYONE, Limit, Who, path};
use crate::model::job::Details;
use crate::model::keys::{AccountKey, AppKey, Arena, JobKey, LimitKey, QueueKey, UserKey};
use crate::model::rejection::Rejection;
use crate::model::units::{self, Shift, UNLIMITED, Units};

const DEFAULT_QUEUE: &str = "root.default";

type Name = Arc<str>;
/// A job's leaf, user and groups.
type Identity = (QueueKey, Option<Name>, Option<Arc<[Name]>>);

/// What jobs have in common that are in one leaf, under the same limits and the same past usage.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Account {
    pub(crate) leaf: QueueKey,
    pub(crate) limits: SmallVec<[LimitKey; 4]>,
    /// Whether one of those limits apps.
    pub(crate) counts_apps: bool,
    /// Set where users are ranked by past usage.
    pub(crate) user: Option<UserKey>,
}

pub(crate) struct App {
    name: (AccountKey, Name),
    jobs: usize,
    /// Its jobs that are charged to limits. The app runs while there is one.
    pub(crate) active: usize,
    pub(crate) used: Units,
    /// The tick of its arrival or, where apps share fairly, of its last start.
    pub(crate) turn: u64,
}

/// One user in one leaf.
pub(crate) struct User {
    used: Units,
    pub(crate) usage: Usage,
    pub(crate) accounts: SmallVec<[AccountKey; 1]>,
}

#[derive(Default)]
pub(crate) struct Accounts {
    all: Arena<AccountKey, Account>,
    limits: Arena<LimitKey, Cap>,
    apps: Arena<AppKey, App>,
    users: Arena<UserKey, User>,
    /// By the name as jobs write it.
    leaves: HashMap<Name, QueueKey>,
    by_identity: HashMap<Identity, AccountKey>,
    by_content: HashMap<Account, AccountKey>,
    /// By the queue's path, and whose limit it is.
    limit_keys: HashMap<(Name, Option<(Who, Name)>), LimitKey>,
    app_keys: HashMap<(AccountKey, Name), AppKey>,
    /// By the leaf's path, and the user.
    user_keys: HashMap<(Name, Option<Name>), UserKey>,
    /// The usage of users who have had no job since the accounts were last begun afresh.
    past: HashMap<(Name, Option<Name>), Usage>,
    /// The latest job's queue and account, where the queue alone decides it; and its app. Like jobs
    /// tend to come together.
    last: Option<(Option<Name>, AccountKey)>,
    last_app: AppKey,
}

impl Accounts {
    /// Forgets every job, and all but the past usage of their users.
    pub(crate) fn clear(&mut self, now: Duration) {
        let mut old = std::mem::take(self);
        for (name, key) in old.user_keys {
            old.users[key].usage.set_share(0.0, now);
            old.past.insert(name, old.users[key].usage);
        }
        self.past = old.past.into_iter().filter(|(_, usage)| !usage.is_negligible(now)).collect();
    }

    /// How many spellings of queues, users and groups it remembers.
    pub(crate) fn len(&self) -> usize {
        self.by_identity.len() + self.leaves.len()
    }

    pub(crate) fn account(&self, key: AccountKey) -> &Account {
        &self.all[key]
    }

    pub(crate) fn has_limits(&self) -> bool {
        !self.limits.is_empty()
    }

    pub(crate) fn limit(&self, key: LimitKey) -> &Cap {
        &self.limits[key]
    }

    /// The limit that a queue's own maxima make, once a job has needed it.
    pub(crate) fn limit_of(&self, path: &Name) -> Option<LimitKey> {
        self.limit_keys.get(&(Arc::clone(path), None)).copied()
    }

    pub(crate) fn app(&self, key: AppKey) -> &App {
        &self.apps[key]
    }

    pub(crate) fn user(&self, key: UserKey) -> &User {
        &self.users[key]
    }

    /// Whether starting a job would count against a limit on apps.
    pub(crate) fn starts_app(&self, job: &Record) -> bool {
        self.all[job.home.account].counts_apps
            && job.gang.is_none()
            && job.home.app.is_none_or(|app| self.apps[app].active == 0)
    }

    /// What starting a job would add to each of its limits.
    pub(crate) fn charge_of(&self, job: &Record) -> Units {
        limit::charge(self.starts_app(job).into(), &job.shape.total)
    }

    pub(crate) fn charge(&mut self, job: &Record) {
        self.shift_limits(job, units::add);
        job.home.app.into_iter().for_each(|app| self.apps[app].active += 1);
    }

    pub(crate) fn credit(&mut self, job: &Record) {
        job.home.app.into_iter().for_each(|app| self.apps[app].active -= 1);
        self.shift_limits(job, units::sub);
    }

    fn shift_limits(&mut self, job: &Record, by: Shift) {
        let limits = &self.all[job.home.account].limits;
        if !limits.is_empty() {
            let charge = self.charge_of(job);
            limits.iter().for_each(|&limit| by(&mut self.limits[limit].used, &charge));
        }
    }

    pub(crate) fn shift_leaving(&mut self, victim: &Record, by: Shift) {
        for &limit in &self.all[victim.home.account].limits {
            by(&mut self.limits[limit].leaving[1..], &victim.shape.total);
        }
    }

    /// Counts a job that has started. Its app goes to the back, given a `turn`.
    #[inline]
    pub(crate) fn start(
        &mut self,
        key: JobKey,
        job: &Record,
        turn: Option<u64>,
        measure: &Measure,
        now: Duration,
    ) {
        self.charge(job);
        self.shift_use(job, units::add, measure, now);
        if let Some((app, turn)) = job.home.app.zip(turn) {
            self.apps[app].turn = turn;
        }
        for &limit in self.all[job.home.account].limits.iter().filter(|_| job.end().is_some()) {
            self.limits[limit].endings.insert(Ending::of(key, job));
        }
    }

    pub(crate) fn stop(&mut self, key: JobKey, job: &Record, measure: &Measure, now: Duration) {
        self.credit(job);
        self.shift_use(job, units::sub, measure, now);
        self.all[job.home.account]
            .limits
            .iter()
            .for_each(|&it| self.limits[it].endings.remove(&Ending::of(key, job)));
    }

    #[inline]
    fn shift_use(&mut self, job: &Record, by: Shift, measure: &Measure, now: Duration) {
        if let Some(app) = job.home.app {
            by(&mut self.apps[app].used, &job.shape.total);
        }
        if let Some(User { used, usage, .. }) =
            self.all[job.home.account].user.map(|it| &mut self.users[it])
        {
            by(used, &job.shape.total);
            usage.set_share(measure.fraction(used), now);
        }
    }

    /// Finds a job its account, making its queue if need be.
    pub(crate) fn open(
        &mut self,
        details: &Details,
        queues: &mut Queues,
        engine: &Engine,
        is_known: bool,
        now: Duration,
    ) -> Result<AccountKey, Rejection> {
        if let Some((_, account)) = self.last.as_ref().filter(|(queue, _)| *queue == details.queue)
        {
            return Ok(*account);
        }
        let name = details.queue.as_deref().filter(|it| !it.is_empty()).unwrap_or(DEFAULT_QUEUE);
        let leaf = match self.leaves.get(name) {
            Some(&leaf) => leaf,
            None => {
                let leaf = queues.leaf(engine, &path::normalize(name), is_known, now)?;
                *self.leaves.entry(name.into()).or_insert(leaf)
            }
        };
        let identity = match queues.knows_users {
            true => (leaf, details.user.clone(), details.groups.clone()),
            false => (leaf, None, None),
        };
        let account = self.by_identity.get(&identity).copied().unwrap_or_else(|| {
            let account = self.add(leaf, details, queues, now);
            *self.by_identity.entry(identity).or_insert(account)
        });
        self.last = (!queues.knows_users).then(|| (details.queue.clone(), account));
        Ok(account)
    }

    fn add(
        &mut self,
        leaf: QueueKey,
        details: &Details,
        queues: &Queues,
        now: Duration,
    ) -> AccountKey {
        let limits = self.limits_for(leaf, details, queues);
        let counts_apps = limits.iter().any(|&limit| self.limits[limit].counts_apps());
        let name = (Arc::clone(&queues[leaf].path), details.user.clone());
        let user =
            Usage::new(queues[leaf].spec.halflife, self.past.remove(&name), now).map(|usage| {
                let used = units::zeros(queues.schema.len());
                let new = || self.users.insert(User { used, usage, accounts: SmallVec::new() });
                *self.user_keys.entry(name).or_insert_with(new)
            });
        *self.by_content.entry(Account { leaf, limits, counts_apps, user }).or_insert_with_key(
            |it| {
                let account = self.all.insert(it.clone());
                user.into_iter().for_each(|user| self.users[user].accounts.push(account));
                account
            },
        )
    }

    /// The limits of `leaf` and the queues above it that apply to a job.
    fn limits_for(
        &mut self,
        leaf: QueueKey,
        details: &Details,
        queues: &Queues,
    ) -> SmallVec<[LimitKey; 4]> {
        let groups = details.groups.as_deref().unwrap_or_default();
        let group = (queues.lineage(leaf).flat_map(|queue| &queues[queue].spec.limits))
            .filter(|limit| limit.who == Who::Group)
            .find_map(|limit| groups.iter().find(|group| ***group == limit.name).cloned());

        let mut limits = SmallVec::new();
        for queue in queues.lineage(leaf).map(|queue| &queues[queue]) {
            let mut add = |whose: Option<(Who, Name)>, max_apps, max: &[u64]| {
                let entry = self.limit_keys.entry((Arc::clone(&queue.path), whose.clone()));
                let new = || self.limits.insert(Cap::new(&queue.path, whose, max_apps, max));
                limits.push(*entry.or_insert_with(new));
            };
            if queue.spec.max_apps.is_some() || queue.max.iter().any(|&max| max != UNLIMITED) {
                add(None, queue.spec.max_apps, &queue.max);
            }
            for (who, name) in [(Who::User, &details.user), (Who::Group, &group)] {
                if who == Who::Group && groups.is_empty() {
                    continue;
                }
                let named = |name: &str| {
                    queue.spec.limits.iter().find(|limit| limit.who == who && limit.name == name)
                };
                let limit = name.as_deref().and_then(named).or_else(|| named(ANYONE));
                let Some(Limit { name: listed, max, max_apps, .. }) = limit else { continue };
                let name = match who {
                    Who::User => name.clone().unwrap_or_default(),
                    Who::Group => listed.as_str().into(),
                };
                add(Some((who, name)), *max_apps, &queues.resolve(max, UNLIMITED));
            }
        }
        limits
    }

    /// Counts a job into its account, and into its `app` if that makes a difference.
    pub(crate) fn join(
        &mut self,
        account: AccountKey,
        app: Option<&Name>,
        tick: u64,
        lanes: usize,
    ) -> Home {
        let app = app.map(|name| {
            if self
                .apps
                .get(self.last_app)
                .is_none_or(|it| it.name.0 != account || it.name.1 != *name)
            {
                let entry = self.app_keys.entry((account, Arc::clone(name)));
                self.last_app = *entry.or_insert_with_key(|name| {
                    let (name, used) = (name.clone(), units::zeros(lanes));
                    self.apps.insert(App { name, jobs: 0, active: 0, used, turn: tick })
                });
            }
            self.apps[self.last_app].jobs += 1;
            self.last_app
        });
        Home { leaf: self.all[account].leaf, account, app }
    }

    pub(crate) fn leave(&mut self, home: Home) {
        let Some(app) = home.app else { return };
        self.apps[app].jobs -= 1;
        if self.apps[app].jobs == 0 {
            self.app_keys.remove(&self.apps.remove(app).name);
        }
    }
}

#[cfg(feature = "journal")]
impl Accounts {
    /// By the leaf's path, and the user.
    pub(crate) fn past_usage(&self, now: Duration) -> Vec<(Name, Option<Name>, PastUsage)> {
        let gone = self.past.iter().map(|(name, &usage)| (name, usage));
        let all: std::collections::BTreeMap<_, _> = gone
            .chain(self.user_keys.iter().map(|(name, &it)| (name, self.users[it].usage)))
            .collect();
        all.into_iter()
            .filter_map(|((path, user), it)| {
                Some((Arc::clone(path), user.clone(), it.to_past(now)?))
            })
            .collect()
    }

    /// For a user who has no jobs yet.
    pub(crate) fn remember(
        &mut self,
        (path, user, past): (Name, Option<Name>, PastUsage),
        now: Duration,
    ) {
        self.past.extend(Usage::from_past(past, now).map(|it| ((path, user), it)));
    }
}
