//! A pattern with its options, and the matchers that it is compiled to: one for each encoding of subject, on first use.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;
use jrun_vm::Verbosity;
use jrun_vm::prelude::*;

use super::engine::{Matcher, Warning};
use super::source::Unescaped;
use super::{options, show};
use crate::encoding::result_encoding;

pub(super) const NON_ASCII_WITH_NO_ENCODING: &str =
    "/.../n has a non escaped non ASCII character in non ASCII-8BIT script";

/// A name that one or more groups have.
#[derive(Clone)]
pub struct Name {
    pub text: Box<[u8]>,
    pub groups: Vec<usize>,
}

pub struct Program {
    pub source: Box<[u8]>,
    pub encoding: Encoding,
    pub options: u32,
    unescaped: Unescaped,
    matchers: Matchers,
    names: OnceCell<Vec<Name>>,
}

/// A list that only grows, so that its entries can be borrowed. It seldom has more than two.
#[derive(Default)]
struct Matchers(OnceCell<Box<(Encoding, Matcher, Matchers)>>);

/// The programs that were made lately, so that a Regexp which is built in a loop is compiled once.
#[derive(Default)]
struct Recent(RefCell<HashMap<Key, Rc<Program>>>);

/// A source, its encoding and its options.
type Key = (Box<[u8]>, Encoding, u32);

trace_fields!(Recent);

/// The message of an error in `source`, for display in the encoding `target`.
#[cold]
pub(super) fn describe_error(
    problem: &[u8],
    source: &[u8],
    encoding: Encoding,
    flags: u32,
    target: Encoding,
) -> Vec<u8> {
    [problem, b": ", &show::literal(source, encoding, flags & options::PATTERN, target)].concat()
}

#[cold]
fn syntax_error(heap: &Heap, problem: &[u8], source: &[u8], encoding: Encoding, flags: u32) -> Error {
    let message = describe_error(problem, source, encoding, flags, result_encoding(heap));
    let encoding = if encoding.is_ascii_compatible() { encoding } else { Encoding::US_ASCII };
    heap.error_with(heap.classes().regexp_error, RString::new(heap, &message, encoding).value())
}

impl Program {
    /// Settles the encoding. Errors in the structure of the pattern show only when it is compiled.
    pub fn new(heap: &Heap, source: &[u8], encoding: Encoding, flags: u32) -> Result<Self> {
        Self::analyse(source, encoding, flags)
            .map_err(|problem| syntax_error(heap, problem.as_bytes(), source, encoding, flags))
    }

