//! Sorting. Programs come to depend on the order of ties, so each algorithm leaves them where CRuby on glibc does.
//! None of them relies on the comparison being consistent.

use std::cmp::Ordering;

use jrun_numbers::comparable::{Comparer, sign_of};
use jrun_vm::object::ShapeId;
use jrun_vm::prelude::*;

/// Compares with a block if there is one, and otherwise with `<=>`.
pub struct Order {
    block: Option<Block>,
    comparer: Comparer,
}

impl Order {
    pub fn new(block: Option<Block>) -> Self {
        Self { block, comparer: Comparer::default() }
    }

    #[inline]
    pub fn compare(&mut self, vm: &mut Vm, left: Value, right: Value) -> Result<Ordering> {
        let Some(block) = self.block else { return self.comparer.compare(vm, left, right) };
        let answer = vm.call_block(block, &[left, right])?;
        sign_of(vm, answer, left, right)
    }
}

/// A top-down merge sort. `spare` is as long as `items`.
fn merge_sort<T: Copy>(
    items: &mut [T],
    spare: &mut [T],
    compare: &mut impl FnMut(T, T) -> Result<Ordering>,
) -> Result<()> {
    let middle = items.len() / 2;
    if middle == 0 {
        return Ok(());
    }
    merge_sort(&mut items[..middle], spare, compare)?;
    merge_sort(&mut items[middle..], spare, compare)?;
    spare[..middle].copy_from_slice(&items[..middle]);
    let (mut left, mut right) = (0, middle);
    while left < middle && right < items.len() {
        let takes_right = compare(spare[left], items[right])?.is_gt();
        items[left + right - middle] = if takes_right { items[right] } else { spare[left] };
        right += usize::from(takes_right);
        left += usize::from(!takes_right);
    }
    items[left + right - middle..right].copy_from_slice(&spare[left..middle]);
    Ok(())
}

/// The most entries that are sorted without a poll: some tens of milliseconds of work.
const MOST_AT_ONCE: usize = 1 << 20;

/// A stable sort that polls between long parts. Something else must keep the values of the entries alive.
fn sort_in_parts<T>(vm: &mut Vm, entries: &mut [T], compare: impl Fn(&Heap, &T, &T) -> Ordering + Copy) -> Result<()> {
    if entries.len() > MOST_AT_ONCE {
        for half in entries.chunks_mut(entries.len().div_ceil(2)) {
            sort_in_parts(vm, half, compare)?;
            vm.poll()?;
        }
    }
    // It finds the sorted halves, and only merges them.
    entries.sort_by(|a, b| compare(vm, a, b));
    Ok(())
}

/// The shape of all the values, if they share one whose `<=>` is built in.
fn common_shape(heap: &Heap, values: &[Value]) -> Option<ShapeId> {
    let first = *values.first()?;
    let is_ordered = |value: &Value| value.shape() == first.shape() && !value.as_float().is_some_and(f64::is_nan);
    (values.iter().all(is_ordered) && heap.has_builtin_method(first, sym!("<=>"))).then(|| first.shape())
}

/// An integer that is ordered like a small Integer or a Float.
#[inline]
fn numeric_key(value: Value) -> i64 {
    value.as_float().map_or(value.bits() as i64, |float| {
        let bits = (float + 0.0).to_bits() as i64;
        bits ^ ((bits >> 63) & i64::MAX)
    })
}

/// The first bytes of a String, which usually decide a comparison without a visit to the heap.
fn prefix(bytes: &[u8]) -> u64 {
    let mut head = [0; 8];
    head.iter_mut().zip(bytes).for_each(|(slot, &byte)| *slot = byte);
    u64::from_be_bytes(head)
}

/// The `values` in the order of their `keys`, if those are Strings. No Ruby code may reach either Array.
fn sorted_by_strings(vm: &mut Vm, keys: RArray, values: RArray) -> Result<RArray> {
    let strings = keys.items(vm).iter().filter_map(|key| key.as_string()).zip(values.items(vm));
    let mut entries: Vec<_> = strings.map(|(key, &value)| (prefix(key.bytes(vm)), key, value)).collect();
    sort_in_parts(vm, &mut entries, |heap, a, b| {
        let by_encoding =
            || if a.1.equals(b.1) { Ordering::Equal } else { a.1.encoding().index().cmp(&b.1.encoding().index()) };
        a.0.cmp(&b.0).then_with(|| a.1.bytes(heap).cmp(b.1.bytes(heap)).then_with(by_encoding))
    })?;
    std::hint::black_box((keys, values));
    Ok(RArray::collect(vm, entries.into_iter().map(|entry| entry.2)))
}

