//! The scorecard's rows, and how they are chosen and printed.

/// One measurement of ours beside a peer's.
#[derive(Debug)]
pub struct Row {
    ours: f64,
    peer: f64,
    peer_name: String,
    unit: &'static str,
    ratio: f64,
    notes: Vec<String>,
}

impl Row {
    /// A row where less is better, such as time or bytes.
    pub fn cost(ours: f64, peer: f64, peer_name: impl Into<String>, unit: &'static str) -> Self {
        Self { ours, peer, peer_name: peer_name.into(), unit, ratio: peer / ours, notes: vec![] }
    }

    /// A row where more is better, such as throughput.
    pub fn rate(ours: f64, peer: f64, peer_name: impl Into<String>, unit: &'static str) -> Self {
        Self { ratio: ours / peer, ..Self::cost(ours, peer, peer_name, unit) }
    }

    /// Adds a line of context, such as the other peers' figures.
    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }
}

/// Measures and prints the rows that the command line asks for.
#[derive(Debug)]
pub struct Card {
    prefix: String,
    json: bool,
    printed: usize,
}

impl Card {
    /// Reads `[PREFIX] [--json]` from the command line.
    pub fn from_args() -> Self {
        let args: Vec<String> = std::env::args().skip(1).collect();
        let prefix = args.iter().find(|arg| !arg.starts_with("--")).cloned().unwrap_or_default();
        Self { prefix, json: args.iter().any(|arg| arg == "--json"), printed: 0 }
    }

    /// Whether any row whose id starts with `group` may be asked for; guards costly set-up.
    pub fn wants(&self, group: &str) -> bool {
        group.starts_with(&self.prefix) || self.prefix.starts_with(group)
    }

    /// Runs `measure` if `id` is asked for, and prints its row against the `target` ratio.
    pub fn row(&mut self, id: &str, target: f64, measure: impl FnOnce() -> Row) {
        if !id.starts_with(&self.prefix) {
            return;
        }
        let Row { ours, peer, peer_name, unit, ratio, notes } = measure();
        if self.json {
            let line = serde_json::json!({
                "id": id, "ours": ours, "peer": peer, "peer_name": peer_name, "unit": unit,
                "ratio": ratio, "target": target, "notes": notes,
            });
            println!("{line}");
        } else {
            if self.printed == 0 {
                println!(
                    "{:<34} {:>12} {:>14} {:<7} {:>12} {:>9}       against",
                    "id", "ours", "peer", "unit", "ratio", "target"
                );
            }
            let verdict = if ratio >= target { "met " } else { "MISS" };
            let target = (target * 1e3).round() / 1e3;
            println!(
                "{id:<34} {ours:>12.2} {peer:>14.2} {unit:<7} {ratio:>12.2} {target:>9} {verdict}  {peer_name}"
            );
            notes.iter().for_each(|note| println!("    {note}"));
        }
        self.printed += 1;
    }

    /// Ends the run; fails if the prefix matched no row.
    pub fn finish(self) -> std::process::ExitCode {
        if self.printed == 0 {
            eprintln!("no scorecard row starts with {:?}", self.prefix);
            return std::process::ExitCode::from(2);
        }
        std::process::ExitCode::SUCCESS
    }
}
