//! The warning about a block that is passed to a method which cannot use it.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use jrun_bytecode::{BlockArgument, CallKind, Chunk, ChunkKind, Instruction, Symbol, sym};

use super::{CallSite, Resolution};
use crate::module::{Body, Module};
use crate::{Gc, Heap, Method, Result, Trace, Tracer, Value, Verbosity, Vm};

/// Calls with the same signature share one warning, as those that share a call cache do under CRuby.
#[derive(PartialEq, Eq, Hash)]
struct CallSignature {
    operand_count: usize,
    is_explicit: bool,
    has_literal_block: bool,
}

#[derive(Default)]
struct UnusedBlockState {
    /// The reported calls by the address of the callee's chunk, which is retained so that the address is not reused.
    reported: HashMap<usize, (Rc<Chunk>, HashSet<CallSignature>)>,
    /// The names of which some method is known to use its block.
    block_method_names: HashSet<Symbol>,
}

impl Trace for UnusedBlockState {
    fn trace(&self, _: &mut Tracer<'_>) {}
}

/// Returns whether `chunk`, or a block in it, declares the method's block, yields to it or passes it to `super`.
fn uses_block(chunk: &Chunk) -> bool {
    let is_use = |instruction: &Instruction| match instruction {
        Instruction::Call(call) => {
            matches!(call.kind, CallKind::Yield { .. }) || matches!(call.block, BlockArgument::Inherited { .. })
        }
        // `defined?(yield)` counts as a use, but `block_given?`, which is an ordinary call, does not.
        Instruction::BlockGiven { .. } => true,
        _ => false,
    };
    chunk.block_parameter.is_some()
        || chunk.code.iter().any(is_use)
        || chunk.children.iter().any(|child| child.kind == ChunkKind::Block && uses_block(child))
}

/// Returns whether a method of any module has this name and uses its block. The caller may then be polymorphic.
fn is_block_method_name(heap: &Heap, name: Symbol) -> bool {
    let state = heap.state::<UnusedBlockState>();
    if state.get(heap).block_method_names.contains(&name) {
        return true;
    }
    let is_block_method =
        |method: Gc<Method>| matches!(method.body(heap), Body::Ruby(function) if uses_block(&function.chunk));
    let is_found =
        heap.all::<Module>().into_iter().any(|module| module.own_method(heap, name).is_some_and(is_block_method));
    if is_found {
        state.get_mut(heap).block_method_names.insert(name);
    }
    is_found
}

impl Vm {
    /// Warns if the method that `site` calls on `receiver` ignores the block that `site` passes.
    #[inline]
    pub fn check_block_use(&mut self, site: CallSite<'_>, receiver: Value) -> Result<()> {
        if self.verbosity.get() == Verbosity::Verbose || self.is_strict_about_unused_blocks.get() {
            self.warn_of_unused_block(site, receiver)
        } else {
            Ok(())
        }
    }

    #[cold]
    fn warn_of_unused_block(&mut self, site: CallSite<'_>, receiver: Value) -> Result<()> {
        let call = site.call;
        if site.function.is_builtin() || matches!(call.kind, CallKind::Super { .. }) {
            return Ok(());
        }
        let resolution = self.resolve(site.function, site.pc, call.kind, self.class_of(receiver), call.name);
        let Resolution::Found(method) = resolution else { return Ok(()) };
        let Body::Ruby(function) = method.loaded_body() else { return Ok(()) };
        let (chunk, name) = (&function.chunk, method.original_name);
        if function.is_builtin() || name == sym!("initialize") || uses_block(chunk) {
            return Ok(());
        }
        let signature = CallSignature {
            operand_count: call.operands.len(),
            is_explicit: call.kind == CallKind::Explicit,
            has_literal_block: matches!(call.block, BlockArgument::Literal(_)),
        };
        let state = self.state::<UnusedBlockState>();
        let address = Rc::as_ptr(chunk).addr();
        let is_reported = state.get(self).reported.get(&address).is_some_and(|entry| entry.1.contains(&signature));
        if is_reported || (!self.is_strict_about_unused_blocks.get() && is_block_method_name(self, name)) {
            return Ok(());
        }
        state
            .get_mut(self)
            .reported
            .entry(address)
            .or_insert_with(|| (chunk.clone(), HashSet::default()))
            .1
            .insert(signature);
        let qualifier = match method.home.attached_object().and_then(Value::as_module) {
            Some(module) => module.permanent_name().map(|owner| format!("{owner}.")),
            None => method.home.permanent_name().map(|owner| format!("{owner}#")),
        };
        let prefix = format!("the block passed to '{}{name}' defined at ", qualifier.unwrap_or_default());
        let suffix = format!(":{} may be ignored", chunk.first_line);
        self.warn([prefix.as_bytes(), &chunk.source.path, suffix.as_bytes()].concat())
    }
}
