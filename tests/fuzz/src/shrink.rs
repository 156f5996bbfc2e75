//! Makes a failing batch small: first fewer programs, then simpler trees.

use anyhow::Result;

use crate::grammar::Tree;
use crate::mode::{Counts, Mode, Outcome};
use crate::program::{Program, render};

struct Shrinker<'a> {
    modes: [&'a Mode; 2],
    programs: Vec<Program>,
    outcomes: [Outcome; 2],
}

fn run(modes: [&Mode; 2], programs: &[Program]) -> Result<[Outcome; 2]> {
    let (text, mut counts) = (render(programs), Counts::default());
    Ok([modes[0].run(&text, &mut counts)?, modes[1].run(&text, &mut counts)?])
}

impl Shrinker<'_> {
    /// Keeps `programs` if they are shorter and fail in the same way. A change that makes the text invalid stops both
    /// modes, which is another way.
    fn offer(&mut self, programs: Vec<Program>) -> Result<bool> {
        if render(&programs).len() >= render(&self.programs).len() {
            return Ok(false);
        }
        let outcomes = run(self.modes, &programs)?;
        let faults =
            |outcomes: &[Outcome; 2]| outcomes.each_ref().map(|outcome| outcome.fault.as_ref().map(|fault| fault.0));
        let still_fails =
            outcomes[0].first_difference(&outcomes[1]).is_some() && faults(&outcomes) == faults(&self.outcomes);
        if still_fails {
            (self.programs, self.outcomes) = (programs, outcomes);
        }
        Ok(still_fails)
    }

    /// The last program is the one that failed, but it may need what the others left behind.
    fn drop_programs(&mut self) -> Result<()> {
        let mut length = self.programs.len() - 1;
        while length > 0 {
            let mut start = 0;
            while start + length < self.programs.len() {
                let fewer = [&self.programs[..start], &self.programs[start + length..]].concat();
                start += if self.offer(fewer)? { 0 } else { length };
            }
            length /= 2;
        }
        Ok(())
    }

    /// Tries each part of a tree as its rule's simplest form, and as each part of its own. Tells whether any would do.
    fn simplify(&mut self, program: usize, tree: usize) -> Result<bool> {
        let (mut index, mut has_shrunk) = (0, false);
        while let Some(part) = self.programs[program].trees[tree].subtrees().get(index).map(|&part| part.clone()) {
            let inner = part.subtrees().into_iter().skip(1).filter(|inner| can_replace(inner, &part)).cloned();
            let mut is_replaced = false;
            for replacement in part.simplest().into_iter().chain(inner) {
                let mut programs = self.programs.clone();
                programs[program].trees[tree].subtree_mut(index).into_iter().for_each(|old| *old = replacement.clone());
                is_replaced = self.offer(programs)?;
                if is_replaced {
                    break;
                }
            }
            has_shrunk |= is_replaced;
            index += usize::from(!is_replaced);
        }
        Ok(has_shrunk)
    }
}

fn can_replace(inner: &Tree, outer: &Tree) -> bool {
    let kinds: [&[&str]; 2] = [&["run", "helper", "body", "loop_body", "statement", "simple"], &["number", "atom"]];
    kinds.iter().any(|kind| kind.contains(&inner.rule) && kind.contains(&outer.rule))
}

/// What a mode printed, from a little before the place where the two differ.
fn excerpt(outcome: &Outcome, other: &Outcome) -> String {
    let index = outcome.first_difference(other).unwrap_or_default();
    let [line, other] = [outcome, other].map(|outcome| outcome.lines.get(index).map_or("", String::as_str));
    let common = line.chars().zip(other.chars()).take_while(|(ours, theirs)| ours == theirs).count();
    let printed = || format!("...{}", line.chars().skip(common.saturating_sub(30)).take(100).collect::<String>());
    outcome.fault.as_ref().map_or_else(printed, |(status, errors)| {
        format!("{status}: {}", errors.lines().take(6).collect::<Vec<_>>().join("\n#   "))
    })
}

/// A small file that runs differently in the two modes, as `programs` do.
pub fn report(programs: &[Program], reference: &Mode, mode: &Mode) -> Result<String> {
    let modes = [reference, mode];
    let mut shrinker = Shrinker { modes, programs: programs.to_vec(), outcomes: run(modes, programs)? };
    shrinker.drop_programs()?;
    let mut has_shrunk = true;
    while std::mem::take(&mut has_shrunk) {
        for program in 0..shrinker.programs.len() {
            for tree in 0..shrinker.programs[program].trees.len() {
                has_shrunk |= shrinker.simplify(program, tree)?;
            }
        }
    }
    let [expected, actual] = &shrinker.outcomes;
    let (expected, actual) = (excerpt(expected, actual), excerpt(actual, expected));
    Ok(format!("# {reference}\n#   {expected}\n# {mode}\n#   {actual}\n\n{}", render(&shrinker.programs)))
}
