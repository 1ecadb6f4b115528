//! A table of leases whose places are reused, but whose keys are not.

/// A place, and which of its tenants is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    place: u32,
    generation: u32,
}

#[derive(Debug)]
pub(super) struct Slab<T> {
    places: Vec<(u32, Option<T>)>,
    vacant: Vec<u32>,
}

impl<T> Slab<T> {
    pub(super) fn new() -> Self {
        Self { places: Vec::new(), vacant: Vec::new() }
    }

    #[inline]
    pub(super) fn insert(&mut self, value: T) -> Key {
        let place = self.vacant.pop().unwrap_or_else(|| {
            self.places.push((0, None));
            self.places.len() as u32 - 1
        });
        let (generation, tenant) = &mut self.places[place as usize];
        *tenant = Some(value);
        Key { place, generation: *generation }
    }

    pub(super) fn get(&self, key: Key) -> Option<&T> {
        let (generation, tenant) = self.places.get(key.place as usize)?;
        tenant.as_ref().filter(|_| *generation == key.generation)
    }

    #[inline]
    pub(super) fn remove(&mut self, key: Key) -> Option<T> {
        let found = self.places.get_mut(key.place as usize);
        let (generation, tenant) = found.filter(|(generation, _)| *generation == key.generation)?;
        let value = tenant.take()?;
        // A place whose generations have run out is retired.
        if let Some(next) = generation.checked_add(1) {
            *generation = next;
            self.vacant.push(key.place);
        }
        Some(value)
    }
}
