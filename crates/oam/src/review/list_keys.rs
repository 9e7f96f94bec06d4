//! Finds the items of a list that repeat an earlier item's key, such as two variables of one name in `env`.

use std::collections::HashMap;
use std::fmt;

use machinery::field::{Step, quote};
use machinery::json::items;
use machinery::json_schema::JsonSchema;
use serde_json::Value;

const MAX_REPORTED: usize = 10;
/// Kubernetes' own schemas reach a declaration through one `allOf` and one `$ref`.
const MAX_INDIRECTIONS: usize = 4;

pub struct RepeatedKey {
    /// The path of the item's first key field.
    pub at: Vec<Step>,
    key: String,
    first: usize,
}

impl fmt::Display for RepeatedKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "repeats the key of item {} ({})", self.first, self.key)
    }
}

struct Search<'a> {
    document: &'a JsonSchema,
    path: Vec<Step>,
    found: Vec<RepeatedKey>,
}

pub fn repeated(object: &Value, schema: &JsonSchema) -> Vec<RepeatedKey> {
    let mut search = Search { document: schema, path: Vec::new(), found: Vec::new() };
    search.visit(object, schema.value());
    search.found
}

impl<'a> Search<'a> {
    fn keyword(&self, schema: &'a Value, name: &str) -> Option<&'a Value> {
        let referenced = |schema: &&'a Value| match schema.get("$ref").and_then(Value::as_str) {
            Some(reference) => self.document.follow(reference),
            None => schema.get("allOf")?.get(0),
        };
        std::iter::successors(Some(schema), referenced).take(MAX_INDIRECTIONS).find_map(|schema| schema.get(name))
    }

    fn visit(&mut self, value: &Value, schema: &'a Value) {
        match value {
            Value::Object(fields) => {
                let Some(properties) = self.keyword(schema, "properties") else { return };
                for (name, field) in fields.iter().filter(|(_, field)| field.is_object() || field.is_array()) {
                    let Some(declared) = properties.get(name) else { continue };
                    self.visit_child(Step::Field(name.clone()), field, declared);
                }
            }
            Value::Array(list) => {
                let Some(item_schema) = self.keyword(schema, "items") else { return };
                self.check_keys(list, items(schema, "/x-kubernetes-list-map-keys"), item_schema);
                for (index, item) in list.iter().enumerate() {
                    self.visit_child(Step::Index(index), item, item_schema);
                }
            }
            _ => {}
        }
    }

    fn visit_child(&mut self, step: Step, value: &Value, schema: &'a Value) {
        self.path.push(step);
        self.visit(value, schema);
        self.path.pop();
    }

    fn check_keys(&mut self, list: &[Value], key_fields: &[Value], item_schema: &'a Value) {
        let names: Vec<&str> = key_fields.iter().filter_map(Value::as_str).collect();
        let Some(first_name) = names.first().filter(|_| list.len() > 1) else { return };
        let properties = self.keyword(item_schema, "properties").unwrap_or(&Value::Null);
        let mut seen = HashMap::new();
        for (index, item) in list.iter().enumerate() {
            let field = |name: &&str| item.get(name).or_else(|| properties.get(name)?.get("default"));
            let Some(key) = names.iter().map(field).collect::<Option<Vec<&Value>>>() else { continue };
            let first = *seen.entry(key.clone()).or_insert(index);
            if first != index && self.found.len() < MAX_REPORTED {
                let fields = names.iter().zip(key).map(|(name, value)| format!("{name} {}", quote(value)));
                let at = [self.path.as_slice(), &[Step::Index(index), Step::Field((*first_name).to_owned())]].concat();
                self.found.push(RepeatedKey { at, key: Vec::from_iter(fields).join(", "), first });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::yaml;

    #[test]
    fn a_key_field_that_is_left_out_counts_as_its_default() {
        let schema = JsonSchema::kubernetes(yaml(
            "{properties: {ports: {x-kubernetes-list-map-keys: [port, protocol], items: {allOf: [{$ref: '#/definitions/Port'}]}}},
              definitions: {Port: {properties: {protocol: {default: TCP}}}}}",
        ));
        let found =
            repeated(&yaml("{ports: [{port: 53}, {port: 53, protocol: UDP}, {port: 53, protocol: TCP}]}"), &schema);
        let [only] = found.as_slice() else { panic!("{} are reported", found.len()) };
        assert_eq!(only.to_string(), r#"repeats the key of item 0 (port 53, protocol "TCP")"#);
        assert_eq!(only.at[1], Step::Index(2));
    }
}
