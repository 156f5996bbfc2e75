//! Makes a program from a tree.

use foldhash::HashMap;

use super::alphabet::{Alphabet, Form};
use super::program::{Instruction, Program, Rare, Run, UNBOUNDED};
use super::set::{Characters, Class};
use super::tree::{self, Greed, Node, Tree};

const MOST_INSTRUCTIONS: usize = 1 << 19;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Quick,
    /// Every choice consults the memo, and an unbounded run is a loop of choices.
    Memoising,
}

struct Compiler<'a> {
    program: Program,
    tree: &'a Tree,
    style: Style,
    classes: HashMap<Characters, u32>,
    lookarounds: usize,
    /// The visits whose innermost lookaround has not ended yet.
    open_visits: Vec<usize>,
    /// No jump leads behind this instruction, so a literal there may grow.
    last_label: usize,
}

pub fn compile(tree: &Tree, alphabet: Alphabet, style: Style) -> Option<Program> {
    let program = Program {
        code: Vec::with_capacity(32),
        viable: Vec::new(),
        literals: Vec::with_capacity(32),
        classes: Vec::new(),
        group_count: tree.group_count,
        slot_count: tree.group_count + usize::from(!tree.called_groups.is_empty()),
        alphabet,
    };
    let (classes, open_visits) = Default::default();
    let mut compiler = Compiler { program, tree, style, classes, lookarounds: 0, open_visits, last_label: 0 };
    compiler.node(&tree.root)?;
    compiler.emit(Instruction::Match)?;
    compiler.subroutines()?;
    compiler.program.analyse();
    Some(compiler.program)
}

impl<'a> Compiler<'a> {
    fn emit(&mut self, instruction: Instruction) -> Option<usize> {
        self.program.code.push(instruction);
        (self.program.code.len() < MOST_INSTRUCTIONS).then_some(self.program.code.len() - 1)
    }

    /// The place of the next instruction, as the target of a jump.
    fn label(&mut self) -> u32 {
        self.last_label = self.program.code.len();
        self.last_label as u32
    }

    fn placeholder(&mut self) -> Option<usize> {
        self.emit(Instruction::Match)
    }

    fn new_slot(&mut self) -> u32 {
        self.program.slot_count += 1;
        self.program.slot_count as u32 - 1
    }

    /// Comes before each choice.
    fn visit(&mut self) -> Option<()> {
        if self.style == Style::Memoising {
            let visit = self.emit(Instruction::Visit { ending: None })?;
            self.open_visits.push(visit);
        }
        Some(())
    }

    fn class(&mut self, characters: &Characters) -> u32 {
        self.classes.get(characters).copied().unwrap_or_else(|| {
            let index = self.program.classes.len() as u32;
            self.program.classes.push(Class::new(characters, self.program.alphabet.form));
            self.classes.insert(characters.clone(), index);
            index
        })
    }

    /// The class of a node that matches exactly one character.
    fn class_of(&mut self, node: &Node) -> Option<u32> {
        match node {
            Node::Class(characters) => Some(self.class(characters)),
            Node::Character(code) => Some(self.class(&Characters::single(*code))),
            _ => None,
        }
    }

    fn byte(&mut self, byte: u8) -> Option<()> {
        let (Program { code, literals, .. }, can_grow) = (&mut self.program, self.last_label);
        let (end, can_grow) = (literals.len() as u32, code.len() > can_grow);
        match code.last_mut().filter(|_| can_grow) {
            Some(Instruction::Literal { end, .. }) => *end += 1,
            Some(last @ &mut Instruction::Byte(previous)) => {
                *last = Instruction::Literal { start: end, end: end + 2 };
                literals.push(previous);
            }
            _ => return self.emit(Instruction::Byte(byte)).map(drop),
        }
        literals.push(byte);
        (literals.len() < 16 * MOST_INSTRUCTIONS).then_some(())
    }

