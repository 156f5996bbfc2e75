//! The operations that both tiers run through one slow path in the VM. Each comment names the operands in order.

use dashu_int::IBig;

use crate::{ChildIndex, Encoding, Symbol};

/// The index of a literal in [`crate::Chunk::literals`].
pub type LiteralIndex = u32;

#[derive(Clone, Debug)]
pub enum Literal {
    /// A frozen, deduplicated String.
    String {
        bytes: Box<[u8]>,
        encoding: Encoding,
    },
    BigInteger(IBig),
    Rational {
        numerator: IBig,
        denominator: IBig,
    },
    /// A Regexp. `encoding` is that of the source text, or the one that an escape in it forces.
    Regexp {
        source: Box<[u8]>,
        encoding: Encoding,
        options: RegexpOptions,
    },
    Encoding(Encoding),
}

/// The letters after a regexp literal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegexpOptions {
    pub ignore_case: bool,
    pub extended: bool,
    pub multiline: bool,
    /// `n` is [`Encoding::BINARY`], and `u`, `e` and `s` are their encodings.
    pub encoding: Option<Encoding>,
}

/// A part of the frame's last match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatchPart {
    /// `$1`, `$2`, ...; `$&` is group 0.
    Group(u32),
    /// The group with this name, for `/(?<name>.)/ =~ text`.
    Named(Symbol),
    /// `` $` ``
    Before,
    /// `$'`
    After,
    /// `$+`
    LastGroup,
}

/// What `defined?` asks at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    InstanceVariable(Symbol),
    ClassVariable(Symbol),
    Global(Symbol),
    /// `[]` for lexical lookup, or `[scope]`.
    Constant(Symbol),
    /// `[receiver]`. `functional` admits private methods.
    Method {
        name: Symbol,
        functional: bool,
    },
    Super,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// `[]`: the literal's one shared object.
    Literal(LiteralIndex),
    /// `[]`: a new, mutable copy of a String literal. It is `chilled` when its file has no `frozen_string_literal`.
    NewString { literal: LiteralIndex, chilled: bool },
    /// `[value]`: `value.to_s` as `#{}` takes it. The result may only be an operand of an interpolation.
    Stringify,
    /// `[parts...]`: a new String that starts out in this encoding. Parts come from `Literal` or `Stringify`.
    Interpolate(Encoding),
    /// `[parts...]`: a frozen Regexp.
    InterpolateRegexp(RegexpOptions),
    /// `[string]`: its Symbol.
    Intern,
    /// `[imaginary part]`: a Complex literal.
    Imaginary,
    /// `[first, last]`
    NewRange { exclusive: bool },
    /// `[key, value, ...]`
    NewHash,
    /// `[hash, key, value, ...]`: adds pairs to a Hash under construction.
    HashInsert,
    /// `[hash, other]`: adds `**other` to a Hash under construction.
    HashMerge,
    /// `[array, value]`: appends `*value` to an Array under construction.
    ArrayAppendSplat,
    /// `[array, hash]`: appends the Hash of `**value` to an Array under construction, unless it is empty.
    ArrayAppendKeywords,
    /// `[array]`: a new Array without the first `front` and the last `back` elements.
    ArrayMiddle { front: u32, back: u32 },
    /// `[array]`: element `index` of the `back` targets that follow `front` targets and a splat in an assignment.
    ArrayAfterSplat { front: u32, back: u32, index: u32 },
    /// `[]`: a lambda of this block.
    NewLambda(ChildIndex),

    /// `[]`: what [`Self::SetOnce`] stored in this cell of the chunk, or undefined. For `/.../o`, `END` and ranges of
    /// literals.
    GetOnce(u32),
    /// `[]`: the same, after waiting for any other Thread that is between this and the cell's [`Self::SetOnce`].
    AwaitOnce(u32),
    /// `[value]`
    SetOnce(u32),
    /// `[]`: the state of a flip-flop, which belongs to the method's frame. The number is its offset in the source.
    GetFlipFlop(u32),
    /// `[state]`
    SetFlipFlop(u32),

    /// `[]`. This includes `$~`, `$_` and `$!`.
    GetGlobal(Symbol),
    /// `[value]`
    SetGlobal(Symbol),
    /// `[]`
    AliasGlobal { new: Symbol, old: Symbol },
    /// `[]`: that part of `$~`, or `nil`.
    GetMatchPart(MatchPart),
    /// `[]`
    GetClassVariable(Symbol),
    /// `[value]`
    SetClassVariable(Symbol),
    /// `[value]` in the lexical class, or `[value, scope]`.
    SetConstant(Symbol),
    /// `[]`: the class Object, as the scope of `::Name`.
    ObjectClass,
    /// `[]`: the hidden module that the runtime's own Ruby files call `Primitive`.
    PrimitiveModule,
    /// Operands as the definition says: `true` or `false`.
    IsDefined(Definition),

    /// `[]`, or `[object]` for `def object.name`: defines the method and gives its name.
    DefineMethod { name: Symbol, body: ChildIndex },
    /// `[new name, old name]`
    AliasMethod,
    /// `[name]`
    UndefineMethod,
    /// `[scope, superclass]`, each undefined when it is not written: opens the class and gives the body's value.
    OpenClass { name: Symbol, body: ChildIndex },
    /// `[scope]`, undefined when it is not written.
    OpenModule { name: Symbol, body: ChildIndex },
    /// `[object]`
    OpenSingletonClass { body: ChildIndex },
    /// `[]`: registers the block of `END`.
    AtExit(ChildIndex),

    /// `[exception, class]`, or `[exception]` for a bare `rescue`: whether the clause takes it.
    RescueMatches,
    /// `[exception, classes]`: the same for `rescue *classes`.
    RescueMatchesAny,
    /// `[saved]`: puts back the `$!` that a handler saved.
    RestoreErrorInfo,
    /// `[patterns, value]`, or `[patterns]` in a `case` with no subject: whether `when *patterns` takes it.
    WhenMatchesAny,

    /// `[value]`: its `deconstruct`, checked to be an Array; or `nil` if it has no such method.
    Deconstruct,
    /// `[value, keys or nil]`: its `deconstruct_keys`, checked to be a Hash; or `nil` if it has no such method.
    DeconstructKeys,
    /// `[value]`, or `[value, reason]` with a String: raises NoMatchingPatternError.
    NoMatchingPattern,
    /// `[value, hash, key]`: raises NoMatchingPatternKeyError.
    NoMatchingPatternKey,
}
