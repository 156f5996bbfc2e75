//! `--explain-boxing`: what capture analysis has recorded in a program's chunks, in terms of its source.

use jrun_vm::Boxing;
use jrun_vm::bytecode::{Capture, Chunk, ChunkKind, Hint, Local};
use serde_json::{Value, json};

use crate::command_line::Format;

struct Scope<'a> {
    chunk: &'a Chunk,
    boxing: Boxing,
}

/// The report on `program` and every chunk in it.
pub fn explain(program: &Chunk, boxing: Boxing, format: Format) -> String {
    let (mut scopes, mut waiting) = (Vec::new(), vec![program]);
    while let Some(chunk) = waiting.pop() {
        scopes.push(Scope { chunk, boxing });
        let mut children: Vec<&Chunk> = chunk.children.iter().map(|child| &**child).collect();
        children.sort_by_key(|child| child.first_line);
        waiting.extend(children.into_iter().rev());
    }
    scopes.retain(|scope| scope.locals().next().is_some());
    match format {
        Format::Text if scopes.is_empty() => "The program has no local variables.".to_owned(),
        Format::Text => scopes.iter().map(Scope::text).collect::<Vec<_>>().join("\n\n"),
        Format::Json => {
            let scopes: Vec<_> = scopes.iter().map(Scope::json).collect();
            json!({ "file": String::from_utf8_lossy(&program.source.path), "scopes": scopes }).to_string()
        }
    }
}

fn name_of(local: &Local) -> String {
    local.name.text().trim_matches(['<', '>']).to_owned()
}

fn describe(hint: Hint) -> String {
    format!("`{}` at line {}", hint.cause, hint.line)
}

impl Scope<'_> {
    fn name(&self) -> String {
        let prefix = if self.chunk.kind == ChunkKind::Block { "block in " } else { "" };
        format!("{prefix}{}", self.chunk.label)
    }

    fn locals(&self) -> impl Iterator<Item = &Local> {
        self.chunk.locals.iter().filter(|local| local.name.bytes() != b"?")
    }

    fn is_boxed(&self) -> bool {
        self.boxing == Boxing::All || self.chunk.boxing_hint.is_some()
    }

    fn home(&self, local: &Local) -> &'static str {
        match local.capture {
            _ if self.is_boxed() => "boxed scope",
            Capture::Uncaptured => "register",
            _ if self.chunk.proc_hint.is_some() => "heap record",
            _ => "stack record",
        }
    }

    fn reason(&self, local: &Local) -> String {
        let block_parameter = self.chunk.block_parameter.and_then(|slot| self.chunk.local(slot));
        let use_ = match local.capture {
            Capture::Uncaptured => return "not captured".to_owned(),
            _ if block_parameter.is_some_and(|parameter| std::ptr::eq(parameter, local)) => "used",
            Capture::Read => "read",
            Capture::Written => "written",
        };
        let place = if local.capture_line == local.block_line {
            String::new()
        } else {
            format!(", on line {}", local.capture_line)
        };
        format!("captured and {use_} by the block at line {}{place}", local.block_line)
    }

    fn text(&self) -> String {
        let is_captured = self.locals().any(|local| local.capture != Capture::Uncaptured);
        let remark = match (self.chunk.boxing_hint, self.chunk.proc_hint) {
            (Some(hint), _) => format!(": all boxed: {}", describe(hint)),
            _ if self.is_boxed() => ": all boxed: `--boxing=all`".to_owned(),
            (_, Some(hint)) if is_captured => format!(": {} makes a Proc", describe(hint)),
            _ => String::new(),
        };
        let rows: Vec<_> = self.locals().map(|local| (name_of(local), self.home(local), self.reason(local))).collect();
        let names = rows.iter().map(|row| row.0.chars().count()).max().unwrap_or(0);
        let homes = rows.iter().map(|row| row.1.len()).max().unwrap_or(0);
        let pad = |text: &str, width: usize| format!("{text}{}", " ".repeat(width - text.chars().count()));
        let rows =
            rows.iter().map(|(name, home, reason)| format!("\n  {}  {}  {reason}", pad(name, names), pad(home, homes)));
        format!("{} (line {}){remark}{}", self.name(), self.chunk.first_line, rows.collect::<String>())
    }

    fn json(&self) -> Value {
        let hint = |hint: Hint| json!({ "cause": hint.cause.text(), "line": hint.line });
        let by_option = || self.is_boxed().then(|| json!({ "cause": "--boxing=all", "line": null }));
        let locals = self.locals().map(|local| {
            let if_captured = |line| (local.capture != Capture::Uncaptured).then_some(line);
            json!({
                "name": name_of(local),
                "capture": match local.capture {
                    Capture::Uncaptured => "none",
                    Capture::Read => "read",
                    Capture::Written => "written",
                },
                "block_line": if_captured(local.block_line),
                "use_line": if_captured(local.capture_line),
                "home": self.home(local),
            })
        });
        json!({
            "name": self.name(),
            "line": self.chunk.first_line,
            "boxed_by": self.chunk.boxing_hint.map(hint).or_else(by_option),
            "proc_made_by": self.chunk.proc_hint.map(hint),
            "locals": locals.collect::<Vec<_>>(),
        })
    }
}
