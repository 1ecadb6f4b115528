//! An allocator with its threads' state: run it, as often as wanted, then audit it.

use std::sync::{Barrier, OnceLock};
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;

use super::audit::{self, Held};
use super::scenario::Workload;
use super::slices::{self, Rates, Slicer};
use super::worker::{Job, Pace, Tally, Worker};
use crate::allocator::{Allocator, Ours};
use crate::cluster::{Member, Place, State};
use crate::locks::{Global, Sharded, Spin, Tuned};

/// Shorter than the turns that threads get on a busy core, so that some slices are whole.
const SLICE: Duration = Duration::from_millis(1);

/// A further thread that takes snapshots.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reader {
    /// There is none.
    Absent,
    /// This many a second, or as many as it can.
    Hertz(f64),
    /// Without pause.
    Tireless,
}

impl Reader {
    fn period(self) -> Duration {
        match self {
            Self::Hertz(hertz) => Duration::from_secs_f64(1.0 / hertz),
            Self::Absent | Self::Tireless => Duration::ZERO,
        }
    }
}

/// One stretch of load.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// How long it lasts.
    pub duration: Duration,
    /// When calls are made.
    pub pace: Pace,
    /// Who takes snapshots meanwhile.
    pub reader: Reader,
}

/// What came of a [`Run`].
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The sum over the threads.
    pub tally: Tally,
    /// The snapshots that the reader took.
    pub snapshots: u64,
    /// From the start until the last thread stopped.
    pub elapsed: Duration,
    /// Each slice of a [flat](Pace::Flat) run; `None` where a thread lost its core. Only Linux has any.
    pub slices: Vec<Option<Rates>>,
}

impl Outcome {
    /// Allocations, refusals and releases a second.
    pub fn calls_per_second(&self) -> f64 {
        self.tally.calls() as f64 / self.elapsed.as_secs_f64()
    }

    /// The rates over the whole run.
    pub fn rates(&self) -> Rates {
        let orders = self.tally.orders() as f64 / self.elapsed.as_secs_f64();
        Rates { calls: self.calls_per_second(), orders }
    }

    /// The rates over the slices in which every thread kept its core, if there were any.
    pub fn undisturbed_rates(&self) -> Option<Rates> {
        let kept = || self.slices.iter().flatten();
        let count = kept().count();
        let mean = |rate: fn(&Rates) -> f64| kept().map(rate).sum::<f64>() / count as f64;
        (count > 0).then(|| Rates { calls: mean(|it| it.calls), orders: mean(|it| it.orders) })
    }

    /// The latency at a quantile, to within 1%; `None` if no call was timed.
    pub fn nanos_at(&self, quantile: f64) -> Option<u64> {
        let latency = &self.tally.latency;
        (!latency.is_empty()).then(|| latency.value_at_quantile(quantile))
    }

    /// Snapshots a second.
    pub fn snapshots_per_second(&self) -> f64 {
        self.snapshots as f64 / self.elapsed.as_secs_f64()
    }
}

/// An allocator that is ready for a [`Workload`].
pub trait Contender {
    /// The allocator's name.
    fn name(&self) -> &'static str;

    /// Puts it under load. Leases stay live from one run to the next.
    fn run(&mut self, run: Run) -> Outcome;

    /// Makes this many calls on one thread, and then times one snapshot.
    fn snapshot_after(&mut self, calls: usize) -> Duration;

    /// Has each thread's leases replaced twice over, one thread after another and with searches
    /// starting at the first pool, and lists where they went; nowhere, for a refusal.
    fn trace(&mut self) -> Vec<Vec<Member>>;

    /// Checks that a snapshot shows exactly the live leases, that they break no limit, that each
    /// can be released once and only once, and that only the fill is then left.
    ///
    /// # Errors
    /// The first fault that it finds.
    fn audit(&mut self) -> Result<(), String>;
}

/// The engine, then Global, Spin, Sharded and Tuned.
pub fn contenders(workload: &Workload) -> [Box<dyn Contender + '_>; 5] {
    let cluster = &workload.cluster;
    [
        enter(Ours::new(cluster), workload),
        enter(Global::new(cluster), workload),
        enter(Spin::new(cluster), workload),
        enter(Sharded::new(cluster), workload),
        enter(Tuned::new(cluster), workload),
    ]
}

/// Fills an empty allocator as the workload says.
pub fn enter<A: Allocator>(allocator: A, workload: &Workload) -> Box<dyn Contender + '_> {
    let worker = |thread| Worker::new(thread, workload.window);
    let mut workers: Vec<Worker<A>> = (0..workload.cluster.threads).map(worker).collect();
    let fill = workload.fillers.iter().map(|&order| {
        let grant = allocator.allocate(&mut workers[0].caller, order, Place::Named);
        Held { order, members: allocator.members(&grant.expect("a filler fits an empty pool")) }
    });
    let fill = fill.collect();
    Box::new(Entry { allocator, workload, workers, fill, snapshot: A::Snapshot::default() })
}

/// Checks that contenders that have not yet run give the same answers to the same orders.
///
/// # Errors
/// The first order on which one differs from the first contender.
pub fn agree(contenders: &mut [Box<dyn Contender + '_>]) -> Result<(), String> {
    let [first, others @ ..] = contenders else { return Ok(()) };
    let expected = first.trace();
    for other in others {
        let trace = other.trace();
        if let Some((at, (a, b))) =
            expected.iter().zip(&trace).enumerate().find(|(_, it)| it.0 != it.1)
        {
            let (first, other) = (first.name(), other.name());
            return Err(format!("order {at}: {first} answers {a:?}, but {other} answers {b:?}"));
        }
    }
    Ok(())
}

struct Entry<'a, A: Allocator> {
    allocator: A,
    workload: &'a Workload,
    workers: Vec<Worker<A>>,
    fill: Vec<Held>,
    snapshot: A::Snapshot,
}

