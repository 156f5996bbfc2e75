//! Numbers, strings, symbols and regexps, plain and interpolated.

use dashu_int::{IBig, UBig};
use jrun_bytecode::{
    CallKind, Condition, Encoding, Immediate, Literal, LiteralIndex, Operand, Operation, RegexpOptions, Register,
    Symbol, sym,
};
use ruby_prism::{Integer, Node, NodeList, StringNode};

use super::Compiler;
use super::operands::{AsOperand, Target};

/// How many parts of a String are evaluated before they are joined.
const PARTS_PER_BATCH: usize = 256;

/// A piece of an interpolated literal. Adjacent text is one piece.
enum Part<'a> {
    Text(Vec<u8>, Encoding),
    Code(Option<Node<'a>>),
}

fn big_integer(value: &Integer<'_>) -> IBig {
    let (negative, digits) = value.to_u32_digits();
    let bytes: Vec<u8> = digits.iter().flat_map(|digit| digit.to_le_bytes()).collect();
    let magnitude = IBig::from(UBig::from_le_bytes(&bytes));
    if negative { -magnitude } else { magnitude }
}

fn small_integer(value: &Integer<'_>) -> Option<i64> {
    let value = match value.to_u32_digits() {
        (negative, &[digit]) => i64::from(digit) * if negative { -1 } else { 1 },
        _ => i64::try_from(big_integer(value)).ok()?,
    };
    (-(1 << 62)..1 << 62).contains(&value).then_some(value)
}

/// Prism's four kinds of regexp node have the same flags, but no trait in common.
macro_rules! regexp_options {
    ($node:expr) => {
        RegexpOptions {
            ignore_case: $node.is_ignore_case(),
            extended: $node.is_extended(),
            multiline: $node.is_multi_line(),
            encoding: [
                ($node.is_ascii_8bit(), Encoding::BINARY),
                ($node.is_utf_8(), Encoding::UTF_8),
                ($node.is_euc_jp(), Encoding::EUC_JP),
                ($node.is_windows_31j(), Encoding::WINDOWS_31J),
            ]
            .into_iter()
            .find_map(|(given, encoding)| given.then_some(encoding)),
        }
    };
}

/// The encoding of a literal's text: that of the source, unless an escape forces another.
macro_rules! encoding_of {
    ($compiler:expr, $node:expr) => {
        match ($node.is_forced_utf8_encoding(), $node.is_forced_binary_encoding()) {
            (true, _) => Encoding::UTF_8,
            (_, true) => Encoding::BINARY,
            _ => $compiler.encoding,
        }
    };
}

impl<'a> Compiler<'a> {
    /// The value of a literal that needs no object.
    pub fn immediate(&self, node: &Node<'a>) -> Option<Immediate> {
        Some(match node {
            Node::NilNode { .. } => Immediate::Nil,
            Node::TrueNode { .. } => Immediate::True,
            Node::FalseNode { .. } => Immediate::False,
            Node::SourceLineNode { .. } => Immediate::Integer(self.line(&node.location()).into()),
            _ if let Some(integer) = node.as_integer_node() => Immediate::Integer(small_integer(&integer.value())?),
            _ if let Some(float) = node.as_float_node() => Immediate::Float(float.value()),
            _ => Immediate::Symbol(self.symbol_literal(node)?),
        })
    }

    pub fn symbol_literal(&self, node: &Node<'a>) -> Option<Symbol> {
        let symbol = node.as_symbol_node()?;
        Some(Symbol::from_bytes(symbol.unescaped(), encoding_of!(self, symbol)))
    }

