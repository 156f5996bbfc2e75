//! SystemCallError and the classes in Errno, which are made when the first of them is needed.

use jrun_vm::module::Module;
use jrun_vm::prelude::*;

macro_rules! numbered {
    ($($name:ident)*) => { &[$((stringify!($name), libc::$name)),*] };
}

const PORTABLE: &[(&str, i32)] = numbered! {
    EPERM ENOENT ESRCH EINTR EIO ENXIO E2BIG ENOEXEC EBADF ECHILD EAGAIN EWOULDBLOCK ENOMEM EACCES EFAULT ENOTBLK
    EBUSY EEXIST EXDEV ENODEV ENOTDIR EISDIR EINVAL ENFILE EMFILE ENOTTY ETXTBSY EFBIG ENOSPC ESPIPE EROFS EMLINK
    EPIPE EDOM ERANGE EDEADLK ENAMETOOLONG ENOLCK ENOSYS ENOTEMPTY ELOOP ENOMSG EIDRM ENOSTR ENODATA ETIME ENOSR
    EREMOTE ENOLINK EPROTO EMULTIHOP EBADMSG EOVERFLOW EILSEQ EUSERS ENOTSOCK EDESTADDRREQ EMSGSIZE EPROTOTYPE
    ENOPROTOOPT EPROTONOSUPPORT ESOCKTNOSUPPORT ENOTSUP EOPNOTSUPP EPFNOSUPPORT EAFNOSUPPORT EADDRINUSE
    EADDRNOTAVAIL ENETDOWN ENETUNREACH ENETRESET ECONNABORTED ECONNRESET ENOBUFS EISCONN ENOTCONN ESHUTDOWN
    ETOOMANYREFS ETIMEDOUT ECONNREFUSED EHOSTDOWN EHOSTUNREACH EALREADY EINPROGRESS ESTALE EDQUOT ECANCELED
    EOWNERDEAD ENOTRECOVERABLE
};

#[cfg(target_os = "linux")]
const SPECIFIC: &[(&str, i32)] = numbered! {
    EDEADLOCK ECHRNG EL2NSYNC EL3HLT EL3RST ELNRNG EUNATCH ENOCSI EL2HLT EBADE EBADR EXFULL ENOANO EBADRQC EBADSLT
    EBFONT ENONET ENOPKG EADV ESRMNT ECOMM EDOTDOT ENOTUNIQ EBADFD EREMCHG ELIBACC ELIBBAD ELIBSCN ELIBMAX ELIBEXEC
    ERESTART ESTRPIPE EUCLEAN ENOTNAM ENAVAIL EISNAM EREMOTEIO ENOMEDIUM EMEDIUMTYPE ENOKEY EKEYEXPIRED EKEYREVOKED
    EKEYREJECTED ERFKILL EHWPOISON
};
#[cfg(not(target_os = "linux"))]
const SPECIFIC: &[(&str, i32)] = &[];

/// The errors of other systems, which programs may name but which never occur.
const FOREIGN: &str = "EAUTH EBADARCH EBADEXEC EBADMACHO EBADRPC ECAPMODE EDEVERR EDOOFUS EFTYPE EIPSEC ELAST \
    ENEEDAUTH ENOATTR ENOPOLICY ENOTCAPABLE EPROCLIM EPROCUNAVAIL EPROGMISMATCH EPROGUNAVAIL \
    EPWROFF EQFULL ERPCMISMATCH ESHLIBVERS";

#[derive(Default)]
struct ErrorClasses(foldhash::HashMap<i32, RModule>);

trace_fields!(ErrorClasses: 0);

pub fn install(vm: &mut Vm) {
    vm.autoload_builtin(vm.classes().object, "Errno", |vm| {
        error_class(vm, 0);
        vm.classes().object.define_constant(vm, "Errno", vm.classes().errno);
        Ok(())
    });
}

