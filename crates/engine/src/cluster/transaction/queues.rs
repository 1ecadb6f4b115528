//! Charging and refunding queues.

use smallvec::SmallVec;

use super::Transaction;
use crate::cluster::amounts::{covers, give_back};
use crate::cluster::object::Object;
use crate::cluster::queue::{Accounts, Charge, wallet};
use crate::cluster::status::{State, Status};
use crate::mcas::{Cell, Image, Words};
use crate::model::id::QueueId;
use crate::model::limits::MAX_UNITS;

/// How far a charge may go past a queue's maximum.
#[derive(Clone, Copy)]
pub(crate) enum Allowance<'a> {
    None,
    /// As far as the lease that it replaces did, which held these units.
    UpTo(&'a [u64]),
    Any,
}

/// Why a queue was not charged.
pub(crate) enum Denial {
    UnknownQueue,
    /// The queue, or an ancestor, lacks the headroom.
    Overdraft {
        queue: QueueId,
        resource: usize,
        headroom: i64,
    },
}

/// A queue and its ancestors, each with the place of its account's first line.
type Chain = SmallVec<[(u32, usize); 8]>;

impl Transaction<'_> {
    #[inline]
    pub(super) fn account(&mut self, queue: u32, line: usize) -> &mut Image {
        self.txn.edit(Accounts::account(self.cluster.layout(), queue, line))
    }

    /// An account's headroom of one resource, which is signed.
    pub(super) fn headroom(&mut self, queue: u32, resource: usize) -> &mut u64 {
        let layout = self.cluster.layout();
        if let Some((line, word)) = layout.account(resource) {
            return &mut self.account(queue, line).words[word];
        }
        let first = || Object::Headroom(Default::default());
        let added = self.txn.edit_object_or(Accounts::added(layout, queue), first);
        added.headroom_mut().entry(resource).or_insert(MAX_UNITS)
    }

    #[inline]
    fn include_chain(&mut self, queue: u32) -> Chain {
        let (cluster, txn) = (self.cluster, &mut self.txn);
        let include = |queue| (queue, txn.include(Accounts::account(cluster.layout(), queue, 0)));
        cluster.accounts.chain(queue).map(include).collect()
    }

    /// Lets this handle's wallet `settle` a charge of one line. If it does not, it is closed.
    #[inline]
    fn try_wallet(
        &mut self,
        queue: u32,
        charge: &Charge,
        settle: impl FnOnce(&mut Image, &Words) -> bool,
    ) -> bool {
        let cell = Cell::wallet(self.handle, queue);
        if !charge.rest.is_empty() || !wallet::is_open(&self.txn.peek(cell)) {
            return false;
        }
        settle(self.txn.edit(cell), &charge.first) || {
            self.close_wallet(cell, queue);
            false
        }
    }

    fn close_wallet(&mut self, cell: Cell, queue: u32) {
        let closed = std::mem::take(self.txn.edit(cell));
        if wallet::is_open(&closed) {
            for (_, place) in self.include_chain(queue) {
                wallet::repay(&mut self.txn.images_mut()[place], &closed);
            }
        }
    }

    /// Closes every wallet at or below a queue.
    pub(super) fn recall(&mut self, queue: u32) {
        if wallet::open_count(self.account(queue, 0)) == 0 {
            return;
        }
        let (tree, layout) = (self.cluster.tree(), self.cluster.layout());
        for below in
            tree.at(queue).into_iter().flat_map(|it| tree.subtree(it)).map(|it| it.id.index)
        {
            for cell in Accounts::wallets(below) {
                if wallet::open_count(&self.txn.peek(Accounts::account(layout, below, 0))) == 0 {
                    break;
                } else if wallet::is_open(&self.txn.peek(cell)) {
                    self.close_wallet(cell, below);
                }
            }
            if wallet::open_count(self.account(queue, 0)) == 0 {
                break;
            }
        }
        // The count proves that none was missed, once the cells that were used are validated.
        let is_complete = wallet::open_count(self.account(queue, 0)) == 0;
        self.doubt_unless(is_complete);
        wallet::pause(self.account(queue, 0));
        self.recalled = Some(queue);
    }

    pub(crate) fn refund(&mut self, queue: u32, charge: &Charge) {
        if self.try_wallet(queue, charge, wallet::refund) {
            return;
        }
        for (queue, place) in self.include_chain(queue) {
            give_back(&mut self.txn.images_mut()[place], &charge.first);
            for &(resource, units) in &charge.rest {
                let headroom = self.headroom(queue, resource);
                *headroom = headroom.wrapping_add(units);
            }
        }
    }

    /// Charges a queue and its ancestors, or else none of them.
    #[inline]
    pub(crate) fn charge(
        &mut self,
        queue: QueueId,
        charge: &Charge,
        allowance: Allowance<'_>,
    ) -> Result<(), Denial> {
        if queue.incarnation != self.cluster.frame.incarnation {
            return Err(Denial::UnknownQueue);
        }
        if self
            .try_wallet(queue.index, charge, |it, units| wallet::pay(it, queue.generation, units))
        {
            return Ok(());
        }
        let chain = self.include_chain(queue.index);
        let status = Status::of(&self.txn.images()[chain[0].1]);
        let may_drain = matches!(allowance, Allowance::UpTo(_));
        if !status.is_present(queue.generation) || (status.state == State::Draining && !may_drain) {
            return Err(Denial::UnknownQueue);
        }
        let Charge { first, rest } = charge;
        for &(above, place) in &chain {
            let is_covered = covers(&self.txn.images()[place].words, first);
            if !is_covered {
                self.recall(above);
            }
            if !is_covered || !rest.is_empty() {
                self.check_headroom(above, charge, allowance)?;
            }
        }
        for &(above, place) in &chain {
            wallet::charge_directly(&mut self.txn.images_mut()[place], first);
            for &(resource, units) in rest {
                let headroom = self.headroom(above, resource);
                *headroom = headroom.wrapping_sub(units);
            }
        }
        if rest.is_empty() {
            self.open_wallet(queue, &chain, first);
        }
        Ok(())
    }

    fn check_headroom(
        &mut self,
        queue: u32,
        charge: &Charge,
        allowance: Allowance<'_>,
    ) -> Result<(), Denial> {
        for (resource, units) in charge.each(self.cluster.layout()) {
            let headroom = *self.headroom(queue, resource) as i64;
            let is_allowed = match allowance {
                Allowance::None => false,
                Allowance::UpTo(before) => units <= before[resource],
                Allowance::Any => headroom.checked_sub_unsigned(units).is_some(),
            };
            if headroom < units as i64 && !is_allowed {
                self.doubt_unless(self.txn.are_current(Cell::is_queue));
                let queue = self
                    .cluster
                    .frame
                    .queue_id(queue, Status::of(self.account(queue, 0)).generation);
                return Err(Denial::Overdraft { queue, resource, headroom });
            }
        }
        Ok(())
    }

    /// Gives this handle's wallet a loan, if the accounts can spare one.
    #[inline]
    fn open_wallet(&mut self, queue: QueueId, chain: &Chain, units: &Words) {
        let accounts = chain.iter().map(|&(_, place)| &self.txn.images()[place]);
        let Some(loan) = wallet::loan(accounts, units) else { return };
        let own = self.txn.edit(Cell::wallet(self.handle, queue.index));
        // Another thread that shares the wallet may just have opened it.
        if !wallet::is_open(own) {
            *own = wallet::opened(queue.generation, loan);
            chain
                .iter()
                .for_each(|&(_, place)| wallet::lend(&mut self.txn.images_mut()[place], &loan));
        }
    }
}
