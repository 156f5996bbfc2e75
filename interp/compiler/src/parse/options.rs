//! Prism's options, in the serialized form that its `docs/serialization.md` defines.

use jrun_bytecode::{Chunk, ChunkKind, CompileRequest, sym};

/// The grammar to parse with. The values are those of `pm_options_version_t`.
#[derive(Clone, Copy, Default)]
pub enum SyntaxVersion {
    #[default]
    Latest = 0,
    Ruby3_3 = 1,
    Ruby3_4 = 2,
    Ruby4_0 = 3,
    Ruby4_1 = 4,
}

/// A scope that encloses the text.
#[derive(Default)]
pub struct EnclosingScope {
    pub local_names: Vec<Vec<u8>>,
    /// Which of `*`, `**`, `&` and `...` may be forwarded, from bit 0 upwards.
    pub forwarding_flags: u8,
}

/// The fields have the names of Prism's options.
#[derive(Default)]
pub struct ParseOptions {
    pub filepath: Vec<u8>,
    pub line: i32,
    pub encoding: Vec<u8>,
    pub frozen_string_literal: Option<bool>,
    /// The switches `-a`, `-e`, `-l`, `-n`, `-p` and `-x`, from bit 0 upwards.
    pub command_line: u8,
    pub version: SyntaxVersion,
    pub encoding_locked: bool,
    pub main_script: bool,
    pub partial_script: bool,
    pub scopes: Vec<EnclosingScope>,
}

fn pack_flags<const N: usize>(flags: [bool; N]) -> u8 {
    flags.into_iter().enumerate().map(|(index, is_set)| u8::from(is_set) << index).sum()
}

/// Returns the anonymous parameters of `method` that an eval may forward.
fn get_forwarding_flags(method: &Chunk) -> u8 {
    let has_local = |name| method.locals.iter().any(|local| local.name == name);
    if has_local(sym!("...")) {
        return pack_flags([false, false, false, true]);
    }
    pack_flags([sym!("*"), sym!("**"), sym!("&")].map(has_local))
}

/// Returns whether the `#!` line of `text` names jrun. Prism would skip to a later line that names `ruby`.
fn has_jrun_shebang(text: &[u8]) -> bool {
    let line = text.strip_prefix(b"#!").and_then(|rest| rest.split(|&byte| byte == b'\n').next());
    line.is_some_and(|line| line.windows(b"jrun".len()).any(|window| window == b"jrun"))
}

impl ParseOptions {
    pub(crate) fn for_request(request: &CompileRequest<'_>) -> Self {
        let switches = request.switches;
        let starts_at_first_line = has_jrun_shebang(request.text);
        let mut scopes = Vec::new();
        if let Some(outermost) = request.enclosing.last() {
            // The enclosing frames are one scope to Prism, since the compiler finds their variables by name.
            let locals = request.enclosing.iter().flat_map(|chunk| chunk.nameable_locals());
            let local_names = locals.map(|(name, _)| name.bytes().to_vec()).collect();
            scopes.push(EnclosingScope { local_names, forwarding_flags: get_forwarding_flags(outermost) });
            scopes.extend((request.kind == ChunkKind::Eval).then(EnclosingScope::default));
        }
        Self {
            filepath: request.source.path.to_vec(),
            line: request.first_line,
            encoding: request.encoding.name().as_bytes().to_vec(),
            frozen_string_literal: request.frozen_string_literals,
            command_line: pack_flags([
                switches.split_fields,
                switches.inline_script,
                switches.chomp_lines,
                switches.loop_over_lines,
                switches.print_each_line,
                switches.skip_to_shebang && !starts_at_first_line,
            ]),
            version: SyntaxVersion::Ruby4_0,
            main_script: request.kind == ChunkKind::Main && !switches.inline_script && !starts_at_first_line,
            scopes,
            ..Self::default()
        }
    }

    pub(super) fn serialize(&self) -> Vec<u8> {
        fn write_length(output: &mut Vec<u8>, length: usize) {
            output.extend((length as u32).to_ne_bytes());
        }
        fn write_bytes(output: &mut Vec<u8>, bytes: &[u8]) {
            write_length(output, bytes.len());
            output.extend(bytes);
        }
        let mut output = Vec::new();
        write_bytes(&mut output, &self.filepath);
        output.extend(self.line.to_ne_bytes());
        write_bytes(&mut output, &self.encoding);
        let frozen_string_literal: i8 =
            self.frozen_string_literal.map_or(0, |is_frozen| if is_frozen { 1 } else { -1 });
        output.extend([frozen_string_literal.cast_unsigned(), self.command_line, self.version as u8]);
        // The last flag is `freeze`, which only concerns Prism's own extension.
        output.extend([self.encoding_locked, self.main_script, self.partial_script, false].map(u8::from));
        write_length(&mut output, self.scopes.len());
        for scope in &self.scopes {
            write_length(&mut output, scope.local_names.len());
            output.push(scope.forwarding_flags);
            scope.local_names.iter().for_each(|name| write_bytes(&mut output, name));
        }
        output
    }
}