/// The class for an error number.
pub fn error_class(heap: &Heap, number: i32) -> Option<RModule> {
    let classes = &mut heap.state::<ErrorClasses>().get_mut(heap).0;
    if classes.is_empty() {
        let known = [("NOERROR", 0)].into_iter().chain(PORTABLE.iter().chain(SPECIFIC).copied());
        for (name, number) in known.chain(FOREIGN.split(' ').map(|name| (name, 0))) {
            let class = *classes.entry(number).or_insert_with(|| {
                let class = Module::allocate_class(heap, heap.classes().system_call_error);
                class.set_name(Some(Symbol::new(&format!("Errno::{name}"))), true);
                class.define_constant(heap, "Errno", number);
                class
            });
            heap.classes().errno.define_constant(heap, name, class);
        }
    }
    classes.get(&number).copied()
}

pub fn describe(number: i32) -> String {
    let text = std::io::Error::from_raw_os_error(number).to_string();
    text.rsplit_once(" (os error").map_or(&*text, |(description, _)| description).to_owned()
}

/// The error of a system call. As in CRuby, the message may name the `function` that failed and its `subject`.
#[cold]
pub fn system_error(heap: &Heap, number: i32, function: &str, subject: impl AsRef<[u8]>) -> Error {
    let mut message = describe(number).into_bytes();
    for (separator, part) in [(b" @ ", function.as_bytes()), (b" - ", subject.as_ref())] {
        if !part.is_empty() {
            message.extend([separator, part].concat());
        }
    }
    let class = error_class(heap, number).unwrap_or(heap.classes().system_call_error);
    heap.error(class, message).with(heap, sym!("errno"), number)
}

fn class_number(vm: &mut Vm, class: RModule) -> Result {
    vm.constant(jrun_vm::module::ConstantSearch::Inherited(class), sym!("Errno"))
}

#[method(SystemCallError, "initialize")]
fn initialize(vm: &mut Vm, this: RObject, arguments: &[Value]) -> Result<()> {
    let class = vm.real_class_of(this.value());
    let argument = |index: usize| arguments.get(index).and_then(|value| value.non_nil());
    let (subject, number, function) = if class == vm.classes().system_call_error {
        vm.check_arity(arguments.len(), 1, 3)?;
        if arguments.len() == 1 && arguments[0].is_fixnum() {
            (None, argument(0), None)
        } else {
            (argument(0), argument(1), argument(2))
        }
    } else {
        vm.check_arity(arguments.len(), 0, 2)?;
        (argument(0), Some(class_number(vm, class)?), argument(1))
    };
    let code = number.map(|number| vm.coerce::<i32>(number)).transpose()?;
    if let Some(specific) =
        code.and_then(|code| error_class(vm, code)).filter(|_| class == vm.classes().system_call_error)
    {
        vm.set_class(this.value(), specific);
    }
    let message = RString::ascii(vm, code.map_or_else(|| "unknown error".to_owned(), describe));
    if let Some(subject) = subject {
        let subject: RString = vm.coerce(subject)?;
        if let Some(function) = function {
            let function = vm.stringify(function)?;
            message.push_bytes(vm, &[b" @ ", function.bytes(vm)].concat());
        }
        message.push_bytes(vm, b" - ");
        message.append(vm, subject)?;
    }
    this.set_field(vm, Error::MESSAGE, message);
    vm.force_ivar(this, sym!("errno"), number);
    Ok(())
}

#[method(SystemCallError, "===", singleton)]
fn matches(vm: &mut Vm, this: RModule, error: Value) -> Result<bool> {
    let base = vm.classes().system_call_error;
    if vm.is_a(error, this) || this == base {
        return Ok(vm.is_a(error, this));
    }
    if !vm.responds_to(error, sym!("errno"))? {
        return Ok(false);
    }
    let (number, own) = (vm.call(error, sym!("errno"), &[])?, class_number(vm, this)?);
    vm.is_equal(number, own)
}
