//! A condition on one label of a pool.

use super::table::Label;

/// A condition of a request: the pool's label under a key has one of some values, or has none of
/// them. A pool without the key has none of them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constraint {
    key: Box<str>,
    labels: Vec<Label>,
    negated: bool,
}

impl Constraint {
    pub(crate) fn new(key: &str, mut labels: Vec<Label>, negated: bool) -> Self {
        labels.sort_by(|a, b| a.value().cmp(b.value()));
        labels.dedup();
        Self { key: key.into(), labels, negated }
    }

    pub(crate) fn equal_to(label: &Label) -> Self {
        Self::new(label.key(), vec![label.clone()], false)
    }

    /// The label's key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The values, sorted.
    pub fn values(&self) -> impl ExactSizeIterator<Item = &str> {
        self.labels.iter().map(Label::value)
    }

    /// Whether the values are forbidden, rather than required.
    pub fn is_negated(&self) -> bool {
        self.negated
    }

    /// The pools of one group that it allows.
    #[inline(always)]
    pub(super) fn allowed_in(&self, group: u32) -> u64 {
        let bearers =
            self.labels.iter().fold(0, |pools, label| pools | label.bearers().group(group));
        bearers ^ u64::from(self.negated).wrapping_neg()
    }

    /// A group after `group`, such that it allows no pool in those between.
    pub(super) fn next_group(&self, group: u32) -> u32 {
        match self.negated {
            true => group + 1,
            false => {
                self.labels.iter().map(|it| it.bearers().next_group(group)).fold(u32::MAX, u32::min)
            }
        }
    }
}

/// Constraints that must all hold. It is a list on the stack, so adding to it needs no heap.
#[derive(Clone, Copy)]
pub(crate) struct Constraints<'a> {
    these: &'a [Constraint],
    /// Those of the first 64 of `these` that do not count.
    waived: u64,
    rest: Option<&'a Self>,
}

impl<'a> Constraints<'a> {
    #[inline(always)]
    pub(crate) fn new(these: &'a [Constraint]) -> Self {
        Self { these, waived: 0, rest: None }
    }

    /// These and `more`, less those of `more` that are `waived`.
    pub(crate) fn and(&'a self, more: &'a [Constraint], waived: u64) -> Self {
        if more.is_empty() { *self } else { Self { these: more, waived, rest: Some(self) } }
    }

    #[inline(always)]
    pub(crate) fn is_empty(self) -> bool {
        self.these.is_empty()
    }

    /// Whether any have been added to the first ones.
    #[inline]
    pub(crate) fn is_extended(self) -> bool {
        self.rest.is_some()
    }

    #[inline(always)]
    pub(super) fn all(self, mut test: impl FnMut(&Constraint) -> bool) -> bool {
        let mut next = Some(&self);
        while let Some(&Self { these, mut waived, rest }) = next {
            for constraint in these {
                if waived & 1 == 0 && !test(constraint) {
                    return false;
                }
                waived >>= 1;
            }
            next = rest;
        }
        true
    }

    /// Whether they hold for a pool with these labels.
    pub(crate) fn hold_for(self, labels: &[Label]) -> bool {
        self.all(|it| labels.iter().any(|label| it.labels.contains(label)) != it.negated)
    }
}
