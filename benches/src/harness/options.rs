//! The harness's command line.

use std::ffi::OsString;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use lexopt::Arg::{Long, Short};

use crate::cluster::Place;
use crate::load::{Fill, Mix, Reader, Scenario};

/// The text of `--help`.
pub const USAGE: &str = "\
Runs the engine beside four lock baselines, audits each run, and writes load.json and load.svg.

Usage: cargo bench -p apportion-benches --bench load -- [OPTIONS]

  --threads N,N,...  thread counts [doubling up to the cores, then 2 and 8 times the cores]
  --pools N          pools, each with four scalars and 8 GPUs [10000]
  --place RULE       named: orders name their pools; any: search from a random pool;
                     first: search from the first [named]
  --fill SHARE       pools that are full throughout, from 0 to 1 [0]
  --skew EXPONENT    Zipf exponent by which pools are named; 0 is uniform [0]
  --gpus SHARE       orders that take a share of a GPU, or whole ones [0.5]
  --ports SHARE      orders that take two ports [0]
  --gangs SHARE      orders that are gangs [0]
  --gang-size N      members of a gang, each on its own pool [4]
  --quotas SHARE     orders that are charged to three capped queues [0]
  --cap SHARE        the root queue's cap, as a share of the cluster [1]
  --labels SHARE     orders that have three label constraints [0]
  --keys SHARE       orders that have a key [0]
  --window N         leases that each thread keeps live [1024]
  --snapshots HZ     snapshots a second by one more thread; 0 for none, max for no pause [100]
  --rate CALLS       calls a second in the fixed-rate run [half the slowest's throughput]
  --duration SECONDS length of each run [0.5]
  --seed N           what the cluster and the orders are drawn from [1]
  --out DIRECTORY    where to write; cargo starts relative paths at benches/ [target/tmp]";

const MAX_THREADS: usize = 1024;
/// Over all threads.
const MAX_LIVE: usize = 1 << 22;

/// What to measure.
#[derive(Clone, Debug)]
pub struct Options {
    /// The thread counts, ascending.
    pub threads: Vec<usize>,
    /// The load, apart from its thread count.
    pub scenario: Scenario,
    /// Who takes snapshots.
    pub reader: Reader,
    /// Calls a second in the fixed-rate run, if given.
    pub rate: Option<f64>,
    /// The length of each run.
    pub duration: Duration,
    /// Where the reports go, if given.
    pub out: Option<PathBuf>,
    /// The cores that this process may use.
    pub cores: usize,
}

impl Options {
    /// Reads the arguments after the program's name; `None` if they ask for help.
    ///
    /// # Errors
    /// If an option is unknown, out of range, or at odds with another.
    pub fn parse(args: impl IntoIterator<Item: Into<OsString>>) -> Result<Option<Self>, String> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let mut options = Self {
            threads: Self::sweep(cores),
            scenario: Scenario::default(),
            reader: Reader::Hertz(100.0),
            rate: None,
            duration: Duration::from_millis(500),
            out: None,
            cores,
        };
        // Cargo appends `--bench`, which must not be taken for a missing value.
        let args = args.into_iter().map(Into::into).filter(|arg: &OsString| arg != "--bench");
        let mut parser = lexopt::Parser::from_args(args);
        while let Some(arg) = parser.next().map_err(|error| error.to_string())? {
            let name = match arg {
                Short('h') | Long("help") => return Ok(None),
                Long(name) if USAGE.contains(&format!("\n  --{name} ")) => name.to_owned(),
                _ => return Err(arg.unexpected().to_string()),
            };
            let value = parser.value().map_err(|error| error.to_string())?;
            options.set(&name, value).map_err(|fault| format!("--{name} {fault}"))?;
        }
        options.check().map(|()| Some(options))
    }

    /// The default thread counts on a machine with this many cores.
    pub fn sweep(cores: usize) -> Vec<usize> {
        let doubling = (0..).map(|power| 1 << power).take_while(|&threads| threads < cores);
        let all = doubling.chain([cores, 2 * cores, 8 * cores]);
        all.filter(|&threads| threads <= MAX_THREADS).collect()
    }

    /// The load and the machine, in two lines.
    pub fn summary(&self) -> String {
        let Scenario { pools, skew, gang_size, seed, mix, .. } = self.scenario;
        let Mix { gpus, ports, gangs, quotas, labels, keys } = mix;
        let snapshots = match self.reader {
            Reader::Absent => "no snapshots".to_owned(),
            Reader::Hertz(hertz) => format!("snapshots at {hertz} Hz"),
            Reader::Tireless => "snapshots without pause".to_owned(),
        };
        format!(
            "{} cores, {pools} pools, place {}, fill {}, skew {skew}, {snapshots}\n\
             Share of orders: GPUs {gpus}, ports {ports}, gangs {gangs} (of {gang_size}), \
             quotas {quotas}, labels {labels}, keys {keys}; seed {seed}, {:?} a run",
            self.cores,
            self.place(),
            self.fill(),
            self.duration,
        )
    }

    pub(super) fn place(&self) -> String {
        format!("{:?}", self.scenario.place).to_lowercase()
    }

    pub(super) fn fill(&self) -> f64 {
        match self.scenario.fill {
            Fill::Pools(share) => share,
            Fill::Fragmented => 1.0,
        }
    }

    fn set(&mut self, name: &str, value: OsString) -> Result<(), String> {
        let (scenario, text) = (&mut self.scenario, &*value.to_string_lossy());
        let share = || number(text, 0.0..=1.0);
        match name {
            "threads" => {
                let counts = text.split(',').map(|count| number(count, 1..=MAX_THREADS));
                self.threads = counts.collect::<Result<_, _>>()?;
                self.threads.sort_unstable();
                self.threads.dedup();
            }
            "pools" => scenario.pools = number(text, 1..=1_000_000)?,
            "place" => {
                scenario.place = match &*text.to_lowercase() {
                    "named" => Place::Named,
                    "any" => Place::Any,
                    "first" => Place::First,
                    _ => return Err(format!("is named, any or first, not {text:?}")),
                }
            }
            "fill" => scenario.fill = Fill::Pools(share()?),
            "skew" => scenario.skew = number(text, 0.0..=10.0)?,
            "gpus" => scenario.mix.gpus = share()?,
            "ports" => scenario.mix.ports = share()?,
            "gangs" => scenario.mix.gangs = share()?,
            "gang-size" => scenario.gang_size = number(text, 2..=4096)?,
            "quotas" => scenario.mix.quotas = share()?,
            "labels" => scenario.mix.labels = share()?,
            "keys" => scenario.mix.keys = share()?,
            "cap" => scenario.cap = share()?,
            "window" => scenario.window = number(text, 1..=MAX_LIVE)?,
            "snapshots" if text.eq_ignore_ascii_case("max") => self.reader = Reader::Tireless,
            "snapshots" if text.parse() == Ok(0.0) => self.reader = Reader::Absent,
            "snapshots" => {
                let hertz =
                    number(text, 0.001..=1e6).map_err(|fault| format!("is 0 or max, or {fault}"));
                self.reader = Reader::Hertz(hertz?);
            }
            "rate" => self.rate = Some(number(text, 1.0..=1e9)?),
            "duration" => self.duration = Duration::from_secs_f64(number(text, 0.001..=3600.0)?),
            "seed" => scenario.seed = number(text, 0..=u64::MAX)?,
            "out" => self.out = Some(PathBuf::from(&value)),
            _ => return Err("is not an option".to_owned()),
        }
        Ok(())
    }

    fn check(&self) -> Result<(), String> {
        let Scenario { pools, place, mix, gang_size, skew, window, cap, .. } = self.scenario;
        let threads = self.threads[self.threads.len() - 1];
        let fault = if mix.gangs > 0.0 && usize::from(gang_size) > pools {
            format!("a gang of {gang_size} needs as many pools, but --pools is {pools}")
        } else if skew > 0.0 && place != Place::Named {
            "--skew needs --place named, since a search chooses its own pool".to_owned()
        } else if cap < 1.0 && mix.quotas == 0.0 {
            "--cap limits nothing without --quotas".to_owned()
        } else if threads * window > MAX_LIVE {
            format!("--window {window} on {threads} threads is over {MAX_LIVE} live leases")
        } else if self.rate.is_some_and(|rate| rate * self.duration.as_secs_f64() < 1.0) {
            "--rate is too low for even one call in --duration".to_owned()
        } else {
            return Ok(());
        };
        Err(fault)
    }
}

fn number<T: FromStr + PartialOrd + Display>(
    text: &str,
    range: RangeInclusive<T>,
) -> Result<T, String> {
    let kind = if "0.5".parse::<T>().is_ok() { "number" } else { "whole number" };
    let fault = || format!("is a {kind} from {} to {}, not {text:?}", range.start(), range.end());
    text.trim().parse().ok().filter(|value| range.contains(value)).ok_or_else(fault)
}
