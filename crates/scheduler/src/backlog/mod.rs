//! The waiting jobs, in order.
//!
//! Jobs that are interchangeable form a *class*, and the classes stand in a [`Tree`] of indexes, which a
//! search goes down.
//!
//! A class that has been refused is *blocked*, and from then on is compared only with the pools that
//! have changed. That is what keeps a pass proportional to what changed. Between passes, no blocked
//! class fits anywhere.
//!
//! Changes only mark what is stale, and the indexes catch up before the next search.

mod allowance;
mod followers;
pub(crate) mod index;
mod pinned;
mod rules;
mod search;
mod tree;

use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::HashMap;

pub(crate) use self::allowance::{KeptUnderLimits, Spares};
use self::followers::Followers;
use self::index::need::{self, Need};
use self::index::{Rank, Ticket};
use self::pinned::{Listings, Pinned};
pub(crate) use self::rules::Rules;
pub(crate) use self::search::{Found, Query};
use self::tree::{Stale, Tree};
use crate::cache::{Cache, Home};
use crate::model::job::Details;
use crate::model::keys::{AppKey, Arena, BranchKey, ClassKey, JobKey, Key, LimitKey, QueueKey};

/// Jobs with equal keys are interchangeable.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct EquivalenceKey {
    home: Home,
    shape: u64,
    priority: i32,
    estimate: Option<Duration>,
    never_preempts: bool,
    is_urgent: bool,
}

/// Jobs of which none can start unless the first can.
struct Class {
    key: EquivalenceKey,
    /// By arrival. Most classes have one job, and need no allocation for it.
    first: (u64, JobKey),
    rest: Followers,
    line: BranchKey,
    ticket: Option<Ticket>,
    listings: Listings,
    stale: Stale,
    is_blocked: bool,
    /// Left out of the indexes until this round ends.
    is_skipped: bool,
    is_reservable: bool,
    is_holder: bool,
    is_ready: bool,
    /// Whether its app has had no other class beside it.
    is_apps_only: bool,
}

pub(crate) struct Backlog {
    tree: Tree,
    pinned: Pinned,
    classes: Arena<ClassKey, Class>,
    by_key: HashMap<EquivalenceKey, ClassKey>,
    /// The latest job's class. Like jobs tend to come together.
    last: ClassKey,
    by_job: Vec<Option<ClassKey>>,
    by_app: HashMap<AppKey, BTreeSet<ClassKey>>,
    /// These lists may name a class that is gone.
    stale: Vec<ClassKey>,
    skipped: Vec<ClassKey>,
    untried: Vec<ClassKey>,
}

impl Backlog {
    pub(crate) fn new(rules: &'static dyn Rules) -> Self {
        let (classes, by_key, last, by_job, by_app, stale, skipped, untried) = Default::default();
        let (tree, pinned) = (Tree::new(rules), Pinned::default());
        Self { tree, pinned, classes, by_key, last, by_job, by_app, stale, skipped, untried }
    }

    pub(crate) fn rules(&self) -> &'static dyn Rules {
        self.tree.rules
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    pub(crate) fn class_of(&self, job: JobKey) -> Option<ClassKey> {
        *self.by_job.get(job.index())?
    }

    /// `None` if the class is gone.
    pub(crate) fn first_of(&self, class: ClassKey) -> Option<JobKey> {
        Some(self.classes.get(class)?.first.1)
    }

    /// The first job of every class.
    pub(crate) fn firsts(&self) -> impl Iterator<Item = (ClassKey, JobKey)> {
        self.classes.iter().map(|(key, class)| (key, class.first.1))
    }

    /// The first jobs of the classes that have come, or been unblocked, in this round.
    pub(crate) fn untried(&self) -> impl Iterator<Item = JobKey> {
        self.untried.iter().filter_map(|&class| self.first_of(class))
    }

    /// Whether a class is pinned to pools that all lack what it needs.
    #[inline]
    pub(crate) fn is_pinned_in_vain(&self, cache: &Cache, class: ClassKey) -> bool {
        let Class { listings, first: (_, job), .. } = &self.classes[class];
        !listings.is_empty() && !listings.iter().any(|&pool| cache.may_fit_on(*job, pool as usize))
    }

    pub(crate) fn is_reservable(&self, class: ClassKey) -> bool {
        self.classes.get(class).is_some_and(|it| it.is_reservable)
    }

