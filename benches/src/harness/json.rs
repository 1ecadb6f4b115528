//! A sweep as JSON.

use serde_json::{Map, Value, json};

use super::options::Options;
use super::sweep::{Point, QUANTILES};
use crate::load::{Outcome, Reader};

/// The machine, the options and every run.
pub fn json(options: &Options, points: &[Point]) -> String {
    let scenario = &options.scenario;
    let snapshots = match options.reader {
        Reader::Absent => json!(0),
        Reader::Hertz(hertz) => json!(hertz),
        Reader::Tireless => json!("max"),
    };
    let report = json!({
        "machine": {
            "cores": options.cores, "arch": std::env::consts::ARCH, "os": std::env::consts::OS,
        },
        "options": {
            "threads": options.threads, "pools": scenario.pools, "place": options.place(),
            "fill": options.fill(), "skew": scenario.skew, "gpus": scenario.mix.gpus,
            "ports": scenario.mix.ports, "gangs": scenario.mix.gangs,
            "gang_size": scenario.gang_size, "quotas": scenario.mix.quotas, "cap": scenario.cap,
            "labels": scenario.mix.labels, "keys": scenario.mix.keys,
            "window": scenario.window, "snapshots": snapshots, "rate": options.rate,
            "duration": options.duration.as_secs_f64(), "seed": scenario.seed,
        },
        "results": Value::from_iter(points.iter().map(point)),
    });
    format!("{report:#}\n")
}

fn point(point: &Point) -> Value {
    let mut value = json!({ "allocator": point.name, "threads": point.threads });
    for (name, outcome) in point.runs() {
        value[name] = run(outcome);
    }
    value["fixed"]["rate"] = point.rate.into();
    value["fixed"]["unserved"] = point.fixed.tally.unserved.into();
    value
}

fn run(outcome: &Outcome) -> Value {
    let quantile =
        |&(name, at): &(&str, f64)| Some((name.to_owned(), outcome.nanos_at(at)?.into()));
    json!({
        "seconds": outcome.elapsed.as_secs_f64(),
        "calls_per_second": outcome.calls_per_second(),
        "grants": outcome.tally.grants,
        "refusals": outcome.tally.refusals,
        "releases": outcome.tally.releases,
        "snapshots": outcome.snapshots,
        "latency_ns": QUANTILES.iter().map(quantile).collect::<Option<Map<_, _>>>(),
    })
}
