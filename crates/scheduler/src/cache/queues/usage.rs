//! The measure of a share, now and over time.

use std::sync::Arc;
use std::time::Duration;

use apportion_calc::{Calculator, Ratio, WeightedShare};

use crate::model::units::{self, Units};

/// Ranks that rest on past usage are renewed this many times in a half-life.
pub(super) const STEPS: u32 = 256;
/// The whole cluster, where a share is in fixed point.
const WHOLE: u64 = 1 << 48;

pub(crate) type SharedCalculator = Arc<dyn Calculator + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Measure {
    /// `None` for the dominant share, which has a quicker form.
    pub(super) calculator: Option<SharedCalculator>,
    pub(super) capacity: Units,
}

impl Measure {
    /// `used` has a lane for every resource.
    #[inline]
    pub(crate) fn share(&self, used: &[u64], weight: Ratio) -> Option<WeightedShare> {
        let Some(calculator) = &self.calculator else {
            // Most clusters lack the last few resources, which are nobody's share.
            let total = &self.capacity[..units::span(&self.capacity)];
            return WeightedShare::new(used.get(..total.len())?, total, weight).ok();
        };
        let share = calculator.divide(&self.capacity, used, &self.capacity).ok()?;
        let (part, whole) = share.lowest_terms();
        let exact = u64::try_from(part).ok().zip(u64::try_from(whole).ok());
        let (part, whole) =
            exact.unwrap_or_else(|| (share.mul_floor(WHOLE).unwrap_or(u64::MAX), WHOLE));
        WeightedShare::new(&[part], &[whole], weight).ok()
    }

    /// The share as a number from 0 to 1.
    pub(crate) fn fraction(&self, used: &[u64]) -> f64 {
        let mut all = units::zeros(self.capacity.len());
        units::add(&mut all, used);
        self.share(&all, Ratio::ONE).map_or(0.0, |share| share.to_f64().min(1.0))
    }
}

/// An exponentially weighted moving average of a share.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    halflife: Duration,
    /// As of `since`, from when the share has been `share`.
    mean: f64,
    share: f64,
    since: Duration,
}

impl Usage {
    /// `None` if there is no half-life. It goes on from `past`, with nothing running.
    pub(super) fn new(
        halflife: Option<Duration>,
        past: Option<Self>,
        now: Duration,
    ) -> Option<Self> {
        let mean = past.map_or(0.0, |past| past.mean_at(now));
        Some(Self { halflife: halflife.filter(|it| !it.is_zero())?, mean, share: 0.0, since: now })
    }

    fn mean_at(&self, time: Duration) -> f64 {
        let halflives = time.saturating_sub(self.since).div_duration_f64(self.halflife);
        self.share + (self.mean - self.share) * (-halflives).exp2()
    }

    pub(crate) fn set_share(&mut self, share: f64, now: Duration) {
        *self = Self { mean: self.mean_at(now), share, since: now, ..*self };
    }

    /// The mean one step ahead, in fixed point. Looking ahead makes jobs that start at the same instant
    /// count against the next.
    pub(crate) fn level(&self, now: Duration) -> u64 {
        (self.mean_at(now.saturating_add(self.halflife / STEPS)) * WHOLE as f64) as u64
    }

    pub(crate) fn over(&self, weight: Ratio, now: Duration) -> Option<WeightedShare> {
        WeightedShare::new(&[self.level(now)], &[WHOLE], weight).ok()
    }

    pub(super) fn is_negligible(&self, now: Duration) -> bool {
        self.mean_at(now) < 1e-9
    }
}

/// One queue's or user's usage as a journal has it.
#[cfg(feature = "journal")]
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(crate) struct PastUsage {
    mean: f64,
    halflife: Duration,
}

#[cfg(feature = "journal")]
impl Usage {
    pub(super) fn to_past(self, now: Duration) -> Option<PastUsage> {
        (!self.is_negligible(now))
            .then(|| PastUsage { mean: self.mean_at(now), halflife: self.halflife })
    }

    /// It goes on from `now`, with nothing running.
    pub(super) fn from_past(
        PastUsage { mean, halflife }: PastUsage,
        now: Duration,
    ) -> Option<Self> {
        Some(Self { mean: mean.clamp(0.0, 1.0), ..Self::new(Some(halflife), None, now)? })
    }

    pub(super) fn go_on_from(&mut self, past: Self) {
        *self = Self { halflife: self.halflife, ..past };
    }
}
