//! Finds the fields that no schema mentions, which JSON Schema allows but are mostly misspellings.
//!
//! The search is a separate walk, because a field is declared if any schema that could apply declares it.

use std::collections::HashSet;

use serde_json::Value;

use super::evaluate::Evaluation;
use super::instance::{Instance, StepRef};
use super::lists::item_schema;
use super::{Budgeted, FindingKind, Keywords, Step, is_plain, is_true, list, map};
use crate::field::shorten;
use crate::hint::{hint, nearest};

const EMBEDDED_RESOURCE: &str = "x-kubernetes-embedded-resource";
const RESOURCE_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];
const STEPS_PER_SCHEMA: u64 = 6;

/// All the schemas that could apply to one value.
#[derive(Default)]
struct Applicable<'a> {
    schemas: Vec<&'a Keywords>,
    /// The schemas under `if`. They make names known, but do not count as listing an object's properties.
    conditions: Vec<&'a Keywords>,
    lists_properties: bool,
    allows_other_fields: bool,
    preserves_unknown: bool,
}

impl<'a> Evaluation<'a> {
    /// Records a finding for each undeclared field at or below an instance.
    pub fn find_undeclared(&mut self, schema: &'a Value, instance: &Instance<'_>) -> Budgeted<()> {
        let applicable = self.applicable(vec![schema])?;
        self.walk(&applicable, instance)
    }

    fn walk(&mut self, applicable: &Applicable<'a>, instance: &Instance<'_>) -> Budgeted<()> {
        if applicable.schemas.is_empty() {
            return Ok(());
        }
        self.enter()?;
        let fields =
            instance.value.as_object().into_iter().flatten().map(|(name, field)| (StepRef::Field(name), field));
        let items =
            instance.value.as_array().into_iter().flatten().enumerate().map(|(at, item)| (StepRef::Index(at), item));
        for (key, value) in fields.chain(items) {
            if !self.is_reporting() {
                break;
            }
            self.budget.spend(1)?;
            if let StepRef::Field(name) = key
                && applicable.lists_properties
                && !applicable.allows_other_fields
                && !self.is_declared(applicable, name)?
            {
                self.report_undeclared(applicable, name, &instance.child(key, value))?;
            } else if value.is_object() || value.is_array() {
                let below = self.below(applicable, key)?;
                self.walk(&below, &instance.child(key, value))?;
            }
        }
        self.leave();
        Ok(())
    }

    fn report_undeclared(&mut self, applicable: &Applicable<'a>, name: &str, field: &Instance<'_>) -> Budgeted<()> {
        let at = field.path(self.budget)?;
        self.budget.spend_on(self.findings.len())?;
        if !self.findings.iter().any(|recorded| recorded.finding.at == at) {
            let (flaw, message) = self.unknown_field(name, &applicable.schemas)?;
            self.refuse(field, flaw, || message)?;
        }
        Ok(())
    }

    /// Returns whether an unknown field is misspelt, and its message with a hint from the names that `schemas` know.
    pub fn unknown_field(&mut self, name: &str, schemas: &[&Keywords]) -> Budgeted<(FindingKind, String)> {
        let mut known = Vec::new();
        let mut pattern = None;
        for schema in schemas {
            let properties = map(schema, "properties").into_iter().flat_map(Keywords::keys).map(String::as_str);
            // Beside `additionalProperties: false`, a name that is only required is refused too.
            let is_closed = schema.get("additionalProperties") == Some(&Value::Bool(false));
            let required = if is_closed { &[] } else { list(schema, "required") };
            for known_name in properties.chain(required.iter().map(|name| name.as_str().unwrap_or_default())) {
                self.budget.spend_on_bytes(known_name.len())?;
                known.push(known_name);
            }
            if is_true(schema, EMBEDDED_RESOURCE) {
                known.extend(RESOURCE_FIELDS);
            }
            pattern = pattern.or(map(schema, "patternProperties").and_then(|patterns| patterns.keys().next()));
        }
        self.budget.spend_on_hint(name, known.len())?;
        known.sort_unstable();
        known.dedup();
        let advice = match pattern {
            Some(pattern) if known.is_empty() => format!("names must match a pattern such as '{}'", shorten(pattern)),
            None if known.is_empty() => "no fields are allowed".to_owned(),
            _ => hint(name, &known).to_string(),
        };
        let flaw = nearest(name, &known).map_or(FindingKind::Undeclared, |_| FindingKind::Misspelt);
        Ok((flaw, format!("unknown field {:?}; {advice}", shorten(name))))
    }

