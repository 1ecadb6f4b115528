//! Pools' labels and requests' constraints, as bitsets with a bit for each value of each key.

use fastrand::Rng;

/// Each key, and how many values it has.
const KEYS: [(&str, u32); 3] = [("zone", 3), ("model", 4), ("tier", 8)];

/// A set of labels: those that a pool has, or those that a request bars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Labels(u16);

/// One key's values, split by whether a set has them.
#[derive(Debug)]
pub(crate) struct Values {
    pub(crate) key: &'static str,
    pub(crate) present: Vec<String>,
    pub(crate) absent: Vec<String>,
}

impl Labels {
    /// One value of each key, at random.
    pub(crate) fn of_pool(rng: &mut Rng) -> Self {
        Self::from_masks(KEYS.map(|(_, values)| 1 << rng.u32(..values)))
    }

    /// What three constraints bar: all zones but one, all models but two, and one tier.
    pub(crate) fn barred(rng: &mut Rng) -> Self {
        let [zone, model, tier] = KEYS.map(|(_, values)| rng.u32(..values));
        Self::from_masks([!(1 << zone), !(1 << model | 1 << ((model + 1) % KEYS[1].1)), 1 << tier])
    }

    fn from_masks(masks: [u16; KEYS.len()]) -> Self {
        let each = KEYS.iter().zip(masks).rev();
        Self(each.fold(0, |bits, ((_, values), mask)| bits << values | mask & ((1 << values) - 1)))
    }

    /// Whether a request that bars these may go on `pool`, given every pool's labels.
    #[inline]
    pub fn allows(self, pools: &[Self], pool: u32) -> bool {
        self.0 == 0 || self.0 & pools[pool as usize].0 == 0
    }

    /// Spells out each key of which it has a value.
    pub(crate) fn by_key(self) -> impl Iterator<Item = Values> {
        let mut bits = self.0;
        let each = KEYS.map(|(key, values)| {
            let (mut present, mut absent) = (Vec::new(), Vec::new());
            for value in 0..values {
                if bits & 1 == 1 { &mut present } else { &mut absent }
                    .push(format!("{key}-{value}"));
                bits >>= 1;
            }
            Values { key, present, absent }
        });
        each.into_iter().filter(|values| !values.present.is_empty())
    }
}
