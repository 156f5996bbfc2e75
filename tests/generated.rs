//! A quick run of the program generator in `tests/fuzz`. It compares with CRuby too if `JRUN_RUBY_HOME` names one.

use std::path::Path;

use jrun_fuzz::{BATCH_SIZE, Counts, Fuzzer};

#[test]
fn generated_programs_print_the_same_in_every_mode() {
    let cruby = std::env::var_os("JRUN_RUBY_HOME").map(|home| Path::new(&home).join("bin/ruby"));
    let (fuzzer, mut counts) = (Fuzzer { jrun: env!("CARGO_BIN_EXE_jrun").into(), cruby }, Counts::default());
    // Between them, the first seven batches have every climate and every variant of the JIT.
    for start in (0..7).map(|batch| batch * BATCH_SIZE) {
        if let Some(failure) = fuzzer.check(start..start + 25, &mut counts).unwrap() {
            panic!("seed {}:\n{}", failure.seed, failure.report);
        }
    }
    assert!(counts.compiled_units > 3 * counts.programs && counts.deopts > counts.programs, "{counts}");
}
