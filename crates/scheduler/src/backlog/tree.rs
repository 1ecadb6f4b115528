//! The tree of indexes that a search goes down.
//!
//! At the bottom are the *lines*, each of which indexes classes of one account, or of accounts that
//! neither order nor limits tell apart. Every other branch indexes the branches below it. There is one for
//! each queue that is ranked or has a maximum, and one for the lines of a limited group.
//!
//! Each limit belongs to the branch that holds the jobs under it. A full limit puts that one branch to
//! sleep, however many users wait there.
//!
//! The least need of a line of unlike jobs says little, so among many accounts a search would have to
//! look into most lines. There each class gets a line of its own, and past a bound shares one with those
//! nearest in size. The index above then keeps like jobs together, whichever account they are in.

use std::collections::BTreeSet;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::Rules;
use super::index::need;
use super::index::{Index, Rank, Ticket};
use crate::cache::Cache;
use crate::config::Who;
use crate::model::keys::{AccountKey, Arena, BranchKey, ClassKey, Key, LimitKey, QueueKey};

/// An account gets more than one line only where a branch has this many, and at most `MOST_LINES`. Tests
/// use low bounds, so that their short backlogs have accounts of both kinds.
const MANY_LINES: usize = if cfg!(test) { 3 } else { 32 };
const MOST_LINES: usize = if cfg!(test) { 3 } else { 32 };

type Magnitude = [u8; 8];
/// Each with the size of the class that it was made for.
type Lines = SmallVec<[(BranchKey, Magnitude); 1]>;
type Limits = SmallVec<[LimitKey; 2]>;

/// What an index has yet to be told about one of its entries.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stale {
    Nothing,
    Rank,
    Need,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Queue(QueueKey),
    Group,
    Line(AccountKey),
}

pub(super) struct Branch {
    pub(super) kind: Kind,
    pub(super) index: Index,
    /// All of its jobs are under these, and it sleeps for them alone.
    pub(super) limits: Limits,
    /// Its limits have room for none of its jobs before this rank, so it stands there.
    pub(super) postponed: Option<Rank>,
    /// How many a line has, counting the skipped.
    classes: usize,
    /// How many lines directly below it have classes.
    lines: usize,
    above: Option<BranchKey>,
    ticket: Option<Ticket>,
    stale: Stale,
}

impl Branch {
    /// Whether its limits have room for none of its jobs.
    pub(super) fn is_asleep(&self) -> bool {
        self.postponed == Some(Rank::last())
    }

    /// Whether its place among its siblings is that of its first job.
    pub(super) fn follows_its_jobs(&self, rules: &dyn Rules) -> bool {
        !(matches!(self.kind, Kind::Queue(_)) && rules.is_fair())
    }

    /// Its place among its siblings, given the `best` rank within it.
    #[inline]
    pub(super) fn rank(&self, cache: &Cache, rules: &dyn Rules, best: &Rank) -> Rank {
        match self.kind {
            Kind::Queue(queue) => rules.rank_queue(cache, queue, best),
            Kind::Group => *best,
            Kind::Line(account) => Rank { usage: rules.usage(cache, account), ..*best },
        }
    }
}

pub(super) struct Tree {
    pub(super) rules: &'static dyn Rules,
    pub(super) branches: Arena<BranchKey, Branch>,
    by_queue: Vec<Option<BranchKey>>,
    by_account: Vec<Lines>,
    /// The account whose lines all those without limits share, if the order is not fair.
    unlimited: Option<AccountKey>,
    /// By the branch above, and the group's limits.
    by_group: HashMap<(BranchKey, Limits), BranchKey>,
    /// The branches that are postponed until a limit has more room. Like the next, this may name a
    /// line that is gone.
    sleepers: HashMap<LimitKey, BTreeSet<BranchKey>>,
    stale: Vec<BranchKey>,
}

impl Tree {
    pub(super) fn new(rules: &'static dyn Rules) -> Self {
        let (branches, by_queue, by_account, unlimited, by_group, sleepers, stale) =
            Default::default();
        Self { rules, branches, by_queue, by_account, unlimited, by_group, sleepers, stale }
    }

    pub(super) fn root(&self) -> Option<BranchKey> {
        self.of_queue(QueueKey::ROOT)
    }

    pub(super) fn of_queue(&self, queue: QueueKey) -> Option<BranchKey> {
        *self.by_queue.get(queue.index())?
    }

