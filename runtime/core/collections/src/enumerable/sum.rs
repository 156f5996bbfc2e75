//! Sums. Integers and Rationals are added exactly, and Floats by Kahan and Babuska's compensated summation.

use jrun_numbers::arithmetic::add;
use jrun_numbers::{Int, Number};
use jrun_vm::prelude::*;

/// `error` plus what rounding loses in `total + term`.
#[method(Primitive, "sum_error", singleton, effect = pure)]
fn sum_error(heap: &Heap, error: f64, total: Value, term: Value) -> f64 {
    let terms = Number::both(heap, total, term);
    terms.map_or(0.0, |(total, term)| error + get_rounding_loss(total.to_double(), term.to_double()))
}

#[inline(always)]
fn get_rounding_loss(total: f64, term: f64) -> f64 {
    match total + term {
        sum if !sum.is_finite() => 0.0,
        sum if total.abs() >= term.abs() => (total - sum) + term,
        sum => (term - sum) + total,
    }
}

/// Adds the leading Integers and Rationals of `array` to `total`. Returns the sum and their count.
fn add_exact_terms(vm: &mut Vm, array: RArray, mut total: Value) -> Result<(Value, usize)> {
    let mut index = 0;
    while let Some(term) = array.get(index).filter(|&term| Number::of(vm, term).and_then(Number::exact).is_some()) {
        if let Some(start) = Int::of(total).filter(|_| term.is_fixnum()) {
            let terms = array.items(vm)[index..].iter().map_while(|term| term.as_fixnum());
            let sum = terms.inspect(|_| index += 1).map(i128::from).sum();
            total = start.add(vm, Int::wide(vm, sum)).value();
        } else {
            total = add(vm, total, term)?;
            index += 1;
        }
        vm.poll()?;
    }
    Ok((total, index))
}

/// The order of the additions is that of CRuby's `Array#sum`, which decides the last bit.
#[method(Primitive, "array_sum", singleton)]
fn array_sum(vm: &mut Vm, array: RArray, initial: Value) -> Result {
    let mut total = initial;
    let mut index = 0;
    if Number::of(vm, initial).is_some() && !array.is_empty() {
        let initial_float = initial.as_float();
        (total, index) = add_exact_terms(vm, array, if initial_float.is_some() { 0.into() } else { initial })?;
        let Some(next_term) = array.get(index) else {
            return if initial_float.is_some() { add(vm, initial, total) } else { Ok(total) };
        };
        if let Some(start) = Number::of(vm, total).filter(|_| initial_float.or(next_term.as_float()).is_some()) {
            let mut sum = start.to_double();
            let mut error = 0.0;
            let mut add_term = |term: f64| {
                error += get_rounding_loss(sum, term);
                sum += term;
            };
            if let Some(term) = initial_float {
                add_term(term);
            }
            for term in array.items(vm)[index..].iter().map_while(|&term| Number::of(vm, term)) {
                add_term(term.to_double());
                index += 1;
            }
            total = vm.float(if index == array.len() { sum + error } else { sum });
        }
    }
    while let Some(term) = array.get(index) {
        total = add(vm, total, term)?;
        index += 1;
        vm.poll()?;
    }
    Ok(total)
}
