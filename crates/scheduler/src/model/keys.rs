//! A type for each kind of index, so that mixing them up does not compile. All of them are reused.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use slab::Slab;

pub(crate) trait Key: Copy {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! keys {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(u32);

        impl Key for $name {
            fn new(index: usize) -> Self {
                Self(u32::try_from(index).expect("memory runs out first"))
            }

            fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

keys!(JobKey, QueueKey, AccountKey, LimitKey, AppKey, UserKey, SelectorKey, ClassKey, EntryKey);
keys!(BranchKey, ParticularsKey);

impl QueueKey {
    pub(crate) const ROOT: Self = Self(0);
}

/// A slab with keys of one type.
pub(crate) struct Arena<K, V>(Slab<V>, PhantomData<K>);

impl<K, V> Default for Arena<K, V> {
    fn default() -> Self {
        Self(Slab::new(), PhantomData)
    }
}

impl<K: Key, V> Arena<K, V> {
    pub(crate) fn insert(&mut self, value: V) -> K {
        K::new(self.0.insert(value))
    }

    pub(crate) fn remove(&mut self, key: K) -> V {
        self.0.remove(key.index())
    }

    pub(crate) fn get(&self, key: K) -> Option<&V> {
        self.0.get(key.index())
    }

    pub(crate) fn get_mut(&mut self, key: K) -> Option<&mut V> {
        self.0.get_mut(key.index())
    }

    pub(crate) fn pair_mut(&mut self, one: K, other: K) -> (&mut V, &mut V) {
        self.0.get2_mut(one.index(), other.index()).expect("both are there")
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.0.iter().map(|(index, value)| (K::new(index), value))
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (K, &mut V)> {
        self.0.iter_mut().map(|(index, value)| (K::new(index), value))
    }

    pub(crate) fn reserve(&mut self, more: usize) {
        self.0.reserve(more);
    }

    pub(crate) fn shrink(&mut self) {
        self.0.shrink_to_fit();
    }
}

impl<K: Key, V> Index<K> for Arena<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        &self.0[key.index()]
    }
}

impl<K: Key, V> IndexMut<K> for Arena<K, V> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut V {
        &mut self.0[key.index()]
    }
}