    /// The entry in the index of `top` under which a branch lies, if there is one.
    pub(super) fn entry_in(&self, top: BranchKey, branch: BranchKey) -> Option<Ticket> {
        let mut path = std::iter::successors(Some(&self.branches[branch]), |it| {
            Some(&self.branches[it.above?])
        });
        path.find(|it| it.above == Some(top))?.ticket
    }

    pub(super) fn lines_of(&self, account: AccountKey) -> impl Iterator<Item = &Branch> {
        self.by_account[account.index()].iter().map(|&(line, _)| &self.branches[line])
    }

    /// Finds a line for a new class, whose jobs need `total`.
    pub(super) fn join(&mut self, cache: &Cache, account: AccountKey, total: &[u64]) -> BranchKey {
        // Where queues are not ranked, only limits keep accounts apart.
        let is_plain = !self.rules.is_fair() && cache.accounts.account(account).limits.is_empty();
        let account = if is_plain { *self.unlimited.get_or_insert(account) } else { account };
        self.by_account.resize(self.by_account.len().max(account.index() + 1), Lines::new());
        let lines = &self.by_account[account.index()];
        let nearest = match lines[..] {
            [(only, _)] => Some(only),
            _ => {
                let size = magnitude(total);
                lines.iter().min_by_key(|(_, other)| distance(size, *other)).map(|it| it.0)
            }
        };
        let is_shared = |&line: &BranchKey| {
            let Branch { classes, above, .. } = self.branches[line];
            lines.len() == MOST_LINES
                || classes == 0
                || above.is_none_or(|it| self.branches[it].lines < MANY_LINES)
        };
        let line = nearest.filter(is_shared).unwrap_or_else(|| {
            let line = self.add_line(cache, account);
            self.by_account[account.index()].push((line, magnitude(total)));
            line
        });
        let Branch { classes, above, .. } = &mut self.branches[line];
        *classes += 1;
        if let Some(above) = above.filter(|_| *classes == 1) {
            self.branches[above].lines += 1;
        }
        line
    }

    /// Takes a class out of its line. An account keeps its last line, even empty.
    pub(super) fn leave(&mut self, line: BranchKey, class: ClassKey, mut ticket: Option<Ticket>) {
        self.mark(line, Stale::Need);
        let Branch { kind, index, classes, above, .. } = &mut self.branches[line];
        index.put(&mut ticket, class.index(), None);
        *classes -= 1;
        let (0, Kind::Line(account), Some(above)) = (*classes, *kind, *above) else { return };
        self.branches[above].lines -= 1;
        let lines = &mut self.by_account[account.index()];
        if lines.len() > 1 {
            lines.retain(|it| it.0 != line);
            self.detach(line);
            self.branches.remove(line);
        }
    }

    fn add_line(&mut self, cache: &Cache, account: AccountKey) -> BranchKey {
        let of = |who| -> Limits {
            let all = cache.accounts.account(account).limits.iter().copied();
            all.filter(|&it| cache.accounts.limit(it).who() == Some(who)).collect()
        };
        let mut above = self.open_queue(cache, cache.accounts.account(account).leaf);
        let limits = of(Who::Group);
        if !limits.is_empty() {
            let name = (above, limits.clone());
            let group = self.by_group.get(&name).copied();
            above = group.unwrap_or_else(|| self.add(Kind::Group, limits, Some(above)));
            self.by_group.insert(name, above);
        }
        self.add(Kind::Line(account), of(Who::User), Some(above))
    }

    /// A queue's branch or, if it needs none, the nearest above.
    fn open_queue(&mut self, cache: &Cache, queue: QueueKey) -> BranchKey {
        if let Some(branch) = self.of_queue(queue) {
            return branch;
        }
        let above = cache.queues[queue].parent.map(|parent| self.open_queue(cache, parent));
        let limit = cache.accounts.limit_of(&cache.queues[queue].path);
        let branch = above
            .filter(|_| limit.is_none() && !self.rules.is_fair())
            .unwrap_or_else(|| self.add(Kind::Queue(queue), limit.into_iter().collect(), above));
        self.by_queue.resize(self.by_queue.len().max(queue.index() + 1), None);
        *self.by_queue[queue.index()].insert(branch)
    }

    fn add(&mut self, kind: Kind, limits: Limits, above: Option<BranchKey>) -> BranchKey {
        let (index, postponed, classes, lines, ticket) = Default::default();
        let stale = Stale::Nothing;
        let branch =
            Branch { kind, index, limits, postponed, classes, lines, above, ticket, stale };
        self.branches.insert(branch)
    }

