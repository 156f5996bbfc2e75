//! The environment variables that steer the tiers.

use std::str::FromStr;

use jrun_vm::{Boxing, Options, TierChoice};

type Enable = fn(&mut Options);

/// The value that `text` names, or a message that lists the valid ones.
pub fn choose<T: Copy>(setting: &str, text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    choices.iter().find(|choice| choice.0 == text).map(|choice| choice.1).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
        format!("invalid value '{text}' for {setting}: expected one of {}", names.join(", "))
    })
}

pub fn parse_boxing(setting: &str, text: &str) -> Result<Boxing, String> {
    choose(setting, text, &[("selective", Boxing::Selective), ("all", Boxing::All)])
}

fn parse_switch(setting: &str, text: &str) -> Result<bool, String> {
    choose(setting, text, &[("0", false), ("1", true)])
}

fn parse_count<T: FromStr + PartialOrd + From<u8>>(setting: &str, text: &str) -> Result<T, String> {
    let count = text.parse().ok().filter(|count| *count >= T::from(1));
    count.ok_or_else(|| format!("invalid value '{text}' for {setting}: expected a whole number from 1 up"))
}

/// The options that the environment asks for. An empty variable counts as unset.
pub fn from_environment() -> Result<Options, String> {
    let mut options = Options::default();
    for (name, value) in
        std::env::vars_os().filter(|(name, value)| name.as_encoded_bytes().starts_with(b"JRUN_") && !value.is_empty())
    {
        let (name, text) = (&*name.to_string_lossy(), &*value.to_string_lossy());
        match name {
            "JRUN_TIER" => {
                let tiers =
                    [("auto", TierChoice::Auto), ("interp", TierChoice::Interpreter), ("jit", TierChoice::Compiled)];
                options.tier = choose(name, text, &tiers)?;
            }
            "JRUN_JIT_THRESHOLD" => options.threshold = parse_count(name, text)?,
            "JRUN_JIT_CODE_LIMIT" => options.code_limit = parse_count(name, text)?,
            "JRUN_JIT_SYNC" => options.synchronous = parse_switch(name, text)?,
            "JRUN_JIT_OSR" => options.on_stack_replacement = parse_switch(name, text)?,
            "JRUN_JIT_INLINE" => options.inlining = parse_switch(name, text)?,
            "JRUN_BOXING" => options.boxing = parse_boxing(name, text)?,
            "JRUN_GC_STRESS" => options.gc_stress = Some(parse_count(name, text)?),
            "JRUN_GC_VERIFY" => options.verifies_heap = parse_switch(name, text)?,
            "JRUN_DEOPT_STRESS" => options.deopt_stress = Some(parse_count(name, text)?),
            "JRUN_PANIC_STRESS" => options.panic_stress = Some(parse_count(name, text)?),
            "JRUN_PERF_MAP" => options.perf_map = parse_switch(name, text)?,
            "JRUN_LOG" => {
                for topic in text.split(',') {
                    let logs: [(&str, Enable); 3] = [
                        ("jit", |options| options.log_compilation = true),
                        ("deopt", |options| options.log_deoptimization = true),
                        ("gc", |options| options.log_collection = true),
                    ];
                    choose(name, topic, &logs)?(&mut options);
                }
            }
            _ => {}
        }
    }
    Ok(options)
}
