//! The least harmful victims that meet one goal.
//!
//! The levels of harm are tried from the lowest. At each, a greedy choice comes first, and then a
//! branch-and-bound search of limited length looks for fewer or smaller victims.

use super::candidates::{Candidate, Harm, Level};
use super::trial::{Goal, Trial};
use crate::model::units::{self, Units};

/// The search takes no more than so many victims, and so many steps.
const DEPTH: usize = 8;
const STEPS: usize = 512;

struct Cover<'t, 'a> {
    trial: &'t mut Trial<'a>,
    goal: Goal,
    chosen: Vec<usize>,
    best: Option<(Harm, Vec<usize>)>,
    steps: usize,
}

/// Chooses among `options`, and leaves `trial` as it was. Levels up to `floor` are all as good.
pub(super) fn cheapest(
    trial: &mut Trial<'_>,
    goal: Goal,
    options: Vec<usize>,
    floor: Level,
) -> Option<(Harm, Vec<usize>)> {
    let mut cover = Cover { trial, goal, chosen: Vec::new(), best: None, steps: 0 };
    if units::is_zero(&cover.trial.lacking(goal)) {
        return Some((Harm::NONE, Vec::new()));
    }
    let options = cover.by_merit(options);
    let mut levels: Vec<_> =
        options.iter().map(|&it| cover.candidate(it).harm.level.max(floor)).collect();
    levels.sort_unstable();
    levels.dedup();
    levels.into_iter().find_map(|level| {
        let within: Vec<_> =
            options.iter().copied().filter(|&it| cover.candidate(it).harm.level <= level).collect();
        cover.search(&within, level)
    })
}

impl<'a> Cover<'_, 'a> {
    fn candidate(&self, at: usize) -> &'a Candidate {
        &self.trial.candidates.all[at]
    }

    fn set_gone(&mut self, at: usize, is_gone: bool) {
        self.trial.set_gone_from(self.candidate(at), self.goal.site, is_gone);
        self.trial.set_leaving(self.candidate(at), is_gone);
    }

    fn is_particular(&self) -> bool {
        self.trial.job.shape.parts[self.goal.part].is_particular
    }

    /// Those that may be stopped, with the most of the shortfall for each of their members first.
    fn by_merit(&mut self, options: Vec<usize>) -> Vec<usize> {
        let (before, lacking) = (self.trial.shortfall(self.goal), self.trial.lacking(self.goal));
        let mut ranked = Vec::new();
        for at in options {
            let candidate = self.candidate(at);
            if !self.is_particular() && !self.may_take(at, &lacking) {
                continue;
            }
            self.trial.set_gone_from(candidate, self.goal.site, true);
            let after = self.trial.shortfall(self.goal);
            self.trial.set_gone_from(candidate, self.goal.site, false);
            let lanes = before.iter().zip(&after).filter(|(before, _)| **before > 0);
            let gain: f64 = lanes.map(|(&before, &after)| 1.0 - after as f64 / before as f64).sum();
            ranked.push((gain / candidate.harm.members as f64, candidate.harm, at));
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        ranked.into_iter().map(|(.., at)| at).collect()
    }

    fn may_take(&self, at: usize, lacking: &[u64]) -> bool {
        let candidate = self.candidate(at);
        let helps = candidate
            .frees(self.goal.site)
            .iter()
            .zip(lacking)
            .any(|(&frees, &lacks)| frees.min(lacks) > 0);
        (helps || self.is_particular()) && self.trial.may_stop(candidate, lacking)
    }

    fn search(&mut self, options: &[usize], level: Level) -> Option<(Harm, Vec<usize>)> {
        options
            .iter()
            .for_each(|&at| self.trial.set_gone_from(self.candidate(at), self.goal.site, true));
        let is_possible = units::is_zero(&self.trial.lacking(self.goal));
        options
            .iter()
            .for_each(|&at| self.trial.set_gone_from(self.candidate(at), self.goal.site, false));
        if !is_possible {
            return None;
        }
        self.be_greedy(options, level);
        if self.best.as_ref().is_none_or(|(_, victims)| victims.len() <= DEPTH) {
            self.steps = STEPS;
            self.improve(options, level);
        }
        self.best.take()
    }

    fn be_greedy(&mut self, options: &[usize], level: Level) {
        let mut lacking = self.trial.lacking(self.goal);
        for &at in options {
            if !units::is_zero(&lacking) && self.may_take(at, &lacking) {
                self.set_gone(at, true);
                self.chosen.push(at);
                lacking = self.trial.lacking(self.goal);
            }
        }
        if units::is_zero(&lacking) {
            // The later ones may have made an earlier one needless.
            for place in (0..self.chosen.len() - 1).rev() {
                self.set_gone(self.chosen[place], false);
                match units::is_zero(&self.trial.lacking(self.goal)) {
                    true => _ = self.chosen.swap_remove(place),
                    false => self.set_gone(self.chosen[place], true),
                }
            }
            self.record(level);
        }
        while let Some(at) = self.chosen.pop() {
            self.set_gone(at, false);
        }
    }

    fn harm(&self, level: Level) -> Harm {
        self.chosen
            .iter()
            .fold(Harm { level, ..Harm::NONE }, |harm, &at| harm.and(self.candidate(at).harm))
    }

    fn record(&mut self, level: Level) {
        let harm = self.harm(level);
        if self.best.as_ref().is_none_or(|(best, _)| harm < *best) {
            self.best = Some((harm, self.chosen.clone()));
        }
    }

    fn improve(&mut self, options: &[usize], level: Level) {
        let lacking = self.trial.lacking(self.goal);
        if units::is_zero(&lacking) {
            return self.record(level);
        }
        let Some(least) =
            self.least_harm(options, &lacking, level).filter(|_| self.chosen.len() < DEPTH)
        else {
            return;
        };
        for (place, &at) in options.iter().enumerate() {
            if self.steps == 0
                || self.best.as_ref().is_some_and(|(best, _)| least >= (best.members, best.size))
            {
                return;
            }
            if self.may_take(at, &lacking) {
                self.steps -= 1;
                self.set_gone(at, true);
                self.chosen.push(at);
                self.improve(&options[place + 1..], level);
                self.chosen.pop();
                self.set_gone(at, false);
            }
        }
    }

    /// A lower bound on the members and size of any choice that goes on from this one.
    fn least_harm(&self, options: &[usize], lacking: &[u64], level: Level) -> Option<(u64, u64)> {
        let (mut most, mut members, mut size): (Units, _, _) =
            (units::zeros(lacking.len()), u64::MAX, u64::MAX);
        for candidate in options.iter().map(|&at| self.candidate(at)) {
            units::combine(&mut most, candidate.frees(self.goal.site), u64::max);
            (members, size) = (members.min(candidate.harm.members), size.min(candidate.harm.size));
        }
        let mut lanes =
            lacking.iter().zip(&most).filter(|(lacks, _)| **lacks > 0 && !self.is_particular());
        let more = lanes.try_fold(1, |more, (lacks, &most)| {
            (most > 0).then(|| lacks.div_ceil(most).max(more))
        })?;
        let harm = self.harm(level);
        Some((
            harm.members.saturating_add(more.saturating_mul(members)),
            harm.size.saturating_add(more.saturating_mul(size)),
        ))
    }
}
