//! `Dir.glob`: one walk of the tree, which keeps the set of places in the pattern that each path has reached.

use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use jrun_concurrency::blocking::retry_after_collection;
use jrun_objects::{FilePath, path};
use jrun_vm::prelude::*;

use super::pattern::{Syntax, expand_braces, matches_name, split_pattern};
use crate::file::{FNM_CASEFOLD, FNM_DOTMATCH, FNM_NOESCAPE, PathResult};

#[derive(PartialEq)]
enum Step<'a> {
    Name(Vec<u8>),
    Wildcard(&'a [u8]),
    /// `**/`
    Folders,
    /// The end of a pattern that ends with a slash.
    EndAtFolder,
    End,
}

impl Step<'_> {
    fn name(&self) -> Option<&[u8]> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }
}

struct Walk<'a> {
    steps: Vec<Step<'a>>,
    base: &'a std::path::Path,
    syntax: Syntax,
    found: &'a mut Vec<Vec<u8>>,
}

fn remove_escapes(mut part: &[u8], syntax: Syntax) -> Vec<u8> {
    let mut name = Vec::with_capacity(part.len());
    while let rest @ [_, ..] = part.strip_prefix(b"\\").unwrap_or(part) {
        let (character, rest) = rest.split_at(syntax.get_character_length(rest));
        name.extend_from_slice(character);
        part = rest;
    }
    name
}

fn compile(pattern: &[u8], syntax: Syntax) -> Vec<Step<'_>> {
    let (parts, mut steps, mut follows_wildcard) = (split_pattern(pattern, syntax), Vec::new(), false);
    for (index, &part) in parts.iter().enumerate() {
        let is_last = index + 1 == parts.len();
        let step = match part {
            b"" if is_last => Step::EndAtFolder,
            b"" if follows_wildcard => continue,
            b"**" if !is_last && steps.last() == Some(&Step::Folders) => continue,
            b"**" if !is_last => Step::Folders,
            _ if part.iter().any(|byte| b"*?[".contains(byte)) => Step::Wildcard(part),
            _ if syntax.has(FNM_NOESCAPE) => Step::Name(part.to_vec()),
            _ => Step::Name(remove_escapes(part, syntax)),
        };
        follows_wildcard |= !matches!(step, Step::Name(_));
        steps.push(step);
    }
    steps.push(Step::End);
    steps
}

impl Walk<'_> {
    fn locate(&self, path: &[u8]) -> PathBuf {
        self.base.join(path::from_bytes(path))
    }

    /// Goes on from `path`, which has reached the steps at `places`. `folder` is it with a slash, or empty at the start.
    fn visit(&mut self, path: &[u8], folder: &[u8], places: &[usize], has_listed: bool) -> io::Result<()> {
        let recursive: Vec<_> = places.iter().copied().filter(|&place| self.steps[place] == Step::Folders).collect();
        let mut places: Vec<_> =
            places.iter().map(|&place| place + usize::from(self.steps[place] == Step::Folders)).collect();
        places.sort_unstable();
        places.dedup();
        let reaches = |step: &Step<'_>| places.iter().any(|&place| self.steps[place] == *step);
        let (ends, ends_at_folder) = (reaches(&Step::End), reaches(&Step::EndAtFolder));
        if ends && !path.is_empty() && self.locate(path).symlink_metadata().is_ok() {
            self.found.push(path.to_vec());
        }
        if ends_at_folder
            && (!folder.is_empty() || self.base != std::path::Path::new("."))
            && self.locate(folder).is_dir()
        {
            self.found.push(if folder.is_empty() { b"/".to_vec() } else { folder.to_vec() });
        }
        if recursive.is_empty() && !places.iter().any(|&place| matches!(self.steps[place], Step::Wildcard(_))) {
            for place in places {
                // A run of plain names is one step, so only folders that exist deepen the recursion.
                let names = self.steps[place..].iter().map_while(Step::name).collect::<Vec<_>>();
                if !names.is_empty() {
                    let (joined, next) = (names.join(&b'/'), place + names.len());
                    self.enter(folder, &joined, &[next], has_listed)?;
                }
            }
            return Ok(());
        }
        let entries = match self.locate(folder).read_dir() {
            Ok(entries) => entries,
            // Skipping this directory would silently leave out names that exist.
            Err(error) if is_resource_exhausted(&error) => return Err(error),
            Err(_) => return Ok(()),
        };
        let mut entries: Vec<_> = entries
            .flatten()
            .map(|entry| (entry.file_name().into_vec(), entry.file_type().is_ok_and(|kind| kind.is_dir())))
            .collect();
        let shows_hidden = self.syntax.has(FNM_DOTMATCH);
        if !has_listed && (recursive.is_empty() || shows_hidden) {
            entries.push((b".".to_vec(), false));
        }
        entries.sort_unstable();
        for (name, is_folder) in entries {
            let matching = places.iter().filter(|&&place| match &self.steps[place] {
                Step::Name(wanted) => *wanted == name,
                Step::Wildcard(pattern) => matches_name(pattern, &name, self.syntax),
                _ => false,
            });
            let descends = is_folder && (shows_hidden || !name.starts_with(b"."));
            let next: Vec<_> =
                matching.map(|place| place + 1).chain(recursive.iter().copied().filter(|_| descends)).collect();
            // What the listing shows is known to exist, which saves asking the system about each match.
            if !next.is_empty() && next.iter().all(|&place| self.steps[place] == Step::End) {
                self.found.push([folder, &name].concat());
            } else if !next.is_empty() {
                self.enter(folder, &name, &next, true)?;
            }
        }
        Ok(())
    }

    fn enter(&mut self, folder: &[u8], name: &[u8], places: &[usize], has_listed: bool) -> io::Result<()> {
        let inner = [folder, name, b"/"].concat();
        self.visit(&inner[..inner.len() - 1], &inner, places, has_listed)
    }
}

