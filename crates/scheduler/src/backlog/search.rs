//! Finding the first waiting job that its limits allow.

use std::cell::RefCell;

use super::allowance::{Allowance, KeptUnderLimits};
use super::index::{Rank, need};
use super::tree::{Branch, Kind};
use super::{Backlog, Class};
use crate::cache::Cache;
use crate::model::keys::{AccountKey, BranchKey, ClassKey, JobKey, Key, QueueKey};

pub(crate) struct Query<A, B> {
    /// A test of a need, which must hold of a merge whenever it holds of a part.
    pub(crate) admits: A,
    /// A test of a class, and of its first job.
    pub(crate) accepts: B,
    /// Set if both tests only grow stricter during this round, so that dead ends stay so.
    pub(crate) round: Option<u64>,
    /// The reservable classes that are [pinned](super::pinned) to this pool need not pass `admits`.
    pub(crate) pool: Option<usize>,
}

/// What a search comes upon first.
pub(crate) enum Found {
    Class(ClassKey),
    /// The class is the first of its account, and lacks room under a limit that nobody waits for.
    Short(ClassKey),
}

/// What was found, and its rank within a branch unless that is the branch's best.
type Ranked = Option<(Option<Rank>, Found)>;

struct Search<'a, K, A, B> {
    backlog: &'a Backlog,
    cache: &'a Cache,
    kept: &'a K,
    query: &'a Query<A, B>,
    /// The classes that the query's pool brings in.
    pinned: Vec<&'a Class>,
    /// The branches whose limits have room for none of their jobs before a rank.
    stopped: RefCell<Vec<(BranchKey, Rank)>>,
}

impl Backlog {
    pub(crate) fn search(
        &mut self,
        cache: &Cache,
        kept: &impl KeptUnderLimits,
        query: &Query<impl Fn(&[u64]) -> bool, impl Fn(ClassKey, JobKey) -> bool>,
    ) -> Option<Found> {
        loop {
            self.refresh(cache);
            let listed = query.pool.map_or(&[][..], |pool| self.pinned.to(pool)).iter();
            let reservable = listed.map(|&it| &self.classes[it]).filter(|it| it.is_reservable);
            let (pinned, stopped) = (reservable.collect(), RefCell::default());
            let search = Search { backlog: self, cache, kept, query, pinned, stopped };
            let found = search.branch(self.tree.root()?, None);
            let stopped = search.stopped.into_inner();
            if stopped.is_empty() {
                return found.map(|(_, found)| found);
            }
            // A stopped job may have lent its queue a rank, so the search begins again. Each move is to a
            // later rank, so that ends.
            stopped.into_iter().for_each(|(branch, rank)| self.tree.postpone(branch, rank));
        }
    }

    /// The best-ranked class of all that are awake, if it is reservable and under no limit. That takes no
    /// search.
    pub(crate) fn obvious_first(&mut self, cache: &Cache) -> Option<ClassKey> {
        self.refresh(cache);
        let mut branch = &self.tree.branches[self.tree.root()?];
        loop {
            let best = branch.index.best().filter(|_| branch.limits.is_empty())?;
            if let Kind::Line(_) = branch.kind {
                return Some(ClassKey::new(best)).filter(|&it| self.classes[it].is_reservable);
            }
            branch = &self.tree.branches[BranchKey::new(best)];
        }
    }

    /// Adds the classes below `queue` whose needs pass both tests, whatever their limits. The second test is
    /// asked only within lines, since a sleeping branch shows little but the pools that it waits for.
    pub(crate) fn each_below(
        &mut self,
        cache: &Cache,
        queue: QueueKey,
        tests: (impl Fn(&[u64]) -> bool, impl Fn(AccountKey, &[u64]) -> bool),
        found: &mut Vec<ClassKey>,
    ) {
        self.refresh(cache);
        let mut pending = Vec::from_iter(self.tree.of_queue(queue));
        while let Some(Branch { kind, index, .. }) = pending.pop().map(|it| &self.tree.branches[it])
        {
            match *kind {
                Kind::Line(account) => index.each(
                    |need| tests.0(need) && tests.1(account, need),
                    |class| found.push(ClassKey::new(class)),
                ),
                _ => index.each(&tests.0, |below| pending.push(BranchKey::new(below))),
            }
        }
    }
}

