//! The jobs of a class that wait behind its first.

use std::collections::VecDeque;

use crate::model::keys::JobKey;

/// By arrival. Nearly all join at the back and leave at the front; any other leaves a gap.
#[derive(Default)]
pub(super) struct Followers {
    jobs: VecDeque<(u64, Option<JobKey>)>,
    gaps: usize,
}

impl Followers {
    pub(super) fn insert(&mut self, (arrival, job): (u64, JobKey)) {
        if self.jobs.back().is_none_or(|&(last, _)| last < arrival) {
            return self.jobs.push_back((arrival, Some(job)));
        }
        match self.find(arrival) {
            Ok(gap) => (self.jobs[gap].1, self.gaps) = (Some(job), self.gaps - 1),
            Err(place) => self.jobs.insert(place, (arrival, Some(job))),
        }
    }

    pub(super) fn remove(&mut self, arrival: u64) {
        if self.find(arrival).is_ok_and(|place| self.jobs[place].1.take().is_some()) {
            self.gaps += 1;
        }
        if 2 * self.gaps > self.jobs.len() {
            self.jobs.retain(|(_, job)| job.is_some());
            self.gaps = 0;
        }
    }

    pub(super) fn pop_first(&mut self) -> Option<(u64, JobKey)> {
        loop {
            match self.jobs.pop_front()? {
                (arrival, Some(job)) => return Some((arrival, job)),
                (_, None) => self.gaps -= 1,
            }
        }
    }

    fn find(&self, arrival: u64) -> Result<usize, usize> {
        self.jobs.binary_search_by_key(&arrival, |&(arrival, _)| arrival)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::model::keys::Key;

    #[test]
    fn agrees_with_a_sorted_set() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut followers, mut model) = (Followers::default(), BTreeSet::new());
        for _ in 0..10_000 {
            let arrival = random.u64(..30);
            let job = (arrival, JobKey::new(arrival as usize + 7));
            if random.u8(..5) == 0 {
                assert_eq!(followers.pop_first(), model.pop_first());
            } else if model.remove(&job) {
                followers.remove(arrival);
            } else {
                model.insert(job);
                followers.insert(job);
            }
        }
    }
}