fn is_resource_exhausted(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM))
}

fn find_matches(pattern: &[u8], base: &std::path::Path, syntax: Syntax) -> io::Result<Vec<Vec<u8>>> {
    let mut found = Vec::new();
    for choice in expand_braces(pattern, syntax).iter().filter(|choice| !choice.is_empty()) {
        Walk { steps: compile(choice, syntax), base, syntax, found: &mut found }.visit(b"", b"", &[0], false)?;
    }
    Ok(found)
}

fn find_all(vm: &mut Vm, patterns: RArray, flags: i32, base: Option<Value>, sort: Option<Value>) -> Result<RArray> {
    if let Some(sort) = sort.filter(|&sort| sort != Value::TRUE && sort != Value::FALSE) {
        let shown = vm.inspect_text(sort)?;
        return Err(vm.argument_error(format!("expected true or false as sort: {shown}")));
    }
    let base = base
        .and_then(Value::non_nil)
        .map(|base| vm.coerce::<FilePath>(base))
        .transpose()?
        .filter(|base| !base.0.is_empty());
    let (base, flags) = (base.map_or(".".into(), |base| base.as_path(vm).to_owned()), flags & !FNM_CASEFOLD);
    let names = RArray::new(vm);
    for pattern in patterns.iter() {
        if pattern
            .as_string()
            .is_some_and(|pattern| pattern.encoding().is_ascii_compatible() && pattern.bytes(vm).contains(&0))
        {
            return Err(vm.argument_error("nul-separated glob pattern is deprecated"));
        }
        let pattern: FilePath = vm.coerce(pattern)?;
        let encoding = match pattern.0.encoding() {
            Encoding::US_ASCII => jrun_text::encoding::default_external(vm),
            encoding => encoding,
        };
        let syntax = Syntax { flags, encoding };
        let found = retry_after_collection(vm, |vm| Ok(find_matches(pattern.bytes(vm), &base, syntax)))?;
        let found = found.at_path(vm, "glob_opendir", pattern)?;
        found.iter().for_each(|name| names.push(vm, crate::file::names::like(vm, pattern, name)));
    }
    Ok(names)
}

#[method(Dir, "glob", singleton)]
fn glob(
    vm: &mut Vm,
    patterns: Value,
    flags: Option<Value>,
    keywords: Keywords,
    block: Option<Block>,
) -> Result<Option<RArray>> {
    let [named_flags, base, sort] = keywords.take(vm, [sym!("flags"), sym!("base"), sym!("sort")])?;
    let flags = named_flags.or(flags).map_or(Ok(0), |flags| vm.coerce(flags))?;
    let patterns = vm.destructure(patterns)?;
    let names = find_all(vm, patterns, flags, base, sort)?;
    let Some(block) = block else { return Ok(Some(names)) };
    names.iter().try_for_each(|name| vm.call_block(block, &[name]).map(drop)).map(|()| None)
}

#[method(Dir, "[]", singleton)]
fn glob_all(vm: &mut Vm, patterns: &[Value], keywords: Keywords) -> Result<RArray> {
    let [base, sort] = keywords.take(vm, [sym!("base"), sym!("sort")])?;
    let patterns = if let [only] = patterns { vm.destructure(*only)? } else { RArray::from_slice(vm, patterns) };
    find_all(vm, patterns, 0, base, sort)
}