    fn choice(
        &mut self,
        branches: &'a [Node],
        mut branch: impl FnMut(&mut Self, &'a Node) -> Option<()>,
    ) -> Option<()> {
        let ((last, others), mut exits) = (branches.split_last()?, Vec::new());
        if !others.is_empty() {
            self.visit()?;
        }
        for node in others {
            let (split, first) = (self.placeholder()?, self.label());
            branch(self, node)?;
            exits.push(self.placeholder()?);
            self.program.code[split] = Instruction::Split { first, second: self.label() };
        }
        branch(self, last)?;
        let end = self.label();
        exits.into_iter().for_each(|exit| self.program.code[exit] = Instruction::Jump(end));
        Some(())
    }

    fn atomic(&mut self, body: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        self.emit(Instruction::Mark { after: None, is_negative: false })?;
        body(self)?;
        self.emit(Instruction::EndAtomic).map(drop)
    }

    fn lookaround(&mut self, body: &'a Node, is_behind: bool, is_negative: bool) -> Option<()> {
        let (mark, outer_visits) = (self.placeholder()?, self.open_visits.len());
        self.lookarounds += 1;
        self.choice(body.branches(), |this, branch| {
            if is_behind {
                this.emit(Instruction::StepBack(branch.width(is_negative)?))?;
            }
            this.node(branch)
        })?;
        self.lookarounds -= 1;
        let ending = self.emit(Instruction::EndLookaround { is_negative })? as u32;
        let ending = (is_negative || !body.captures()).then_some(ending);
        for visit in self.open_visits.drain(outer_visits..) {
            self.program.code[visit] = Instruction::Visit { ending };
        }
        self.program.code[mark] = Instruction::Mark { after: Some(self.label()), is_negative };
        Some(())
    }

    /// At each place it tries the body, to learn how far it may go, and then takes one more character.
    fn absent(&mut self, body: &'a Node) -> Option<()> {
        let (slot, any) = (self.new_slot(), self.class(&Characters::all()));
        self.emit(Instruction::Rare(Rare::BeginAbsent(slot)))?;
        let outer = self.placeholder()?;
        self.emit(Instruction::Rare(Rare::HasRoom(slot)))?;
        let inner = self.placeholder()?;
        self.emit(Instruction::Mark { after: None, is_negative: false })?;
        self.node(body)?;
        self.emit(Instruction::Rare(Rare::LowerBound(slot)))?;
        self.program.code[inner] = Instruction::Split { first: inner as u32 + 1, second: self.label() };
        self.emit(Instruction::Class(any))?;
        self.emit(Instruction::Rare(Rare::BelowBound(slot)))?;
        self.emit(Instruction::Jump(outer as u32))?;
        self.program.code[outer] = Instruction::Split { first: outer as u32 + 1, second: self.label() };
        self.emit(Instruction::Rare(Rare::BelowBound(slot))).map(drop)
    }

    fn repeat(&mut self, body: &'a Node, least: u32, most: Option<u32>, greed: Greed) -> Option<()> {
        let class = self.class_of(body);
        let gives_back = greed != Greed::Possessive && most != Some(least);
        // Where finding the previous character is slow, each one has its own choice.
        let may_run = !(gives_back && self.program.alphabet.form == Form::MultiByte);
        match class {
            Some(class) if may_run && (self.style == Style::Quick || most.is_some()) => {
                let run = Run { class, least, most: most.unwrap_or(UNBOUNDED), gives_back };
                self.visit()?;
                self.emit(if greed == Greed::Lazy { Instruction::LazyRun(run) } else { Instruction::Run(run) })
                    .map(drop)
            }
            _ if greed == Greed::Possessive => self.atomic(|this| this.repeat(body, least, most, Greed::Greedy)),
            Some(class) if least > 0 => {
                self.emit(Instruction::Run(Run { class, least, most: least, gives_back: false }))?;
                self.iterations(body, 0, most.map(|most| most - least), greed)
            }
            _ => self.iterations(body, least, most, greed),
        }
    }

    /// A copy of the body for each counted iteration, and one for those without bound.
    fn iterations(&mut self, body: &'a Node, least: u32, most: Option<u32>, greed: Greed) -> Option<()> {
        let slot = body.may_be_empty().then(|| self.new_slot());
        let size = slot.map_or(0, |_| body.size_in_cruby(self.program.alphabet));
        // CRuby enters a large loop in its middle, so that the first iteration is checked too.
        let checks_counted = !tree::unrolls(size, least, most, greed) || (least == 1 && most.is_none() && size > 50);
        let shares_last = most.is_none() && least > 0 && (slot.is_none() || checks_counted);
        let (mut splits, mut checks) = (Vec::new(), Vec::new());
        let count = most.unwrap_or(least + u32::from(!shares_last));
        for index in 0..count {
            let is_loop = most.is_none() && index + 1 == count;
            let entry = if is_loop && shares_last { Some(self.placeholder()?) } else { None };
            let head = self.label();
            if is_loop || index >= least {
                self.visit()?;
                splits.push(self.placeholder()?);
            }
            if let Some(entry) = entry {
                self.program.code[entry] = Instruction::Jump(self.label());
            }
            let slot = slot.filter(|_| is_loop || checks_counted);
            slot.map_or(Some(0), |slot| self.emit(Instruction::Note(slot)))?;
            let length = self.program.code.len();
            self.node(body)?;
            if let Some(slot) = slot {
                checks.push((self.placeholder()?, slot));
            } else if self.program.code.len() == length {
                // Even copies of nothing must count towards the limit.
                self.emit(Instruction::Jump(length as u32 + 1))?;
            }
            if is_loop {
                self.emit(Instruction::Jump(head))?;
            }
        }
        if count == 0 {
            // The body never runs here, but it may hold a mistake.
            let jump = self.placeholder()?;
            self.node(body)?;
            self.program.code[jump] = Instruction::Jump(self.label());
        }
        let exit = self.label();
        for at in splits {
            let (first, second) = if greed == Greed::Lazy { (exit, at as u32 + 1) } else { (at as u32 + 1, exit) };
            self.program.code[at] = Instruction::Split { first, second };
        }
        checks.into_iter().for_each(|(at, slot)| self.program.code[at] = Instruction::EndIteration { slot, exit });
        Some(())
    }

    /// Adds the code of the groups that are called, and points the calls at it.
    fn subroutines(&mut self) -> Option<()> {
        let (root, mut places) = (&self.tree.root, HashMap::default());
        for &group in &self.tree.called_groups {
            let capture = root.find(&|node| matches!(node, Node::Capture(found, _) if *found == group));
            let start = self.label();
            self.node(capture.map_or(root, |capture| &capture.children()[0]))?;
            places.insert(group, (start, self.emit(Instruction::Rare(Rare::Return { group }))? as u32));
        }
        for instruction in &mut self.program.code {
            if let Instruction::Rare(Rare::Call { group, start, end }) = instruction {
                (*start, *end) = *places.get(group)?;
            }
        }
        Some(())
    }

    fn node(&mut self, node: &'a Node) -> Option<()> {
        let instruction = match *node {
            Node::Character(code @ ..0x80) => return self.byte(code as u8),
            Node::Character(code) => {
                return self.program.alphabet.encode(code)?.into_iter().try_for_each(|byte| self.byte(byte));
            }
            Node::Caseless { ref folded, .. } => {
                let start = self.program.literals.len() as u32;
                self.program.literals.extend_from_slice(folded);
                Instruction::Caseless { start, end: u32::try_from(self.program.literals.len()).ok()? }
            }
            Node::Class(ref characters) => Instruction::Class(self.class(characters)),
            Node::Grapheme => Instruction::Rare(Rare::Grapheme),
            Node::Anchor(anchor) => Instruction::Assert(anchor),
            Node::Keep => Instruction::Note(0),
            Node::Sequence(ref nodes) => return nodes.iter().try_for_each(|node| self.node(node)),
            Node::Choice(ref branches) => return self.choice(branches, Self::node),
            Node::Repeat { ref body, least, most, greed } => return self.repeat(body, least, most, greed),
            Node::Capture(group, ref body) if !self.tree.called_groups.contains(&group) => {
                self.emit(Instruction::Open { slot: group, is_in_lookaround: self.lookarounds > 0 })?;
                self.node(body)?;
                Instruction::Close(group)
            }
            Node::Capture(group, _) | Node::Call(group) => Instruction::Rare(Rare::Call { group, start: 0, end: 0 }),
            Node::Atomic(ref body) => return self.atomic(|this| this.node(body)),
            Node::Look { ref body, is_behind, is_negative } => return self.lookaround(body, is_behind, is_negative),
            Node::Absent(ref body) => return self.absent(body),
            Node::BackReference { group, ignores_case } => {
                Instruction::Rare(Rare::BackReference { group, ignores_case })
            }
            Node::Condition(group, ref branches) => {
                let test = self.placeholder()?;
                self.node(&branches[0])?;
                let exit = self.placeholder()?;
                self.program.code[test] = Instruction::Rare(Rare::JumpUnlessMatched { group, target: self.label() });
                self.node(&branches[1])?;
                self.program.code[exit] = Instruction::Jump(self.label());
                return Some(());
            }
        };
        self.emit(instruction).map(drop)
    }
}