    /// Compiles `node` if it is a literal, and says whether it was.
    pub fn literal(&mut self, node: &Node<'a>, target: Target) -> bool {
        match node {
            _ if let Some(immediate) = self.immediate(node) => self.deliver(Operand::Immediate(immediate), target),
            _ if let Some(string) = node.as_string_node() => {
                self.string(string.unescaped(), encoding_of!(self, string), target);
            }
            _ if let Some(string) = node.as_interpolated_string_node() => match &self.parts(&string.parts())[..] {
                [Part::Text(bytes, encoding)] => self.string(bytes, *encoding, target),
                parts => self.interpolate(parts, target),
            },
            _ if let Some(symbol) = node.as_interpolated_symbol_node() => {
                let name = self.interpolated(&symbol.parts());
                self.perform(Operation::Intern, [name], target);
            }
            _ if let Some(command) = node.as_x_string_node() => {
                let text = self.frozen_string(command.unescaped(), encoding_of!(self, command));
                self.send(CallKind::Functional, Register::SELF, sym!("`"), [text.operand()], target);
            }
            _ if let Some(command) = node.as_interpolated_x_string_node() => {
                let text = self.interpolated(&command.parts());
                self.send(CallKind::Functional, Register::SELF, sym!("`"), [text], target);
            }
            Node::SourceFileNode { .. } => {
                let path = &self.request.source.path;
                self.string(
                    path,
                    if str::from_utf8(path).is_ok() { Encoding::UTF_8 } else { Encoding::BINARY },
                    target,
                );
            }
            Node::SourceEncodingNode { .. } => self.shared(Literal::Encoding(self.encoding), target),
            _ if let Some(integer) = node.as_integer_node() => {
                self.shared(Literal::BigInteger(big_integer(&integer.value())), target);
            }
            _ if let Some(ratio) = node.as_rational_node() => {
                let (numerator, denominator) = (big_integer(&ratio.numerator()), big_integer(&ratio.denominator()));
                self.shared(Literal::Rational { numerator, denominator }, target);
            }
            _ if let Some(imaginary) = node.as_imaginary_node() => self.once(node, target, |this, target| {
                let part = this.operand(&imaginary.numeric());
                this.perform(Operation::Imaginary, [part], target);
            }),
            Node::MatchLastLineNode { .. } | Node::InterpolatedMatchLastLineNode { .. } => {
                let regexp = self.code.temporary();
                self.regexp(node, Target::Into(regexp));
                let line = self.performed(Operation::GetGlobal(sym!("$_")), []);
                self.send(CallKind::Explicit, regexp, sym!("=~"), [line.operand()], target);
            }
            _ => return self.regexp(node, target),
        }
        true
    }

    fn regexp(&mut self, node: &Node<'a>, target: Target) -> bool {
        match node {
            _ if let Some(regexp) = node.as_regular_expression_node() => {
                self.plain_regexp(regexp.unescaped(), encoding_of!(self, regexp), regexp_options!(regexp), target);
            }
            _ if let Some(regexp) = node.as_match_last_line_node() => {
                self.plain_regexp(regexp.unescaped(), encoding_of!(self, regexp), regexp_options!(regexp), target);
            }
            _ if let Some(regexp) = node.as_interpolated_regular_expression_node() => {
                self.interpolated_regexp(node, &regexp.parts(), regexp_options!(regexp), regexp.is_once(), target);
            }
            _ if let Some(regexp) = node.as_interpolated_match_last_line_node() => {
                self.interpolated_regexp(node, &regexp.parts(), regexp_options!(regexp), regexp.is_once(), target);
            }
            _ => return false,
        }
        true
    }

    /// It is built even when it is unused, since that is what finds the errors in it.
    fn plain_regexp(&mut self, source: &[u8], encoding: Encoding, options: RegexpOptions, target: Target) {
        let literal = self.code.literal(Literal::Regexp { source: source.into(), encoding, options });
        self.perform(Operation::Literal(literal), [], target);
    }

    fn interpolated_regexp(
        &mut self,
        node: &Node<'a>,
        parts: &NodeList<'a>,
        options: RegexpOptions,
        once: bool,
        target: Target,
    ) {
        let build = |this: &mut Self, target| {
            let mut parts = this.parts(parts);
            // The literal's own encoding takes part even if it has no text.
            if let [Part::Code(code)] = &parts[..]
                && code.as_ref().is_none_or(|code| code.as_string_node().is_none() || options.encoding.is_some())
            {
                let encoding = if this.encoding == Encoding::US_ASCII { Encoding::BINARY } else { this.encoding };
                parts.insert(0, Part::Text(Vec::new(), encoding));
            }
            for part in &mut parts {
                if let (Part::Text(_, encoding), Some(forced)) = (part, options.encoding) {
                    *encoding = forced;
                }
            }
            let parts: Vec<_> = parts.iter().map(|part| this.part(part)).collect();
            this.perform(Operation::InterpolateRegexp(options), parts, target);
        };
        if once { self.once(node, target, build) } else { build(self, target) }
    }

