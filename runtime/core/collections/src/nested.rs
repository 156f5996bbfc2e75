//! Hashing, comparing, inspecting and digging into collections, which may contain themselves.

use jrun_vm::JumpKind;
use jrun_vm::object::ShapeId;
use jrun_vm::prelude::*;

/// Whether the built-in `==`, `hash` and `inspect` of the value cannot lead back to a collection that holds it.
#[inline(always)]
pub fn is_leaf(value: Value) -> bool {
    !value.is_pointer() || matches!(value.shape(), ShapeId::STRING | ShapeId::FLOAT | ShapeId::BIG_INTEGER)
}

/// Adds the next hash of a sequence to `state`. The result fits an immediate Integer.
#[inline(always)]
pub fn mix(heap: &Heap, state: u64, hash: u64) -> u64 {
    heap.hash_word(state.rotate_left(29) ^ hash) >> 2
}

/// The target of the jump that ends the hashing of a cyclic structure.
fn get_cycle_target() -> Value {
    sym!("cyclic hash").into()
}

/// Runs `body`, or jumps to the outermost [`guard_hash`] if it is already running for `purpose` and `object`.
fn abort_on_cycle(vm: &mut Vm, purpose: Symbol, object: Value, body: impl Fn(&mut Vm) -> Result<u64>) -> Result<u64> {
    let hash = vm.guard_recursion(purpose, object, Value::NIL, body)?;
    hash.ok_or_else(|| Error::jump(vm, JumpKind::Native, get_cycle_target(), Value::NIL))
}

/// Runs `body` for the hash of `object`. Everything that leads into a cycle hashes alike, since it may be `eql?`.
pub fn guard_hash(vm: &mut Vm, object: Value, body: impl Fn(&mut Vm) -> Result<u64>) -> Result<u64> {
    let guarded = |vm: &mut Vm| abort_on_cycle(vm, sym!("hash"), object, &body);
    match vm.guard_recursion(sym!("hash"), get_cycle_target(), Value::NIL, guarded) {
        Ok(Some(hash)) => Ok(hash),
        Ok(None) => guarded(vm),
        Err(error) => error.caught_by(get_cycle_target()).map(|_| 0).ok_or(error),
    }
}

/// The hash of an element, inside a [`guard_hash`]. A program's own `hash` may recurse through a new Array each time, so
/// the guard of the collection cannot detect that cycle.
pub fn hash_element(vm: &mut Vm, element: Value) -> Result<u64> {
    if is_leaf(element) || vm.has_builtin_method(element, sym!("hash")) {
        return vm.hash_of(element);
    }
    abort_on_cycle(vm, sym!("hash element"), element, |vm| vm.hash_of(element))
}

