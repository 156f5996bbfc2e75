//! Parameters: their slots and arity contract, and the code at the start of a chunk that completes them.

use jrun_bytecode::{
    ChunkKind, Condition, KeywordParameter, KeywordRest, ParameterKind, Parameters, Register, Symbol, sym,
};
use ruby_prism::{ConstantId, Node, ParametersNode};

use super::Compiler;
use super::operands::{AsOperand, Target, UNDEFINED};
use super::scopes::{Scope, it};

/// What a chunk does with its parameters before its body runs.
#[derive(Default)]
pub struct Prologue<'a> {
    defaults: Vec<(Register, Node<'a>)>,
    destructured: Vec<(Register, Node<'a>)>,
}

/// A parameter list while its slots are being laid out.
struct Layout<'s, 'a> {
    scope: &'s mut Scope,
    described: Vec<(ParameterKind, Option<Symbol>)>,
    prologue: Prologue<'a>,
}

impl Layout<'_, '_> {
    /// Of several parameters named `_`, the first is the variable.
    fn named(&mut self, kind: ParameterKind, name: Symbol) -> Register {
        self.described.push((kind, Some(name)));
        if self.scope.has(name) { self.scope.add_hidden(sym!("?")) } else { self.scope.add(name) }
    }

    fn named_or(&mut self, kind: ParameterKind, name: Option<Symbol>, anonymous: Symbol) -> Register {
        match name {
            Some(name) => self.named(kind, name),
            None => {
                self.described.push((kind, Some(anonymous)));
                self.scope.add_hidden(anonymous)
            }
        }
    }
}

/// Whether a block with these parameters spreads a single Array over them.
fn spreads(parameters: &Parameters, trailing_comma: bool) -> bool {
    let named = parameters.positional_slots() - parameters.rest as usize;
    named > 1 || (named == 1 && parameters.optional == 0 && (parameters.rest || trailing_comma))
}

impl<'a> Compiler<'a> {
    /// Gives an empty scope its parameters, in any of the forms that a method, a block or a lambda has them.
    pub fn declare_parameters(&mut self, scope: &mut Scope, node: Option<Node<'a>>) -> Prologue<'a> {
        let mut layout = Layout { scope, described: Vec::new(), prologue: Prologue::default() };
        let mut trailing_comma = false;
        if let Some(node) = node {
            if let Some(list) = node.as_parameters_node().or_else(|| node.as_block_parameters_node()?.parameters()) {
                trailing_comma = matches!(list.rest(), Some(Node::ImplicitRestNode { .. }));
                self.declare_positionals(&mut layout, &list);
                self.declare_keywords(&mut layout, &list);
                self.declare_block(&mut layout, &list);
            } else if let Some(numbered) = node.as_numbered_parameters_node() {
                for number in 1..=numbered.maximum() {
                    let name = Symbol::new(&format!("_{number}"));
                    layout.described.push((ParameterKind::Required, Some(name)));
                    layout.scope.add_unlisted(name);
                }
                layout.scope.parameters.required = numbered.maximum().into();
            } else if node.as_it_parameters_node().is_some() {
                layout.described.push((ParameterKind::Required, None));
                layout.scope.add_unlisted(it());
                layout.scope.parameters.required = 1;
            }
        }
        let Layout { scope, described, prologue } = layout;
        scope.parameters.described = described.into();
        scope.parameters.spreads = scope.kind == ChunkKind::Block && spreads(&scope.parameters, trailing_comma);
        scope.parameters.packs = self.request.source.builtin
            && matches!(*scope.parameters.described, [(_, Some(name))] if name == jrun_bytecode::sym!("packed"));
        prologue
    }

    fn optional_symbol(&mut self, name: Option<ConstantId<'a>>) -> Option<Symbol> {
        name.map(|name| self.symbol(name))
    }

    fn declare_required(&mut self, layout: &mut Layout<'_, 'a>, node: Node<'a>) {
        if let Some(parameter) = node.as_required_parameter_node() {
            layout.named(ParameterKind::Required, self.symbol(parameter.name()));
        } else {
            layout.described.push((ParameterKind::Required, None));
            layout.prologue.destructured.push((layout.scope.add_hidden(sym!("?")), node));
        }
    }

    fn declare_positionals(&mut self, layout: &mut Layout<'_, 'a>, list: &ParametersNode<'a>) {
        list.requireds().iter().for_each(|node| self.declare_required(layout, node));
        for parameter in list.optionals().iter().filter_map(|node| node.as_optional_parameter_node()) {
            let slot = layout.named(ParameterKind::Optional, self.symbol(parameter.name()));
            layout.prologue.defaults.push((slot, parameter.value()));
        }
        let rest = list.rest().and_then(|rest| rest.as_rest_parameter_node());
        if rest.is_some() || forwards_all(list) {
            layout.named_or(ParameterKind::Rest, self.optional_symbol(rest.and_then(|rest| rest.name())), sym!("*"));
            layout.scope.parameters.rest = true;
        }
        list.posts().iter().for_each(|node| self.declare_required(layout, node));
        let parameters = &mut layout.scope.parameters;
        parameters.required = list.requireds().len() as u16;
        parameters.optional = list.optionals().len() as u16;
        parameters.post = list.posts().len() as u16;
    }

    /// Required keywords come first, as reflection lists them.
    fn declare_keywords(&mut self, layout: &mut Layout<'_, 'a>, list: &ParametersNode<'a>) {
        let mut keywords = Vec::new();
        for parameter in list.keywords().iter().filter_map(|node| node.as_required_keyword_parameter_node()) {
            let name = self.symbol(parameter.name());
            layout.named(ParameterKind::RequiredKeyword, name);
            keywords.push(KeywordParameter { name, required: true });
        }
        for parameter in list.keywords().iter().filter_map(|node| node.as_optional_keyword_parameter_node()) {
            let name = self.symbol(parameter.name());
            let slot = layout.named(ParameterKind::Keyword, name);
            layout.prologue.defaults.push((slot, parameter.value()));
            keywords.push(KeywordParameter { name, required: false });
        }
        layout.scope.parameters.keywords = keywords.into();
        layout.scope.parameters.keyword_rest = match list.keyword_rest() {
            None => KeywordRest::None,
            Some(Node::NoKeywordsParameterNode { .. }) => {
                layout.described.push((ParameterKind::NoKeywords, None));
                KeywordRest::Forbid
            }
            Some(rest) => {
                let name = self.optional_symbol(rest.as_keyword_rest_parameter_node().and_then(|rest| rest.name()));
                layout.named_or(ParameterKind::KeywordRest, name, sym!("**"));
                KeywordRest::Collect
            }
        };
    }

    fn declare_block(&mut self, layout: &mut Layout<'_, 'a>, list: &ParametersNode<'a>) {
        let block = list.block();
        if block.is_none() && !forwards_all(list) {
            return;
        }
        let name = self.optional_symbol(block.and_then(|block| block.name()));
        let slot = layout.named_or(ParameterKind::Block, name, sym!("&"));
        match layout.scope.kind {
            ChunkKind::Method => layout.scope.block_parameter = Some(slot),
            _ => layout.scope.parameters.block = true,
        }
        if forwards_all(list) {
            // It holds nothing. It tells an eval that it may write `...`.
            layout.scope.add_hidden(sym!("..."));
        }
    }

    pub fn prologue(&mut self, prologue: Prologue<'a>) {
        if let Some(slot) = self.scope().block_parameter {
            self.code.copy(slot, UNDEFINED);
        }
        let end = prologue.defaults.last().map_or(0, |(slot, _)| slot.index() + 1);
        for (slot, default) in prologue.defaults {
            if self.primitive_arguments(&default, "undefined").is_some() {
                continue;
            }
            self.scope().unsettled = slot.index()..end;
            let given = self.code.label();
            self.code.branch(Condition::Given, slot, given);
            self.expression(&default, Target::Into(slot));
            self.code.bind(given);
        }
        self.scope().unsettled = 0..0;
        for (slot, pattern) in prologue.destructured {
            let place = self.place(&pattern);
            self.write_place(&place, slot.operand());
        }
    }
}

/// Whether the list ends in `...`.
fn forwards_all(list: &ParametersNode<'_>) -> bool {
    matches!(list.keyword_rest(), Some(Node::ForwardingParameterNode { .. }))
}
