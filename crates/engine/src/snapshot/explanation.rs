//! The full account of why a request fits or does not.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::model::obstacle::Obstacle;
use crate::model::refusal::{Refusal, Shortfall};

/// A message lists this many obstacles at most.
const LISTED: usize = 8;

/// Why a request fits or does not, at one instant, from a look at every pool.
///
/// It is exact for one member, and for a gang of like members. Of unlike members it judges each kind
/// alone, and their total, so it may say that they fit where they get in each other's way. An
/// elastic gang is judged at its least size.
///
/// ```
/// # let engine = apportion_engine::Engine::builder().build()?;
/// engine.add_pool("a", "cpu:64; gpu:1")?;
/// engine.add_pool("b", "cpu:4; gpu:8")?;
/// let request = engine.request().take("cpu", 16).take("gpu", 2).build()?;
///
/// let explanation = engine.snapshot().explain(&request);
/// assert!(!explanation.could_ever_fit());
/// assert_eq!(
///     explanation.to_string(),
///     "never fits in the cluster: needs 16 cpu, 4 available\n\
///      0 of 2 pools have room\n\
///      1 short of cpu: needs 16 cpu, 4 available\n\
///      1 short of gpu: needs 2 gpu, 1 available"
/// );
/// # Ok::<(), apportion_engine::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Explanation {
    pub(super) refusal: Option<Refusal>,
    pub(super) could_ever_fit: bool,
    pub(super) survey: Survey,
}

/// How the pools stand for one kind of member.
#[derive(Clone, Debug, Default)]
pub(super) struct Survey {
    pub(super) pools: usize,
    pub(super) cordoned: usize,
    pub(super) excluded: usize,
    pub(super) with_room: usize,
    /// By resource: the pools short of it, and the most that any of them has.
    pub(super) short: BTreeMap<usize, (usize, Shortfall)>,
    /// The pools that have each, and the name of the first.
    pub(super) obstacles: BTreeMap<Obstacle, (usize, Arc<str>)>,
}

impl Explanation {
    /// The refusal that the request would get, or `None` if it fits. Unlike an allocation's, this
    /// one tells [`NeverFits`](crate::RefusalKind::NeverFits) from [`NotNow`](crate::RefusalKind::NotNow) exactly.
    pub fn refusal(&self) -> Option<&Refusal> {
        self.refusal.as_ref()
    }

    /// Whether it would fit its pools and its queue's maxima if every lease ended and no pool were
    /// cordoned.
    pub fn could_ever_fit(&self) -> bool {
        self.could_ever_fit
    }

    /// The pools that have room for one member. Of unlike members, this and the other counts are
    /// about the first kind that does not fit.
    pub fn pools_with_room(&self) -> usize {
        self.survey.with_room
    }

    /// The pools that are ruled out by their labels or taints, or by the naming of another.
    pub fn pools_excluded(&self) -> usize {
        self.survey.excluded
    }

    /// The other pools that are cordoned.
    pub fn pools_cordoned(&self) -> usize {
        self.survey.cordoned
    }

    /// For each resource that any of the remaining pools is short of: the most that one of those
    /// has, and how many they are. A pool may be short of several.
    pub fn shortfalls(&self) -> impl Iterator<Item = (&Shortfall, usize)> {
        self.survey.short.values().map(|(pools, shortfall)| (shortfall, *pools))
    }

    /// Each label, taint, port, tag or kind of group that keeps a member off some pools, and how many
    /// they are. A pool counts under the first obstacle that it has.
    pub fn obstacles(&self) -> impl Iterator<Item = (&Obstacle, usize)> {
        self.survey.obstacles.iter().map(|(obstacle, (pools, _))| (obstacle, *pools))
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Survey { pools, cordoned, excluded, with_room, .. } = self.survey;
        match &self.refusal {
            Some(refusal) => writeln!(f, "{refusal}")?,
            None => writeln!(f, "it fits")?,
        }
        write!(f, "{with_room} of {pools} pools have room")?;
        for (count, why) in [(excluded, "ruled out by the request"), (cordoned, "cordoned")] {
            if count > 0 {
                write!(f, "\n{count} {why}")?;
            }
        }
        self.shortfalls()
            .try_for_each(|(it, pools)| write!(f, "\n{pools} short of {}: {it}", it.name()))?;
        let mut obstacles: Vec<_> = self.survey.obstacles.iter().collect();
        obstacles.sort_by_key(|(_, (pools, _))| std::cmp::Reverse(pools));
        obstacles.into_iter().take(LISTED).try_for_each(|(obstacle, (pools, first))| {
            write!(f, "\n{pools} like pool {first:?}, which {obstacle}")
        })
    }
}
