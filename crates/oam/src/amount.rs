//! Amounts of CPU, memory and disk, in the notations of each API version.

use std::borrow::Cow;

use machinery::field::{Faults, Node};
use machinery::quantity::{Quantity, split_suffix};
use serde_json::Value;

/// The way in which an amount is written.
#[derive(Clone, Copy, Debug)]
pub enum Notation {
    /// A Kubernetes quantity of processors or other devices.
    Count,
    /// A Kubernetes quantity of bytes.
    Bytes,
    /// The notation of `Bytes`, which also accepts K, M, G, T or P in any case, with an optional `B`.
    V1alpha1Disk,
    /// The notation of `V1alpha1Disk`, except that a bare number is MiB.
    V1alpha1Memory,
}

impl Notation {
    /// Parses a string or a number. Returns `None` if it is not an amount in this notation.
    pub fn read(self, value: &Value) -> Option<Quantity> {
        let text: Cow<'_, str> = match value {
            Value::String(text) => text.into(),
            Value::Number(number) => number.to_string().into(),
            _ => return None,
        };
        let (number, suffix) = split_suffix(&text);
        let suffix = match self {
            Notation::Count | Notation::Bytes => suffix,
            Notation::V1alpha1Memory if suffix.is_empty() => "Mi",
            Notation::V1alpha1Memory | Notation::V1alpha1Disk => {
                let unit = suffix.strip_suffix(['B', 'b']).unwrap_or(suffix);
                let units = ["", "k", "M", "G", "T", "P", "Ki", "Mi", "Gi", "Ti", "Pi"];
                units.into_iter().find(|known| known.eq_ignore_ascii_case(unit)).unwrap_or(suffix)
            }
        };
        Quantity::from_parts(number, suffix)
    }

    /// Reports an amount that is negative or cannot be parsed. A value of the wrong type is left to the schema.
    pub fn check(self, amount: Node<'_>, faults: &mut Faults) {
        if !amount.value.is_string() && !amount.value.is_number() {
            return;
        }
        let problem = match (self.read(amount.value), self) {
            (Some(quantity), _) if quantity.millis >= 0 => return,
            (Some(_), _) => "must not be negative",
            (None, Notation::Count) => "must be a quantity, such as 2, 0.5 or 500m",
            (None, Notation::Bytes) => "must be a quantity of bytes, such as 128Mi or 2G",
            (None, Notation::V1alpha1Disk) => "must be a size, such as 500MB or 2Gi",
            (None, Notation::V1alpha1Memory) => "must be a size, such as 128Mi or 100MB, or a number of MiB",
        };
        faults.invalid(amount.path, amount.value, problem);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Notation::*;

    #[test]
    fn each_notation_reads_its_own_spellings() {
        let cases = [
            (Count, json!(0.1), Some(100)),
            (Count, json!("100m"), Some(100)),
            (Bytes, json!(128), Some(128_000)),
            (Bytes, json!("1MB"), None),
            (V1alpha1Disk, json!("128"), Some(128_000)),
            (V1alpha1Memory, json!(128), Some(128_000 << 20)),
            (V1alpha1Memory, json!("128"), Some(128_000 << 20)),
            (V1alpha1Memory, json!("128B"), Some(128_000)),
            (V1alpha1Memory, json!("1GiB"), Some(1000 << 30)),
            (V1alpha1Memory, json!("1mb"), Some(1_000_000_000)),
            (V1alpha1Memory, json!("1m"), Some(1_000_000_000)),
            (V1alpha1Memory, json!("lots"), None),
        ];
        for (notation, value, millis) in cases {
            assert_eq!(notation.read(&value).map(|quantity| quantity.millis), millis, "{notation:?} {value}");
        }
    }
}
