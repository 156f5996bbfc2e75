//! The constructs that have a chunk of their own, and those that rename or remove methods.

use jrun_bytecode::{BlockArgument, CallKind, ChildIndex, ChunkKind, Operand, Operation, ParameterKind, Symbol, sym};
use ruby_prism::{
    AliasGlobalVariableNode, AliasMethodNode, BlockNode, ClassNode, ConstantList, DefNode, ForNode, LambdaNode,
    Location, ModuleNode, Node, PostExecutionNode, SingletonClassNode, UndefNode,
};

use super::Compiler;
use super::arguments::Arguments;
use super::operands::{AsOperand, NIL, TRUE, Target, UNDEFINED};
use super::places::Place;
use super::scopes::Scope;

impl<'a> Compiler<'a> {
    fn body(
        &mut self,
        mut scope: Scope,
        location: &Location<'a>,
        parameters: Option<Node<'a>>,
        locals: &ConstantList<'a>,
        body: Option<Node<'a>>,
    ) -> ChildIndex {
        let prologue = self.declare_parameters(&mut scope, parameters);
        self.declare_locals(&mut scope, locals);
        self.child(scope, location, |this| {
            this.prologue(prologue);
            let is_in_iteration = this.scope().iterated_body_offset.is_some();
            match this.scope().kind {
                ChunkKind::Block => this.block_body(body),
                _ if is_in_iteration => {
                    let value = body.map_or(NIL, |body| this.operand(&body));
                    let result = this.new_array([value]);
                    this.deliver(result, Target::Return);
                }
                _ => this.optional(body, Target::Return),
            }
        })
    }

    /// Compiles the body of a class or a module, and runs it with the operation that `create_operation` returns.
    fn emit_module_body(
        &mut self,
        mut scope: Scope,
        location: &Location<'a>,
        (locals, body): (ConstantList<'a>, Option<Node<'a>>),
        create_operation: impl FnOnce(ChildIndex) -> (Operation, Vec<Operand>),
        target: Target,
    ) {
        let offset = self.is_in_iteration().then(|| location.start_offset());
        scope.iterated_body_offset = offset;
        let (operation, operands) = create_operation(self.body(scope, location, None, &locals, body));
        match offset {
            Some(offset) => {
                let result = self.performed(operation, operands);
                self.resume_after_body(offset, result, target);
            }
            None => self.perform(operation, operands, target),
        }
    }

    pub fn block(&mut self, block: &BlockNode<'a>) -> ChildIndex {
        let scope = self.block_scope();
        self.body(scope, &block.location(), block.parameters(), &block.locals(), block.body())
    }

    pub fn lambda(&mut self, lambda: &LambdaNode<'a>, target: Target) {
        self.hint_proc(sym!("->"));
        let scope = self.block_scope();
        // Its first line is that of its opening brace, which may follow several lines of parameters.
        let location = lambda.opening_loc().join(&lambda.closing_loc()).unwrap_or_else(|| lambda.location());
        let body = self.body(scope, &location, lambda.parameters(), &lambda.locals(), lambda.body());
        self.perform(Operation::NewLambda(body), [], target);
    }

    /// `for` calls `each` with a block that has a parameter for each of the loop's targets, and assigns them.
    pub fn for_loop(&mut self, node: &ForNode<'a>, target: Target) {
        let collection = self.register(&node.collection());
        let mut scope = self.block_scope();
        scope.transparent = true;
        let parameters = &mut scope.parameters;
        match node.index().as_multi_target_node() {
            Some(targets) => {
                parameters.required = targets.lefts().len() as u16;
                parameters.rest = targets.rest().is_some();
                parameters.post = targets.rights().len() as u16;
                parameters.spreads = true;
            }
            None => parameters.required = 1,
        }
        let rest_index = parameters.rest.then_some(parameters.required as usize);
        let kind = |index| if Some(index) == rest_index { ParameterKind::Rest } else { ParameterKind::Required };
        parameters.described = (0..parameters.slots()).map(|index| (kind(index), None)).collect();
        let slots: Vec<_> = (0..parameters.slots()).map(|_| scope.add_hidden(sym!("?")).operand()).collect();

        let body = self.child(scope, &node.location(), |this| {
            this.nested(|this| match this.place(&node.index()) {
                Place::Multiple(places) => places.iter().zip(slots).for_each(|(to, slot)| this.write_place(to, slot)),
                place => this.write_place(&place, slots[0]),
            });
            this.block_body(node.statements().map(|body| body.as_node()));
        });
        let arguments = Arguments { block: BlockArgument::Literal(body), ..Arguments::plain([]) };
        self.invoke(CallKind::Explicit, collection, sym!("each"), arguments, target);
    }