    /// Notes that a leaf has a new parent.
    pub(super) fn move_leaf(&mut self, cache: &Cache, leaf: QueueKey) {
        let key = self.of_queue(leaf).filter(|_| self.rules.is_fair());
        let Some((key, parent)) = key.zip(cache.queues[leaf].parent) else { return };
        self.detach(key);
        self.branches[key].above = Some(self.open_queue(cache, parent));
        self.mark(key, Stale::Need);
    }

    fn detach(&mut self, key: BranchKey) {
        let Some(above) = self.branches[key].above else { return };
        let mut ticket = self.branches[key].ticket.take();
        self.branches[above].index.put(&mut ticket, key.index(), None);
        self.mark(above, Stale::Need);
    }

    /// Notes that the ranks of all queues and users may have changed.
    pub(super) fn mark_all(&mut self) {
        (0..self.by_account.len()).for_each(|account| self.mark_lines(AccountKey::new(account)));
    }

    pub(super) fn mark_lines(&mut self, account: AccountKey) {
        for at in 0..self.by_account.get(account.index()).map_or(0, Lines::len) {
            let (line, _) = self.by_account[account.index()][at];
            if self.branches[line].ticket.is_some() {
                self.mark(line, Stale::Need);
            }
        }
    }

    #[inline]
    pub(super) fn mark(&mut self, key: BranchKey, stale: Stale) {
        let branch = &mut self.branches[key];
        if branch.stale == Stale::Nothing {
            self.stale.push(key);
        }
        branch.stale = branch.stale.max(stale);
    }

    /// Moves a branch back to a rank, until it changes or one of its limits has more room. Otherwise every
    /// search would come upon the jobs before that again.
    pub(super) fn postpone(&mut self, key: BranchKey, rank: Rank) {
        for &limit in &self.branches[key].limits {
            self.sleepers.entry(limit).or_default().insert(key);
        }
        self.branches[key].postponed = Some(rank);
        self.mark(key, Stale::Need);
    }

    /// Lets the branches that a limit has stopped try again.
    pub(super) fn wake(&mut self, limit: LimitKey) {
        for key in self.sleepers.remove(&limit).into_iter().flatten() {
            if self.branches.get_mut(key).and_then(|it| it.postponed.take()).is_some() {
                self.mark(key, Stale::Need);
            }
        }
    }

    /// Passes the best rank and least need of each stale branch up to the root.
    pub(super) fn refresh(&mut self, cache: &Cache) {
        while let Some(key) = self.stale.pop() {
            let (mut next, mut stale) = (self.branches.get(key).map(|_| key), Stale::Nothing);
            while let Some(key) = next {
                stale = stale.max(std::mem::replace(&mut self.branches[key].stale, Stale::Nothing));
                next = self.branches[key].above.filter(|_| stale != Stale::Nothing);
                next.into_iter().for_each(|above| self.refile(cache, key, above, stale));
            }
        }
    }

    #[inline]
    fn refile(&mut self, cache: &Cache, key: BranchKey, above: BranchKey, stale: Stale) {
        let (branch, above) = self.branches.pair_mut(key, above);
        let Some((best, least)) = branch.index.top() else {
            above.postponed = None;
            return above.index.put(&mut branch.ticket, key.index(), None);
        };
        let is_dormant = branch.is_asleep() || least[need::FLAGS] & need::AWAKE == 0;
        let best = branch.postponed.as_ref().map_or(best, |it| it.max(best));
        let rank = if is_dormant { Rank::last() } else { branch.rank(cache, self.rules, best) };
        if let (Stale::Rank, Some(ticket)) = (stale, branch.ticket) {
            return above.index.rerank(ticket, rank);
        }
        let asleep = is_dormant.then(|| need::asleep(least));
        let least = asleep.as_deref().unwrap_or(least);
        above.index.put(&mut branch.ticket, key.index(), Some((rank, least)));
        above.postponed = None;
    }
}

fn distance(one: Magnitude, other: Magnitude) -> u32 {
    one.into_iter().zip(other).map(|(ours, theirs)| u32::from(ours.abs_diff(theirs))).sum()
}

/// The number of bits in each of the first few amounts.
fn magnitude(amounts: &[u64]) -> Magnitude {
    std::array::from_fn(|lane| amounts.get(lane).map_or(0, |it| 64 - it.leading_zeros() as u8))
}
