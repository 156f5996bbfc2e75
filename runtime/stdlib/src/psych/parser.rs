//! Parsing: each of libyaml's events becomes a call of the handler.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use jrun_vm::prelude::*;

/// libyaml takes time that grows with the square of the depth, and no program could walk a deeper document.
const DEEPEST: usize = 10_000;

struct Parser {
    state: Box<MaybeUninit<yaml::yaml_parser_t>>,
    /// The state points into it.
    _input: Vec<u8>,
}

trace_fields!(Parser);

impl Drop for Parser {
    fn drop(&mut self) {
        // SAFETY: `new` has initialised it.
        unsafe { yaml::yaml_parser_delete(self.state.as_mut_ptr()) }
    }
}

struct Event {
    /// The method of the handler.
    name: Symbol,
    arguments: Vec<Value>,
    /// The line and column of the start, and those of the end.
    location: [Value; 4],
    end_index: Value,
}

impl Parser {
    /// For an `encoding` that libyaml does not support, it detects one from the byte-order mark.
    fn new(input: Vec<u8>, encoding: Encoding) -> Self {
        let encoding = match encoding {
            Encoding::UTF_8 => yaml::YAML_UTF8_ENCODING,
            Encoding::UTF_16LE => yaml::YAML_UTF16LE_ENCODING,
            Encoding::UTF_16BE => yaml::YAML_UTF16BE_ENCODING,
            _ => yaml::YAML_ANY_ENCODING,
        };
        let mut state = Box::new(MaybeUninit::zeroed());
        // SAFETY: the state is boxed, and the input lives as long as it does.
        unsafe {
            let _ = yaml::yaml_parser_initialize(state.as_mut_ptr());
            yaml::yaml_parser_set_encoding(state.as_mut_ptr(), encoding);
            yaml::yaml_parser_set_input_string(state.as_mut_ptr(), input.as_ptr(), input.len() as u64);
        }
        Self { state, _input: input }
    }

    /// The next event, or the arguments of a syntax error after its file.
    fn next(&mut self, heap: &Heap) -> std::result::Result<Event, Vec<Value>> {
        let number = |number: u64| Value::from(number as usize);
        // SAFETY: libyaml gives null or C strings, and an event's type says which part of its data is valid.
        unsafe {
            let text = |start: *const u8| {
                (!start.is_null()).then(|| RString::utf8(heap, CStr::from_ptr(start.cast()).to_bytes())).into()
            };
            let mut event = MaybeUninit::zeroed();
            if yaml::yaml_parser_parse(self.state.as_mut_ptr(), event.as_mut_ptr()).fail {
                let state = self.state.assume_init_ref();
                let place =
                    [state.context_mark.line + 1, state.context_mark.column + 1, state.problem_offset].map(number);
                return Err([&place[..], &[text(state.problem.cast()), text(state.context.cast())]].concat());
            }
            let event: &mut yaml::yaml_event_t = event.assume_init_mut();
            let data = &event.data;
            let (name, arguments) = match event.type_ {
                yaml::YAML_STREAM_START_EVENT => {
                    (sym!("start_stream"), vec![(data.stream_start.encoding as u32).into()])
                }
                yaml::YAML_DOCUMENT_START_EVENT => {
                    let (document, directives) = (data.document_start, RArray::new(heap));
                    let version = document
                        .version_directive
                        .as_ref()
                        .into_iter()
                        .flat_map(|version| [version.major, version.minor]);
                    let mut directive = document.tag_directives.start;
                    while directive != document.tag_directives.end {
                        directives.push(heap, RArray::pair(heap, text((*directive).handle), text((*directive).prefix)));
                        directive = directive.add(1);
                    }
                    (
                        sym!("start_document"),
                        vec![RArray::collect(heap, version).value(), directives.value(), document.implicit.into()],
                    )
                }
                yaml::YAML_DOCUMENT_END_EVENT => (sym!("end_document"), vec![data.document_end.implicit.into()]),
                yaml::YAML_ALIAS_EVENT => (sym!("alias"), vec![text(data.alias.anchor)]),
                yaml::YAML_SCALAR_EVENT => {
                    let scalar = data.scalar;
                    let value =
                        RString::utf8(heap, std::slice::from_raw_parts(scalar.value, scalar.length as usize)).value();
                    let flags =
                        [scalar.plain_implicit.into(), scalar.quoted_implicit.into(), (scalar.style as u32).into()];
                    (sym!("scalar"), [[value, text(scalar.anchor), text(scalar.tag)], flags].concat())
                }
                yaml::YAML_SEQUENCE_START_EVENT => {
                    let start = data.sequence_start;
                    (
                        sym!("start_sequence"),
                        vec![text(start.anchor), text(start.tag), start.implicit.into(), (start.style as u32).into()],
                    )
                }
                yaml::YAML_MAPPING_START_EVENT => {
                    let start = data.mapping_start;
                    (
                        sym!("start_mapping"),
                        vec![text(start.anchor), text(start.tag), start.implicit.into(), (start.style as u32).into()],
                    )
                }
                yaml::YAML_SEQUENCE_END_EVENT => (sym!("end_sequence"), Vec::new()),
                yaml::YAML_MAPPING_END_EVENT => (sym!("end_mapping"), Vec::new()),
                _ => (sym!("end_stream"), Vec::new()),
            };
            let end_index = number(event.end_mark.index);
            let location = [event.start_mark.line, event.start_mark.column, event.end_mark.line, event.end_mark.column]
                .map(number);
            yaml::yaml_event_delete(event);
            Ok(Event { name, arguments, location, end_index })
        }
    }
}

fn transcode(vm: &mut Vm, value: Value, encoding: Value) -> Result<()> {
    if value.as_string().is_some() {
        vm.call(value, sym!("encode!"), &[encoding])?;
    }
    value.as_array().into_iter().flat_map(RArray::iter).try_for_each(|part| transcode(vm, part, encoding))
}

/// Gives `nil`, or the details of a syntax error. The position so far is kept in the Array `mark`. The handler
/// gets its Strings in `encoding`, unless that is `nil`.
#[method(Primitive, "yaml_parse", singleton)]
fn parse(vm: &mut Vm, text: RString, handler: Value, mark: RArray, encoding: Value) -> Result<Option<Vec<Value>>> {
    // As an object, it is freed even if a Fiber abandons this call.
    let (parser, mut depth) = (Native::hidden(vm, Parser::new(text.bytes(vm).to_vec(), text.encoding())), 0);
    loop {
        let event = parser.get_mut(vm).next(vm);
        let Event { name, arguments, location, end_index } = match event {
            Ok(event) => event,
            Err(details) => return Ok(Some(details)),
        };
        depth += usize::from(name == sym!("start_sequence") || name == sym!("start_mapping"));
        depth -= usize::from(name == sym!("end_sequence") || name == sym!("end_mapping"));
        if depth > DEEPEST {
            return Ok(Some(vec![
                location[0],
                location[1],
                0.into(),
                RString::utf8(vm, "exceeded maximum nesting depth").value(),
                Value::NIL,
            ]));
        }
        let mut values = [Value::NIL; 6];
        values[..arguments.len()].copy_from_slice(&arguments);
        if !encoding.is_nil() {
            values.into_iter().try_for_each(|value| transcode(vm, value, encoding))?;
        }
        mark.splice(vm, 0..mark.len(), &[end_index, location[2], location[3]]);
        vm.call(handler, sym!("event_location"), &location)?;
        vm.call(handler, name, &values[..arguments.len()])?;
        if name == sym!("end_stream") {
            return Ok(None);
        }
    }
}
