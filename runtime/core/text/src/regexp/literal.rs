//! Regexp literals: checking them when their file is compiled, and building them when they run.

use std::rc::Rc;

use jrun_vm::bytecode::RegexpOptions;
use jrun_vm::prelude::*;

use super::engine::Matcher;
use super::program::{NON_ASCII_WITH_NO_ENCODING, Program, describe_error};
use super::source::Unescaped;
use super::{options, wrap};
use crate::encoding::locale;

fn to_flags(letters: RegexpOptions) -> u32 {
    let encoding_flag = match letters.encoding {
        None => 0,
        Some(Encoding::BINARY) => options::NO_ENCODING,
        Some(_) => options::FIXED_ENCODING,
    };
    u32::from(letters.ignore_case) * options::IGNORE_CASE
        + u32::from(letters.extended) * options::EXTENDED
        + u32::from(letters.multiline) * options::MULTILINE
        + encoding_flag
}

/// The encoding in which the source of a literal without interpolation is read.
fn find_source_encoding(file_encoding: Encoding, letters: RegexpOptions) -> Encoding {
    letters.encoding.filter(|&forced| forced != Encoding::BINARY).unwrap_or(file_encoding)
}

/// Checks a literal without interpolation, given the fields of its `Literal::Regexp`, and generates no matcher for it.
/// Returns the messages of its warnings, of which some need `is_verbose`, or else the message of its SyntaxError.
pub fn check_literal(
    source: &[u8],
    encoding: Encoding,
    letters: RegexpOptions,
    is_verbose: bool,
) -> Result<Vec<Vec<u8>>, Vec<u8>> {
    let flags = to_flags(letters);
    let encoding = find_source_encoding(encoding, letters);
    let describe = |problem: &[u8]| describe_error(problem, source, encoding, flags, locale());
    let program = Program::analyse(source, encoding, flags).map_err(|problem| describe(problem.as_bytes()))?;
    let warnings = Matcher::check(program.pattern(), program.options, program.matcher_encoding(program.encoding));
    Ok(program.describe_warnings(&warnings.map_err(|problem| describe(&problem))?, is_verbose))
}

/// Joins the parts of a literal, each of which must be valid by itself.
fn join_parts(vm: &Vm, parts: &[Value], flags: u32) -> Result<RString> {
    let mut parts = parts.iter().filter_map(|part| part.as_string()).peekable();
    let source = RString::with_capacity(vm, 0, parts.peek().map_or(Encoding::US_ASCII, |first| first.encoding()));
    let mut fixed_encoding: Option<Encoding> = None;
    for part in parts {
        let bytes = part.bytes(vm);
        let mut encoding = part.encoding();
        if flags & options::NO_ENCODING != 0 && encoding != Encoding::BINARY {
            if !part.is_ascii() {
                return Err(vm.error(vm.classes().regexp_error, NON_ASCII_WITH_NO_ENCODING));
            }
            encoding = Encoding::BINARY;
        }
        if !part.is_ascii() || Unescaped::may_decide_encoding(bytes) {
            let unescaped = Unescaped::new(bytes, encoding, flags).map_err(|problem| vm.argument_error(problem))?;
            if let Some(required) = unescaped.encoding.or(unescaped.has_property.then_some(encoding))
                && let Some(earlier) = fixed_encoding.replace(required).filter(|&earlier| earlier != required)
            {
                let message =
                    format!("encoding mismatch in dynamic regexp : {} and {}", earlier.name(), required.name());
                return Err(vm.error(vm.classes().regexp_error, message));
            }
        }
        source.append(vm, part)?;
    }
    source.set_encoding(fixed_encoding.unwrap_or(source.encoding()));
    Ok(source)
}

/// A literal is compiled when it is first used, unless it is `interpolated`: most of a library's never are.
pub(super) fn build(vm: &mut Vm, parts: &[Value], letters: RegexpOptions, interpolated: bool) -> Result {
    let flags = to_flags(letters);
    let program = match parts {
        [only] if !interpolated && let Some(source) = only.as_string() => {
            Rc::new(Program::new(vm, source.bytes(vm), find_source_encoding(source.encoding(), letters), flags)?)
        }
        _ => Program::compile_and_warn(vm, join_parts(vm, parts, flags)?, flags)?,
    };
    Ok(vm.freeze(wrap(vm, program)).value())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(source: &str, encoding: Option<Encoding>, is_verbose: bool) -> Result<Vec<String>, String> {
        let letters = RegexpOptions { ignore_case: true, extended: false, multiline: false, encoding };
        check_literal(source.as_bytes(), Encoding::UTF_8, letters, is_verbose)
            .map(|warnings| warnings.into_iter().map(String::from_utf8_lossy_owned).collect())
            .map_err(String::from_utf8_lossy_owned)
    }

    #[test]
    fn reports_errors_with_the_literal() {
        assert_eq!(check("(a", None, false), Err("end pattern with unmatched parenthesis: /(a/i".into()));
        assert_eq!(check("\\p{x}", None, false), Err("invalid character property name {x}: /\\p{x}/i".into()));
        assert_eq!(
            check("\\xa4", Some(Encoding::EUC_JP), false),
            Err("too short escaped multibyte character: /\\xa4/i".into())
        );
    }

    #[test]
    fn reports_some_warnings_only_if_verbose() {
        assert_eq!(check("a]", None, false), Ok(vec!["regular expression has ']' without escape: /a]/".into()]));
        assert_eq!(check("[aa]", None, false), Ok(Vec::new()));
        assert_eq!(check("[aa]", None, true), Ok(vec!["character class has duplicated range: /[aa]/".into()]));
    }

    #[test]
    fn accepts_patterns_of_the_general_matcher() {
        assert_eq!(check("(?<a>.\\g<a>?\\k<a+0>)", None, true), Ok(Vec::new()));
    }
}
