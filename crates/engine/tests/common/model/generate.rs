//! Random capacities, labels and wishes. Values come from small sets, so that they collide.

use apportion_engine::{Kind, LeaseId, PoolId, Resource};

use super::Run;
use super::want::{Bins, ID_BINS, WHOLE, Want};
use super::wish::{Part, Rule, Wish};
use super::world::Labels;

const KEYS: [&str; 3] = ["zone", "model", "rack"];

impl Run {
    pub(super) fn resources(&self) -> Vec<Resource> {
        self.shape.schema.resources().collect()
    }

    /// Up to `most` grains of a resource, now and then off by one unit.
    pub(super) fn amount(&mut self, resource: Resource, most: i64) -> i64 {
        let grain = match resource.kind() {
            Kind::Bytes => 1 << 28,
            Kind::Ids | Kind::Names => 1,
            _ => WHOLE / 4,
        };
        let error = if self.one_in(8) { self.rng.i64(-1..=1) } else { 0 };
        (grain * self.rng.i64(0..=most) + error).max(0)
    }

    pub(super) fn capacity(&mut self) -> Vec<Bins> {
        let resources = self.resources();
        let bins = |resource: Resource| match resource.kind() {
            Kind::Ids | Kind::Names => (0..ID_BINS).map(|_| (!self.one_in(4)).into()).collect(),
            Kind::Devices => {
                let count = self.rng.usize(..=self.shape.max_devices * 5 / 4);
                (0..self.shape.max_devices).map(|it| WHOLE * i64::from(it < count)).collect()
            }
            _ => vec![self.amount(resource, 20)],
        };
        resources.into_iter().map(bins).collect()
    }

    pub(super) fn value(&mut self, key: &str) -> String {
        let values = if key == "rack" { 3 + self.shape.pools / 12 } else { 3 };
        self.rng.usize(..values).to_string()
    }

    pub(super) fn label(&mut self) -> (&'static str, String) {
        let key = KEYS[self.rng.usize(..KEYS.len())];
        (key, self.value(key))
    }

    pub(super) fn labels(&mut self) -> Labels {
        let label = |key: &str| (!self.one_in(6)).then(|| (key.to_owned(), self.value(key)));
        KEYS.into_iter().filter_map(label).collect()
    }

    /// Usually a pool that is there.
    pub(super) fn some_pool(&mut self) -> PoolId {
        let live = self.rng.choice(self.world.pools.keys().copied()).filter(|_| !self.one_in(15));
        live.unwrap_or_else(|| self.pool_ids[self.rng.usize(..self.pool_ids.len())])
    }

    /// Usually a lease that is live.
    pub(super) fn some_lease(&mut self) -> Option<LeaseId> {
        let live = self.rng.choice(self.world.leases.keys().copied()).filter(|_| !self.one_in(12));
        live.or_else(|| self.rng.choice(&self.lease_ids).copied())
    }

    fn some_bins(&mut self, count: usize, of: usize) -> Vec<usize> {
        self.rng.choose_multiple(0..of, count)
    }

    fn want(&mut self, resource: Resource) -> Want {
        match resource.kind() {
            Kind::Ids | Kind::Names => {
                let exact = if self.one_in(3) { self.rng.usize(1..=2) } else { 0 };
                let more = self.rng.usize(..=4);
                let in_a_row = resource.kind() == Kind::Ids && self.rng.bool();
                let (exact, is_fresh) =
                    (self.some_bins(exact, ID_BINS), !in_a_row && self.with_hardware(2));
                Want { each: 1, exact, more, in_a_row, is_fresh, memory: 0 }
            }
            Kind::Devices => {
                let most = self.shape.max_devices;
                let count = if self.rng.bool() { 1 } else { self.rng.usize(1..=most.div_ceil(2)) };
                let (each, memory) =
                    (self.amount(resource, 5).clamp(1, WHOLE), self.device_memory());
                match self.one_in(6) {
                    true => {
                        Want { each, memory, exact: self.some_bins(count, most), ..Want::default() }
                    }
                    false => Want { each, memory, more: count, ..Want::default() },
                }
            }
            _ => {
                let most = if self.one_in(12) { 24 } else { 6 };
                Want { each: self.amount(resource, most), more: 1, ..Want::default() }
            }
        }
    }

    /// One member, which asks for about two resources and cares for no labels.
    pub(super) fn bare_part(&mut self) -> Part {
        let resources = self.resources();
        let odds = resources.len() as u32 / 3 + 1;
        let want = |&it: &Resource| if self.one_in(odds) { self.want(it) } else { Want::default() };
        let mut part =
            Part { count: 1, wants: resources.iter().map(want).collect(), ..Part::default() };
        self.equip(&mut part);
        part
    }

    pub(super) fn part(&mut self) -> Part {
        let mut part = self.bare_part();
        while self.one_in(5) {
            part.constraints.push(self.condition());
        }
        if self.one_in(5) {
            part.preferences = (0..self.rng.usize(1..=3)).map(|_| self.label()).collect();
        }
        part.pool = self.one_in(12).then(|| self.some_pool());
        part
    }

    /// One member with a queue and a key, perhaps.
    pub(super) fn wish_for(&mut self, part: Part) -> Wish {
        let open = self.world.queues.values().map(|queue| queue.id);
        let queue = self.rng.choice(open).filter(|_| !self.one_in(10));
        let queue = queue.or_else(|| self.rng.choice(&self.queue_ids).copied());
        Wish {
            parts: vec![part],
            queue: queue.filter(|_| self.one_in(2)),
            key: self.one_in(8).then(|| "kéy-".repeat(self.rng.usize(..12))),
            ..Wish::default()
        }
    }

    pub(super) fn wish(&mut self) -> Wish {
        // Plain requests have a path of their own in the engine.
        if self.one_in(4) {
            let part = self.bare_part();
            return self.wish_for(part);
        }
        let part = self.part();
        let mut wish = self.wish_for(part);
        if self.one_in(3) {
            self.make_a_gang(&mut wish);
        }
        if self.one_in(5) {
            let targets = if self.rng.bool() { 1 } else { wish.members().count() };
            wish.targets = (0..targets).map(|_| self.some_pool()).collect();
        }
        if self.one_in(6) {
            wish.victims = (0..self.rng.usize(1..=3)).filter_map(|_| self.some_lease()).collect();
        }
        self.loosen(&mut wish);
        wish.filtered = self.one_in(10);
        wish.rule = match self.rng.u8(..12) {
            0 => Rule::FirstFit,
            1 => Rule::AnyFit,
            2 => Rule::SampledBestFit,
            3 => Rule::SampledSpread,
            // These two look at every pool for every member.
            4 if wish.members().count() < 8 => Rule::BestFit,
            5 if wish.members().count() < 8 => Rule::Spread,
            6 => Rule::Stubborn(self.some_pool(), self.rng.usize(..=self.shape.max_devices)),
            7 | 8 if wish.members().count() < 64 => Rule::Fill,
            _ => Rule::Unset,
        };
        wish
    }

    fn make_a_gang(&mut self, wish: &mut Wish) {
        while self.one_in(3) && wish.parts.len() < 4 {
            wish.parts.push(self.part());
        }
        // Large gangs fill a large cluster, which is where its index has work to do.
        let most = if self.one_in(3) { (self.shape.pools * 2).min(1024) } else { 5 };
        wish.parts.iter_mut().for_each(|part| part.count = self.rng.usize(1..=most));
        wish.distinct = self.one_in(4);
        wish.spread = self.one_in(4).then(|| self.label().0);
        wish.within = self.one_in(4).then(|| self.label().0);
    }
}