/// The hash of `object`, whose parts are `parts` in this order.
pub fn hash_parts<I: Iterator<Item = Value>>(
    vm: &mut Vm,
    object: Value,
    seed: u64,
    parts: impl Fn() -> I,
) -> Result<u64> {
    if let Some(hash) = parts().try_fold(seed, |state, part| Some(mix(vm, state, vm.plain_hash(part)?))) {
        return Ok(hash);
    }
    guard_hash(vm, object, |vm| {
        parts().try_fold(seed, |state, part| hash_element(vm, part).map(|hash| mix(vm, state, hash)))
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Equality {
    /// `==`
    Loose,
    /// `eql?`
    Strict,
}

impl Equality {
    pub fn name(self) -> Symbol {
        if self == Self::Loose { sym!("==") } else { sym!("eql?") }
    }

    #[inline]
    pub fn test(self, vm: &mut Vm, left: Value, right: Value) -> Result<bool> {
        if self == Self::Loose { vm.is_equal(left, right) } else { vm.is_eql(left, right) }
    }

    /// Whether all `pairs`, which are the parts of `left` and `right`, are equal. A cycle is no difference.
    #[inline]
    pub fn test_parts(
        self,
        vm: &mut Vm,
        left: Value,
        right: Value,
        mut pairs: impl Iterator<Item = (Value, Value)>,
    ) -> Result<bool> {
        while let Some((a, b)) = pairs.next() {
            if a != b && !(is_leaf(a) && is_leaf(b)) {
                let rest = |vm: &mut Vm| {
                    for (a, b) in std::iter::once((a, b)).chain(pairs) {
                        if !self.test(vm, a, b)? {
                            return Ok(false);
                        }
                    }
                    Ok(true)
                };
                return Ok(vm.guard_recursion(self.name(), left, right, rest)?.unwrap_or(true));
            } else if !self.test(vm, a, b)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Appends what `inspect` shows for `value`.
pub fn append_inspected(vm: &mut Vm, text: RString, value: Value) -> Result<()> {
    let mut shown = vm.inspect(value)?;
    if !shown.is_ascii() && shown.encoding() != Encoding::UTF_8 {
        shown = escape_foreign(vm, shown)?;
    }
    append_text(vm, text, shown)
}

/// The start of the `inspect` of an object. As in CRuby, it is binary until non-ASCII text is appended.
pub fn create_description(heap: &Heap, prefix: &str) -> RString {
    if prefix.is_ascii() { RString::binary(heap, prefix) } else { RString::utf8(heap, prefix) }
}

/// Appends `shown` to `text`. The first element after the bracket of an Array or a Hash decides the encoding.
pub fn append_text(vm: &Vm, text: RString, shown: RString) -> Result<()> {
    if matches!(text.bytes(vm), b"[" | b"{") && shown.encoding().is_ascii_compatible() {
        text.set_encoding(shown.encoding());
    }
    text.append(vm, shown)
}

/// The text itself if it is in the encoding of results, and otherwise with all but ASCII escaped.
#[cold]
fn escape_foreign(vm: &mut Vm, text: RString) -> Result<RString> {
    let encodings = vm.classes().encoding.value();
    let wanted = match vm.call(encodings, sym!("default_internal"), &[])?.non_nil() {
        Some(internal) => internal,
        None => vm.call(encodings, sym!("default_external"), &[])?,
    };
    if vm.call(text.value(), sym!("encoding"), &[])? == wanted && text.encoding().is_ascii_compatible() {
        return Ok(text);
    }
    let characters = vm.call(text.value(), sym!("chars"), &[])?;
    let mut escaped = String::new();
    for character in vm.coerce::<RArray>(characters)?.iter() {
        let code = vm.call(character, sym!("ord"), &[]).ok().and_then(Value::as_fixnum);
        let first_byte = character.as_string().and_then(|string| string.bytes(vm).first().copied()).unwrap_or(0);
        escaped += &match code {
            Some(code @ ..0x80) => char::from(code as u8).to_string(),
            Some(code @ ..0x10000) if text.encoding().name().starts_with("UTF") => format!("\\u{code:04X}"),
            Some(code) if text.encoding().name().starts_with("UTF") => format!("\\u{{{code:X}}}"),
            Some(code @ 0x100..) => format!("\\x{{{code:X}}}"),
            _ => format!("\\x{first_byte:02X}"),
        };
    }
    Ok(RString::ascii(vm, escaped))
}

/// `open`, the `items` as `show` appends them with commas between, and `close`; or an ellipsis within itself.
pub fn inspect_items<T>(
    vm: &mut Vm,
    object: Value,
    [open, close]: [&str; 2],
    items: impl Iterator<Item = T>,
    show: impl Fn(&mut Vm, RString, T) -> Result<()>,
) -> Result<RString> {
    let text = if matches!(open, "[" | "{") { RString::ascii(vm, open) } else { create_description(vm, open) };
    let shown = vm.guard_recursion(sym!("inspect"), object, Value::NIL, |vm| {
        items.enumerate().try_for_each(|(index, item)| {
            text.push_ascii(vm, if index == 0 { b"" } else { b", " });
            show(vm, text, item)
        })
    })?;
    text.push_ascii(vm, if shown.is_none() { b"..." } else { b"" });
    text.push_ascii(vm, close.as_bytes());
    Ok(text)
}

/// The rest of a `dig` that has reached `found`.
pub fn dig(vm: &mut Vm, found: Value, keys: &[Value]) -> Result {
    if found.is_nil() || keys.is_empty() {
        return Ok(found);
    }
    let dug = vm.try_call(found, sym!("dig"), keys)?;
    dug.ok_or_else(|| vm.type_error(format!("{} does not have #dig method", vm.class_name(found))))
}
