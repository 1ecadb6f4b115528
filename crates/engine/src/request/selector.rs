//! Building a request: which pools its members may go on.

use std::cmp::Ordering;

use super::builder::RequestBuilder;
use crate::cluster::ask::Selector;
use crate::cluster::label::{Constraint, Label, Labels, Space};
use crate::model::error::Error;
use crate::model::id::PoolId;

/// A gang's progress through them is kept in a mask.
const MAX_PREFERENCES: usize = 64;
/// Alternatives are tested by recursion.
const MAX_NESTING: usize = 16;

fn listing(
    labels: &Labels,
    key: &str,
    values: impl IntoIterator<Item = impl AsRef<str>>,
    negated: bool,
) -> Result<Constraint, Error> {
    let key = labels.key(Space::Label, key)?;
    let values = values.into_iter().map(|value| labels.value(&key, value.as_ref()));
    Ok(Constraint::new(key.text(), values.collect::<Result<_, _>>()?, negated))
}

/// # Labels and taints
impl RequestBuilder<'_> {
    fn require(self, constraint: impl FnOnce(&Labels) -> Result<Constraint, Error>) -> Self {
        self.step(|this| {
            constraint(&this.cluster.labels).map(|it| this.selector.constraints.push(it))
        })
    }

    fn require_of_key(self, key: &str, constraint: impl FnOnce(Label) -> Constraint) -> Self {
        self.require(|labels| labels.key(Space::Label, key).map(constraint))
    }

    /// Allows only pools with this label.
    pub fn label(self, key: &str, value: &str) -> Self {
        self.label_in(key, [value])
    }

    /// Allows only pools whose label has one of these values.
    pub fn label_in(self, key: &str, values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.require(|labels| listing(labels, key, values, false))
    }

    /// Allows only pools whose label has none of these values, or that lack the label.
    pub fn label_not_in(
        self,
        key: &str,
        values: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        self.require(|labels| listing(labels, key, values, true))
    }

    /// Allows only pools that have a label with this key.
    pub fn label_exists(self, key: &str) -> Self {
        self.require_of_key(key, |key| Constraint::equal_to(&key))
    }

    /// Allows only pools that have no label with this key.
    pub fn label_not_exists(self, key: &str) -> Self {
        self.require_of_key(key, |key| Constraint::new(key.text(), vec![key.clone()], true))
    }

    /// Allows only pools whose label is a decimal integer that is greater than `bound`.
    pub fn label_gt(self, key: &str, bound: i64) -> Self {
        self.require_of_key(key, |key| Constraint::comparing(key, Ordering::Greater, bound))
    }

    /// Allows only pools whose label is a decimal integer that is less than `bound`.
    pub fn label_lt(self, key: &str, bound: i64) -> Self {
        self.require_of_key(key, |key| Constraint::comparing(key, Ordering::Less, bound))
    }

    /// Allows only pools that meet all the conditions of at least one alternative. Each is a builder
    /// that has conditions on labels, and nothing else.
    ///
    /// ```
    /// # let engine = apportion_engine::Engine::builder().build()?;
    /// let new = engine.request().label("vendor", "nvidia").label_gt("generation", 8);
    /// let tested = engine.request().label_exists("certified");
    /// let request = engine.request().take("gpu", 1).any_of([new, tested]).build()?;
    /// # Ok::<(), apportion_engine::Error>(())
    /// ```
    pub fn any_of(self, alternatives: impl IntoIterator<Item = Self>) -> Self {
        let incarnation = self.spec.incarnation;
        self.require(|_| {
            let each = alternatives.into_iter().map(|it| it.into_alternative(incarnation));
            let any = Constraint::any_of(each.collect::<Result<_, _>>()?);
            let too_deep = || Error::limit(format!("alternatives nest at most {MAX_NESTING} deep"));
            Some(any).filter(|it| it.depth() <= MAX_NESTING).ok_or_else(too_deep)
        })
    }

    fn into_alternative(mut self, incarnation: u32) -> Result<Vec<Constraint>, Error> {
        self.fault.map_or(Ok(()), Err)?;
        if self.spec.incarnation != incarnation {
            return Err(Error::invalid("an alternative was built for another engine"));
        }
        let constraints = std::mem::take(&mut self.selector.constraints);
        let is_bare = self.draft.is_blank()
            && self.spec.is_blank()
            && self.members.is_none()
            && self.preferences.is_empty()
            && self.selector == Selector::default();
        is_bare
            .then_some(constraints)
            .ok_or_else(|| Error::invalid("an alternative has only conditions on labels"))
    }

    /// Prefers pools with this label, if any has room. Of up to 64 preferences, each outranks all
    /// the later ones. The policy chooses among the pools that they leave.
    pub fn prefer(self, key: &str, value: &str) -> Self {
        self.step(|this| {
            if this.preferences.len() == MAX_PREFERENCES {
                return Err(Error::limit(format!(
                    "a request has at most {MAX_PREFERENCES} preferences"
                )));
            }
            listing(&this.cluster.labels, key, [value], false).map(|it| this.preferences.push(it))
        })
    }

    /// Also allows pools that have a [taint](crate::PoolSpec::taint) with this key, whatever its value.
    pub fn tolerate(self, key: &str) -> Self {
        self.tolerating(key, None)
    }

    /// Also allows pools that have a taint with this key and this value.
    pub fn tolerate_value(self, key: &str, value: &str) -> Self {
        self.tolerating(key, Some(value))
    }

    /// Allows pools whatever their taints.
    pub fn tolerate_all(mut self) -> Self {
        self.selector.tolerates_all = true;
        self
    }

    fn tolerating(self, key: &str, value: Option<&str>) -> Self {
        self.step(|this| {
            let (labels, all) = (&this.cluster.labels, &mut this.selector.tolerations);
            let taint = labels.key(Space::Taint, key)?;
            let taint = value.map_or(Ok(taint.clone()), |value| labels.value(&taint, value))?;
            match all.binary_search_by_key(&key, Constraint::key) {
                Ok(at) => all[at] = all[at].or(taint),
                Err(at) => all.insert(at, Constraint::equal_to(&taint)),
            }
            Ok(())
        })
    }

    /// Allows only this pool. To choose one call by call, see [`Claim::on`](crate::Claim::on).
    pub fn pool(mut self, pool: PoolId) -> Self {
        self.selector.pool = Some(pool);
        self
    }
}