    /// Adds a hint to each finding of a missing field, if an undeclared field beside it has nearly the same name.
    pub fn suggest_misspellings(&mut self, schema: &'a Value, root: &Value) -> Budgeted<()> {
        let mut findings = std::mem::take(&mut self.findings);
        for finding in findings.iter_mut().map(|recorded| &mut recorded.finding) {
            if finding.flaw != FindingKind::Missing {
                continue;
            }
            let Some((Step::Field(missing), parents)) = finding.at.split_last() else { continue };
            let mut applicable = self.applicable(vec![schema])?;
            let mut object = root;
            for key in parents.iter().map(StepRef::of) {
                applicable = self.below(&applicable, key)?;
                object = key.find(object).unwrap_or(&Value::Null);
            }
            let mut undeclared = Vec::new();
            for name in object.as_object().into_iter().flat_map(Keywords::keys) {
                if name != missing && !self.is_declared(&applicable, name)? {
                    undeclared.push(name.as_str());
                }
            }
            self.budget.spend_on_hint(missing, undeclared.len())?;
            if let Some(stray) = nearest(missing, &undeclared) {
                finding.message += &format!("; is {stray:?} a misspelling?");
            }
        }
        self.findings = findings;
        Ok(())
    }

    fn is_declared(&mut self, applicable: &Applicable<'a>, name: &str) -> Budgeted<bool> {
        self.budget.spend(1)?;
        for schema in applicable.schemas.iter().chain(&applicable.conditions) {
            self.budget.spend_on_bytes(name.len())?;
            if map(schema, "properties").is_some_and(|properties| properties.contains_key(name))
                || (is_true(schema, EMBEDDED_RESOURCE) && RESOURCE_FIELDS.contains(&name))
                || self.field_schemas(schema, name, &mut Vec::new())?
                || self.is_mentioned(schema, name)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether `required` or `dependencies` has the name.
    fn is_mentioned(&mut self, schema: &Keywords, name: &str) -> Budgeted<bool> {
        let dependencies = map(schema, "dependencies");
        for names in dependencies.into_iter().flat_map(Keywords::values).chain(schema.get("required")) {
            let names = names.as_array().map(Vec::as_slice).unwrap_or_default();
            self.budget.spend_on_bytes(names.len().saturating_mul(16 + name.len()))?;
            if names.iter().any(|listed| listed == name) {
                return Ok(true);
            }
        }
        Ok(dependencies.is_some_and(|dependencies| dependencies.contains_key(name)))
    }

    fn below(&mut self, applicable: &Applicable<'a>, key: StepRef<'_>) -> Budgeted<Applicable<'a>> {
        let mut found = Vec::new();
        for schema in &applicable.schemas {
            self.budget.spend(1)?;
            match key {
                StepRef::Field(name) => drop(self.field_schemas(schema, name, &mut found)?),
                StepRef::Index(index) => found.extend(item_schema(schema, index)),
            }
            // A CRD may restrict a few fields of a resource's metadata, but the others are still there.
            if key == StepRef::Field("metadata") && is_true(schema, EMBEDDED_RESOURCE) {
                found.retain(|metadata| metadata.get("properties").is_none());
            }
        }
        let mut below = self.applicable(found)?;
        // On a list, `x-kubernetes-preserve-unknown-fields` applies to the items.
        below.preserves_unknown |= applicable.preserves_unknown && matches!(key, StepRef::Index(_));
        below.allows_other_fields |= below.preserves_unknown;
        Ok(below)
    }

    fn applicable(&mut self, mut queue: Vec<&'a Value>) -> Budgeted<Applicable<'a>> {
        let mut all = Applicable::default();
        if let [Value::Object(only)] = queue.as_slice()
            && is_plain(only)
        {
            self.budget.spend(STEPS_PER_SCHEMA)?;
            let lists_properties = map(only, "properties").is_some_and(|properties| !properties.is_empty());
            return Ok(Applicable { schemas: vec![only], lists_properties, ..all });
        }
        let mut seen = HashSet::new();
        while let Some(next) = queue.pop() {
            self.budget.spend(STEPS_PER_SCHEMA)?;
            let Some(schema) = next.as_object() else { continue };
            if !seen.insert(std::ptr::from_ref(next)) {
                continue;
            }
            if let Some(Value::String(reference)) = schema.get("$ref") {
                let target = self.follow(reference)?;
                all.allows_other_fields |= target.is_none();
                queue.extend(target);
            }
            if self.is_only_reference(schema) {
                continue;
            }
            queue.extend(["allOf", "anyOf", "oneOf"].iter().flat_map(|keyword| list(schema, keyword)));
            queue.extend(["then", "else"].iter().filter_map(|keyword| schema.get(*keyword)));
            queue.extend(map(schema, "dependencies").into_iter().flat_map(Keywords::values));
            all.conditions.extend(map(schema, "if"));
            all.schemas.push(schema);
            let lists = |keyword: &str| map(schema, keyword).is_some_and(|entries| !entries.is_empty());
            all.lists_properties |= lists("properties") || lists("patternProperties");
            all.preserves_unknown |= is_true(schema, "x-kubernetes-preserve-unknown-fields");
            all.allows_other_fields |= all.preserves_unknown
                || schema.get("additionalProperties").is_some_and(|others| *others != Value::Bool(false));
        }
        Ok(all)
    }
}
