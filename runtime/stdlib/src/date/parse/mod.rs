//! The class methods that parse text. Each parser returns `Parts`, which become a Hash or, through `resolve`, a date.

pub mod cursor;
mod heuristic;
mod parts;
mod resolve;
mod standards;
mod strptime;

use jrun_vm::object::CodeRange;
use jrun_vm::prelude::*;
use parts::Parts;
use resolve::resolve_parts;
use standards::Form;

const DEFAULT_LENGTH_LIMIT: i64 = 128;
const DEFAULT_DATE: &str = "-4712-01-01";
const DEFAULT_DATE_TIME: &str = "-4712-01-01T00:00:00+00:00";
const DATE_FORMAT: &str = "%F";
const DATE_TIME_FORMAT: &str = "%FT%T%z";

fn check_ascii_compatible(heap: &Heap, string: RString, name: &str) -> Result<()> {
    if string.encoding().is_ascii_compatible() {
        return Ok(());
    }
    Err(heap.argument_error(format!("{name} should have ASCII compatible encoding")))
}

/// Checks the length of `string` against the `limit:` keyword, and its encoding.
fn check_input(vm: &mut Vm, string: RString, keywords: Keywords) -> Result<()> {
    let limit = match keywords.0 {
        Some(_) => {
            keywords.get(vm, sym!("limit")).and_then(Value::non_nil).map(|limit| vm.coerce(limit)).transpose()?
        }
        None => Some(DEFAULT_LENGTH_LIMIT),
    };
    if let Some(limit) = limit.filter(|&limit| string.len() as u64 > limit as u64) {
        return Err(vm.argument_error(format!("string length ({}) exceeds the limit {limit}", string.len())));
    }
    check_ascii_compatible(vm, string, "string")?;
    if string.code_range() == CodeRange::Broken {
        return Err(vm.argument_error(format!("invalid byte sequence in {}", string.encoding().name())));
    }
    Ok(())
}

fn parse_free_form(vm: &mut Vm, string: RString, completes_year: Option<Value>, keywords: Keywords) -> Result<Parts> {
    check_input(vm, string, keywords)?;
    Ok(heuristic::parse(vm, string, completes_year.is_none_or(Value::is_truthy)))
}

fn parse_with_format(heap: &Heap, string: RString, format: Option<RString>, default: &str) -> Result<Option<Parts>> {
    check_ascii_compatible(heap, string, "string")?;
    if let Some(format) = format {
        check_ascii_compatible(heap, format, "format")?;
    }
    Ok(strptime::parse(heap, string, format.map_or(default.as_bytes(), |format| format.bytes(heap))))
}

fn parse_standard(vm: &mut Vm, string: Value, forms: &[Form], keywords: Keywords) -> Result<Parts> {
    if string.is_nil() {
        return Ok(Parts::new(Encoding::US_ASCII));
    }
    let string = vm.coerce(string)?;
    check_input(vm, string, keywords)?;
    Ok(standards::parse(vm, string, forms))
}

#[method(Date, "_parse", singleton)]
fn parse_to_hash(vm: &mut Vm, string: RString, completes_year: Option<Value>, keywords: Keywords) -> Result<RHash> {
    Ok(parse_free_form(vm, string, completes_year, keywords)?.to_hash(vm))
}

macro_rules! class_parsers {
    ($($module:ident $class:ident $has_time:literal $default_text:ident $default_format:ident;)*) => {$(
        mod $module {
            use super::*;

            #[method($class, "parse", singleton)]
            fn parse(
                vm: &mut Vm,
                this: RModule,
                string: Option<RString>,
                completes_year: Option<Value>,
                reform: Option<Value>,
                keywords: Keywords,
            ) -> Result {
                let string = string.unwrap_or_else(|| RString::ascii(vm, $default_text));
                let parts = parse_free_form(vm, string, completes_year, keywords)?;
                Ok(resolve_parts(vm, Some(parts), reform, $has_time)?.value(vm, this))
            }

            #[method($class, "_strptime", singleton)]
            fn strptime_to_hash(heap: &Heap, string: RString, format: Option<RString>) -> Result<Option<RHash>> {
                Ok(parse_with_format(heap, string, format, $default_format)?.map(|parts| parts.to_hash(heap)))
            }

            #[method($class, "strptime", singleton)]
            fn strptime(
                vm: &mut Vm,
                this: RModule,
                string: Option<RString>,
                format: Option<RString>,
                reform: Option<Value>,
            ) -> Result {
                let string = string.unwrap_or_else(|| RString::ascii(vm, $default_text));
                let parts = parse_with_format(vm, string, format, $default_format)?;
                Ok(resolve_parts(vm, parts, reform, $has_time)?.value(vm, this))
            }
        }
    )*};
}

class_parsers! {
    date Date false DEFAULT_DATE DATE_FORMAT;
    date_time DateTime true DEFAULT_DATE_TIME DATE_TIME_FORMAT;
}

macro_rules! standard_parsers {
    ($($module:ident $forms:ident [$($name:literal),+] [$($hash_name:literal),+] $default_text:expr;)*) => {$(
        mod $module {
            use super::*;

            fn parse(vm: &mut Vm, string: Option<Value>, keywords: Keywords) -> Result<Option<Parts>> {
                let string = string.unwrap_or_else(|| RString::ascii(vm, $default_text).value());
                parse_standard(vm, string, standards::$forms, keywords).map(Some)
            }

            #[method(Date, $($hash_name),+, singleton)]
            fn parse_to_hash(vm: &mut Vm, string: Value, keywords: Keywords) -> Result<RHash> {
                Ok(parse_standard(vm, string, standards::$forms, keywords)?.to_hash(vm))
            }

            #[method(Date, $($name),+, singleton)]
            fn parse_date(vm: &mut Vm, this: RModule, string: Option<Value>, reform: Option<Value>, keywords: Keywords) -> Result {
                let parts = parse(vm, string, keywords)?;
                Ok(resolve_parts(vm, parts, reform, false)?.value(vm, this))
            }

            #[method(DateTime, $($name),+, singleton)]
            fn parse_date_time(vm: &mut Vm, this: RModule, string: Option<Value>, reform: Option<Value>, keywords: Keywords) -> Result {
                let parts = parse(vm, string, keywords)?;
                Ok(resolve_parts(vm, parts, reform, true)?.value(vm, this))
            }
        }
    )*};
}

standard_parsers! {
    iso8601 ISO_8601 ["iso8601"] ["_iso8601"] DEFAULT_DATE_TIME;
    rfc3339 RFC_3339 ["rfc3339"] ["_rfc3339"] DEFAULT_DATE_TIME;
    xml_schema XML_SCHEMA ["xmlschema"] ["_xmlschema"] DEFAULT_DATE_TIME;
    rfc2822 RFC_2822 ["rfc2822", "rfc822"] ["_rfc2822", "_rfc822"] "Mon, 1 Jan -4712 00:00:00 +0000";
    http HTTP ["httpdate"] ["_httpdate"] "Mon, 01 Jan -4712 00:00:00 GMT";
    jis JIS_X_0301 ["jisx0301"] ["_jisx0301"] DEFAULT_DATE_TIME;
}
