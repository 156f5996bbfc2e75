//! Binding arguments to parameters.
//!
//! [`positional_sources`] holds the rule for positional arguments. A call whose shape is known in advance gets a
//! [`BindingPlan`], which the tiers follow without making a Hash for keywords; any other goes through `Vm::bind`.

use std::ops::Range;

use jrun_bytecode::{KeywordRest, Parameters, Symbol};
use smallvec::SmallVec;

use crate::frame::Function;
use crate::heap::flags;
use crate::{Arguments, Error, RArray, RHash, Result, Value, Vm};

/// What a parameter's slot gets.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum SlotSource {
    Argument(usize),
    /// A new Array of these arguments.
    Rest(Range<usize>),
    Nil,
    Undefined,
    EmptyHash,
}

/// The sources of the positional slots for `count` arguments. Missing ones are `nil`, and surplus ones are dropped.
#[inline(always)]
fn positional_sources(parameters: &Parameters, count: usize, mut visit: impl FnMut(SlotSource)) {
    let (required, optional, post) =
        (parameters.required as usize, parameters.optional as usize, parameters.post as usize);
    let spare = count.saturating_sub(required + post);
    let rest_start = required + optional.min(spare);
    let rest_end = if parameters.rest { required + spare } else { rest_start };
    let argument = |index| if index < count { SlotSource::Argument(index) } else { SlotSource::Nil };
    (0..required).for_each(|index| visit(argument(index)));
    (required..required + optional)
        .for_each(|index| visit(if index < rest_start { argument(index) } else { SlotSource::Undefined }));
    if parameters.rest {
        visit(SlotSource::Rest(rest_start.min(count)..rest_end.min(count)));
    }
    (rest_end..rest_end + post).for_each(|index| visit(argument(index)));
}

fn accepted_counts(parameters: &Parameters) -> (usize, usize) {
    let least = (parameters.required + parameters.post) as usize;
    (least, if parameters.rest { usize::MAX } else { least + parameters.optional as usize })
}

/// The source of each parameter's slot, for calls of one shape.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct BindingPlan(pub Box<[SlotSource]>);

impl BindingPlan {
    /// The plan for `count` positional arguments followed by the values of `keywords`, with no block for a `&block`
    /// of a block. There is none if the call fails, or needs more than moving values.
    pub fn new(function: &Function, count: usize, keywords: &[Symbol]) -> Option<Self> {
        let parameters = &function.chunk.parameters;
        let (least, most) = accepted_counts(parameters);
        let refused =
            if function.is_strict() { !(least..=most).contains(&count) } else { count == 1 && parameters.spreads };
        let declared = |name: &Symbol| parameters.keywords.iter().any(|keyword| keyword.name == *name);
        if refused || (parameters.packs && count > 1) || !keywords.iter().all(declared) {
            return None;
        }
        Self::unchecked(parameters, count, keywords)
    }

    /// The plan for a block that spreads a single Array, as if it had `count` elements.
    pub fn for_spread(function: &Function, count: usize) -> Option<Self> {
        Self::unchecked(&function.chunk.parameters, count, &[])
    }

    fn unchecked(parameters: &Parameters, count: usize, keywords: &[Symbol]) -> Option<Self> {
        let mut sources = Vec::with_capacity(parameters.slots());
        positional_sources(parameters, count, |source| sources.push(source));
        for keyword in &parameters.keywords {
            let given =
                keywords.iter().position(|&name| name == keyword.name).map(|at| SlotSource::Argument(count + at));
            sources.push(given.or((!keyword.required).then_some(SlotSource::Undefined))?);
        }
        sources.extend((parameters.keyword_rest == KeywordRest::Collect).then_some(SlotSource::EmptyHash));
        sources.extend(parameters.block.then_some(SlotSource::Nil));
        Some(Self(sources.into()))
    }
}

impl SlotSource {
    #[inline(always)]
    pub fn value(&self, heap: &crate::Heap, arguments: &[Value]) -> Value {
        match self {
            Self::Argument(index) => arguments[*index],
            Self::Rest(range) => RArray::from_slice(heap, &arguments[range.clone()]).value(),
            Self::Nil => Value::NIL,
            Self::Undefined => Value::UNDEFINED,
            Self::EmptyHash => RHash::new(heap).value(),
        }
    }
}