    pub(super) fn analyse(source: &[u8], mut encoding: Encoding, mut flags: u32) -> Result<Self, &'static str> {
        if flags & options::NO_ENCODING != 0 && encoding != Encoding::BINARY {
            if !source.is_ascii() {
                return Err(NON_ASCII_WITH_NO_ENCODING);
            }
            encoding = Encoding::BINARY;
        }
        if encoding.is_dummy() {
            return Err("can't make regexp with dummy encoding");
        }
        let unescaped = Unescaped::new(source, encoding, flags)?;
        let by_property = (unescaped.has_property && encoding != Encoding::US_ASCII).then_some(encoding);
        match unescaped.encoding.or(by_property) {
            Some(needed) if needed != encoding && flags & (options::FIXED_ENCODING | options::NO_ENCODING) != 0 => {
                return Err("incompatible character encoding");
            }
            Some(needed) => (encoding, flags) = (needed, flags | options::FIXED_ENCODING),
            None if flags & options::FIXED_ENCODING == 0 => encoding = Encoding::US_ASCII,
            None => {}
        }
        Ok(Self {
            source: source.into(),
            encoding,
            options: flags,
            unescaped,
            matchers: Matchers::default(),
            names: OnceCell::new(),
        })
    }

    /// A program that is known to compile.
    pub fn checked(heap: &Heap, source: &[u8], encoding: Encoding, flags: u32) -> Result<Rc<Self>> {
        const MOST_RECENT: usize = 512;
        let state = heap.state::<Recent>().get(heap);
        let (recent, key) = (&mut *state.0.borrow_mut(), (source.into(), encoding, flags));
        if let Some(known) = recent.get(&key) {
            return Ok(known.clone());
        }
        let program = Rc::new(Self::new(heap, source, encoding, flags)?);
        program.matcher(heap, program.encoding)?;
        if recent.len() == MOST_RECENT {
            recent.clear();
        }
        recent.insert(key, program.clone());
        Ok(program)
    }

    /// Like [`Self::checked`], and shows the warnings about `source`.
    pub fn compile_and_warn(vm: &mut Vm, source: RString, flags: u32) -> Result<Rc<Self>> {
        let is_verbose = vm.verbosity.get() == Verbosity::Verbose;
        let result = Self::checked(vm, source.bytes(vm), source.encoding(), flags);
        let messages = match &result {
            Ok(program) => program.describe_warnings(program.matcher(vm, program.encoding)?.warnings(), is_verbose),
            Err(_) => Self::analyse(source.bytes(vm), source.encoding(), flags).map_or_default(|program| {
                let encoding = program.matcher_encoding(program.encoding);
                program.describe_warnings(
                    &Matcher::collect_warnings(program.pattern(), program.options, encoding),
                    is_verbose,
                )
            }),
        };
        for message in messages {
            vm.warn(message)?;
        }
        result
    }

    /// The messages of `warnings`, without those that need `is_verbose` unless that is set.
    pub(super) fn describe_warnings(&self, warnings: &[Warning], is_verbose: bool) -> Vec<Vec<u8>> {
        let shown = warnings.iter().filter(|warning| is_verbose || !warning.is_verbose);
        shown.map(|warning| show::append_pattern(&warning.message, self.pattern(), self.encoding)).collect()
    }

    /// The source without the escapes of characters outside ASCII.
    pub(super) fn pattern(&self) -> &[u8] {
        &self.unescaped.pattern
    }

    /// The encoding for which the matcher of subjects in `encoding` is compiled.
    pub(super) fn matcher_encoding(&self, encoding: Encoding) -> Encoding {
        if self.unescaped.has_property && encoding == Encoding::US_ASCII { Encoding::UTF_8 } else { encoding }
    }

    #[inline]
    pub fn is_fixed(&self) -> bool {
        self.options & options::FIXED_ENCODING != 0
    }

    #[inline]
    pub fn matcher(&self, heap: &Heap, encoding: Encoding) -> Result<&Matcher> {
        let mut list = &self.matchers;
        while let Some((known, matcher, rest)) = list.0.get().map(Box::as_ref) {
            if *known == encoding {
                return Ok(matcher);
            }
            list = rest;
        }
        self.compile(heap, encoding, list)
    }

    #[cold]
    fn compile<'a>(&self, heap: &Heap, encoding: Encoding, end: &'a Matchers) -> Result<&'a Matcher> {
        let matcher = if self.unescaped.has_raw_bytes && encoding != self.encoding {
            let unescaped = Unescaped::new(&self.source, encoding, self.options)
                .map_err(|problem| heap.argument_error(format!("regexp preprocess failed: {problem}")))?;
            Matcher::compile(&unescaped.pattern, self.options, encoding)
        } else {
            Matcher::compile(self.pattern(), self.options, self.matcher_encoding(encoding))
        };
        let matcher =
            matcher.map_err(|problem| syntax_error(heap, &problem, &self.source, self.encoding, self.options))?;
        heap.add_pressure(2048 + 32 * self.source.len());
        Ok(&end.0.get_or_init(|| Box::new((encoding, matcher, Matchers::default()))).1)
    }

    pub fn names(&self, heap: &Heap) -> Result<&[Name]> {
        if let Some(names) = self.names.get() {
            return Ok(names);
        }
        let encoding = self.matchers.0.get().map_or(self.encoding, |first| first.0);
        let names = self.matcher(heap, encoding)?.names();
        Ok(self.names.get_or_init(|| names))
    }
}
