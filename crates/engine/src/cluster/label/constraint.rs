//! A condition on one label of a pool.

use super::table::Label;

/// A condition of a request: the pool's label under a key has one of some values, or has none of
/// them. A pool without the key has none of them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constraint {
    key: Box<str>,
    pub(super) labels: Vec<Label>,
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

    #[inline]
    pub(crate) fn holds_for(&self, labels: &[Label]) -> bool {
        labels.iter().any(|label| self.labels.contains(label)) != self.negated
    }
}
