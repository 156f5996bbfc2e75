//! Reads `grammar.txt`, and derives trees from it.

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use fastrand::Rng;

#[derive(Default)]
struct Rule {
    alternatives: Vec<(u32, &'static str)>,
    /// How deep it may nest, and the rule to use instead below that.
    limit: Option<(usize, &'static str)>,
    climate: Option<&'static str>,
}

static RULES: LazyLock<HashMap<&'static str, Rule>> = LazyLock::new(|| {
    let sections = include_str!("../grammar.txt").split("\n\n").filter_map(|section| {
        let mut lines = section.lines().filter(|line| !line.starts_with('#'));
        let header: Vec<_> = lines.next()?.trim_matches(['[', ']']).split(' ').collect();
        let weigh = |line: &'static str| {
            line.split_once("* ").and_then(|(weight, text)| Some((weight.parse().ok()?, text))).unwrap_or((1, line))
        };
        let mut rule = Rule { alternatives: lines.map(weigh).collect(), ..Rule::default() };
        match header[1..] {
            ["if", climate] => rule.climate = Some(climate),
            [depth, other] => rule.limit = Some((depth.parse().expect("a rule's limit is a number"), other)),
            _ => {}
        }
        Some((header[0], rule))
    });
    sections.collect()
});

/// An alternative of a rule, with a child for each name in it.
#[derive(Clone, PartialEq)]
pub struct Tree {
    pub rule: &'static str,
    template: &'static str,
    pub children: Vec<Self>,
}

fn names_in(template: &'static str) -> impl Iterator<Item = &'static str> {
    template.split('`').skip(1).step_by(2)
}

impl Tree {
    fn leaf(rule: &'static str, template: &'static str) -> Self {
        Self { rule, template, children: Vec::new() }
    }

    /// The first alternative of this tree's rule, and so on downwards.
    pub fn simplest(&self) -> Option<Self> {
        let template = RULES.get(self.rule)?.alternatives[0].1;
        let children = names_in(template).map(|name| Self::leaf(name, "").simplest()).collect::<Option<_>>()?;
        Some(Self { rule: self.rule, template, children })
    }

    /// This tree and all that are in it, parents first.
    pub fn subtrees(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.children.iter().flat_map(Self::subtrees)).collect()
    }

    /// The tree at `index` in [`Self::subtrees`].
    pub fn subtree_mut(&mut self, index: usize) -> Option<&mut Self> {
        let Some(mut index) = index.checked_sub(1) else { return Some(self) };
        for child in &mut self.children {
            match index.checked_sub(child.subtrees().len()) {
                Some(rest) => index = rest,
                None => return child.subtree_mut(index),
            }
        }
        None
    }
}

impl fmt::Display for Tree {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, text) in self.template.split('`').step_by(2).enumerate() {
            out.write_str(&text.replace('¶', "\n"))?;
            self.children.get(index).map_or(Ok(()), |child| child.fmt(out))?;
        }
        Ok(())
    }
}

/// The choices for one program.
pub struct Derivation {
    random: Rng,
    climate: &'static str,
    /// The alternatives that this program favours. Features interact only if the same few turn up several times.
    weights: HashMap<&'static str, Vec<u32>>,
    /// The rules that are being expanded, outermost first.
    open: Vec<&'static str>,
}

impl Derivation {
    pub fn new(seed: u64, climate: &'static str) -> Self {
        Self { random: Rng::with_seed(seed), climate, weights: HashMap::new(), open: Vec::new() }
    }

    fn nesting(&self, name: &str) -> usize {
        self.open.iter().filter(|&&open| open == name).count()
    }

    pub fn expand(&mut self, name: &'static str) -> Tree {
        match name {
            "depth" => return Tree::leaf(name, ["0", "1", "2", "3"][self.nesting("statement")]),
            "jump" if self.nesting("loop_body") == 0 => return Tree::leaf(name, "return"),
            "helper_call" if self.nesting("helper") > 0 => return self.expand("atom"),
            _ => {}
        }
        let rule = RULES.get(name).unwrap_or_else(|| panic!("grammar.txt has no rule {name}"));
        if let Some((_, other)) = rule.limit.filter(|limit| self.nesting(name) >= limit.0) {
            return self.expand(other);
        }
        let template = self.choose(name, rule);
        self.open.push(name);
        let children = names_in(template).map(|name| self.expand(name)).collect();
        self.open.pop();
        Tree { rule: name, template, children }
    }

    fn choose(&mut self, name: &'static str, rule: &Rule) -> &'static str {
        let weights = self.weights.entry(name).or_insert_with(|| {
            let suits = |name| RULES.get(name).and_then(|rule| rule.climate).is_none_or(|only| only == self.climate);
            let weigh = |&(weight, template)| {
                let favour = if self.random.u8(..4) == 0 { 6 } else { 1 };
                if names_in(template).all(suits) { weight * favour } else { 0 }
            };
            rule.alternatives.iter().map(weigh).collect()
        });
        let mut left = self.random.u32(..weights.iter().sum::<u32>());
        let chosen = weights.iter().position(|&weight| left.checked_sub(weight).map(|rest| left = rest).is_none());
        rule.alternatives[chosen.unwrap_or_default()].1
    }
}
