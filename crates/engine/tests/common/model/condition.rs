//! A condition on a pool's labels, in the model's terms.

use apportion_engine::{Engine, RequestBuilder};

use super::world::Labels;

#[derive(Clone, Debug)]
pub(super) enum Condition {
    In(&'static str, Vec<String>),
    NotIn(&'static str, Vec<String>),
    Exists(&'static str),
    NotExists(&'static str),
    Greater(&'static str, i64),
    Less(&'static str, i64),
    AnyOf(Vec<Vec<Condition>>),
}

impl Condition {
    pub(super) fn holds_for(&self, labels: &Labels) -> bool {
        let number = |key: &str| labels.get(key).and_then(|value| value.parse::<i64>().ok());
        match self {
            Self::In(key, values) => labels.get(*key).is_some_and(|it| values.contains(it)),
            Self::NotIn(key, values) => labels.get(*key).is_none_or(|it| !values.contains(it)),
            Self::Exists(key) => labels.contains_key(*key),
            Self::NotExists(key) => !labels.contains_key(*key),
            Self::Greater(key, bound) => number(key).is_some_and(|it| it > *bound),
            Self::Less(key, bound) => number(key).is_some_and(|it| it < *bound),
            Self::AnyOf(each) => each.iter().any(|all| all.iter().all(|it| it.holds_for(labels))),
        }
    }

    pub(super) fn add_to<'e>(
        &self,
        builder: RequestBuilder<'e>,
        engine: &'e Engine,
    ) -> RequestBuilder<'e> {
        let alternative = |all: &Vec<Self>| {
            all.iter().fold(engine.request(), |builder, it| it.add_to(builder, engine))
        };
        match self {
            Self::In(key, values) if values.len() == 1 => builder.label(key, &values[0]),
            Self::In(key, values) => builder.label_in(key, values),
            Self::NotIn(key, values) => builder.label_not_in(key, values),
            Self::Exists(key) => builder.label_exists(key),
            Self::NotExists(key) => builder.label_not_exists(key),
            Self::Greater(key, bound) => builder.label_gt(key, *bound),
            Self::Less(key, bound) => builder.label_lt(key, *bound),
            Self::AnyOf(each) => builder.any_of(each.iter().map(alternative)),
        }
    }
}
