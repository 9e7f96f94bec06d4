//! The capabilities that every installation starts with.

mod templates;

use machinery::decode::{self, SyntaxError};
use machinery::metadata;
use serde_json::{Value, json};

pub use self::templates::template_of;

/// The label that every built-in definition has.
pub const LABEL: &str = "oam.dev/built-in";
/// The default platform namespace, in which the built-in definitions are installed.
pub const NAMESPACE: &str = "oam-system";
const LISTS: [&str; 3] = [include_str!("workloads.yaml"), include_str!("traits.yaml"), include_str!("scopes.yaml")];

/// Returns the built-in definitions as objects in `namespace`.
pub fn definitions(namespace: &str) -> Result<Vec<Value>, SyntaxError> {
    let mut definitions = Vec::new();
    for list in LISTS {
        if let Value::Array(objects) = decode::yaml(list.as_bytes())?.value {
            definitions.extend(objects);
        }
    }
    definitions.extend(templates::definitions());
    for definition in &mut definitions {
        metadata::set(definition, "namespace", Some(namespace.into()));
        metadata::set(definition, "labels", Some(json!({LABEL: "true"})));
        // A Trait holds its schema as text. The YAML files hold it as a map, which is easier to read and edit.
        if let Some(schema) = definition.pointer_mut("/spec/properties") {
            *schema = format!("{schema:#}\n").into();
        }
    }
    Ok(definitions)
}

#[cfg(test)]
mod tests {
    use crate::tests::write;

    #[test]
    fn each_is_a_valid_and_described_object() {
        let definitions = super::definitions("ns").unwrap();
        assert_eq!(definitions.len(), 31);
        for definition in definitions {
            assert!(crate::columns::description(&definition).is_some(), "{definition}");
            let written = write(definition);
            assert_eq!((written.faults, written.warnings), (vec![], vec![]), "{}", written.object);
        }
    }
}
