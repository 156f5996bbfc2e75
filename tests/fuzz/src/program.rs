//! One generated program, and its text.

use std::collections::HashSet;

use crate::grammar::{Derivation, Tree};

/// What a batch may do that changes how the whole process runs from then on.
#[derive(Clone, Copy, PartialEq)]
pub enum Climate {
    Plain,
    Refinements,
    Redefinitions,
}

/// The variables that a method has if it uses them: the name, its first value, and what is logged of it at the end. One
/// may use those before it.
const VARIABLES: [(&str, &str, &str); 7] = [
    ("v", "1", "v"),
    ("list", "[1, 2, x]", "list.inspect"),
    ("other", "list", "other.size"),
    ("map", "{ a: 1, 1 => x }", "map.inspect"),
    ("text", "+\"ab\"", "text.dup"),
    ("copy", "text", "copy.size"),
    ("box", "Box.new(y, 3)", "box.a"),
];

#[derive(Clone)]
pub struct Program {
    pub seed: u64,
    /// The bodies of `run` and `helper`, the turns that make `run` hot, the turn with an odd input, and that input.
    pub trees: [Tree; 5],
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
}

fn method(name: &str, body: &Tree) -> String {
    let (mut text, mut ending) = (body.to_string(), String::new());
    for (variable, value, logged) in VARIABLES.into_iter().rev() {
        if words(&text.replace(".map", "")).any(|word| word == variable) {
            text = format!("{variable} = {value}\n{text}");
            ending += &format!(" << {logged}");
        }
    }
    format!("def {name}(turn, x)\nreturn unless turn\ny = 7\nz = turn\n{text}\nLOG << x << y{ending}\nz\nend\n")
}

impl Program {
    pub fn new(seed: u64) -> Self {
        let climate = match crate::climate_of(seed) {
            Climate::Plain => "plain",
            Climate::Refinements => "refinements",
            Climate::Redefinitions => "redefinitions",
        };
        let mut derivation = Derivation::new(seed, climate);
        Self { seed, trees: ["run", "helper", "heat", "turn", "input"].map(|rule| derivation.expand(rule)) }
    }

    fn text(&self) -> String {
        let [run, helper, heat, odd_turn, odd_input] = &self.trees;
        let mut methods = method("run", run);
        if methods.contains("helper(") {
            methods += &method("helper", helper);
        }
        let mut parts = vec![format!("class Program\n{methods}end")];
        let mut used: HashSet<_> = words(&methods).collect();
        let refines = crate::climate_of(self.seed) == Climate::Refinements;
        for paragraph in include_str!("../definitions.rb").trim_end().rsplit("\n\n# ") {
            let (names, definition) = paragraph.split_once('\n').unwrap_or_default();
            let is_wanted = !definition.starts_with('#') && names.split(' ').any(|name| used.contains(name));
            if is_wanted && (refines || !definition.starts_with("using")) {
                used.extend(words(definition));
                parts.push(definition.to_owned());
            }
        }
        parts.extend(used.contains("HOME").then(|| "HOME = self".to_owned()));
        parts.reverse();
        let (seed, parts) = (self.seed, parts.join("\n"));
        format!("\nmodule Seed{seed}\n{parts}\ndrive(Program.new, {heat}, {odd_turn}, {odd_input})\nend\n")
    }
}

/// A file that runs the programs in turn.
pub fn render(programs: &[Program]) -> String {
    programs.iter().map(Program::text).fold(include_str!("../driver.rb").to_owned(), |file, text| file + &text)
}