    pub fn end_block(&mut self, node: &PostExecutionNode<'a>, target: Target) {
        self.once(&node.as_node(), Target::Discard, |this, registered| {
            this.hint_proc(sym!("END"));
            let mut scope = this.block_scope();
            scope.transparent = true;
            let statements = node.statements().map(|body| body.as_node());
            let body = this.child(scope, &node.location(), |this| this.block_body(statements));
            this.perform(Operation::AtExit(body), [], Target::Discard);
            this.deliver(TRUE, registered);
        });
        self.deliver(NIL, target);
    }

    pub fn method(&mut self, node: &DefNode<'a>, target: Target) {
        let object = node.receiver().map(|object| self.operand(&object));
        let name = self.symbol(node.name());
        let parameters = node.parameters().map(|list| list.as_node());
        let scope = Scope::new(ChunkKind::Method, name, 0);
        // The expression of an endless `def` is no statement, and so has no line event.
        let statements = node.equal_loc().and_then(|_| node.body()?.as_statements_node());
        let expression = statements.and_then(|statements| statements.body().first()).or_else(|| node.body());
        let body = self.body(scope, &node.location(), parameters, &node.locals(), expression);
        self.perform(Operation::DefineMethod { name, body }, object.as_slice(), target);
    }

    /// The scope that is written before the name of a class or a module.
    fn written_scope(&mut self, path: &Node<'a>) -> Operand {
        path.as_constant_path_node().map_or(UNDEFINED, |path| self.constant_scope(path.parent()).operand())
    }

    pub fn class(&mut self, node: &ClassNode<'a>, target: Target) {
        let outer = self.written_scope(&node.constant_path());
        let superclass = node.superclass().map_or(UNDEFINED, |superclass| self.operand(&superclass));
        let name = self.symbol(node.name());
        let scope = Scope::new(ChunkKind::ClassBody, name.affixed("<class:", ">"), 0);
        let create_operation = |body| (Operation::OpenClass { name, body }, vec![outer, superclass]);
        self.emit_module_body(scope, &node.location(), (node.locals(), node.body()), create_operation, target);
    }

    pub fn module(&mut self, node: &ModuleNode<'a>, target: Target) {
        let outer = self.written_scope(&node.constant_path());
        let name = self.symbol(node.name());
        let scope = Scope::new(ChunkKind::ClassBody, name.affixed("<module:", ">"), 0);
        let create_operation = |body| (Operation::OpenModule { name, body }, vec![outer]);
        self.emit_module_body(scope, &node.location(), (node.locals(), node.body()), create_operation, target);
    }

    pub fn singleton_class(&mut self, node: &SingletonClassNode<'a>, target: Target) {
        let object = self.operand(&node.expression());
        let scope = Scope::new(ChunkKind::SingletonClassBody, sym!("singleton class"), 0);
        let create_operation = |body| (Operation::OpenSingletonClass { body }, vec![object]);
        self.emit_module_body(scope, &node.location(), (node.locals(), node.body()), create_operation, target);
    }

    pub fn alias_method(&mut self, node: &AliasMethodNode<'a>, target: Target) {
        let names = self.operands(&[node.new_name(), node.old_name()]);
        self.perform(Operation::AliasMethod, names, Target::Discard);
        self.deliver(NIL, target);
    }

    pub fn alias_global(&mut self, node: &AliasGlobalVariableNode<'a>, target: Target) {
        let name = |variable: Node<'a>| Symbol::from_bytes(variable.location().as_slice(), self.encoding);
        let operation = Operation::AliasGlobal { new: name(node.new_name()), old: name(node.old_name()) };
        self.perform(operation, [], Target::Discard);
        self.deliver(NIL, target);
    }

    pub fn undefine(&mut self, node: &UndefNode<'a>, target: Target) {
        for name in &node.names() {
            let name = self.operand(&name);
            self.perform(Operation::UndefineMethod, [name], Target::Discard);
        }
        self.deliver(NIL, target);
    }
}
