//! Values, such as locks, that exist only while some task uses their key.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

pub struct SharedByKey<K, T>(Mutex<HashMap<K, Weak<T>>>);

impl<K, T> Default for SharedByKey<K, T> {
    fn default() -> Self {
        SharedByKey(Mutex::default())
    }
}

impl<K: Hash + Eq, T: Default> SharedByKey<K, T> {
    /// Returns the value that other tasks hold for this key, or else a new one.
    pub fn get(&self, key: K) -> Arc<T> {
        let mut values = self.0.lock();
        if let Some(value) = values.get(&key).and_then(Weak::upgrade) {
            return value;
        }
        // Unused keys are dropped only when the map would grow, which keeps the average cost constant.
        if values.len() == values.capacity() {
            values.retain(|_, value| value.strong_count() > 0);
            let in_use = values.len();
            values.reserve(in_use);
        }
        let value = Arc::<T>::default();
        values.insert(key, Arc::downgrade(&value));
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_shared_while_it_is_held_and_forgotten_afterwards() {
        let values = SharedByKey::<u32, ()>::default();
        let held = values.get(0);
        for key in 1..1000 {
            values.get(key);
        }
        assert!(Arc::ptr_eq(&held, &values.get(0)));
        assert!(values.0.lock().len() < 10);
    }
}
