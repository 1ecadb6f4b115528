//! Contenders run in turn, checked against each other before and audited after.

use apportion_benches::card::Row;
use apportion_benches::load::{Contender, Outcome, Rates, Run, Scenario, agree, contenders};
use apportion_benches::timing::median;

use super::figures::{Figures, OURS};

/// On a busy machine a race takes up to this many times its rounds, to find undisturbed runs.
const PATIENCE: usize = 3;

/// The contenders on one workload.
pub(super) type Case<'a> = Vec<Box<dyn Contender + 'a>>;

/// For each case, each contender's name and runs.
pub(super) struct Race(Vec<Vec<(&'static str, Vec<Outcome>)>>);

/// Has `measure` use the contenders, between the check that they agree and their audits.
pub(super) fn checked<T>(
    mut cases: Vec<Case<'_>>,
    measure: impl FnOnce(&mut [Case<'_>]) -> T,
) -> T {
    for case in &mut cases {
        agree(case).unwrap_or_else(|fault| panic!("the contenders disagree: {fault}"));
    }
    let result = measure(&mut cases);
    for it in cases.iter_mut().flatten() {
        it.audit().unwrap_or_else(|fault| panic!("{} fails its audit: {fault}", it.name()));
    }
    result
}

impl Race {
    /// The engine and the baselines on each scenario.
    pub(super) fn of(scenarios: &[Scenario], run: Run, rounds: usize) -> Self {
        let workloads: Vec<_> = scenarios.iter().map(Scenario::draw).collect();
        Self::between(workloads.iter().map(|it| contenders(it).into()).collect(), run, rounds)
    }

    pub(super) fn between(cases: Vec<Case<'_>>, run: Run, rounds: usize) -> Self {
        checked(cases, |cases| {
            let blank = |case: &Case<'_>| case.iter().map(|it| (it.name(), Vec::new())).collect();
            let mut race = Self(cases.iter().map(blank).collect());
            for contender in cases.iter_mut().flatten() {
                contender.run(Run { duration: run.duration / 4, ..run });
            }
            for round in 1..=PATIENCE * rounds {
                let each = cases.iter_mut().flatten().zip(race.0.iter_mut().flatten());
                each.for_each(|(contender, (_, outcomes))| outcomes.push(contender.run(run)));
                if round >= rounds && (!race.is_sliced() || race.fewest_undisturbed() >= rounds) {
                    break;
                }
            }
            race
        })
    }

    fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        self.0.iter().flatten().flat_map(|(_, outcomes)| outcomes)
    }

    fn is_sliced(&self) -> bool {
        self.outcomes().any(|it| !it.slices.is_empty())
    }

    /// The least that any contender has of runs with an undisturbed slice.
    fn fewest_undisturbed(&self) -> usize {
        let count = |runs: &[Outcome]| runs.iter().filter_map(Outcome::undisturbed_rates).count();
        self.0.iter().flatten().map(|(_, runs)| count(runs)).min().unwrap_or(0)
    }

    /// Refusing is quick, so a rate means nothing unless the share refused is the one intended.
    pub(super) fn expect_refused(self, share: std::ops::RangeInclusive<f64>) -> Self {
        for (name, runs) in self.0.iter().flatten() {
            let refused = refused(runs);
            assert!(share.contains(&refused), "{name} refused {refused} of orders, not {share:?}");
        }
        self
    }

    /// The share of its orders that each contender refused in one case.
    pub(super) fn refusals(&self, case: usize) -> Figures {
        self.each(case, "%", |runs| 100.0 * refused(runs))
    }

    /// The median over each contender's whole runs of one case.
    pub(super) fn figures(
        &self,
        case: usize,
        unit: &'static str,
        figure: impl Fn(&Outcome) -> f64,
    ) -> Figures {
        self.each(case, unit, |runs| median(runs.iter().map(&figure).collect()))
    }

    /// The same, over undisturbed slices. If one contender has none, all are judged on whole runs.
    pub(super) fn rates(
        &self,
        case: usize,
        unit: &'static str,
        figure: fn(Rates) -> f64,
    ) -> Figures {
        if self.fewest_undisturbed() == 0 {
            return self.figures(case, unit, |it| figure(it.rates()));
        }
        self.each(case, unit, |runs| {
            median(runs.iter().filter_map(Outcome::undisturbed_rates).map(figure).collect())
        })
    }

    fn each(&self, case: usize, unit: &'static str, figure: impl Fn(&[Outcome]) -> f64) -> Figures {
        Figures {
            unit,
            values: self.0[case].iter().map(|(name, runs)| (*name, figure(runs))).collect(),
        }
    }

    /// Millions of calls a second.
    pub(super) fn calls(&self) -> Figures {
        self.rates(0, "M/s", |rates| rates.calls / 1e6)
    }

    /// Says how far [`rates`](Self::rates) can be trusted.
    pub(super) fn disturbance(&self) -> String {
        let slices = || self.outcomes().flat_map(|it| &it.slices);
        match self.fewest_undisturbed() {
            0 if !self.is_sliced() => {
                "UNFILTERED: this system does not say when a thread loses its core".into()
            }
            0 => "UNRELIABLE: THE MACHINE IS TOO BUSY. Every slice of a contender was dropped, \
                  so these are whole runs, which flatter a single lock"
                .into(),
            runs => format!(
                "kept {} of {} slices, from {runs} or more runs of each",
                slices().flatten().count(),
                slices().count()
            ),
        }
    }

    /// Our calls a second over those of one peer.
    pub(super) fn against(&self, peer: usize) -> Row {
        let calls = self.calls();
        let (name, rate) = calls.values[peer];
        Row::rate(calls.of(OURS), rate, name, calls.unit)
            .note(calls.line("calls"))
            .note(self.disturbance())
    }
}

fn refused(runs: &[Outcome]) -> f64 {
    let refusals: u64 = runs.iter().map(|it| it.tally.refusals).sum();
    let orders: u64 = runs.iter().map(|it| it.tally.orders()).sum();
    refusals as f64 / orders.max(1) as f64
}
