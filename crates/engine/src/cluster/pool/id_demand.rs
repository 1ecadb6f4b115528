//! What one member asks of one resource of ids, and which of the free ones it gets.

use std::ops::ControlFlow::{Break, Continue};

use apportion_ranges::RangeSet;

use super::ids::FreeIds;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct IdDemand {
    pub(crate) exact: RangeSet,
    /// How many more, of the engine's choosing.
    pub(crate) more: u32,
    pub(crate) in_a_row: bool,
    /// Whether those go round, rather than being the lowest.
    pub(crate) is_fresh: bool,
}

impl IdDemand {
    pub(crate) fn count(&self) -> u64 {
        self.exact.len() + u64::from(self.more)
    }

    /// Whether a count of free ids does not settle if it fits.
    #[inline]
    pub(crate) fn is_particular(&self) -> bool {
        !self.exact.is_empty() || (self.in_a_row && self.more > 1)
    }

    /// The ids that it would take from `free`, if they are there.
    pub(crate) fn choose(&self, free: FreeIds<'_>) -> Option<RangeSet> {
        if self.is_particular() { self.choose_particular(free) } else { lowest(free, self.more) }
    }

    /// As `choose`, where the `last` fresh id that the pool gave was this one.
    pub(crate) fn choose_after(&self, last: Option<u32>, free: FreeIds<'_>) -> Option<RangeSet> {
        let Some(last) = last.filter(|_| self.is_fresh) else { return self.choose(free) };
        let mut others =
            free.contains(&self.exact).then(|| free.to_set().difference(&self.exact))?;
        let mut later = others.difference(&(0..=last).into());
        let taken = later.take_lowest(later.len().min(self.more.into()) as u32)?;
        others -= &taken;
        Some(others.take_lowest(self.more - taken.len() as u32)?.union(&taken).union(&self.exact))
    }

    /// What the `last` fresh id becomes, once it has been given those that were `chosen`.
    pub(crate) fn last_fresh(&self, last: Option<u32>, chosen: &RangeSet) -> Option<u32> {
        let fresh = self.is_fresh.then(|| chosen.difference(&self.exact))?;
        last.and_then(|last| fresh.intersection(&(0..=last).into()).last()).or(fresh.last())
    }

    /// As `choose`, but passes each run to `push`. It fails if that does.
    #[inline(always)]
    pub(crate) fn choose_into(
        &self,
        free: FreeIds<'_>,
        mut push: impl FnMut(u32, u32) -> bool,
    ) -> bool {
        match self.is_particular() {
            true => self
                .choose_particular(free)
                .is_some_and(|ids| ids.ranges().all(|run| push(*run.start(), *run.end()))),
            false => each_lowest(free, self.more, push),
        }
    }

    fn choose_particular(&self, free: FreeIds<'_>) -> Option<RangeSet> {
        let more = |free: FreeIds<'_>| {
            if self.in_a_row { lowest_run(free, self.more) } else { lowest(free, self.more) }
        };
        if self.exact.is_empty() {
            return more(free);
        }
        match (free.contains(&self.exact), self.more) {
            (false, _) => None,
            (true, 0) => Some(self.exact.clone()),
            (true, _) => {
                Some(more((&free.to_set().difference(&self.exact)).into())?.union(&self.exact))
            }
        }
    }

    /// How many of the ids, in the form asked for, are in `free`.
    pub(crate) fn available(&self, free: FreeIds<'_>) -> u64 {
        if !self.is_particular() {
            return free.len().min(self.more.into());
        } else if self.more == 0 {
            return free.count_of(&self.exact);
        }
        let free = free.to_set();
        let others = free.difference(&self.exact);
        let longest = || others.ranges().map(|run| u64::from(run.end() - run.start()) + 1).max();
        let more = if self.in_a_row { longest().unwrap_or(0) } else { others.len() };
        free.len() - others.len() + more.min(self.more.into())
    }

    #[inline]
    pub(crate) fn fits(&self, free: FreeIds<'_>) -> bool {
        match self.more {
            0 => free.contains(&self.exact),
            _ if self.is_particular() => self.choose_particular(free).is_some(),
            more => each_lowest(free, more, |_, _| true),
        }
    }
}

fn lowest(free: FreeIds<'_>, count: u32) -> Option<RangeSet> {
    let mut taken = RangeSet::new();
    let push = |start, end| {
        taken.insert_range(start..=end);
        true
    };
    each_lowest(free, count, push).then_some(taken)
}

/// Passes the runs of the `count` lowest ids to `push`, and says whether it took them all.
#[inline(always)]
fn each_lowest(free: FreeIds<'_>, count: u32, mut push: impl FnMut(u32, u32) -> bool) -> bool {
    let Some(mut after_next) = count.checked_sub(1) else { return true };
    let found = free.each_run(
        #[inline(always)]
        |start, end| {
            let span = (end - start).min(after_next);
            match (push(start, start + span), (after_next - span).checked_sub(1)) {
                (true, Some(rest)) => after_next = rest,
                (is_taken, _) => return Break(is_taken),
            }
            Continue(())
        },
    );
    found == Break(true)
}

/// `count` is at least 1.
fn lowest_run(free: FreeIds<'_>, count: u32) -> Option<RangeSet> {
    let mut last: Option<(u32, u32)> = None;
    let found = free.each_run(|start, end| {
        let start = last
            .filter(|&(_, end)| end.checked_add(1) == Some(start))
            .map_or(start, |(start, _)| start);
        last = Some((start, end));
        if end - start >= count - 1 { Break(start..=start + (count - 1)) } else { Continue(()) }
    });
    found.break_value().map(RangeSet::from)
}
