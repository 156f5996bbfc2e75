//! The profile as text.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jrun_vm::Statistics;
use jrun_vm::profile::{Finding, Report, Tier};

use super::{place_text, printable, routine_text, tier_name};

const MOST_METHODS: usize = 20;
const MOST_FINDINGS: usize = 15;

#[derive(Default)]
struct Tally {
    /// The samples in which it was innermost, by its tier.
    own: BTreeMap<Tier, u64>,
    total: u64,
}

impl Tally {
    fn own(&self) -> u64 {
        self.own.values().sum()
    }

    /// The tiers that took a tenth of its time or more, the largest first.
    fn tiers(&self) -> String {
        let mut tiers: Vec<_> = self.own.iter().filter(|tier| tier.1 * 10 >= self.own()).collect();
        tiers.sort_by_key(|tier| Reverse(tier.1));
        tiers.into_iter().map(|tier| tier_name(*tier.0)).collect::<Vec<_>>().join(", ")
    }
}

fn hottest(report: &Report, samples: u64) -> Vec<String> {
    let mut tallies: BTreeMap<usize, Tally> = BTreeMap::new();
    for (stack, count) in &report.stacks {
        let distinct: BTreeSet<_> = stack.iter().map(|frame| frame.0).collect();
        distinct.into_iter().for_each(|routine| tallies.entry(routine).or_default().total += count);
        if let Some(&(routine, tier)) = stack.last() {
            *tallies.entry(routine).or_default().own.entry(tier).or_default() += count;
        }
    }
    let mut tallies: Vec<_> = tallies.into_iter().filter(|(_, tally)| tally.own() > 0).collect();
    tallies.sort_by_key(|(_, tally)| Reverse((tally.own(), tally.total)));
    tallies.truncate(MOST_METHODS);
    let width = tallies.iter().map(|(_, tally)| tally.tiers().len()).max().unwrap_or(0);
    let share = |count: u64| count as f64 * 100.0 / samples as f64;
    let row = |(routine, tally): &(usize, Tally)| {
        let (own, total, name) = (share(tally.own()), share(tally.total), routine_text(&report.routines[*routine]));
        format!("{own:5.1}% {total:5.1}%  {:<width$}  {name}", tally.tiers())
    };
    let heading = (!tallies.is_empty()).then(|| format!("{:>6} {:>6}  {:<width$}  method", "self", "total", "tier"));
    heading.into_iter().chain(tallies.iter().map(row)).collect()
}

/// The most frequent first, with those that read alike joined.
fn findings(findings: &[Finding], describe: fn(&Finding) -> String) -> Vec<String> {
    let mut counts = BTreeMap::new();
    findings.iter().for_each(|it| *counts.entry((&it.place, describe(it))).or_insert(0) += it.count);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|entry| Reverse(entry.1));
    let rest = counts.len().checked_sub(MOST_FINDINGS + 1).map(|rest| format!("and {} more", rest + 1));
    let row =
        |((place, text), count): ((_, String), u64)| format!("{count:5}x  {}: {}", place_text(place), printable(&text));
    counts.into_iter().take(MOST_FINDINGS).map(row).chain(rest).collect()
}

fn section(title: &str, rows: Vec<String>) -> String {
    let rows = if rows.is_empty() { vec!["none".to_owned()] } else { rows };
    rows.iter().fold(format!("{title}\n"), |text, row| format!("{text}  {row}\n"))
}

pub fn describe(report: &Report, statistics: &Statistics) -> String {
    let samples = report.stacks.iter().map(|stack| stack.1).sum();
    let milliseconds = |micros: u64| micros as f64 / 1e3;
    let runtime = vec![
        format!(
            "garbage collection: {:.1} ms in {} minor and {} major collections",
            milliseconds(statistics.collection_micros.get()),
            statistics.minor_collections.get(),
            statistics.major_collections.get()
        ),
        format!(
            "compilation: {:.1} ms for {} units, most of it on a thread of its own",
            milliseconds(statistics.compile_micros.get()),
            statistics.compiled_units.get()
        ),
    ];
    [
        section(&format!("Hottest methods, from {samples} samples"), hottest(report, samples)),
        section("Deoptimised", findings(&report.deoptimizations, |it| format!("in {}: {}", it.routine, it.reason))),
        section(
            "Boxed at run time",
            findings(&report.boxings, |it| format!("{} boxed the locals of {}", it.reason, it.routine)),
        ),
        section("Time in the runtime", runtime),
    ]
    .join("\n")
}
