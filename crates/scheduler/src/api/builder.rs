//! Setting a scheduler up.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use apportion_calc::Calculator;
use apportion_engine::{Engine, LeaseInfo};
use apportion_metrics::Buckets;

use super::handle::{Handle, Wake};
use super::scheduler::Scheduler;
use crate::cache::Settings;
use crate::config::{ConfigError, QueueConfig};
use crate::cycle::Cycle;
use crate::model::metrics::Recorder;
use crate::model::options::{Options, Order, Takeover};

/// Configures a [`Scheduler`].
#[must_use]
pub struct SchedulerBuilder<'a> {
    engine: &'a Engine,
    config: QueueConfig,
    options: Options,
    settings: Settings,
    buckets: Option<Buckets>,
    wake: Option<Wake>,
    takeover: Box<dyn FnMut(&LeaseInfo) -> Takeover + 'a>,
    #[cfg(feature = "journal")]
    pub(super) resumption: super::journal::Resumption<'a>,
}

impl<'a> SchedulerBuilder<'a> {
    pub(super) fn new(engine: &'a Engine) -> Self {
        let poll = Duration::from_millis(100);
        Self {
            engine,
            config: QueueConfig::default(),
            options: Options {
                order: Order::default(),
                wait_for_growth: false,
                poll,
                start_timeout: None,
                grace_period: None,
            },
            settings: Settings::default(),
            buckets: None,
            wake: None,
            takeover: Box::new(|lease| lease.queue().map_or(Takeover::Leave, |_| Takeover::Adopt)),
            #[cfg(feature = "journal")]
            resumption: Default::default(),
        }
    }

    /// The order; [`Order::Fair`] by default.
    pub fn order(mut self, order: Order) -> Self {
        self.options.order = order;
        self
    }

    /// The queues. Their maxima become quotas of the engine, whose other queues are left alone.
    pub fn queues(mut self, config: QueueConfig) -> Self {
        self.config = config;
        self
    }

    /// How a share is measured; by the dominant resource unless this is called. A share is the
    /// calculator's [`divide`](Calculator::divide) of what is used by the cluster's capacity, in the
    /// engine's units and by [`Resource::index`](apportion_engine::Resource::index).
    pub fn calculator(mut self, calculator: impl Calculator + Send + Sync + 'static) -> Self {
        self.settings.calculator = Some(Arc::new(calculator));
        self
    }

    /// Makes it an error for a configuration to name a resource that the engine lacks, and rejects a job
    /// whose queue is unknown. A queue is known if it is configured, is in the engine, or is below one
    /// that has a template. By default the resource is ignored, and the queue is created with no limit.
    pub fn strict(mut self, is_strict: bool) -> Self {
        self.settings.is_strict = is_strict;
        self
    }

    /// Lets a job that can never fit wait for new pools or higher limits, instead of rejecting it.
    /// It blocks nobody meanwhile. This suits a host that autoscales.
    pub fn wait_for_growth(mut self, wait: bool) -> Self {
        self.options.wait_for_growth = wait;
        self
    }

    /// How soon a pass is due while jobs wait and the engine's other users hold leases, which they
    /// may release at any time; 100 ms by default. With zero, a pass is always due meanwhile.
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.options.poll = interval;
        self
    }

    /// Has each start be [confirmed](Handle::confirm) within this time. A job whose start is not is
    /// [requeued](crate::Event::Unconfirmed), and keeps off the pools where it has hung, unless it finds no
    /// other room for as long again.
    pub fn start_timeout(mut self, limit: Duration) -> Self {
        self.options.start_timeout = Some(limit);
        self
    }

    /// Has a victim [reported](crate::Event::Overdue) if it has not stopped this long after it was asked to.
    pub fn grace_period(mut self, limit: Duration) -> Self {
        self.options.grace_period = Some(limit);
        self
    }

    /// Calls `wake`, on the posting thread, for the first input after each pass. It might unpark
    /// the thread that drives the passes.
    pub fn on_input(mut self, wake: impl Fn() + Send + Sync + 'static) -> Self {
        self.wake = Some(Box::new(wake));
        self
    }

    /// Decides what becomes of each lease that the engine already has, as after a restore. By
    /// default those charged to a queue are [adopted](Takeover::Adopt), and the rest left alone.
    pub fn take_over(mut self, decide: impl FnMut(&LeaseInfo) -> Takeover + 'a) -> Self {
        self.takeover = Box::new(decide);
        self
    }

    /// Turns on [`Scheduler::metrics`], with these buckets for its histograms.
    pub fn metrics(mut self, buckets: Buckets) -> Self {
        self.buckets = Some(buckets);
        self
    }

    /// Sets the queues up in the engine, and takes over its running work.
    ///
    /// # Errors
    /// If an amount is finer than its resource's unit, the engine refuses the tree, or the calculator
    /// needs a resource that the engine lacks; or if a journal cannot be resumed.
    pub fn build(mut self) -> Result<Scheduler, ConfigError> {
        let highest = self.settings.calculator.as_ref().and_then(|it| it.highest_index());
        if let Some(index) = highest.filter(|&index| index >= self.engine.schema().len()) {
            return Err(ConfigError::new(format!(
                "the calculator needs resource {index}, which the engine lacks"
            )));
        }
        self.settings.is_metered = self.buckets.is_some();
        #[cfg(feature = "journal")]
        let stored = self.resumption.read(self.engine)?;
        #[cfg(feature = "journal")]
        let first_id = stored.as_ref().map_or(0, |it| it.clocks.next_job);
        #[cfg(not(feature = "journal"))]
        let first_id = 0;
        let (recorder, handle) = (Recorder::new(self.buckets), Handle::new(self.wake, first_id));
        let mut cycle =
            Box::new(Cycle::new(self.engine, self.config, self.options, self.settings, recorder)?);
        #[cfg(feature = "journal")]
        if let Some(stored) = stored {
            cycle.resume(stored, |number| handle.job_id(number), &mut self.resumption.revive)?;
        }
        cycle.take_over(&mut self.takeover, || handle.next_id())?;
        Ok(Scheduler { cycle, handle })
    }
}

impl fmt::Debug for SchedulerBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SchedulerBuilder").field("options", &self.options).finish_non_exhaustive()
    }
}
