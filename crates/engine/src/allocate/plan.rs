//! One attempt at an order: what it has placed so far, and how it refuses.

use std::sync::Arc;

use super::books::{Allowance, Books, Step};
use super::order::Order;
use crate::cluster::handle::Scratch;
use crate::cluster::lease::Placements;
use crate::cluster::object::TREE;
use crate::mcas::Stop;
use crate::model::refusal::{Refusal, RefusalKind, Shortfall, Subject};

pub(super) struct Plan<'a, 's, 'w> {
    pub(super) books: Books<'a, 's, 'w>,
    pub(super) order: &'a Order<'a>,
    pub(super) handle: usize,
    pub(super) scratch: &'a mut Scratch,
    pub(super) placements: &'a mut Placements,
    /// Whether policies have yet to hear of this order.
    pub(super) is_arrival: bool,
    /// Why the last member that was bound to a pool did not go there.
    pub(super) refusal: Option<Refusal>,
    /// The version of the tree of queues, from before any account was read.
    tree: u64,
}

impl<'a, 's, 'w> Plan<'a, 's, 'w> {
    #[inline]
    pub(super) fn new(
        books: Books<'a, 's, 'w>,
        order: &'a Order<'a>,
        handle: usize,
        scratch: &'a mut Scratch,
        placements: &'a mut Placements,
        is_arrival: bool,
    ) -> Self {
        Self { books, order, handle, scratch, placements, is_arrival, refusal: None, tree: 0 }
    }

    /// Ends the victims, and has `place` place the members.
    #[inline]
    pub(super) fn run(&mut self, place: impl FnOnce(&mut Self) -> Step) -> Step {
        self.evict()?;
        place(self).map_err(|stop| self.confirm(stop))
    }

    #[inline]
    fn evict(&mut self) -> Step {
        if self.order.queue.is_some() {
            self.tree = self.books.core.store.version(TREE);
        }
        self.placements.clear();
        self.scratch.freed.clear();
        if self.order.victims.is_empty() {
            return Ok(());
        }
        self.order.victims.iter().try_for_each(|&victim| self.books.end(victim, self.scratch))?;
        self.scratch.freed.sort_unstable();
        self.scratch.freed.dedup();
        Ok(())
    }

    /// Places every member and charges the queue. The queue goes last because it is the most
    /// contended, and the less time between reading and committing it, the fewer conflicts.
    #[inline]
    pub(super) fn place(&mut self) -> Step {
        if self.place_members()? {
            return self.charge(Allowance::None);
        }
        let refusal = self.refusal.take().unwrap_or_else(|| {
            self.books.core.no_pool_fits(self.order.request, &self.scratch.names)
        });
        if refusal.is_temporary() {
            self.charge(Allowance::None)?;
        }
        Err(refusal.into())
    }

    #[inline]
    pub(super) fn charge(&mut self, allowance: Allowance<'_>) -> Step {
        let total = &self.order.request.total;
        let Some(queue) = self.order.queue else { return Ok(()) };
        let Some(overdraft) = self.books.charge(queue, total, allowance)? else { return Ok(()) };

        let (version, subject) = self.books.core.store.read_object(TREE, |tree| {
            tree.tree()
                .at(overdraft.queue)
                .map(|queue| Subject::Queue(queue.id, Arc::clone(&queue.path)))
        });
        // If the tree has changed, the accounts may not have been the ones to charge.
        let subject = subject.filter(|_| version == self.tree).ok_or(Stop::Retry)?;
        let (resource, available) = (overdraft.resource, overdraft.headroom.max(0) as u64);
        let shortfall = self.shortfall(resource, total[resource], available);
        Err(Refusal::new(RefusalKind::OverQuota, subject, Some(shortfall)).into())
    }

    pub(super) fn shortfall(&self, resource: usize, asked: u64, available: u64) -> Shortfall {
        let name = Arc::clone(&self.scratch.names[resource]);
        Shortfall { resource: self.books.core.frame.schema.at(resource), name, asked, available }
    }

    /// Passes a refusal on if its victims are still live. Otherwise it may rest on cells from before
    /// and after a victim's end, and be true of no one moment.
    fn confirm(&self, stop: Stop<Refusal>) -> Stop<Refusal> {
        let records = self.books.core.records();
        match self.order.victims.iter().find(|&&victim| records.live_word(victim).is_none()) {
            Some(&victim) => Refusal::lease_ended(victim).into(),
            None => stop,
        }
    }
}
