//! The switches that jrun shares with `ruby`, and that set up the program's globals, encodings and warnings.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use jrun_objects::globals::store;
use jrun_vm::bytecode::ScriptSwitches;
use jrun_vm::prelude::*;

#[derive(Default)]
pub struct Switches {
    pub script: ScriptSwitches,
    /// `-0`, where an inner `None` reads whole files.
    pub record_separator: Option<Option<Vec<u8>>>,
    pub field_separator: Option<OsString>,
    pub backup_extension: Option<OsString>,
    pub encodings: Encodings,
    pub warning_categories: Vec<(String, bool)>,
    pub frozen_string_literals: Option<bool>,
    /// -1 means no limit.
    pub backtrace_limit: Option<i64>,
    pub is_debugging: bool,
    /// `-s`
    pub parses_arguments: bool,
    pub ignores_rubyopt: bool,
    pub disables_gems: bool,
    pub disables_suggestions: bool,
}

/// The names of the encodings that were chosen.
#[derive(Default)]
pub struct Encodings {
    source: Option<String>,
    external: Option<String>,
    internal: Option<String>,
}

impl Encodings {
    /// From `external[:internal]`.
    pub fn set(&mut self, option: &str, names: &str) -> std::result::Result<(), String> {
        let mut names = names.splitn(3, ':');
        let roles = [("external", &mut self.external), ("internal", &mut self.internal)];
        for ((role, chosen), name) in roles.into_iter().zip(&mut names).filter(|(_, name)| !name.is_empty()) {
            let chosen = chosen.get_or_insert_with(|| name.to_owned());
            if !chosen.eq_ignore_ascii_case(name) {
                return Err(format!("default_{role} already set to {chosen} (RuntimeError)"));
            }
        }
        let extra = names.find(|extra| !extra.is_empty());
        extra.map_or(Ok(()), |extra| Err(format!("extra argument for {option}: {extra} (RuntimeError)")))
    }

    /// From the letter after `-K`. An unknown one changes nothing.
    pub fn set_source(&mut self, code: u8) {
        let name = match code.to_ascii_lowercase() {
            b'e' => "EUC-JP",
            b's' => "Windows-31J",
            b'u' => "UTF-8",
            b'a' | b'n' => "BINARY",
            _ => return,
        };
        self.source = Some(name.to_owned());
        self.external.get_or_insert_with(|| name.to_owned());
    }

    pub fn prefer(&mut self, other: Self) {
        self.source = other.source.or(self.source.take());
        self.external = other.external.or(self.external.take());
        self.internal = other.internal.or(self.internal.take());
    }

    pub fn source(&self, vm: &mut Vm) -> Option<Encoding> {
        jrun_text::encoding::find(vm, self.source.as_ref()?.as_bytes())
    }
}

impl Switches {
    /// `--enable` and `--disable`. The other features are parts of CRuby that jrun does not have.
    pub fn set_features(&mut self, features: &str, enabled: bool) {
        for feature in features.split(',').map(|feature| feature.replace('_', "-")) {
            match &*feature {
                "frozen-string-literal" => self.frozen_string_literals = Some(enabled),
                "rubyopt" => self.ignores_rubyopt = !enabled,
                "gem" | "gems" => self.disables_gems = !enabled,
                "all" => self.set_features("frozen-string-literal,rubyopt,gems,did-you-mean", enabled),
                "did-you-mean" => self.disables_suggestions = !enabled,
                "error-highlight" | "syntax-suggest" | "jit" | "yjit" | "zjit" => {}
                _ => {
                    let option = if enabled { "--enable" } else { "--disable" };
                    crate::report(&format!("jrun: warning: unknown argument for {option}: '{feature}'"));
                }
            }
        }
    }

    pub fn apply(&self, vm: &mut Vm) -> Result<()> {
        vm.frozen_string_literals = self.frozen_string_literals;
        if self.disables_suggestions {
            jrun_loader::disable_suggestions(vm);
        }
        if self.disables_gems {
            jrun_loader::disable_gems(vm);
        }
        vm.state::<jrun_objects::BacktraceLimit>().get_mut(vm).0 =
            self.backtrace_limit.and_then(|limit| limit.try_into().ok());
        if self.encodings.source.is_some() && vm.verbosity.get() == jrun_vm::Verbosity::Verbose {
            crate::report("jrun: warning: -K is specified; it is for 1.8 compatibility and may cause odd behavior");
        }
        for (category, enabled) in &self.warning_categories {
            if vm
                .call(vm.classes().warning.value(), sym!("[]="), &[Symbol::new(category).into(), (*enabled).into()])
                .is_err()
            {
                vm.warn(format!("unknown warning category: '{category}'"))?;
            }
        }
        for (name, setter) in
            [(&self.encodings.external, "default_external="), (&self.encodings.internal, "default_internal=")]
        {
            let Some(name) = name else { continue };
            let encoding = jrun_text::encoding::find(vm, name.as_bytes());
            let encoding = encoding.ok_or_else(|| vm.runtime_error(format!("unknown encoding name - {name}")))?;
            let verbosity = vm.verbosity.replace(jrun_vm::Verbosity::Silent);
            vm.call(vm.classes().encoding.value(), Symbol::new(setter), &[jrun_text::encoding::object(vm, encoding)])?;
            vm.verbosity.set(verbosity);
        }
        self.set_globals(vm)
    }

    fn set_globals(&self, vm: &mut Vm) -> Result<()> {
        let script = self.script;
        for (name, is_on) in [
            ("$DEBUG", self.is_debugging),
            ("$-a", script.split_fields),
            ("$-l", script.chomp_lines),
            ("$-p", script.print_each_line),
        ] {
            store(vm, Symbol::new(name), is_on);
        }
        if let Some(separator) = &self.record_separator {
            store(vm, sym!("$/"), separator.as_ref().map(|separator| vm.freeze(RString::binary(vm, separator))));
        }
        if script.chomp_lines {
            let separator = vm.global(sym!("$/"))?;
            store(vm, sym!("$\\"), separator);
        }
        if let Some(separator) = &self.field_separator {
            let pattern =
                vm.call(vm.classes().regexp.value(), sym!("new"), &[RString::utf8(vm, separator.as_bytes()).value()])?;
            vm.set_global(sym!("$;"), pattern)?;
        }
        if let Some(extension) = &self.backup_extension {
            vm.set_global(sym!("$-i"), RString::utf8(vm, extension.as_bytes()).value())?;
        }
        if script.loop_over_lines {
            jrun_system::define_line_editing(vm);
        }
        if self.parses_arguments { take_switch_arguments(vm) } else { Ok(()) }
    }
}

/// Turns each leading `-name` or `-name=value` of ARGV into a global variable.
fn take_switch_arguments(vm: &mut Vm) -> Result<()> {
    let arguments: RArray = vm.global(sym!("$*")).and_then(|arguments| vm.coerce(arguments))?;
    while let Some(word) =
        arguments.at(0).as_string().and_then(|word| Some(word.text(vm).strip_prefix('-')?.to_owned()))
    {
        arguments.shift();
        if word == "-" {
            break;
        }
        let (name, value) = word
            .split_once('=')
            .map_or((&*word, Value::TRUE), |(name, value)| (name, RString::utf8(vm, value).value()));
        if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')) {
            return Err(vm.error(vm.classes().name_error, format!("invalid name for global variable - -{name}")));
        }
        vm.set_global(Symbol::new(&format!("${}", name.replace('-', "_"))), value)?;
    }
    Ok(())
}
