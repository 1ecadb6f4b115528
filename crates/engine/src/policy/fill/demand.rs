//! How often each shape has arrived, in bounded memory.

use std::collections::HashMap;

use super::shape::Shape;
use crate::{Ask, PoolView, Selector};

pub(super) const MAX_SHAPES: usize = 1024;
/// One for each bit of a word.
pub(super) const MAX_SELECTORS: usize = 64;
/// A shape whose weight has faded to less than this is forgotten.
const FADED: f64 = 1.0 / 16.0;

/// The sets of constraints that have been asked for, each with a bit of its own.
#[derive(Default)]
pub(super) struct Selectors {
    by_bit: Vec<Option<Known>>,
}

struct Known {
    selector: Selector,
    /// The keys of the labels that it tests.
    keys: Vec<Box<str>>,
}

impl Selectors {
    pub(super) fn find(&self, selector: &Selector) -> Option<u64> {
        self.known().find(|(_, known)| *known == selector).map(|(bit, _)| bit)
    }

    /// Gives an ask's selector a bit, if one is left.
    pub(super) fn admit(&mut self, ask: &Ask) -> Option<u64> {
        let place = self.by_bit.iter().position(Option::is_none).unwrap_or(self.by_bit.len());
        if place == self.by_bit.len() && place < MAX_SELECTORS {
            self.by_bit.push(None);
        }
        let known = self.by_bit.get_mut(place)?;
        let keys = ask.constraints().iter().map(|it| it.key().into()).collect();
        *known = Some(Known { selector: ask.selector().clone(), keys });
        Some(1 << place)
    }

    pub(super) fn met_by(&self, pool: &PoolView<'_>) -> u64 {
        self.known().filter(|(_, selector)| selector.allows(pool)).map(|(bit, _)| bit).sum()
    }

    /// Frees the bits that no shape has.
    pub(super) fn keep_used(&mut self, demand: &Demand) {
        let used = demand.shapes.iter().fold(0, |used, (shape, _)| used | shape.selector);
        let unused = self.by_bit.iter_mut().enumerate().filter(|(at, _)| used >> at & 1 == 0);
        unused.for_each(|(_, selector)| *selector = None);
    }

    pub(super) fn known(&self) -> impl Iterator<Item = (u64, &Selector)> {
        self.by_bit
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some((1 << at, &it.as_ref()?.selector)))
    }

    /// The key of each constraint of each selector.
    pub(super) fn keys(&self) -> impl Iterator<Item = &str> + Clone {
        self.by_bit.iter().flatten().flat_map(|known| &known.keys).map(|key| &**key)
    }
}

#[derive(Default)]
pub(super) struct Demand {
    /// With their weights. This order, never the map's, is the one that sums are taken in.
    shapes: Vec<(Shape, f64)>,
    numbers: HashMap<Shape, usize>,
}

impl Demand {
    /// Adds to a shape's weight and returns its number, unless it is new and there is no room.
    pub(super) fn add(&mut self, shape: &Shape, weight: f64) -> Option<usize> {
        let number = match self.numbers.get(shape) {
            Some(&number) => number,
            None if self.shapes.len() == MAX_SHAPES => return None,
            None => {
                self.numbers.insert(shape.clone(), self.shapes.len());
                self.shapes.push((shape.clone(), 0.0));
                self.shapes.len() - 1
            }
        };
        self.shapes[number].1 += weight;
        Some(number)
    }

    /// The shapes that have arrived, with their weights, which are positive.
    pub(super) fn shapes(&self) -> impl Iterator<Item = (&Shape, f64)> + Clone {
        self.shapes
            .iter()
            .filter(|(_, weight)| *weight > 0.0)
            .map(|(shape, weight)| (shape, *weight))
    }

    /// Halves every weight. Shapes get new numbers.
    pub(super) fn fade(&mut self) {
        self.shapes.iter_mut().for_each(|(_, weight)| *weight /= 2.0);
        self.shapes.retain(|(_, weight)| *weight >= FADED);
        self.renumber();
    }

    /// Forgets the rarer half of the shapes. The others get new numbers.
    pub(super) fn make_room(&mut self) {
        self.shapes.sort_by(|(_, a), (_, b)| a.total_cmp(b));
        self.shapes.drain(..self.shapes.len() / 2);
        self.renumber();
    }

    fn renumber(&mut self) {
        self.numbers.clear();
        self.numbers.extend(self.shapes.iter().map(|(shape, _)| shape.clone()).zip(0..));
    }
}