    /// A job's place among the others of its leaf or, if the order is not fair, among all.
    pub(crate) fn rank(&self, cache: &Cache, job: JobKey) -> Rank {
        let usage = self.rules().usage(cache, cache.jobs[job].home.account);
        Rank { usage, ..self.rules().rank(cache, job) }
    }

    /// Whether `one` would go before `other`, were they the only jobs to wait.
    pub(crate) fn precedes(&self, cache: &Cache, one: JobKey, other: JobKey) -> bool {
        let leaf = |job| cache.jobs[job].home.leaf;
        let tops = cache.queues.fork(leaf(one), leaf(other));
        let seen_from = |job, top: Option<QueueKey>| {
            let queues = top.into_iter().flat_map(|top| cache.queues.up_to(leaf(job), top));
            queues.fold(self.rank(cache, job), |best, it| self.rules().rank_queue(cache, it, &best))
        };
        let (ours, theirs) = tops.unzip();
        seen_from(one, ours) < seen_from(other, theirs)
    }

    pub(crate) fn need(&self, cache: &Cache, class: ClassKey) -> Need {
        let class = &self.classes[class];
        let job = &cache.jobs[class.first.1];
        let flags = need::AWAKE
            | if class.is_reservable { need::RESERVABLE } else { 0 }
            | if class.is_holder { need::HOLDS } else { 0 }
            | if class.is_ready { need::READY } else { 0 }
            | if class.is_blocked { need::BLOCKED } else { need::UNTRIED };
        let resources = self.tree.branches[class.line].index.resources();
        let (reach, starts_app) = (job.shape.reach(&cache.cluster), cache.accounts.starts_app(job));
        need::new(flags, &job.shape, reach, job.details.estimate, starts_app, resources)
    }

    pub(crate) fn insert(&mut self, cache: &Cache, job: JobKey) {
        let record = &cache.jobs[job];
        let (home, details, first) = (record.home, &record.details, (record.arrival, job));
        let (shape, &Details { priority, estimate, never_preempts, is_urgent, .. }) =
            (record.shape.id, &**details);
        let key = EquivalenceKey { home, shape, priority, estimate, never_preempts, is_urgent };
        if self.classes.get(self.last).is_none_or(|class| class.key != key) {
            self.last =
                self.by_key.get(&key).copied().unwrap_or_else(|| self.add_class(cache, key, first));
        }
        if job.index() >= self.by_job.len() {
            self.by_job.resize(2 * job.index() + 1, None);
        }
        self.by_job[job.index()] = Some(self.last);
        let Class { first: leader, rest, .. } = &mut self.classes[self.last];
        if first != *leader {
            rest.insert(first.max(*leader));
            if first < *leader {
                *leader = first;
                self.mark(self.last, Stale::Rank);
            }
        }
    }

    fn add_class(&mut self, cache: &Cache, key: EquivalenceKey, first: (u64, JobKey)) -> ClassKey {
        let Home { account, app, .. } = key.home;
        let sibling = app.and_then(|app| self.by_app.get(&app)?.first().copied());
        if let Some(sibling) =
            sibling.filter(|&it| std::mem::take(&mut self.classes[it].is_apps_only))
        {
            self.mark(sibling, Stale::Rank);
        }
        let class = self.classes.insert(Class {
            key,
            first,
            rest: Followers::default(),
            line: self.tree.join(cache, account, &cache.jobs[first.1].shape.total),
            ticket: None,
            listings: Listings::new(),
            stale: Stale::Need,
            is_blocked: false,
            is_skipped: false,
            is_reservable: true,
            is_holder: false,
            is_ready: false,
            is_apps_only: app.is_some() && sibling.is_none(),
        });
        self.by_key.insert(key, class);
        app.into_iter().for_each(|app| _ = self.by_app.entry(app).or_default().insert(class));
        self.stale.push(class);
        self.untried.push(class);
        class
    }

