//! The dotted paths of descriptors and version definitions, such as `brokers[0].image`.

use machinery::decode::MAX_DEPTH;
use machinery::field::Step;
use serde_json::Value;

/// Returns the steps of a path, or `None` if it is malformed.
pub fn parse(path: &str) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    // Some authors put a dot in front of an index.
    for part in path.replace(".[", "[").split('.') {
        let mut pieces = part.split('[');
        steps.push(Step::Field(pieces.next().filter(|name| !name.is_empty())?.to_owned()));
        for index in pieces {
            steps.push(Step::Index(index.strip_suffix(']')?.parse().ok()?));
        }
        if steps.len() > MAX_DEPTH / 2 {
            return None;
        }
    }
    Some(steps)
}

/// Returns the value that some steps lead to.
pub fn find<'a>(value: &'a Value, steps: &[Step]) -> Option<&'a Value> {
    steps.iter().try_fold(value, |value, step| match step {
        Step::Field(name) => value.get(name),
        Step::Index(index) => value.get(index),
    })
}

/// Sets the value that some steps lead to, and adds the maps on the way. It fails at a missing item or a scalar.
pub fn set(mut value: &mut Value, steps: &[Step], new: Value) -> Option<()> {
    for step in steps {
        if value.is_null() {
            *value = Value::Object(Default::default());
        }
        value = match step {
            Step::Field(name) => value.as_object_mut()?.entry(name).or_insert(Value::Null),
            Step::Index(index) => value.get_mut(index)?,
        };
    }
    *value = new;
    Some(())
}
