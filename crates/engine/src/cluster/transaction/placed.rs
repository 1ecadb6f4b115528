//! The members that a transaction has placed so far.

use super::Transaction;
use crate::cluster::lease::Placements;
use crate::cluster::policy::Choice;

/// One of a request's members.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MemberIndex {
    pub(crate) number: usize,
    /// The place of its ask among the request's.
    pub(crate) ask: usize,
}

impl MemberIndex {
    pub(crate) const FIRST: Self = Self { number: 0, ask: 0 };

    /// This member and those after it, `count` in all, of the same ask.
    #[inline]
    pub(crate) fn and_next(self, count: usize) -> impl Iterator<Item = Self> {
        (self.number..self.number + count).map(move |number| Self { number, ..self })
    }
}

/// A member that has been placed.
#[derive(Clone, Copy)]
pub(crate) struct Placed {
    pub(crate) member: MemberIndex,
    pub(crate) choice: Choice,
    /// The transaction's number of cells, before it and after.
    pub(super) cells: [usize; 2],
}

impl Placed {
    /// A choice that has been made for a request of one member, but not carried out.
    pub(crate) fn chosen(choice: Choice) -> Self {
        Self { member: MemberIndex::FIRST, choice, cells: [0; 2] }
    }
}

impl Transaction<'_> {
    /// The members so far, in the order that they were placed.
    #[inline]
    pub(crate) fn placed(&self) -> &[Placed] {
        &self.notes.placed
    }

    /// Makes room for this many members.
    #[inline]
    pub(crate) fn expect_members(&mut self, count: usize) {
        self.notes.placements.reserve_exact(count);
    }

    /// Where the members are. A gang takes the buffer, and one member leaves it to be reused.
    #[inline]
    pub(crate) fn take_placements(&mut self) -> Placements {
        self.sort_placed();
        match &mut self.notes.placements {
            all if all.len() > 1 => Placements::from_vec(std::mem::take(all)),
            one => Placements::from_buf([one.pop().expect("a member was placed")]),
        }
    }

    /// Forgets the members. What they took stays taken.
    #[inline]
    pub(crate) fn forget_placed(&mut self) {
        let super::Notes { placed, placements, taken, barred, .. } = &mut *self.notes;
        for pool in placed.drain(..).map(|it| it.choice.pool.index).chain(barred.drain(..)) {
            taken.get_mut(pool as usize / 64).into_iter().for_each(|word| *word = 0);
        }
        placements.clear();
    }

    /// Puts the members in the order of the request, after which none can be undone.
    #[inline]
    pub(super) fn sort_placed(&mut self) {
        let super::Notes { placed, placements, .. } = &mut *self.notes;
        for at in 0..placed.len() {
            while placed[at].member.number != at {
                let home = placed[at].member.number;
                placed.swap(at, home);
                placements.swap(at, home);
            }
        }
    }

    /// Whether the pool of a member has been [barred](Self::set_taken) to the others.
    #[inline]
    pub(crate) fn is_taken(&self, pool: u32) -> bool {
        self.notes.taken.get(pool as usize / 64).is_some_and(|word| word >> (pool % 64) & 1 == 1)
    }

    /// Keeps the members off a pool that is not in the transaction.
    pub(crate) fn bar(&mut self, pool: u32) {
        self.set_taken(pool, true);
        self.notes.barred.push(pool);
        self.notes.log.push(pool);
    }

    #[inline]
    pub(crate) fn set_taken(&mut self, pool: u32, is_taken: bool) {
        let (taken, word) = (&mut self.notes.taken, pool as usize / 64);
        if taken.len() <= word {
            taken.resize(word + 1, 0);
        }
        taken[word] = taken[word] & !(1 << (pool % 64)) | u64::from(is_taken) << (pool % 64);
    }
}