/// The `values` in the order of their `keys`. No Ruby code may reach either Array.
fn sorted_by_calling(vm: &mut Vm, keys: RArray, values: RArray, mut order: Order) -> Result<RArray> {
    let mut entries: Vec<_> = keys.iter().zip(values.iter()).collect();
    let mut spare = entries.clone();
    merge_sort(&mut entries, &mut spare, &mut |a, b| vm.poll().and_then(|()| order.compare(vm, a.0, b.0)))?;
    // The Arrays are what has kept the entries alive.
    std::hint::black_box((keys, values));
    Ok(RArray::collect(vm, entries.into_iter().map(|entry| entry.1)))
}

pub fn sorted(vm: &mut Vm, array: RArray, block: Option<Block>) -> Result<RArray> {
    let copy = RArray::from_slice(vm, array.items(vm));
    match common_shape(vm, copy.items(vm)).filter(|_| block.is_none()) {
        Some(ShapeId::FIXNUM | ShapeId::FLOAT) if copy.len() > 4 * MOST_AT_ONCE => {
            let mut items = copy.items(vm).to_vec();
            sort_in_parts(vm, &mut items, |_, &a, &b| numeric_key(a).cmp(&numeric_key(b)))?;
            copy.with_items_mut(vm, |unsorted| unsorted.copy_from_slice(&items));
        }
        Some(ShapeId::FIXNUM) => copy.with_items_mut(vm, |items| items.sort_unstable_by_key(|item| item.bits() as i64)),
        Some(ShapeId::FLOAT) => copy.with_items_mut(vm, |items| items.sort_by_key(|&item| numeric_key(item))),
        Some(ShapeId::STRING) => return sorted_by_strings(vm, copy, copy),
        _ => return sorted_by_calling(vm, copy, copy, Order::new(block)),
    }
    Ok(copy)
}

/// What `sort_by` gives for `values`, whose block has given `keys`.
#[method(Primitive, "sort_by_keys", singleton)]
fn sorted_by_keys(vm: &mut Vm, values: RArray, keys: RArray) -> Result<RArray> {
    match common_shape(vm, keys.items(vm)) {
        Some(ShapeId::FIXNUM | ShapeId::FLOAT) => {
            let mut entries: Vec<_> = keys.iter().map(numeric_key).zip(values.iter()).collect();
            if !entries.is_sorted_by_key(|entry| entry.0) {
                let depth = entries.len().ilog2() * 2;
                // Across a poll, only a copy is sure to keep the values alive.
                let kept = (entries.len() > MOST_AT_ONCE).then(|| values.copy(vm));
                introsort(vm, &mut entries, depth)?;
                std::hint::black_box(kept);
            }
            Ok(RArray::collect(vm, entries.into_iter().map(|entry| entry.1)))
        }
        Some(ShapeId::STRING) => sorted_by_strings(vm, keys.copy(vm), values.copy(vm)),
        _ => sorted_by_calling(vm, keys.copy(vm), values.copy(vm), Order::new(None)),
    }
}

/// Quicksort with Hoare's partition around a median of three. It is not stable.
fn introsort(vm: &mut Vm, entries: &mut [(i64, Value)], depth: u32) -> Result<()> {
    const MOST_INSERTED: usize = 16;
    if entries.len() <= MOST_INSERTED {
        entries.sort_by_key(|entry| entry.0);
        return Ok(());
    } else if depth == 0 {
        heapsort(entries);
        return Ok(());
    } else if entries.len() > MOST_AT_ONCE {
        vm.poll()?;
    }
    let (first, middle, last) = (entries[0].0, entries[entries.len() / 2].0, entries[entries.len() - 1].0);
    let pivot = middle.clamp(first.min(last), first.max(last));
    let (mut low, mut high) = (0, entries.len());
    while low < high {
        while entries[low].0 < pivot {
            low += 1;
        }
        while pivot < entries[high - 1].0 {
            high -= 1;
        }
        if low < high {
            entries.swap(low, high - 1);
            (low, high) = (low + 1, high - 1);
        }
    }
    introsort(vm, &mut entries[high..], depth - 1)?;
    introsort(vm, &mut entries[..low], depth - 1)
}

