//! What keeps a member off a pool, other than an amount that is short.

use std::fmt;
use std::sync::Arc;

/// What keeps a member off a pool, other than an amount that is short.
///
/// It prints as the rest of a sentence about that pool, such as `has the taint "reserved=ml"`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Obstacle {
    kind: ObstacleKind,
    name: Option<Arc<str>>,
    /// An id, or a number of bytes.
    number: Option<u64>,
}

/// The sort of an [`Obstacle`]. Each says what the obstacle's [name](Obstacle::name) is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ObstacleKind {
    /// The pool is cordoned.
    Cordon,
    /// The request names another pool, or its filter rejects this one.
    Excluded,
    /// The pool fails a condition on the label with this key.
    Label,
    /// The pool has this taint, as `key=value`, and the request does not tolerate it.
    Taint,
    /// A lease on the pool has this tag.
    Tag,
    /// One of the very ids that are asked for, of this resource, is not free.
    Id,
    /// Too few devices of this resource have both the share and the memory free.
    DeviceMemory,
    /// No group of this kind has room.
    Group,
    /// The gang's members must be on distinct pools.
    DistinctPools,
    /// The gang's members must be within one value of the label with this key.
    Within,
    /// Adoption would take the pool further over its capacity than the engine can count.
    Overcommit,
}

impl Obstacle {
    pub(crate) fn new(kind: ObstacleKind) -> Self {
        Self { kind, name: None, number: None }
    }

    pub(crate) fn named(kind: ObstacleKind, name: &Arc<str>) -> Self {
        Self { kind, name: Some(Arc::clone(name)), number: None }
    }

    pub(crate) fn with_number(self, number: Option<u64>) -> Self {
        Self { number, ..self }
    }

    /// The sort of obstacle.
    pub fn kind(&self) -> ObstacleKind {
        self.kind
    }

    /// The label, taint, tag, resource or kind of group; empty if it is about none.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// The lowest id that clashed, such as a port. A member of a named set has none.
    pub fn id(&self) -> Option<u32> {
        self.number.filter(|_| self.kind == ObstacleKind::Id).map(|id| id as u32)
    }

    /// Writes the rule of a gang, as in "keep the members on distinct pools".
    pub(super) fn fmt_rule(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(key) => write!(f, "keep the members within one {key:?}"),
            None => f.write_str("keep the members on distinct pools"),
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name();
        match (self.kind, self.number) {
            (ObstacleKind::Cordon, _) => f.write_str("is cordoned"),
            (ObstacleKind::Excluded, _) => f.write_str("is not one that the request allows"),
            (ObstacleKind::Label, _) => write!(f, "fails the condition on the label {name:?}"),
            (ObstacleKind::Taint, _) => write!(f, "has the taint {name:?}"),
            (ObstacleKind::Tag, _) => write!(f, "has a lease with the tag {name:?}"),
            (ObstacleKind::Id, Some(id)) => write!(f, "does not have {name} {id} free"),
            (ObstacleKind::Id, None) => write!(f, "does not have all those {name} free"),
            (ObstacleKind::DeviceMemory, bytes) => {
                write!(f, "has too few {name} devices with {} bytes free", bytes.unwrap_or(0))
            }
            (ObstacleKind::Group, _) => write!(f, "has no {name:?} group with room"),
            (ObstacleKind::DistinctPools | ObstacleKind::Within, _) => {
                f.write_str("would not ").and_then(|()| self.fmt_rule(f))
            }
            (ObstacleKind::Overcommit, _) => f.write_str("cannot go so far over its capacity"),
        }
    }
}
