//! The classes that the VM itself knows, and how the core crates define more.

use jrun_bytecode::{Symbol, sym};

use crate::heap::Kind;
use crate::module::{Allocator, Module, ModuleKind};
use crate::object::ShapeId;
use crate::{Heap, RArray, RHash, RModule, RRange, RString, Trace, Tracer, Vm};

macro_rules! classes {
    (
        roots { $object:ident, $module_class:ident }
        modules { $($module:ident $module_name:literal,)* }
        classes { $($class:ident $name:literal < $parent:ident,)* }
    ) => {
        pub struct Classes {
            pub basic_object: RModule,
            pub object: RModule,
            pub module: RModule,
            pub class: RModule,
            /// Holds the native helpers of the runtime's own Ruby files. Programs cannot name it.
            pub primitive: RModule,
            /// The class of the objects that hold the instance variables of Strings, Arrays and Hashes.
            pub(crate) side_table: RModule,
            pub frozen_range_shape: ShapeId,
            $(pub $module: RModule,)*
            $(pub $class: RModule,)*
        }

        impl Classes {
            /// Also gives the path of each that programs can name.
            fn create(heap: &Heap) -> (Self, Vec<(&'static str, RModule)>) {
                let [basic_object, object, module, class] = Module::bootstrap(heap);
                let ($object, $module_class) = (object, module);
                $(let $module = Module::allocate(heap, module, ModuleKind::Module, None);)*
                $(let $class = Module::allocate_class(heap, $parent);)*
                let paths = vec![
                    ("Object", object), ("BasicObject", basic_object), ("Module", module), ("Class", class),
                    $(($module_name, $module),)* $(($name, $class),)*
                ];
                let classes = Self {
                    primitive: Module::allocate(heap, module, ModuleKind::Module, None),
                    side_table: Module::allocate_class(heap, basic_object),
                    frozen_range_shape: ShapeId::NONE,
                    basic_object, object, module, class, $($module,)* $($class,)*
                };
                (classes, paths)
            }
        }

        impl Trace for Classes {
            fn trace(&self, tracer: &mut Tracer<'_>) {
                [self.object, self.class, self.primitive, self.side_table, $(self.$module,)* $(self.$class,)*].trace(tracer);
            }
        }
    };
}

classes! {
    roots { object, module }
    modules {
        kernel "Kernel",
        comparable "Comparable",
        enumerable "Enumerable",
        warning "Warning",
        errno "Errno",
    }
    classes {
        nil_class "NilClass" < object,
        true_class "TrueClass" < object,
        false_class "FalseClass" < object,
        numeric "Numeric" < object,
        integer "Integer" < numeric,
        float "Float" < numeric,
        rational "Rational" < numeric,
        complex "Complex" < numeric,
        string "String" < object,
        symbol "Symbol" < object,
        encoding "Encoding" < object,
        regexp "Regexp" < object,
        match_data "MatchData" < object,
        array "Array" < object,
        hash "Hash" < object,
        range "Range" < object,
        set "Set" < object,
        structure "Struct" < object,
        data "Data" < object,
        enumerator "Enumerator" < object,
        proc "Proc" < object,
        binding "Binding" < object,
        refinement "Refinement" < module,
        fiber "Fiber" < object,
        thread "Thread" < object,
        io "IO" < object,
        file "File" < io,
        time "Time" < object,
        exception "Exception" < object,
        no_memory_error "NoMemoryError" < exception,
        script_error "ScriptError" < exception,
        load_error "LoadError" < script_error,
        not_implemented_error "NotImplementedError" < script_error,
        syntax_error "SyntaxError" < script_error,
        security_error "SecurityError" < exception,
        signal_exception "SignalException" < exception,
        interrupt "Interrupt" < signal_exception,
        system_exit "SystemExit" < exception,
        system_stack_error "SystemStackError" < exception,
        standard_error "StandardError" < exception,
        argument_error "ArgumentError" < standard_error,
        uncaught_throw_error "UncaughtThrowError" < argument_error,
        encoding_error "EncodingError" < standard_error,
        compatibility_error "Encoding::CompatibilityError" < encoding_error,
        fiber_error "FiberError" < standard_error,
        io_error "IOError" < standard_error,
        eof_error "EOFError" < io_error,
        index_error "IndexError" < standard_error,
        key_error "KeyError" < index_error,
        stop_iteration "StopIteration" < index_error,
        closed_queue_error "ClosedQueueError" < stop_iteration,
        local_jump_error "LocalJumpError" < standard_error,
        name_error "NameError" < standard_error,
        no_method_error "NoMethodError" < name_error,
        no_matching_pattern_error "NoMatchingPatternError" < standard_error,
        no_matching_pattern_key_error "NoMatchingPatternKeyError" < no_matching_pattern_error,
        range_error "RangeError" < standard_error,
        float_domain_error "FloatDomainError" < range_error,
        regexp_error "RegexpError" < standard_error,
        runtime_error "RuntimeError" < standard_error,
        frozen_error "FrozenError" < runtime_error,
        system_call_error "SystemCallError" < standard_error,
        thread_error "ThreadError" < standard_error,
        type_error "TypeError" < standard_error,
        zero_division_error "ZeroDivisionError" < standard_error,
    }
}

impl Heap {
    #[inline(always)]
    pub fn classes(&self) -> &Classes {
        self.builtin_classes.get().unwrap_or_else(|| unreachable!("`Vm::new` creates the classes first"))
    }
}

pub(crate) fn create_classes(heap: &Heap) -> Vec<(&'static str, RModule)> {
    let (mut classes, paths) = Classes::create(heap);
    let c = &classes;
    for (shape, class) in [
        (ShapeId::HIDDEN, c.basic_object),
        (ShapeId::FIXNUM, c.integer),
        (ShapeId::BIG_INTEGER, c.integer),
        (ShapeId::FLOAT, c.float),
        (ShapeId::SYMBOL, c.symbol),
        (ShapeId::NIL, c.nil_class),
        (ShapeId::TRUE, c.true_class),
        (ShapeId::FALSE, c.false_class),
        (ShapeId::STACK_BLOCK, c.proc),
    ] {
        heap.shapes.set_class(shape, Some(class));
    }
    for (shape, class) in
        [(ShapeId::ARRAY, c.array), (ShapeId::STRING, c.string), (ShapeId::HASH, c.hash), (ShapeId::PROC, c.proc)]
    {
        class.adopt_bare_shape(heap, shape);
    }
    let fields = |names: &[&str]| names.iter().map(|name| Symbol::new(name)).collect::<Vec<_>>();
    c.range.set_fields(&fields(&RRange::FIELDS));
    c.rational.set_fields(&fields(&["numerator", "denominator"]));
    c.complex.set_fields(&fields(&["real", "imaginary"]));
    let exception_fields = fields(&crate::error::FIELDS);
    for (_, class) in paths.iter().filter(|(_, class)| class.has_ancestor(c.exception)) {
        class.set_fields(&exception_fields);
    }
    c.array.set_allocator(Allocator::Native(|heap, class| RArray::with_class(heap, class).value()));
    c.string.set_allocator(Allocator::Native(|heap, class| RString::with_class(heap, class).value()));
    c.hash.set_allocator(Allocator::Native(|heap, class| RHash::with_class(heap, class).value()));
    c.module.set_allocator(Allocator::Native(|heap, class| {
        Module::allocate(heap, class, ModuleKind::Module, None).value()
    }));
    for class in [
        c.class,
        c.refinement,
        c.nil_class,
        c.true_class,
        c.false_class,
        c.integer,
        c.float,
        c.symbol,
        c.proc,
        c.binding,
    ] {
        class.set_allocator(Allocator::Undefined);
    }
    let range_shape = c
        .range
        .fields()
        .iter()
        .fold(c.range.root_shape(heap, 3), |shape, &name| heap.shapes.with_variable(shape, name));
    classes.frozen_range_shape = heap.shapes.frozen(range_shape);
    debug_assert!(classes.object.value().is_kind(Kind::Module));
    heap.builtin_classes.get_or_init(|| classes);
    paths
}

impl Vm {
    pub(crate) fn publish_classes(&mut self, paths: &[(&'static str, RModule)]) {
        paths.iter().for_each(|&(path, module)| self.publish(path, module));
        let c = self.classes();
        c.basic_object.define_constant(self, "BasicObject", c.basic_object);
        c.primitive.set_name(Some(sym!("Primitive")), true);
        self.builtin_modules.borrow_mut().insert("Primitive", c.primitive);
        self.attach_natives(c.primitive, "Primitive", "");
        c.object.include_builtin(self, c.kernel);
        [c.numeric, c.string, c.symbol, c.time].iter().for_each(|class| class.include_builtin(self, c.comparable));
        for class in [c.array, c.hash, c.range, c.structure, c.enumerator, c.io] {
            class.include_builtin(self, c.enumerable);
        }
    }

    /// Names a built-in module, makes it a constant, and gives it the native methods that are declared for its path.
    fn publish(&self, path: &'static str, module: RModule) {
        let (outer, name) = path.rsplit_once("::").unwrap_or(("Object", path));
        let outer = self.builtin(outer).unwrap_or(self.classes().object);
        module.set_name(Some(Symbol::new(path)), true);
        outer.define_constant(self, name, module);
        self.builtin_modules.borrow_mut().insert(path, module);
        self.attach_natives(module, path, "");
    }

    /// The built-in module that was defined with this path, whatever programs have done to the constant.
    pub fn builtin(&self, path: &str) -> Option<RModule> {
        self.builtin_modules.borrow().get(path).copied()
    }

    /// Lets built-in modules be defined inside a module that a program has defined.
    pub fn adopt_builtin(&self, path: &'static str, module: RModule) {
        self.builtin_modules.borrow_mut().insert(path, module);
    }

    /// Defines a built-in class such as `Thread::Mutex`, with its `#[method]`s, or gives the one that is there.
    pub fn define_class(&self, path: &'static str, superclass: RModule) -> RModule {
        self.builtin(path).unwrap_or_else(|| {
            let class = Module::allocate_class(self, superclass);
            self.publish(path, class);
            class
        })
    }

    /// Defines a built-in module, with its `#[method]`s, or gives the one that is there.
    pub fn define_module(&self, path: &'static str) -> RModule {
        self.builtin(path).unwrap_or_else(|| {
            let module = Module::allocate(self, self.classes().module, ModuleKind::Module, None);
            self.publish(path, module);
            module
        })
    }

    /// Adds the methods that are declared with `feature = ...` to the built-in modules that they name.
    pub fn attach_feature(&self, feature: &str) {
        let modules: Vec<_> = self.builtin_modules.borrow().iter().map(|(&path, &module)| (path, module)).collect();
        modules.into_iter().for_each(|(path, module)| self.attach_natives(module, path, feature));
    }
}
