//! Dirty marks, so that a journal's record costs only what has changed.

use foldhash::HashMap;

/// The numbers of the values that have changed since the last record, each with whether the value is new.
/// Nothing is marked until there has been a record.
#[derive(Default)]
pub(crate) struct Unrecorded(Option<HashMap<u64, bool>>);

impl Unrecorded {
    #[inline]
    pub(crate) fn add(&mut self, number: u64) {
        self.0.iter_mut().for_each(|marks| _ = marks.entry(number).or_insert(true));
    }

    #[inline]
    pub(crate) fn touch(&mut self, number: u64) {
        self.0.iter_mut().for_each(|marks| _ = marks.entry(number).or_insert(false));
    }

    /// A value that was never recorded leaves no mark, so a journal that stalls does not pile them up.
    #[inline]
    pub(crate) fn remove(&mut self, number: u64) {
        if let Some(marks) = &mut self.0
            && marks.insert(number, false) == Some(true)
        {
            marks.remove(&number);
        }
    }

    /// Clears the marks. `None` means that any value may have changed.
    #[cfg(feature = "journal")]
    pub(crate) fn take(&mut self) -> Option<Vec<u64>> {
        Some(self.0.replace(HashMap::default())?.into_keys().collect())
    }
}