    /// Takes a job out, if it is here.
    pub(crate) fn remove(&mut self, cache: &Cache, job: JobKey) {
        let Some(key) = self.by_job.get_mut(job.index()).and_then(Option::take) else { return };
        let class = &mut self.classes[key];
        if class.first.1 != job {
            class.rest.remove(cache.jobs[job].arrival);
        } else if let Some(next) = class.rest.pop_first() {
            class.first = next;
            // An app's turn is its own, so arrival decides only among the classes of one app.
            if !(self.tree.rules.is_fair() && class.is_apps_only) {
                self.mark(key, Stale::Rank);
            }
        } else {
            let Class { key: equivalence, line, ticket, mut listings, .. } =
                self.classes.remove(key);
            self.pinned.remove(key, &mut listings);
            self.tree.leave(line, key, ticket);
            self.by_key.remove(&equivalence);
            if let Some(app) = equivalence.home.app
                && self.by_app.get_mut(&app).is_some_and(|all| all.remove(&key) && all.is_empty())
            {
                self.by_app.remove(&app);
            }
        }
    }

    /// Notes that a job of `home` has begun or ceased to use resources.
    pub(crate) fn touch(&mut self, cache: &Cache, home: Home) {
        if self.is_empty() {
            return;
        }
        let account = cache.accounts.account(home.account);
        if let Some(app) = home.app {
            let may_have_turned = account.counts_apps && cache.accounts.app(app).active <= 1;
            if may_have_turned || cache.queues[home.leaf].shares_between_apps() {
                let classes: Vec<_> =
                    self.by_app.get(&app).into_iter().flatten().copied().collect();
                classes.into_iter().for_each(|class| self.mark(class, Stale::Need));
            }
        }
        if let Some(leaf) = self.tree.of_queue(home.leaf).filter(|_| self.rules().is_fair()) {
            self.tree.mark(leaf, Stale::Rank);
        }
        if let Some(user) = account.user {
            cache.accounts.user(user).accounts.iter().for_each(|&it| self.tree.mark_lines(it));
        }
    }

    /// Notes that the ranks of all queues and users may have changed.
    pub(crate) fn touch_lines(&mut self) {
        self.tree.mark_all();
    }

    /// Notes that the cluster has another size. `is_wider` says that selectors reach more pools.
    pub(crate) fn touch_all(&mut self, cache: &Cache, is_wider: bool) {
        let stale: Vec<_> = match is_wider {
            true => self.classes.iter().map(|(key, _)| key).collect(),
            false => {
                let running =
                    self.by_app.iter().filter(|(app, _)| cache.accounts.app(**app).active > 0);
                running.flat_map(|(_, classes)| classes).copied().collect()
            }
        };
        stale.into_iter().for_each(|class| self.mark(class, Stale::Need));
        self.touch_lines();
    }

    /// Notes that a leaf has a new parent.
    pub(crate) fn move_leaf(&mut self, cache: &Cache, leaf: QueueKey) {
        self.tree.move_leaf(cache, leaf);
    }

    pub(crate) fn set_blocked(&mut self, class: ClassKey, is_blocked: bool) {
        if self
            .classes
            .get_mut(class)
            .is_some_and(|it| std::mem::replace(&mut it.is_blocked, is_blocked) != is_blocked)
        {
            self.untried.extend((!is_blocked).then_some(class));
            self.mark(class, Stale::Need);
        }
    }

    /// The blocked classes that are [pinned] to a pool which has changed, each with its first job and that
    /// pool. No search of the indexes shows them.
    #[inline]
    pub(crate) fn blocked_on_changed(&mut self, cache: &Cache) -> Vec<(ClassKey, JobKey, usize)> {
        if self.pinned.is_unused() {
            return Vec::new();
        }
        self.refresh(cache);
        let on = |&pool: &usize| self.pinned.to(pool).iter().map(move |&key| (key, pool));
        let all = cache.cluster.changed().iter().flat_map(on);
        let blocked = all.filter(|&(key, _)| self.classes[key].is_blocked);
        blocked.map(|(key, pool)| (key, self.classes[key].first.1, pool)).collect()
    }

    pub(crate) fn set_reservable(&mut self, class: ClassKey, is_reservable: bool) {
        if let Some(it) = self.classes.get_mut(class) {
            it.is_reservable = is_reservable;
            // It may now be the head.
            it.is_skipped &= !is_reservable;
            // No search would find a pinned class that is blocked and not reservable, so it would lose its turn.
            if !is_reservable && !it.listings.is_empty() {
                self.set_blocked(class, false);
            }
            self.mark(class, Stale::Need);
        }
    }

