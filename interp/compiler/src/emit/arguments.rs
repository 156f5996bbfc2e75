//! The arguments of a call, brought into the shape that the instruction takes: plain operands, at most one splat
//! after them, keywords, and a block.

use foldhash::HashSet;
use jrun_bytecode::{BlockArgument, CallKeywords, Instruction, Operand, Symbol, sym};
use ruby_prism::{ArgumentsNode, KeywordHashNode, Node};

use super::Compiler;
use super::collections::is_splat;
use super::jumps::JumpValue;
use super::operands::{AsOperand, Target, is_inert};

/// Arguments that have been evaluated.
#[derive(Clone)]
pub struct Arguments {
    pub operands: Vec<Operand>,
    pub splat: bool,
    pub keywords: CallKeywords,
    pub block: BlockArgument,
}

impl Arguments {
    pub fn plain(operands: impl Into<Vec<Operand>>) -> Self {
        Self { operands: operands.into(), splat: false, keywords: CallKeywords::None, block: BlockArgument::None }
    }
}

/// What becomes one operand.
enum Piece<'a> {
    Value(Node<'a>),
    /// The method's anonymous `*` or `**`.
    Anonymous(Symbol),
    /// The positional arguments from the first splat on, gathered in a new Array.
    Gathered(Vec<Node<'a>>),
}

impl Piece<'_> {
    fn is_inert(&self) -> bool {
        match self {
            Self::Value(node) => is_inert(node),
            Self::Anonymous(_) => true,
            Self::Gathered(_) => false,
        }
    }
}

/// Arguments that have been sorted, but not evaluated.
pub struct Plan<'a> {
    pieces: Vec<Piece<'a>>,
    splat: bool,
    keywords: CallKeywords,
    block: Option<Node<'a>>,
    forwards_block: bool,
    /// The first piece after which no Ruby code runs before the call.
    settled_from: usize,
    inert: bool,
}

impl Plan<'_> {
    pub fn is_inert(&self) -> bool {
        self.inert
    }

    pub fn is_plain(&self) -> bool {
        !self.splat && self.keywords == CallKeywords::None && self.block.is_none()
    }
}