fn heapsort(entries: &mut [(i64, Value)]) {
    fn sift_down(tree: &mut [(i64, Value)], mut parent: usize) {
        while let Some(left) = tree.get(parent * 2 + 1) {
            let child = parent * 2 + 1 + usize::from(tree.get(parent * 2 + 2).is_some_and(|right| left.0 < right.0));
            if tree[parent].0 >= tree[child].0 {
                break;
            }
            tree.swap(parent, child);
            parent = child;
        }
    }
    (0..entries.len() / 2).rev().for_each(|parent| sift_down(entries, parent));
    for end in (1..entries.len()).rev() {
        entries.swap(0, end);
        sift_down(&mut entries[..end], 0);
    }
}

/// Keeps the `count` least or greatest of the values that it is offered, in a buffer that is thinned when it is full.
pub struct Selection {
    /// Pairs of a key and a value, side by side.
    buffer: RArray,
    count: usize,
    wanted: Ordering,
    /// A key that no further value needs to be kept for, unless it beats it.
    limit: Option<Value>,
    order: Order,
}

impl Selection {
    pub fn new(heap: &Heap, count: i64, wanted: Ordering, block: Option<Block>) -> Result<Self> {
        let count = usize::try_from(count).map_err(|_| heap.argument_error(format!("negative size ({count})")))?;
        Ok(Self { buffer: RArray::hidden(heap, 8), count, wanted, limit: None, order: Order::new(block) })
    }

    /// `Less` if `left` is to be preferred.
    fn rank(&mut self, vm: &mut Vm, left: Value, right: Value) -> Result<Ordering> {
        let order = self.order.compare(vm, left, right)?;
        Ok(if self.wanted.is_gt() { order.reverse() } else { order })
    }

    pub fn offer(&mut self, vm: &mut Vm, key: Value, value: Value) -> Result<()> {
        if self.count == 0
            || self.limit.map(|limit| self.rank(vm, key, limit)).transpose()?.is_some_and(Ordering::is_ge)
        {
            return Ok(());
        }
        self.buffer.extend(vm, &[key, value]);
        if self.buffer.len() / 8 == self.count { self.thin(vm) } else { Ok(()) }
    }

    fn key(&self, index: usize) -> Value {
        self.buffer.at(index as i64 * 2)
    }

    fn swap(&self, heap: &Heap, first: usize, second: usize) {
        self.buffer
            .with_items_mut(heap, |items| (0..2).for_each(|half| items.swap(first * 2 + half, second * 2 + half)));
    }

    /// Quickselect with a three-way partition.
    fn thin(&mut self, vm: &mut Vm) -> Result<()> {
        if self.buffer.len() / 2 <= self.count {
            return Ok(());
        }
        let (mut left, mut right) = (0, self.buffer.len() / 2 - 1);
        let boundary = loop {
            self.swap(vm, left + (right - left) / 2, right);
            let (mut better, mut ties, mut index) = (left, 1, left);
            while index + ties <= right {
                match self.rank(vm, self.key(index), self.key(right))? {
                    Ordering::Equal => {
                        self.swap(vm, index, right - ties);
                        ties += 1;
                    }
                    Ordering::Less => {
                        self.swap(vm, index, better);
                        (better, index) = (better + 1, index + 1);
                    }
                    Ordering::Greater => index += 1,
                }
            }
            for (front, back) in
                (better..).zip((right + 1 - ties..=right).rev()).take_while(|(front, back)| front <= back)
            {
                self.swap(vm, front, back);
            }
            if self.count < better {
                right = better - 1;
            } else if self.count > better + ties {
                left = better + ties;
            } else {
                break better;
            }
        };
        self.limit = Some(self.key(boundary));
        self.buffer.truncate(self.count * 2);
        Ok(())
    }

    /// The values that were kept, the best first.
    pub fn finish(mut self, vm: &mut Vm) -> Result<RArray> {
        self.thin(vm)?;
        let [keys, values] = [0, 1].map(|half| RArray::collect(vm, self.buffer.iter().skip(half).step_by(2)));
        let sorted = sorted_by_calling(vm, keys, values, self.order)?;
        if self.wanted.is_gt() {
            sorted.with_items_mut(vm, <[Value]>::reverse);
        }
        Ok(sorted)
    }
}