    /// Only searches under limits ask this, so other classes are spared the change to the index.
    pub(crate) fn set_holder(&mut self, cache: &Cache, class: ClassKey, is_holder: bool) {
        let is_limited = |it: &&mut Class| !cache.limits_of(it.first.1).is_empty();
        if let Some(it) = self.classes.get_mut(class).filter(is_limited) {
            it.is_holder = is_holder;
            self.mark(class, Stale::Need);
        }
    }

    /// Says whether a holder is owed a try, which every search then comes upon in its turn.
    pub(crate) fn set_ready(&mut self, class: ClassKey, is_ready: bool) {
        if let Some(it) = self.classes.get_mut(class).filter(|it| it.is_ready != is_ready) {
            it.is_ready = is_ready;
            self.mark(class, Stale::Need);
        }
    }

    /// Leaves a class out for the rest of this round.
    pub(crate) fn skip(&mut self, class: ClassKey) {
        self.classes[class].is_skipped = true;
        self.skipped.push(class);
        self.mark(class, Stale::Need);
    }

    pub(crate) fn has_skipped(&self) -> bool {
        !self.skipped.is_empty()
    }

    /// Brings back the skipped classes, and blocks each untried one whose first job `has_no_room`.
    pub(crate) fn end_round(
        &mut self,
        cache: &Cache,
        has_no_room: impl Fn(&Self, JobKey, &[u64]) -> bool,
    ) {
        while let Some(class) = self.skipped.pop() {
            if let Some(it) = self.classes.get_mut(class) {
                it.is_skipped = false;
                self.mark(class, Stale::Need);
            }
        }
        while let Some(class) = self.untried.pop() {
            if let Some(it) = self.classes.get(class).filter(|it| !it.is_blocked)
                && has_no_room(self, it.first.1, &self.need(cache, class))
            {
                self.set_blocked(class, true);
            }
        }
    }

    /// Lets the jobs that a limit has stopped try again.
    pub(crate) fn wake(&mut self, limit: LimitKey) {
        self.tree.wake(limit);
    }

    fn mark(&mut self, key: ClassKey, stale: Stale) {
        let class = &mut self.classes[key];
        if class.stale == Stale::Nothing {
            self.stale.push(key);
        }
        class.stale = class.stale.max(stale);
    }

    /// Brings the indexes up to date.
    fn refresh(&mut self, cache: &Cache) {
        for at in 0..self.stale.len() {
            self.refile(cache, self.stale[at]);
        }
        self.stale.clear();
        self.tree.refresh(cache);
    }

    /// The least that any waiting job needs.
    pub(crate) fn least(&mut self, cache: &Cache) -> Option<&[u64]> {
        self.refresh(cache);
        Some(self.tree.branches[self.tree.root()?].index.top()?.1)
    }

    /// A class's need as its line has it, which a search has just found there.
    fn filed_need(&self, class: &Class) -> &[u64] {
        self.tree.branches[class.line].index.need_of(class.ticket.expect("it is in its line"))
    }

    fn refile(&mut self, cache: &Cache, key: ClassKey) {
        let rules = self.rules();
        let Some(class) = self.classes.get_mut(key).filter(|it| it.stale != Stale::Nothing) else {
            return;
        };
        let (stale, line) = (std::mem::replace(&mut class.stale, Stale::Nothing), class.line);
        let rank = (!class.is_skipped).then(|| rules.rank(cache, class.first.1));
        if let (Stale::Rank, Some(ticket), Some(rank)) = (stale, class.ticket, rank) {
            self.tree.branches[line].index.rerank(ticket, rank);
        } else {
            let (shape, was_unlisted) =
                (&cache.jobs[class.first.1].shape, class.listings.is_empty());
            if rank.is_some() {
                self.pinned.put(key, &mut class.listings, &cache.cluster, shape);
            }
            // The lists and the indexes are compared with the changed pools at different times, so a class
            // that moves between them might miss both.
            if was_unlisted != class.listings.is_empty() && std::mem::take(&mut class.is_blocked) {
                self.untried.push(key);
            }
            let mut need = rank.map(|_| self.need(cache, key));
            let (class, index) = (&mut self.classes[key], &mut self.tree.branches[line].index);
            if let Some(need) = need.as_mut().filter(|_| !class.listings.is_empty()) {
                need::hide_pools(need);
            }
            index.put(&mut class.ticket, key.index(), rank.zip(need.as_deref()));
        }
        self.tree.branches[line].postponed = None;
        self.tree.mark(line, Stale::Need);
    }
}
