//! The scheduler, through its public API.

mod advance;
mod backfill;
mod changes;
mod deadlines;
mod fairness;
mod hardware;
mod history;
mod host;
mod hosting;
#[cfg(feature = "journal")]
mod journal;
mod lifecycle;
mod limits;
mod metrics;
mod neighbours;
mod preemption;
mod preemptors;
mod promises;
mod properties;
#[cfg(feature = "yaml")]
mod queue_file;
mod reclaim;
#[cfg(feature = "journal")]
mod records;
mod starvation;
mod status;
mod world;

/// A file or folder of the public data sets.
fn data(path: &str) -> std::path::PathBuf {
    let folder = std::env::var_os("APPORTION_DATA").expect("APPORTION_DATA is not set");
    std::path::Path::new(&folder).join(path)
}
