//! Running Cranelift, and reading from its output where the frame's areas and the return addresses are.

use std::sync::OnceLock;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::Signature;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{CompiledCode, Context};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use jrun_vm::Dump;

use super::{FIRST_SCOPE_MARK, Lowering, Target, signature};
use crate::ir::{Graph, ScopeId};
use crate::unit::{LocationId, Lowered};

pub fn host_isa(is_checked: bool) -> OwnedTargetIsa {
    static ISAS: [OnceLock<OwnedTargetIsa>; 2] = [const { OnceLock::new() }; 2];
    let create = || {
        let mut flags = settings::builder();
        let verifier = if is_checked { "true" } else { "false" };
        let choices = [
            ("opt_level", "none"),
            ("preserve_frame_pointers", "true"),
            ("enable_verifier", verifier),
            ("unwind_info", "false"),
        ];
        choices.into_iter().try_for_each(|(name, value)| flags.set(name, value)).ok()?;
        let mut isa = cranelift_codegen::isa::lookup(target_lexicon::Triple::host()).ok()?;
        cranelift_native::infer_native_flags(&mut isa).ok()?;
        isa.finish(settings::Flags::new(flags)).ok()
    };
    ISAS[usize::from(is_checked)]
        .get_or_init(|| create().expect("Cranelift supports every host that jrun builds for"))
        .clone()
}

pub struct Backend {
    pub(super) target: Target,
    pub(super) isa: OwnedTargetIsa,
    context: Context,
    has_made_stubs: bool,
}

impl Backend {
    pub fn new(target: Target) -> Self {
        Self { target, isa: host_isa(target.is_checked), context: Context::new(), has_made_stubs: false }
    }

    pub fn is_checked(&self) -> bool {
        self.target.is_checked
    }

    /// Compiles the function that `fill` writes.
    pub(super) fn assemble<T>(
        &mut self,
        signature: Signature,
        dump: Dump,
        fill: impl FnOnce(&mut FunctionBuilder<'_>) -> T,
    ) -> Result<(T, &CompiledCode), String> {
        self.context.clear();
        self.context.func.signature = signature;
        let mut scratch = FunctionBuilderContext::new();
        let mut builder = FunctionBuilder::new(&mut self.context.func, &mut scratch);
        let filled = fill(&mut builder);
        crate::fault::checkpoint("lowering");
        builder.seal_all_blocks();
        builder.finalize(self.isa.frontend_config());
        if dump.clif {
            eprintln!("{}", self.context.func);
        }
        self.context.set_disasm(dump.assembly);
        let code = self
            .context
            .compile(&*self.isa, &mut ControlPlane::default())
            .map_err(|error| format!("{:?}", error.inner))?;
        code.vcode.iter().for_each(|assembly| eprintln!("{assembly}"));
        if code.buffer.relocs().is_empty() {
            Ok((filled, code))
        } else {
            Err("the processor lacks an instruction".to_owned())
        }
    }

    pub fn compile(&mut self, graph: &Graph, dump: Dump) -> Result<Lowered, String> {
        let stubs = if self.has_made_stubs { None } else { Some(self.stubs()?) };
        let (target, convention) = (self.target, self.isa.default_call_conv());
        let lower = |builder: &mut FunctionBuilder<'_>| Lowering::new(builder, graph, target, convention).run();
        let ((frames, scopes, slots), code) = self.assemble(signature(convention, &[I64; 6], &[I64]), dump, lower)?;
        LocationId::try_from(frames.locations.len()).map_err(|_| "too many locations")?;
        let (sites, locations) = (frames.sites, frames.locations.into_iter().collect());
        let layout = code.buffer.frame_layout().ok_or("no frame layout")?;
        let areas = slots.map(|slot| layout.stackslots[slot].offset as isize - layout.frame_to_fp_offset as isize);
        let sources = code.buffer.get_srclocs_sorted();
        let site_of = |end: u32| {
            sources
                .get(sources.partition_point(|source| source.end < end))
                .filter(|source| source.start < end && source.loc.as_abs().bits() < FIRST_SCOPE_MARK)
        };
        let returns = code
            .buffer
            .call_sites()
            .filter_map(|call| Some((call.ret_addr as usize, site_of(call.ret_addr)?.loc.as_abs().bits() as usize)))
            .collect();
        let marked = sources.iter().filter(|source| !source.loc.as_abs().is_default());
        let scope_starts = marked
            .filter_map(|source| {
                Some((source.start, ScopeId(source.loc.as_abs().bits().checked_sub(FIRST_SCOPE_MARK)?)))
            })
            .collect();
        let lowered = Lowered {
            scope_starts,
            bytes: code.code_buffer().to_vec(),
            sites,
            locations,
            returns,
            scopes,
            areas,
            stubs,
        };
        self.has_made_stubs = true;
        Ok(lowered)
    }
}
