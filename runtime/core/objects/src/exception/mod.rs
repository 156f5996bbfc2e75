//! Exception, and making one from the arguments of `raise`.

pub mod errno;
mod family;
pub mod location;
mod report;

pub use family::{exit_error, exit_status};
use jrun_vm::prelude::*;
pub use report::{DetailedMessageHook, write_error_report, write_error_report_until};

pub fn install(vm: &mut Vm) {
    errno::install(vm);
    location::install(vm);
}

/// Raises an exception as if the caller of the running native method had.
pub fn raise_from_caller(vm: &mut Vm, exception: Value) -> Error {
    if let Some(exception) = exception.as_object() {
        forget_cleared_backtrace(vm, exception);
        if exception.field(Error::BACKTRACE).is_nil() && exception.field(Error::LOCATIONS).is_nil() {
            exception.set_field(vm, Error::LOCATIONS, vm.capture_backtrace(1, usize::MAX));
            // Debugging tools override this method to hear of each raise.
            if !vm.has_builtin_method(exception, sym!("set_backtrace")) {
                let lines = backtrace(vm, exception).into();
                if let Err(error) = vm.try_call(exception.value(), sym!("set_backtrace"), &[lines]) {
                    return error;
                }
            }
        }
    }
    vm.raise(exception)
}

fn is_exception(heap: &Heap, value: Value) -> bool {
    heap.is_a(value, heap.classes().exception)
}

/// The exception that the arguments of `raise` describe.
pub fn exception_from(vm: &mut Vm, mut arguments: Arguments<'_>) -> Result {
    let keywords = arguments.split_keywords().1;
    let cause = match keywords.0 {
        Some(hash) => hash.remove(vm, sym!("cause").into())?,
        None => None,
    };
    if keywords.0.is_some_and(RHash::is_empty) {
        arguments = Arguments::new(&arguments.values[..arguments.values.len() - 1]);
    }
    let runtime_error = vm.classes().runtime_error;
    let exception = match *arguments.values {
        [] if cause.is_some() => return Err(vm.argument_error("only cause is given with no arguments")),
        [] => vm
            .error_info()
            .non_nil()
            .unwrap_or_else(|| RObject::with_fields(vm, runtime_error, &[RString::utf8(vm, "").value()]).value()),
        [only] if let Some(message) = vm.try_string(only)? => {
            RObject::with_fields(vm, runtime_error, &[message.value()]).value()
        }
        [maker, ref rest @ ..] => {
            vm.check_arity(arguments.values.len(), 0, 3)?;
            if !vm.responds_to_including(maker, sym!("exception"), true)? {
                return Err(vm.type_error("exception class/object expected"));
            }
            let passed = Arguments {
                values: &rest[..rest.len().min(1)],
                keywords: arguments.keywords && rest.len() == 1,
                block: None,
            };
            let exception = vm.call_with(maker, sym!("exception"), passed)?;
            if !is_exception(vm, exception) {
                return Err(vm.type_error("exception object expected"));
            }
            if let [_, backtrace] = *rest {
                vm.call(exception, sym!("set_backtrace"), &[backtrace])?;
            }
            exception
        }
    };
    cause.map_or(Ok(()), |cause| set_cause(vm, exception, cause)).map(|()| exception)
}

fn set_cause(heap: &Heap, exception: Value, cause: Value) -> Result<()> {
    if !cause.is_nil() && !is_exception(heap, cause) {
        return Err(heap.type_error("exception object expected"));
    }
    if cause != exception && causes(cause).any(|earlier| earlier.value() == exception) {
        return Err(heap.argument_error("circular causes"));
    }
    let has_cause = causes(exception).nth(1).is_some();
    if has_cause && (cause.is_nil() || cause == exception) {
        return Ok(());
    }
    let cause = cause.non_nil().filter(|&cause| cause != exception).unwrap_or(Value::FALSE);
    exception.as_object().into_iter().for_each(|exception| exception.set_field(heap, Error::CAUSE, cause));
    Ok(())
}

/// An exception, its cause, the cause of that, and so on.
fn causes(exception: Value) -> impl Iterator<Item = RObject> {
    std::iter::successors(exception.as_object(), |exception| exception.field(Error::CAUSE).as_object())
}

#[method(Exception, "exception", singleton)]
fn new_exception(vm: &mut Vm, this: RModule, arguments: Arguments) -> Result {
    vm.new_instance(this, arguments)
}

#[method(Exception, "initialize")]
fn initialize(heap: &Heap, this: RObject, message: Option<Value>) -> RObject {
    this.set_field(heap, Error::MESSAGE, message);
    this
}

#[method(Exception, "exception")]
fn with_message(vm: &mut Vm, this: Value, message: Option<Value>) -> Result {
    let Some(message) = message.filter(|&message| message != this) else { return Ok(this) };
    let copy = crate::kernel::copy::clone(vm, this, Keywords(None))?;
    vm.coerce::<RObject>(copy)?.set_field(vm, Error::MESSAGE, message);
    Ok(copy)
}