impl<A: Allocator> Contender for Entry<'_, A> {
    fn name(&self) -> &'static str {
        A::NAME
    }

    fn run(&mut self, Run { duration, pace, reader }: Run) -> Outcome {
        let Self { allocator, workload, workers, snapshot, .. } = self;
        let (allocator, threads) = (&*allocator, workers.len());
        let has_reader = reader != Reader::Absent;
        let (ready, start) = (Barrier::new(threads + usize::from(has_reader)), OnceLock::new());
        // Each slice holds a snapshot, or dropping some would change the work.
        let slice = SLICE.max(reader.period());
        let begin = || {
            ready.wait();
            let start = *start.get_or_init(Instant::now);
            start..start + duration
        };
        thread::scope(|scope| {
            let reading =
                has_reader.then(|| scope.spawn(|| read(allocator, snapshot, reader, begin())));
            let working = workers.iter_mut().zip(&workload.streams).map(|(worker, orders)| {
                let job = Job { allocator, orders, place: workload.place };
                scope.spawn(move || {
                    pin(worker.caller.thread, threads);
                    let (mut tally, mut slicer, span) = (Tally::new(), Slicer::new(slice), begin());
                    worker.run(&job, pace, span.clone(), threads, &mut tally, &mut slicer);
                    (tally, span.start.elapsed(), slicer.finish())
                })
            });
            let (mut tally, mut elapsed, mut sliced) = (Tally::new(), duration, Vec::new());
            for (own, took, slices) in Vec::from_iter(working).into_iter().map(join) {
                tally.add(&own);
                elapsed = elapsed.max(took);
                sliced.push(slices);
            }
            // A core that goes to the reader is part of what a snapshot costs.
            let (snapshots, excused) = reading.map(join).unwrap_or_default();
            Outcome { tally, snapshots, elapsed, slices: slices::combine(&sliced, slice, excused) }
        })
    }

    fn snapshot_after(&mut self, calls: usize) -> Duration {
        let Self { allocator, workload, workers, snapshot, .. } = self;
        let job = Job { allocator, orders: &workload.streams[0], place: workload.place };
        let tally = &mut Tally::new();
        (0..calls).for_each(|_| workers[0].call(&job, tally));
        let start = Instant::now();
        allocator.snapshot(snapshot);
        start.elapsed()
    }

    fn trace(&mut self) -> Vec<Vec<Member>> {
        let Self { allocator, workload, workers, .. } = self;
        let place = if workload.place == Place::Any { Place::First } else { workload.place };
        let mut trace = Vec::new();
        for _ in 0..2 {
            for (worker, orders) in workers.iter_mut().zip(&workload.streams) {
                worker.lap(&Job { allocator, orders, place }, |_, grant| {
                    trace.push(grant.map(|grant| allocator.members(grant)).unwrap_or_default());
                });
            }
        }
        trace
    }

    fn audit(&mut self) -> Result<(), String> {
        self.allocator.audit_itself()?;
        let live = self.recorded_lap();
        let cluster = &self.workload.cluster;
        let state = self.state();
        audit::check(cluster, self.fill.iter().chain(&live), &state)?;
        for worker in &mut self.workers {
            let lost = worker.lost;
            for id in worker.drain() {
                if lost > 0 || !self.allocator.release(id) {
                    return Err("a live lease could not be released".to_owned());
                }
                if self.allocator.release(id) {
                    return Err("a lease was released twice".to_owned());
                }
            }
        }
        let state = self.state();
        audit::check(cluster, &self.fill, &state)
    }
}

impl<A: Allocator> Entry<'_, A> {
    /// Has all threads replace their leases at once, noting where they go, which timed runs do not.
    fn recorded_lap(&mut self) -> Vec<Held> {
        let (allocator, place) = (&self.allocator, self.workload.place);
        thread::scope(|scope| {
            let laps =
                self.workers.iter_mut().zip(&self.workload.streams).map(|(worker, orders)| {
                    scope.spawn(move || {
                        let mut live = Vec::new();
                        worker.lap(&Job { allocator, orders, place }, |order, grant| {
                            live.extend(
                                grant.map(|it| Held { order, members: allocator.members(it) }),
                            );
                        });
                        live
                    })
                });
            Vec::from_iter(laps).into_iter().flat_map(join).collect()
        })
    }

    fn state(&mut self) -> State {
        self.allocator.snapshot(&mut self.snapshot);
        self.allocator.state(&self.snapshot)
    }
}

/// With as many threads as cores, gives this one its own. Beside other work, the system would often
/// put two on one core, and they would never run at once.
fn pin(thread: usize, threads: usize) {
    if let Some(cores) = core_affinity::get_core_ids().filter(|cores| cores.len() == threads) {
        core_affinity::set_for_current(cores[thread]);
    }
}

/// Takes snapshots throughout `span`, and gives their count and the CPU time of each on average.
/// One that is late is not made up for.
fn read<A: Allocator>(
    allocator: &A,
    snapshot: &mut A::Snapshot,
    reader: Reader,
    span: std::ops::Range<Instant>,
) -> (u64, Duration) {
    let (period, began) = (reader.period(), ThreadTime::now());
    let (mut count, mut due) = (0, span.start);
    while due < span.end {
        thread::sleep(due.saturating_duration_since(Instant::now()));
        allocator.snapshot(snapshot);
        std::hint::black_box(&*snapshot);
        count += 1;
        due = Instant::now().max(due + period);
    }
    (count, began.elapsed().div_f64(count.max(1) as f64))
}

fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
