//! A sweep as an SVG picture. Its text is all our own, so none needs escaping.

use super::options::Options;
use super::sweep::{Point, QUANTILES};
use crate::load::Outcome;

/// Okabe and Ito's, which colour-blind readers can tell apart.
const COLOURS: [&str; 5] = ["#0072b2", "#d55e00", "#e69f00", "#009e73", "#cc79a7"];
const WIDTH: f64 = 390.0;
const HEIGHT: f64 = 220.0;

struct Panel {
    title: String,
    axis: &'static str,
    labels: Vec<String>,
    /// For each allocator, a value at each label.
    series: Vec<Vec<Option<f64>>>,
    /// Values are nanoseconds, on a logarithmic scale; otherwise a linear one from zero.
    is_time: bool,
    /// The first label that has more threads than cores.
    crowded_from: Option<usize>,
}

/// Throughput and tail latency by thread count, and the whole latency curve at the greatest.
pub fn plot(options: &Options, points: &[Point]) -> String {
    let most = options.threads[options.threads.len() - 1];
    let last: Vec<&Point> = points.iter().filter(|point| point.threads == most).collect();
    let by_threads = |title: &str, is_time, value: &dyn Fn(&Point) -> Option<f64>| Panel {
        title: title.to_owned(),
        axis: "threads (shaded: more than cores)",
        labels: options.threads.iter().map(usize::to_string).collect(),
        series: Vec::from_iter(last.iter().map(|allocator| {
            points.iter().filter(|point| point.name == allocator.name).map(value).collect()
        })),
        is_time,
        crowded_from: options.threads.iter().position(|&threads| threads > options.cores),
    };
    let nanos = |outcome: &Outcome, at| outcome.nanos_at(at).map(|nanos| nanos.max(1) as f64);
    let curve = |title: String, run: fn(&Point) -> &Outcome| Panel {
        title,
        axis: "quantile",
        labels: QUANTILES.iter().map(|(name, _)| (*name).to_owned()).collect(),
        series: last.iter().map(|it| QUANTILES.map(|(_, at)| nanos(run(it), at)).into()).collect(),
        is_time: true,
        crowded_from: None,
    };
    let rate = last.first().map_or(0.0, |point| point.rate);
    let panels = [
        by_threads("Million calls a second", false, &|it| Some(it.flat.calls_per_second() / 1e6)),
        by_threads("Snapshots a second", false, &|it| Some(it.flat.snapshots_per_second())),
        by_threads("p99.99 latency, closed loop", true, &|it| nanos(&it.closed, 0.9999)),
        by_threads("p99.99 latency, fixed rate", true, &|it| nanos(&it.fixed, 0.9999)),
        curve(format!("Latency, closed loop (threads: {most})"), |it| &it.closed),
        curve(format!("Latency, {rate} calls a second (threads: {most})"), |it| &it.fixed),
    ];

    let mut svg = String::from(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 980 1040' width='980' height='1040' \
         font-family='sans-serif' font-size='12'>\n<title>The engine beside lock baselines</title>\n\
         <rect width='980' height='1040' fill='white'/>\n",
    );
    for (row, line) in options.summary().lines().enumerate() {
        svg += &text(70.0, 24.0 + 18.0 * row as f64, "start", line);
    }
    for (at, (point, colour)) in last.iter().zip(COLOURS).enumerate() {
        let x = 70.0 + 110.0 * at as f64;
        svg += &format!("<rect x='{x}' y='60' width='20' height='4' fill='{colour}'/>\n");
        svg += &text(x + 26.0, 66.0, "start", point.name);
    }
    for (at, panel) in panels.iter().enumerate() {
        let (x, y) = (70 + 485 * (at % 2), 120 + 310 * (at / 2));
        svg += &format!("<g transform='translate({x} {y})'>\n{}</g>\n", panel.draw());
    }
    svg + "</svg>\n"
}

impl Panel {
    fn draw(&self) -> String {
        let ticks = self.ticks();
        let (low, high) = (ticks[0].0, ticks[ticks.len() - 1].0);
        let step = WIDTH / self.labels.len() as f64;
        let x = |at: usize| step * (at as f64 + 0.5);
        let y = |level: f64| HEIGHT * (high - level) / (high - low);

        let mut svg =
            format!("<text y='-14' font-size='14' font-weight='bold'>{}</text>\n", self.title);
        if let Some(left) = self.crowded_from.map(|at| step * at as f64) {
            let width = WIDTH - left;
            svg += &format!(
                "<rect x='{left:.1}' width='{width:.1}' height='{HEIGHT}' fill='#f3f3f3'/>\n"
            );
        }
        for (level, label) in &ticks {
            svg += &format!("<path d='M0 {:.1}h{WIDTH}' stroke='#d8d8d8'/>\n", y(*level));
            svg += &text(-8.0, y(*level) + 4.0, "end", label);
        }
        for (at, label) in self.labels.iter().enumerate() {
            svg += &text(x(at), HEIGHT + 18.0, "middle", label);
        }
        svg += &text(WIDTH / 2.0, HEIGHT + 38.0, "middle", self.axis);
        for (values, colour) in self.series.iter().zip(COLOURS).rev() {
            let mut line = String::new();
            for (at, value) in values.iter().enumerate() {
                let Some(value) = *value else { continue };
                let (x, y) = (x(at), y(self.level(value)));
                line += &format!("{x:.1},{y:.1} ");
                svg += &format!("<circle cx='{x:.1}' cy='{y:.1}' r='3.5' fill='{colour}'/>\n");
            }
            svg += &format!(
                "<polyline points='{line}' fill='none' stroke='{colour}' stroke-width='2'/>\n"
            );
        }
        svg
    }

    fn level(&self, value: f64) -> f64 {
        if self.is_time { value.log10() } else { value }
    }

    /// Two or more round levels that span the values, with their labels.
    fn ticks(&self) -> Vec<(f64, String)> {
        let levels = || self.series.iter().flatten().flatten().map(|&value| self.level(value));
        let high = levels().fold(0.0, f64::max);
        if self.is_time {
            let low = levels().fold(high, f64::min) as u32;
            let label = |power: u32| {
                let unit = (power / 3).min(3);
                format!(
                    "{} {}",
                    10u64.pow(power - 3 * unit),
                    ["ns", "µs", "ms", "s"][unit as usize]
                )
            };
            return (low..=high as u32 + 1).map(|power| (power.into(), label(power))).collect();
        }
        let high = if high > 0.0 { high } else { 1.0 };
        let power = (high / 6.0).log10().floor();
        let steps = [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powf(power));
        let step = steps.into_iter().find(|step| high / step <= 6.0).unwrap_or(2.0 * steps[2]);
        let decimals = (-step.log10()).ceil().max(0.0) as usize;
        let levels = (0..=(high / step).ceil() as u32).map(|tick| f64::from(tick) * step);
        levels.map(|level| (level, format!("{level:.decimals$}"))).collect()
    }
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!("<text x='{x:.1}' y='{y:.1}' text-anchor='{anchor}'>{words}</text>\n")
}