#[method(Exception, "to_s")]
fn to_s(vm: &mut Vm, this: RObject) -> Result<RString> {
    match this.field(Error::MESSAGE).non_nil() {
        Some(message) => vm.try_string(message)?.map_or_else(|| vm.stringify(message), Ok),
        None if let Some(name) = vm.real_class_of(this.value()).name() => Ok(RString::from_symbol(vm, name)),
        None => Ok(RString::utf8(vm, vm.class_name(this.value()))),
    }
}

#[method(Exception, "message")]
fn message(vm: &mut Vm, this: Value) -> Result<RString> {
    let text = vm.call(this, sym!("to_s"), &[])?;
    vm.stringify(text)
}

#[method(Exception, "inspect")]
fn inspect(vm: &mut Vm, this: Value) -> Result<RString> {
    let (mut message, class) = (vm.stringify(this)?, vm.class_name(this));
    if message.is_empty() {
        return Ok(RString::utf8(vm, class));
    }
    let mut prefix = format!("#<{class}:");
    if message.bytes(vm).contains(&b'\n') {
        message = vm.inspect(message.value())?;
    } else {
        prefix.push(' ');
    }
    let text = crate::kernel::create_description(vm, prefix);
    text.append(vm, message)?;
    text.push_ascii(vm, b">");
    Ok(text)
}

/// The field is `false` if the program has set it to `nil`.
#[method(Exception, "backtrace")]
pub fn backtrace(heap: &Heap, this: RObject) -> Option<RArray> {
    if let (Value::NIL, Some(captured)) = (this.field(Error::BACKTRACE), this.field(Error::LOCATIONS).as_array()) {
        this.set_field(heap, Error::BACKTRACE, location::lines(heap, captured));
    }
    this.field(Error::BACKTRACE).as_array()
}

#[method(Exception, "backtrace_locations")]
fn backtrace_locations(vm: &mut Vm, this: RObject) -> Option<Value> {
    vm.ivar(this, sym!("location_objects")).or_else(|| {
        let objects = location::objects(vm, this.field(Error::LOCATIONS).as_array()?).value();
        vm.force_ivar(this, sym!("location_objects"), objects);
        Some(objects)
    })
}

#[method(Exception, "set_backtrace")]
fn set_backtrace(vm: &mut Vm, this: RObject, backtrace: Value) -> Result {
    vm.check_frozen(this)?;
    let lines = match backtrace.as_array() {
        None if backtrace.is_nil() => Value::FALSE,
        None if backtrace.as_string().is_some() => RArray::from_slice(vm, &[backtrace]).value(),
        Some(lines) if lines.iter().all(|line| line.as_string().is_some()) => backtrace,
        Some(locations) if let Some(lines) = location::lines_of_objects(vm, locations) => {
            vm.force_ivar(this, sym!("location_objects"), backtrace);
            lines.value()
        }
        _ => {
            return Err(
                vm.type_error("backtrace must be an Array of String or an Array of Thread::Backtrace::Location")
            );
        }
    };
    this.set_field(vm, Error::BACKTRACE, lines);
    Ok(lines.as_array().into())
}

#[method(Exception, "cause", effect = reads)]
fn cause(this: RObject) -> Option<RObject> {
    this.field(Error::CAUSE).as_object()
}

#[method(Exception, "==")]
fn is_equal(vm: &mut Vm, this: RObject, other: Value) -> Result<bool> {
    if this.value() == other {
        return Ok(true);
    }
    let Some(other) = other.as_object().filter(|_| vm.real_class_of(other) == vm.real_class_of(this.value())) else {
        return Ok(false);
    };
    Ok(vm.is_equal(this.field(Error::MESSAGE), other.field(Error::MESSAGE))?
        && vm.is_equal(backtrace(vm, this).into(), backtrace(vm, other).into())?)
}

/// The error for `Fiber#raise` or `Thread#raise`. It has its cause from here, and gets its backtrace where it arrives.
pub fn error_for_elsewhere(vm: &mut Vm, arguments: Arguments<'_>) -> Result<Error> {
    let exception = exception_from(vm, arguments)?;
    let object: RObject = vm.coerce(exception)?;
    if object.field(Error::CAUSE).is_nil() && causes(vm.error_info()).all(|cause| cause != object) {
        set_cause(vm, exception, vm.error_info())?;
    }
    forget_cleared_backtrace(vm, object);
    object.header().set(jrun_vm::heap::flags::UNRAISED, true);
    Ok(Error::from_value(exception))
}

/// After `set_backtrace(nil)`, an exception gets a new backtrace when it is raised.
fn forget_cleared_backtrace(heap: &Heap, exception: RObject) {
    if exception.field(Error::BACKTRACE) == Value::FALSE {
        [Error::BACKTRACE, Error::LOCATIONS].into_iter().for_each(|field| exception.set_field(heap, field, Value::NIL));
        heap.remove_ivar(exception.value(), sym!("location_objects"));
    }
}
