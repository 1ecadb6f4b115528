//! One figure for each contender.

pub(super) const OURS: usize = 0;
pub(super) const GLOBAL: usize = 1;
pub(super) const SPIN: usize = 2;
pub(super) const SHARDED: usize = 3;
pub(super) const TUNED: usize = 4;

pub(super) struct Figures {
    pub(super) unit: &'static str,
    /// Each with its contender's name.
    pub(super) values: Vec<(&'static str, f64)>,
}

impl Figures {
    pub(super) fn of(&self, contender: usize) -> f64 {
        self.values[contender].1
    }

    pub(super) fn line(&self, label: &str) -> String {
        let each = self.values.iter().map(|(name, value)| format!("{name} {value:.2}"));
        format!("{label} ({}): {}", self.unit, Vec::from_iter(each).join(", "))
    }

    /// Each contender's figure over its own in `other`.
    pub(super) fn over(&self, other: &Self) -> Self {
        let pairs = self.values.iter().zip(&other.values);
        Self { unit: "ratio", values: pairs.map(|(a, b)| (a.0, a.1 / b.1)).collect() }
    }
}
