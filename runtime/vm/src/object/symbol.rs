//! The Symbols that a program makes from Strings, which are collected like objects until one is used as a name.
//!
//! [`Value::as_symbol`] makes a Symbol permanent, so it is always safe. Code that only reads the text, and is likely to
//! meet Symbols without number, uses [`Spelling`] instead.

use foldhash::HashSet;
use jrun_bytecode::{Encoding, Symbol};

use super::CodeRange;
use crate::{FromValue, Heap, RString, Result, Tracer, Value};

/// What the tables hold for a name, beside its bytes.
const OVERHEAD: usize = 96;

/// The text of each id that is lent to this heap, by half the id.
#[derive(Default)]
pub(crate) struct BorrowedSymbols {
    texts: Vec<Option<RString>>,
    /// Those that no collection has seen.
    recent: Vec<RString>,
}

impl BorrowedSymbols {
    /// Call it when marking is otherwise complete. `marked` is none after a minor collection.
    pub fn sweep(&mut self, tracer: &mut Tracer<'_>, marked: Option<HashSet<u32>>) {
        let Some(marked) = marked else { return self.recent.drain(..).for_each(|text| tracer.mark(text.value())) };
        self.recent.clear();
        let ids = (1..).step_by(2).zip(&mut self.texts);
        Symbol::give_back(ids.filter_map(|(id, text)| text.take_if(|_| !marked.contains(&id)).map(|_| id)));
        self.texts.iter().flatten().for_each(|text| tracer.mark(text.value()));
    }
}

/// A Symbol whose text can be read without making it permanent.
#[derive(Clone, Copy)]
pub enum Spelling {
    Permanent(Symbol),
    Borrowed(RString),
}

impl Spelling {
    #[inline]
    pub fn bytes(self, heap: &Heap) -> &[u8] {
        match self {
            Self::Permanent(symbol) => symbol.bytes(),
            Self::Borrowed(text) => text.bytes(heap),
        }
    }

    #[inline]
    pub fn encoding(self) -> Encoding {
        match self {
            Self::Permanent(symbol) => symbol.encoding(),
            Self::Borrowed(text) => text.encoding(),
        }
    }

    /// A new String of the text.
    #[inline]
    pub fn to_string(self, heap: &Heap) -> RString {
        let text = RString::new(heap, self.bytes(heap), self.encoding());
        text.set_code_range((text.encoding() == Encoding::US_ASCII).then_some(CodeRange::Ascii));
        text
    }
}

impl FromValue for Spelling {
    #[inline]
    fn exactly(heap: &Heap, value: Value) -> Option<Self> {
        heap.spelling(value)
    }
}

impl Heap {
    /// None if the value is not a Symbol.
    #[inline]
    pub fn spelling(&self, value: Value) -> Option<Spelling> {
        let id = value.symbol_id()?;
        let borrowed = || Some(Spelling::Borrowed((*self.symbols.borrow().texts.get(id as usize / 2)?)?));
        Symbol::if_permanent(id).map(Spelling::Permanent).or_else(borrowed)
    }

    pub fn all_symbols(&self) -> Vec<Value> {
        let texts = &self.symbols.borrow().texts;
        let borrowed =
            (1..).step_by(2).zip(texts).filter(|&(id, text)| text.is_some() && Symbol::if_permanent(id).is_none());
        Symbol::all().map(Value::from).chain(borrowed.map(|(id, _)| Value::from_symbol_id(id))).collect()
    }
}

impl RString {
    /// The Symbol of this text, as a name that the runtime may keep.
    pub fn to_symbol(self, heap: &Heap) -> Result<Symbol> {
        self.check_symbol(heap).map(|()| Symbol::from_bytes(self.bytes(heap), self.encoding()))
    }

    /// The same as a value, which can be collected.
    pub fn intern(self, heap: &Heap) -> Result {
        self.check_symbol(heap)?;
        let bytes = self.bytes(heap);
        let symbol = Value::from_symbol_id(Symbol::borrow(bytes, self.encoding(), std::ptr::from_ref(heap) as usize));
        if let Some(id) = symbol.symbol_id().filter(|_| heap.spelling(symbol).is_none()) {
            let text = Self::new(heap, bytes, Symbol::canonical_encoding(bytes, self.encoding()));
            text.header().shape.set(super::ShapeId::HIDDEN);
            let (symbols, half) = (&mut *heap.symbols.borrow_mut(), id as usize / 2);
            symbols.texts.resize(symbols.texts.len().max(half + 1), None);
            symbols.texts[half] = Some(text);
            symbols.recent.push(text);
            heap.add_outside_bytes(bytes.len() + OVERHEAD);
        }
        Ok(symbol)
    }

    #[inline]
    fn check_symbol(self, heap: &Heap) -> Result<()> {
        if self.code_range() != CodeRange::Broken {
            return Ok(());
        }
        let show = |&byte: &u8| if byte.is_ascii() { char::from(byte).to_string() } else { format!("\\x{byte:02X}") };
        let shown: String = self.bytes(heap).iter().map(show).collect();
        let message = format!("invalid symbol in encoding {} :\"{shown}\"", self.encoding().name());
        Err(heap.error(heap.classes().encoding_error, message))
    }
}