impl Vm {
    /// The values of the parameters of `function`. No Ruby code runs once the first one is computed.
    pub(super) fn bind(
        &mut self,
        function: &Function,
        arguments: &Arguments<'_>,
        slots: &mut SmallVec<Value, 8>,
    ) -> Result<()> {
        let parameters = &function.chunk.parameters;
        let (least, most) = accepted_counts(parameters);
        let (mut positional, mut keywords) = (arguments.values, None);
        if let (values, crate::Keywords(Some(hash))) = arguments.split_keywords() {
            if parameters.keyword_rest == KeywordRest::Forbid {
                return Err(self.argument_error("no keywords accepted"));
            } else if parameters.accepts_keywords() {
                (positional, keywords) = (values, Some(hash));
            } else if function.ruby2_keywords.get() {
                hash.header().set(flags::RUBY2_KEYWORDS, true);
            }
        }
        if parameters.packs && positional.len() > 1 {
            slots.push(RArray::from_slice(self, positional).value());
            return Ok(());
        } else if !function.is_strict() {
            if let ([single], true, false) = (positional, parameters.spreads, arguments.keywords)
                && let Some(array) = self.try_array(*single)?
            {
                positional = array.unbounded_items();
            }
        } else if !(least..=most).contains(&positional.len()) {
            let required = parameters.keywords.iter().filter(|keyword| keyword.required && keywords.is_none());
            let names: Vec<_> = required.map(|keyword| keyword.name.text()).collect();
            let plural = if names.len() > 1 { "s" } else { "" };
            let note = if names.is_empty() {
                String::new()
            } else {
                format!("; required keyword{plural}: {}", names.join(", "))
            };
            return Err(self.arity_error(positional.len(), least, most, &note));
        }
        positional_sources(
            parameters,
            positional.len(),
            #[inline(always)]
            |source| slots.push(source.value(self, positional)),
        );
        if parameters.accepts_keywords() {
            self.bind_keywords(parameters, keywords, slots)?;
        }
        if parameters.block {
            slots.push(arguments.block.map(|block| block.to_proc(self)).into());
        }
        Ok(())
    }

    fn bind_keywords(
        &mut self,
        parameters: &Parameters,
        given: Option<RHash>,
        slots: &mut SmallVec<Value, 8>,
    ) -> Result<()> {
        let (mut taken, mut missing) = (0, Vec::new());
        for keyword in &parameters.keywords {
            let value = given.and_then(|hash| hash.get_plain(self, keyword.name));
            taken += usize::from(value.is_some());
            missing.extend((keyword.required && value.is_none()).then_some(keyword.name));
            slots.push(value.unwrap_or(Value::UNDEFINED));
        }
        if !missing.is_empty() {
            return Err(self.keyword_error("missing", RArray::collect(self, missing)));
        }
        let declared = |name| parameters.keywords.iter().any(|keyword| keyword.name == name);
        match given.filter(|hash| hash.len() > taken) {
            Some(hash) if parameters.keyword_rest == KeywordRest::Collect => {
                for keyword in &parameters.keywords {
                    hash.remove(self, keyword.name.into())?;
                }
                slots.push(hash.value());
            }
            Some(hash) => return Err(self.unknown_keywords_error(hash, declared)),
            None => slots.extend((parameters.keyword_rest == KeywordRest::Collect).then(|| RHash::new(self).value())),
        }
        Ok(())
    }

    #[cold]
    pub(crate) fn unknown_keywords_error(&mut self, given: RHash, is_known: impl Fn(Symbol) -> bool) -> Error {
        let unknown = given.iter().map(|(key, _)| key).filter(|key| !key.as_symbol().is_some_and(&is_known));
        self.keyword_error("unknown", RArray::collect(self, unknown))
    }

    /// As in `missing keywords: :a, :b`.
    #[cold]
    pub fn keyword_error(&mut self, problem: &str, keys: RArray) -> Error {
        match keys.iter().map(|key| self.inspect_text(key)).collect::<Result<Vec<_>>>() {
            Ok(shown) => self.argument_error(format!(
                "{problem} keyword{}: {}",
                if shown.len() > 1 { "s" } else { "" },
                shown.join(", ")
            )),
            Err(error) => error,
        }
    }
}
