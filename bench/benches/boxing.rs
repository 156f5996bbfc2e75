//! Each program in `closures/` under {interpreter, JIT} x {selective, all}. A program defines `run`.

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use jrun::{Boxing, Options, TierChoice};
use jrun_vm::Program;
use jrun_vm::bytecode::sym;

const PROGRAMS: [(&str, &str); 6] = [
    ("uncaptured", include_str!("../closures/uncaptured.rb")),
    ("captured_read", include_str!("../closures/captured_read.rb")),
    ("captured_written", include_str!("../closures/captured_written.rb")),
    ("passed_down", include_str!("../closures/passed_down.rb")),
    ("escaping", include_str!("../closures/escaping.rb")),
    ("eval", include_str!("../closures/eval.rb")),
];

fn boxing(criterion: &mut Criterion) {
    for (name, source) in PROGRAMS {
        let mut group = criterion.benchmark_group(name);
        for (tier_name, tier) in [("interpreter", TierChoice::Interpreter), ("jit", TierChoice::Auto)] {
            for (boxing_name, boxing) in [("selective", Boxing::Selective), ("all", Boxing::All)] {
                jrun::new_vm(Options { tier, boxing, synchronous: true, ..Options::default() }).enter(|vm| {
                    let compiled = vm.compile(Program::new(source.as_bytes(), name.as_bytes()));
                    compiled.and_then(|compiled| vm.run_file(compiled.chunk)).expect("the program loads");
                    group.bench_function(BenchmarkId::new(tier_name, boxing_name), |bencher| {
                        bencher.iter(|| vm.call(vm.main, sym!("run"), &[]).expect("the program runs"));
                    });
                });
            }
        }
        group.finish();
    }
}

criterion_group!(benches, boxing);
criterion_main!(benches);
