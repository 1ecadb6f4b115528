//! Accounts: where they are, what is charged to them, and the usage that they show.

use std::collections::BTreeMap;
use std::sync::Arc;

use smallvec::SmallVec;

use super::tree::{Queue, Tree};
use super::wallet;
use crate::cluster::pool::devices::units_in;
use crate::cluster::status::Status;
use crate::mcas::storage::Table;
use crate::mcas::{Cell, Image, Words};
use crate::model::frame::Frame;
use crate::model::layout::{Layout, MAIN_SCALARS, WALLETS};
use crate::model::limits::{MAX_QUEUE_DEPTH, MAX_QUEUES};
use crate::sync::AtomicU64;
// Relaxed throughout: a link is written while its queue is absent, and the commit that opens the
// account publishes it. A reader who gets a later one finds that the account has changed.
use crate::sync::Ordering::Relaxed;
use crate::sync::tuning::CELL_CHUNK;

/// The links from each account to its parent's, for which its line has no room.
pub(crate) struct Accounts(Table<AtomicU64, CELL_CHUNK>);

impl Default for Accounts {
    fn default() -> Self {
        Self(Table::new(MAX_QUEUES))
    }
}

impl Accounts {
    /// One line of an account. The first has the status, and is the only one that wallets serve.
    #[inline]
    pub(crate) fn account(layout: &Layout, queue: u32, line: usize) -> Cell {
        Cell::account(queue * (layout.account_lines as u32 + 1) + line as u32)
    }

    /// The line after an account's last, which names its [`AddedHeadroom`] once it needs any.
    pub(crate) fn added(layout: &Layout, queue: u32) -> Cell {
        Self::account(layout, queue, layout.account_lines)
    }

    pub(crate) fn wallets(queue: u32) -> impl Iterator<Item = Cell> {
        (0..WALLETS).map(move |wallet| Cell::wallet(wallet, queue))
    }

    pub(crate) fn cells(layout: &Layout, queue: u32) -> impl Iterator<Item = Cell> {
        let lines = (0..=layout.account_lines).map(move |line| Self::account(layout, queue, line));
        lines.chain(Self::wallets(queue))
    }

    /// Only the administrator calls this, for a queue that is about to be added.
    pub(crate) fn link(&self, queue: &Queue) {
        self.0.make_chunk_of(queue.id.index);
        let parent = queue.parent.map_or(0, |parent| u64::from(parent) + 1);
        self.0.row(queue.id.index).store(parent, Relaxed);
    }

    /// A queue and then its ancestors. It is cut short because stale links can form a loop.
    #[inline]
    pub(crate) fn chain(&self, queue: u32) -> impl Iterator<Item = u32> {
        let parent = |&queue: &u32| (self.0.row(queue).load(Relaxed) as u32).checked_sub(1);
        std::iter::successors(Some(queue), parent).take(MAX_QUEUE_DEPTH)
    }
}

/// An account's headroom of each added resource, by index. One that is not listed has `MAX_UNITS`.
pub(crate) type AddedHeadroom = BTreeMap<usize, u64>;

/// Some units, as a queue counts them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Charge {
    /// In the form of an account's first line.
    pub(crate) first: Words,
    /// The others, each with the index of its resource.
    pub(crate) rest: SmallVec<[(usize, u64); 4]>,
}

impl Charge {
    /// From `units` by resource.
    pub(crate) fn new(layout: &Layout, units: &[u64]) -> Self {
        let mut charge = Self::default();
        let some = units.iter().enumerate().filter(|&(_, &units)| units != 0);
        some.for_each(|(resource, &units)| charge.add(layout, resource, units));
        charge
    }

    #[inline]
    pub(crate) fn add(&mut self, layout: &Layout, resource: usize, units: u64) {
        match (layout.account(resource), self.rest.iter_mut().find(|it| it.0 == resource)) {
            (Some((0, word)), _) => self.first[word] += units,
            (_, Some((_, sum))) => *sum += units,
            (_, None) => self.rest.push((resource, units)),
        }
    }

    /// The index of each resource that it has, with its units.
    pub(crate) fn each(&self, layout: &Layout) -> impl Iterator<Item = (usize, u64)> {
        let first = (0..layout.resources()).filter_map(|resource| match layout.account(resource) {
            Some((0, word)) if self.first[word] > 0 => Some((resource, self.first[word])),
            _ => None,
        });
        first.chain(self.rest.iter().copied())
    }

    /// The only line of a lease that took `main` from its pool's main line, and this many `ids`.
    #[inline(always)]
    pub(crate) fn narrow(main: &Words, ids: u64) -> Words {
        let mut line = *main;
        line[MAIN_SCALARS] = main[MAIN_SCALARS..].iter().map(|&word| units_in(word)).sum();
        line[MAIN_SCALARS + 1] = ids;
        line
    }
}

/// What some leases hold together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Usage {
    pub(crate) leases: u32,
    pub(crate) units: Box<[u64]>,
}

impl Usage {
    pub(crate) fn none(resources: usize) -> Self {
        Self { leases: 0, units: vec![0; resources].into() }
    }

    /// The usage of each queue and its descendants, by index, from the cells as `read` finds them.
    /// `None` if `added` cannot read what one of those names.
    pub(crate) fn of_queues(
        Frame { schema, layout, .. }: &Frame,
        tree: &Tree,
        read: impl Fn(Cell) -> Image,
        added: impl Fn(&Image) -> Option<Arc<AddedHeadroom>>,
    ) -> Option<Vec<Self>> {
        let mut usage = vec![Self::none(schema.len()); tree.places()];
        for queue in tree.queues() {
            let index = queue.id.index;
            let lines =
                (0..layout.account_lines).map(|line| read(Accounts::account(layout, index, line)));
            let lines: SmallVec<[Image; 1]> = lines.collect();
            let own = &mut usage[index as usize];
            (0..layout.resources()).for_each(|at| own.units[at] = queue.limit(at));
            let name =
                (schema.len() > layout.resources()).then(|| read(Accounts::added(layout, index)));
            if let Some(name) = name.filter(|name| name.header != 0) {
                for (&at, &headroom) in added(&name)?.range(..schema.len()) {
                    own.units[at] = queue.limit(at).wrapping_sub(headroom);
                }
            }
            own.discount(layout, &lines, Status::of(&lines[0]).leases);

            // Parents come first in the tree's order, so theirs have been worked out.
            let wallets =
                Accounts::wallets(index).take_while(|_| wallet::open_count(&lines[0]) > 0);
            for credit in wallets.map(&read).filter(wallet::is_open) {
                let leases = Status::of(&credit).signed_leases() as u32;
                for above in tree.lineage(queue) {
                    usage[above.id.index()].discount(layout, &[credit], leases);
                }
            }
        }
        // The counts in the cells wrap, since one wallet may end the leases that another began.
        usage.iter_mut().for_each(|it| it.leases = Status::wrap_leases(it.leases));
        Some(usage)
    }

    /// Takes away units that are `free`, and adds `leases`.
    fn discount(&mut self, layout: &Layout, free: &[Image], leases: u32) {
        self.leases = self.leases.wrapping_add(leases);
        for (resource, units) in self.units.iter_mut().enumerate() {
            let Some((line, word)) = layout.account(resource) else { break };
            *units = units.wrapping_sub(free.get(line).map_or(0, |line| line.words[word]));
        }
    }
}