impl<K: KeptUnderLimits, A: Fn(&[u64]) -> bool, B: Fn(ClassKey, JobKey) -> bool>
    Search<'_, K, A, B>
{
    /// `above` is what the limits of the branches above allow.
    fn branch(&self, key: BranchKey, above: Option<&Allowance<'_>>) -> Ranked {
        let Self { backlog, cache, kept, .. } = *self;
        let branch = &backlog.tree.branches[key];
        if let Kind::Line(account) = branch.kind {
            // Limits are costly to consult, and most lines have nothing that there is room for.
            let found = self.in_index(key, |_| true, |it| self.class(it))?;
            if cache.accounts.account(account).limits.is_empty() {
                return Some(found);
            }
            if let Some(class) = self.claimant(account) {
                return Some((None, Found::Short(class)));
            }
        }
        if branch.limits.is_empty() {
            return self.within(key, above);
        }
        let allowed = self.first_allowed(kept, branch, above, |it| self.within(key, Some(it)));
        if allowed.as_ref().is_none_or(|(rank, _)| rank.is_some() && branch.postponed.is_none()) {
            let rank = self.first_rank(branch).filter(|&it| Some(it) > branch.postponed);
            self.stopped.borrow_mut().extend(rank.map(|rank| (key, rank)));
        }
        allowed
    }

    /// An account's first reservable class, if that is short of an unclaimed limit.
    fn claimant(&self, account: AccountKey) -> Option<ClassKey> {
        let Self { backlog, cache, kept, .. } = *self;
        cache.accounts.account(account).limits.iter().find(|&&it| kept.is_unclaimed(it))?;
        let is_reservable = |need: &[u64]| need[need::FLAGS] & need::RESERVABLE != 0;
        let firsts = backlog.tree.lines_of(account).filter_map(|Branch { index, .. }| {
            let (later, class) = index.search(None, is_reservable, |it| Some((None, it)))?;
            Some((later.or(index.top().map(|(best, _)| *best)), ClassKey::new(class)))
        });
        let (_, first) = firsts.min()?;
        let mut short = cache.short_limits(backlog.classes[first].first.1);
        short.any(|it| kept.is_unclaimed(it)).then_some(first)
    }

    /// The first in a branch's index that passes the query and the allowance.
    fn within(&self, key: BranchKey, allowance: Option<&Allowance<'_>>) -> Ranked {
        let Self { backlog, cache, kept, .. } = *self;
        let is_line = matches!(backlog.tree.branches[key].kind, Kind::Line(_));
        let allows = |need: &[u64]| allowance.is_none_or(|it| it.admits(need, !is_line));
        if !is_line {
            let visit = |below| self.lift(below, |below| self.branch(below, allowance));
            return self.in_index(key, allows, visit);
        }
        self.in_index(key, allows, |item| {
            let class = &backlog.classes[ClassKey::new(item)];
            let job = class.first.1;
            let spares = || kept.left_to(cache, backlog, job, cache.limits_of(job));
            self.class(item)
                .filter(|_| !class.is_holder || spares().suffice(backlog.filed_need(class)))
        })
    }

    /// Visits a branch's entries that the query admits or that lead to a pinned class, if it `allows` them.
    #[inline]
    fn in_index(
        &self,
        key: BranchKey,
        allows: impl Fn(&[u64]) -> bool,
        visit: impl Fn(usize) -> Ranked,
    ) -> Ranked {
        let (Self { backlog: Backlog { tree, .. }, query, pinned, .. }, index) =
            (self, &self.backlog.tree.branches[key].index);
        let found = index.search(query.round, |it| (query.admits)(it) && allows(it), &visit);
        if pinned.is_empty() {
            return found;
        }
        let entry =
            |it: &&Class| if it.line == key { it.ticket } else { tree.entry_in(key, it.line) };
        let is_open = |need: &[u64]| need[need::FLAGS] & need::AWAKE != 0 && allows(need);
        let other = index.search_among(pinned.iter().filter_map(entry), is_open, visit);
        found.into_iter().chain(other).min_by_key(|(rank, _)| *rank)
    }

    fn class(&self, item: usize) -> Ranked {
        let class = ClassKey::new(item);
        (self.query.accepts)(class, self.backlog.classes[class].first.1)
            .then_some((None, Found::Class(class)))
    }

    /// Searches a branch, and ranks the result as the branch above would.
    fn lift(&self, item: usize, search: impl FnOnce(BranchKey) -> Ranked) -> Ranked {
        let (key, rules) = (BranchKey::new(item), self.backlog.rules());
        let ((rank, found), branch) = (search(key)?, &self.backlog.tree.branches[key]);
        let rank = rank.filter(|_| branch.follows_its_jobs(rules));
        Some((rank.map(|it| branch.rank(self.cache, rules, &it)), found))
    }

    /// The first that `search` finds for which a branch's limits have room, beside what is `kept` of them.
    fn first_allowed(
        &self,
        kept: &K,
        branch: &Branch,
        above: Option<&Allowance<'_>>,
        search: impl Fn(&Allowance<'_>) -> Ranked,
    ) -> Ranked {
        let Self { backlog, cache, .. } = *self;
        let mut allowance = Allowance::new(cache, kept, &branch.limits, above);
        loop {
            let found = search(&allowance)?;
            let Found::Class(class) = found.1 else { return Some(found) };
            // A reservation that binds one class binds those behind it too.
            let class = &backlog.classes[class];
            let spares = kept.left_to(cache, backlog, class.first.1, &branch.limits);
            if !allowance.exclude(backlog.filed_need(class), spares) {
                return Some(found);
            }
        }
    }

    /// How far back a branch's own limits put it, whatever the query.
    fn first_rank(&self, branch: &Branch) -> Option<Rank> {
        let kept = self.kept.lasting(!matches!(branch.kind, Kind::Queue(_)));
        // A line need not stay awake to claim a limit: a search that finds another of its account's lines
        // asks `claimant` about them all.
        let may_claim = !matches!(branch.kind, Kind::Line(_));
        match self.first_allowed(&kept, branch, None, |it| self.any_within(branch, it, may_claim)) {
            Some((rank, _)) => rank.filter(|_| branch.follows_its_jobs(self.backlog.rules())),
            None => Some(Rank::last()),
        }
    }

    /// The first class below a branch that an allowance admits.
    fn any_within(&self, branch: &Branch, allowance: &Allowance<'_>, may_claim: bool) -> Ranked {
        let below = |key| self.any_within(&self.backlog.tree.branches[key], allowance, may_claim);
        let visit = |item| match branch.kind {
            Kind::Line(_) => Some((None, Found::Class(ClassKey::new(item)))),
            _ => self.lift(item, below),
        };
        branch.index.search(None, |need| allowance.admits(need, may_claim), visit)
    }
}
