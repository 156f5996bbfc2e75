//! Collections that do not keep their objects alive. A minor collection looks only at their young entries.

use foldhash::HashMap;

use super::Liveness;
use crate::Value;

#[derive(Default)]
pub(crate) struct WeakList {
    items: Vec<Value>,
    /// The items before this index are old.
    settled: usize,
}

impl WeakList {
    #[inline]
    pub fn push(&mut self, value: Value) {
        self.items.push(value);
    }

    pub fn iter(&self) -> impl Iterator<Item = Value> {
        self.items.iter().copied()
    }

    /// How many have survived a collection.
    pub fn settled(&self) -> usize {
        self.settled
    }

    /// Removes the dead, and gives them.
    pub fn sweep(&mut self, liveness: &Liveness<'_>) -> Vec<Value> {
        let start = if liveness.is_major() { 0 } else { self.settled };
        let dead = self.items.extract_if(start.., |value| !liveness.is_alive(*value)).collect();
        self.settled = self.items.len();
        dead
    }
}

/// A map from heap objects. Its owner calls [`Self::sweep`] after each collection.
pub struct WeakTable<V> {
    pub(super) entries: HashMap<Value, V>,
    recent: Vec<Value>,
}

impl<V> Default for WeakTable<V> {
    fn default() -> Self {
        Self { entries: HashMap::default(), recent: Vec::new() }
    }
}

impl<V> WeakTable<V> {
    pub fn get(&self, key: Value) -> Option<&V> {
        self.entries.get(&key)
    }

    pub fn find_key(&self, predicate: impl Fn(&V) -> bool) -> Option<Value> {
        self.entries.iter().find(|(_, value)| predicate(value)).map(|(&key, _)| key)
    }

    pub fn get_or_insert(&mut self, key: Value, make: impl FnOnce() -> V) -> &V {
        self.entries.entry(key).or_insert_with(|| {
            self.recent.push(key);
            make()
        })
    }

    pub fn sweep(&mut self, liveness: &Liveness<'_>) {
        for key in self.recent.drain(..).filter(|&key| !liveness.is_alive(key)) {
            self.entries.remove(&key);
        }
        if liveness.is_major() {
            self.entries.retain(|&key, _| liveness.is_alive(key));
        }
    }
}
