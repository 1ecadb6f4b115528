//! The scheduler's histograms, counters and gauges.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use apportion_metrics::{Buckets, Counter, Histogram, Sink, Source, YuniKornHistogram};
use parking_lot::Mutex;

/// What a histogram times; its place in `TIMED`.
#[derive(Clone, Copy)]
pub(crate) enum Timed {
    Wait,
    Pass,
    Sort,
    Reorder,
    Attempt,
    Placement,
    Preemption,
}

const TIMED: [(&str, &str, &[YuniKornHistogram]); 7] = {
    use YuniKornHistogram as Theirs;
    [
        ("wait", "Time that a job waited before it started, by the host's clock.", &[]),
        ("pass", "Time taken by one scheduling pass.", &[Theirs::SchedulingCycle]),
        ("sort", "Time taken to find the next job in order.", &[Theirs::QueueSorting]),
        (
            "reorder",
            "Time taken to rank apps and queues again after a start.",
            &[Theirs::AppSorting],
        ),
        (
            "attempt",
            "Time taken to search for pools for one job, failures included.",
            &[Theirs::SchedulingLatency, Theirs::TryNodeEvaluation],
        ),
        ("placement", "Time taken by a search for pools that succeeded.", &[Theirs::TryNode]),
        ("preemption", "Time taken to search for victims for one job.", &[Theirs::TryPreemption]),
    ]
};

/// What a counter counts; its place in `COUNTED`.
#[derive(Clone, Copy)]
pub(crate) enum Counted {
    Submitted,
    Started,
    Completed,
    Cancelled,
    Rejected,
    Preempted,
    Lost,
}

const COUNTED: [&str; 7] =
    ["submitted", "started", "completed", "cancelled", "rejected", "preempted", "lost"];

/// One queue's jobs, for a scrape on another thread. Relaxed throughout: each figure stands alone.
#[derive(Debug, Default)]
pub(crate) struct Gauges {
    waiting: AtomicUsize,
    running: AtomicUsize,
}

impl Gauges {
    pub(crate) fn set(&self, waiting: usize, running: usize) {
        self.waiting.store(waiting, Ordering::Relaxed);
        self.running.store(running, Ordering::Relaxed);
    }
}

#[derive(Debug)]
struct Shared {
    histograms: [Histogram; TIMED.len()],
    counters: [Counter; COUNTED.len()],
    /// The root comes first.
    queues: Mutex<Vec<(Arc<str>, Arc<Gauges>)>>,
}

/// A scheduler's figures: a [`Source`] that any thread may scrape while passes run.
#[derive(Clone, Debug)]
pub struct Metrics(Arc<Shared>);

impl Source for Metrics {
    fn collect(&self, sink: &mut Sink) {
        for ((stem, help, theirs), histogram) in TIMED.iter().zip(&self.0.histograms) {
            let snapshot = histogram.snapshot();
            sink.histogram(&format!("apportion_scheduler_{stem}_seconds"), help, &[], &snapshot);
            theirs.iter().for_each(|&name| sink.yunikorn(name, &snapshot));
        }
        for (event, counter) in COUNTED.iter().zip(&self.0.counters) {
            let (name, help) =
                ("apportion_scheduler_jobs_total", "Jobs, by what happened to them.");
            sink.counter(name, help, &[("event", event)], counter.get());
        }
        let queues = self.0.queues.lock().clone();
        for (place, (path, gauges)) in queues.iter().enumerate() {
            for (state, jobs) in [("waiting", &gauges.waiting), ("running", &gauges.running)] {
                let jobs = jobs.load(Ordering::Relaxed) as f64;
                if place == 0 {
                    let name = format!("apportion_scheduler_{state}_jobs");
                    sink.gauge(&name, &format!("Jobs that are {state}."), &[], jobs);
                }
                let name = format!("apportion_scheduler_queue_{state}_jobs");
                let help = format!("Jobs that are {state} in a queue and those below it.");
                sink.gauge(&name, &help, &[("queue", path)], jobs);
            }
        }
    }
}

/// Records if the host asked for metrics, and otherwise does not even read the clock.
#[derive(Clone, Debug)]
pub(crate) struct Recorder(pub(crate) Option<Metrics>);

impl Recorder {
    pub(crate) fn new(buckets: Option<Buckets>) -> Self {
        Self(buckets.map(|buckets| {
            let histograms = std::array::from_fn(|_| Histogram::with_buckets(buckets.clone()));
            Metrics(Arc::new(Shared {
                histograms,
                counters: Default::default(),
                queues: Mutex::default(),
            }))
        }))
    }

    pub(crate) fn begin(&self) -> Option<Instant> {
        self.0.as_ref().map(|_| Instant::now())
    }

    pub(crate) fn end(&self, what: Timed, began: Option<Instant>) {
        if let Some(began) = began {
            self.observe(what, began.elapsed());
        }
    }

    pub(crate) fn observe(&self, what: Timed, time: std::time::Duration) {
        if let Some(metrics) = &self.0 {
            metrics.0.histograms[what as usize].observe(time);
        }
    }

    pub(crate) fn count(&self, what: Counted) {
        if let Some(metrics) = &self.0 {
            metrics.0.counters[what as usize].increment();
        }
    }

    /// Replaces the queues that a scrape shows.
    pub(crate) fn show(&self, queues: impl Iterator<Item = (Arc<str>, Arc<Gauges>)>) {
        if let Some(metrics) = &self.0 {
            let queues = queues.collect();
            *metrics.0.queues.lock() = queues;
        }
    }
}