    /// Computes a value the first time that `node` is reached, and gives the same one ever after.
    pub fn once(&mut self, node: &Node<'a>, target: Target, compute: impl FnOnce(&mut Self, Target)) {
        let cell = self.code.once_cell(node.location().start_offset());
        let (value, known) = (self.scratch(target), self.code.label());
        self.perform(Operation::GetOnce(cell), [], Target::Into(value));
        self.code.branch(Condition::Given, value, known);
        // Only the interpolation of a regexp runs Ruby code, during which another Thread may get here.
        if matches!(node, Node::InterpolatedRegularExpressionNode { .. } | Node::InterpolatedMatchLastLineNode { .. }) {
            self.perform(Operation::AwaitOnce(cell), [], Target::Into(value));
            self.code.branch(Condition::Given, value, known);
        }
        self.nested(|this| compute(this, Target::Into(value)));
        self.perform(Operation::SetOnce(cell), [value.operand()], Target::Discard);
        self.code.bind(known);
        self.deliver(value, target);
    }

    fn shared(&mut self, literal: Literal, target: Target) {
        if target != Target::Discard {
            let literal = self.code.literal(literal);
            self.perform(Operation::Literal(literal), [], target);
        }
    }

    fn string_literal(&mut self, bytes: &[u8], encoding: Encoding) -> LiteralIndex {
        self.code.literal(Literal::String { bytes: bytes.into(), encoding })
    }

    fn string(&mut self, bytes: &[u8], encoding: Encoding, target: Target) {
        if target == Target::Discard {
            return;
        }
        let literal = self.string_literal(bytes, encoding);
        let operation = match self.frozen_string_literals {
            Some(true) => Operation::Literal(literal),
            setting => Operation::NewString { literal, chilled: setting.is_none() },
        };
        self.perform(operation, [], target);
    }

    pub fn frozen_string(&mut self, bytes: &[u8], encoding: Encoding) -> Register {
        let literal = self.string_literal(bytes, encoding);
        self.performed(Operation::Literal(literal), [])
    }

    /// The shared String of a literal, for the places where Ruby does not copy it.
    pub fn frozen_literal(&mut self, string: &StringNode<'a>) -> Register {
        self.frozen_string(string.unescaped(), encoding_of!(self, string))
    }

    fn parts(&self, nodes: &NodeList<'a>) -> Vec<Part<'a>> {
        let mut parts = Vec::new();
        self.collect_parts(nodes, &mut parts);
        parts
    }

    fn collect_parts(&self, nodes: &NodeList<'a>, parts: &mut Vec<Part<'a>>) {
        for node in nodes {
            if let Some(string) = node.as_string_node() {
                let (text, encoding) = (string.unescaped(), encoding_of!(self, string));
                match parts.last_mut() {
                    Some(Part::Text(bytes, known)) if *known == encoding || text.is_ascii() => bytes.extend(text),
                    Some(Part::Text(bytes, known)) if bytes.is_ascii() => {
                        bytes.extend(text);
                        *known = encoding;
                    }
                    _ => parts.push(Part::Text(text.to_vec(), encoding)),
                }
            } else if let Some(string) = node.as_interpolated_string_node() {
                self.collect_parts(&string.parts(), parts);
            } else if let Some(embedded) = node.as_embedded_statements_node() {
                parts.push(Part::Code(embedded.statements().and_then(|statements| match statements.body().len() {
                    1 => statements.body().first(),
                    _ => Some(statements.as_node()),
                })));
            } else {
                parts.push(Part::Code(Some(node.as_embedded_variable_node().map_or(node, |short| short.variable()))));
            }
        }
    }

    fn part(&mut self, part: &Part<'a>) -> Operand {
        match part {
            Part::Text(bytes, encoding) => self.frozen_string(bytes, *encoding).operand(),
            Part::Code(None) => self.frozen_string(b"", self.encoding).operand(),
            Part::Code(Some(node)) => {
                let text = self.code.temporary();
                self.nested(|this| {
                    this.lend(Target::Into(text));
                    this.locate(&node.location());
                    let value = this.operand(node);
                    this.perform(Operation::Stringify, [value], Target::Into(text));
                });
                text.operand()
            }
        }
    }

    fn interpolate(&mut self, parts: &[Part<'a>], target: Target) {
        let operation = Operation::Interpolate(self.encoding);
        self.lend(target);
        let top = self.code.top;
        let mut operands = Vec::with_capacity(parts.len().min(PARTS_PER_BATCH));
        for part in parts {
            if operands.len() == PARTS_PER_BATCH {
                self.code.top = top;
                operands = vec![self.performed(operation, operands).operand()];
            }
            operands.push(self.part(part));
        }
        self.code.top = top;
        self.perform(operation, operands, target);
    }

    fn interpolated(&mut self, parts: &NodeList<'a>) -> Operand {
        let text = self.code.temporary();
        self.nested(|this| this.interpolate(&this.parts(parts), Target::Into(text)));
        text.operand()
    }
}