pub fn argument_nodes(arguments: Option<ArgumentsNode<'_>>) -> Vec<Node<'_>> {
    arguments.map(|arguments| arguments.arguments().iter().collect()).unwrap_or_default()
}

impl<'a> Compiler<'a> {
    /// Sorts arguments. Unless `call_is_inert`, Ruby code may run between their evaluation and the call.
    pub fn plan(&mut self, mut nodes: Vec<Node<'a>>, block: Option<Node<'a>>, call_is_inert: bool) -> Plan<'a> {
        let passed_block = block.as_ref().and_then(Node::as_block_argument_node).and_then(|pass| pass.expression());
        let end_is_inert = call_is_inert && passed_block.as_ref().is_none_or(is_inert);
        let forwarding = nodes.pop_if(|last| last.as_forwarding_arguments_node().is_some());
        let forwards = forwarding.is_some();
        let (keywords, keyword_pieces) = match nodes.last().and_then(Node::as_keyword_hash_node) {
            _ if forwards => (CallKeywords::Splat, vec![Piece::Anonymous(sym!("**"))]),
            Some(hash) => {
                nodes.pop();
                self.plan_keywords(&hash, end_is_inert)
            }
            None => (CallKeywords::None, Vec::new()),
        };

        nodes.extend(forwarding);
        let splatted = nodes.split_off(nodes.iter().position(is_splat).unwrap_or(nodes.len()));
        let splat = !splatted.is_empty();
        let mut pieces: Vec<_> = nodes.into_iter().map(Piece::Value).collect();
        match &splatted[..] {
            [] => {}
            // A lone splat is passed as it is, unless later code could change the Array.
            [only] if forwards || (end_is_inert && keyword_pieces.iter().all(Piece::is_inert)) => {
                let value = only.as_splat_node().and_then(|splat| splat.expression());
                pieces.push(value.map_or(Piece::Anonymous(sym!("*")), Piece::Value));
            }
            _ => pieces.push(Piece::Gathered(splatted)),
        }
        pieces.extend(keyword_pieces);

        let last_active = if end_is_inert { pieces.iter().rposition(|p| !p.is_inert()) } else { Some(pieces.len()) };
        let (settled_from, inert) = (last_active.unwrap_or(0), last_active.is_none());
        Plan { pieces, splat, keywords, block, forwards_block: forwards, settled_from, inert }
    }

    fn plan_keywords(&mut self, hash: &KeywordHashNode<'a>, end_is_inert: bool) -> (CallKeywords, Vec<Piece<'a>>) {
        let elements = hash.elements();
        if end_is_inert
            && elements.len() == 1
            && let Some(splat) = elements.first().and_then(|only| only.as_assoc_splat_node())
        {
            return (CallKeywords::Splat, vec![splat.value().map_or(Piece::Anonymous(sym!("**")), Piece::Value)]);
        }
        let mut seen = HashSet::default();
        let named = elements.iter().map(|element| {
            let pair = element.as_assoc_node()?;
            let name = self.symbol_literal(&pair.key()).filter(|&name| seen.insert(name))?;
            Some((name, Piece::Value(pair.value())))
        });
        match named.collect::<Option<(Vec<_>, Vec<_>)>>() {
            Some((names, values)) => (CallKeywords::Named(names.into()), values),
            None => (CallKeywords::Splat, vec![Piece::Value(hash.as_node())]),
        }
    }

    pub fn arguments(&mut self, plan: Plan<'a>) -> Arguments {
        let operands = plan.pieces.iter().enumerate().map(|(index, piece)| match piece {
            Piece::Value(node) => self.operand_before(node, index >= plan.settled_from),
            Piece::Gathered(nodes) => self.array_of(nodes).operand(),
            // Nothing can assign an anonymous parameter.
            Piece::Anonymous(name) => {
                let variable = self.anonymous_parameter(*name);
                self.local_register(variable).operand()
            }
        });
        let operands = operands.collect();
        let block = if plan.forwards_block { self.anonymous_block() } else { self.block_argument(plan.block) };
        Arguments { operands, splat: plan.splat, keywords: plan.keywords, block }
    }

    pub fn block_argument(&mut self, block: Option<Node<'a>>) -> BlockArgument {
        let Some(block) = block else { return BlockArgument::None };
        if let Some(literal) = block.as_block_node() {
            return BlockArgument::Literal(self.block(&literal));
        }
        match block.as_block_argument_node().and_then(|pass| pass.expression()) {
            None => self.anonymous_block(),
            Some(value) if let Some(name) = self.symbol_literal(&value) => BlockArgument::Symbol(name),
            Some(value) => BlockArgument::Value(self.peek(&value)),
        }
    }

    fn anonymous_block(&mut self) -> BlockArgument {
        let variable = self.anonymous_parameter(sym!("&"));
        BlockArgument::Value(self.peek_local(variable))
    }

    /// Adds a positional argument. A splat must be an Array that was gathered for this call.
    pub fn push_argument(&mut self, arguments: &mut Arguments, value: Operand) {
        match arguments.operands.last() {
            Some(&Operand::Register(array)) if arguments.splat => {
                let item = self.in_register(value);
                self.code.emit(Instruction::ArrayPush { array, item });
            }
            _ => arguments.operands.push(value),
        }
    }

    /// The value that `return`, `break` or `next` carries.
    pub fn jump_value(&mut self, value: JumpValue<'a>, target: Target) {
        let arguments = match value {
            JumpValue::Arguments(arguments) => arguments,
            JumpValue::Evaluated(register) => return self.deliver(register, target),
        };
        match &argument_nodes(arguments)[..] {
            [] => self.optional(None, target),
            [only] if !is_splat(only) => self.expression(only, target),
            several => self.nested(|this| this.array(several, target)),
        }
    }
}
