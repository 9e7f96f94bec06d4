//! The keywords for objects.

use serde_json::Value;

use super::evaluate::{Evaluation, MessageKind, Verdict};
use super::instance::{Instance, StepRef};
use super::scalars::amount;
use super::{Budgeted, FindingKind, Keywords, count, is_true, list, map};
use crate::field::shorten;

impl<'a> Evaluation<'a> {
    /// Checks `required`.
    pub fn required(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        self.require_fields(list(schema, "required"), None, schema, instance)
    }

    /// Checks that the object has each of `names`. `cause` is the field whose presence makes them required, if any.
    fn require_fields(
        &mut self,
        names: &[Value],
        cause: Option<&str>,
        schema: &Keywords,
        instance: &Instance<'_>,
    ) -> Budgeted<Verdict> {
        let mut verdict = Verdict::Passes;
        for name in names.iter().map(Value::as_str) {
            self.budget.spend_on_bytes(name.map_or(0, str::len))?;
            let Some(name) = name.filter(|name| !self.has(instance, name)) else { continue };
            let field = instance.child(StepRef::Field(name), &Value::Null);
            let field_verdict = if self.may_be_filled_later(name, schema, instance) {
                Verdict::Unsure
            } else if let Some(cause) = cause {
                self.refuse(&field, FindingKind::Missing, || format!("is required when {:?} is given", shorten(cause)))?
            } else {
                self.refuse_as(MessageKind::Unconditional, &field, FindingKind::Missing, || "is required".to_owned())?
            };
            verdict = verdict.min(field_verdict);
            if self.is_settled(verdict) {
                break;
            }
        }
        Ok(verdict)
    }

    fn has(&self, instance: &Instance<'_>, name: &str) -> bool {
        instance.value.get(name).is_some_and(|field| !field.is_null() || !self.is_kubernetes())
    }

    /// Whether an absent field may be there by the time that the object is used.
    fn may_be_filled_later(&self, name: &str, schema: &Keywords, instance: &Instance<'_>) -> bool {
        let is_filled = |property: &Keywords| {
            property.contains_key("default") || (is_true(property, "nullable") && instance.value.get(name).is_some())
        };
        let declarations = [map(schema, "properties").and_then(|all| all.get(name)), instance.declaration(name)];
        instance.supplied_at(StepRef::Field(name)).is_some()
            || (self.is_kubernetes() && declarations.into_iter().flatten().filter_map(Value::as_object).any(is_filled))
    }

    /// Checks `minProperties` and `maxProperties`.
    pub fn field_count(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        let least = count(schema, "minProperties");
        let most = count(schema, "maxProperties");
        if least.is_none() && most.is_none() {
            return Ok(Verdict::Passes);
        }
        let Some(fields) = instance.value.as_object() else { return Ok(Verdict::Passes) };
        self.budget.spend_on(fields.len())?;
        let present = fields.values().filter(|field| !field.is_null() || !self.is_kubernetes()).count();
        let mut possible = fields.len();
        for key in instance.supplied.iter().flat_map(|supplied| supplied.below.keys()) {
            self.budget.spend_on_bytes(key.bytes())?;
            possible += usize::from(key.find(instance.value).is_none());
        }
        if self.is_kubernetes() {
            let properties =
                instance.structure.get("properties").and_then(Value::as_object).or(map(schema, "properties"));
            for (name, property) in properties.into_iter().flatten() {
                self.budget.spend_on_bytes(name.len())?;
                possible += usize::from(property.get("default").is_some() && !fields.contains_key(name));
            }
        }
        self.size((least, most), (present, possible), "field", instance)
    }

    /// Checks a number of fields or items against its bounds. `possible` counts what is present and what may be filled
    /// in later.
    pub fn size(
        &mut self,
        bounds: (Option<usize>, Option<usize>),
        (present, possible): (usize, usize),
        noun: &str,
        instance: &Instance<'_>,
    ) -> Budgeted<Verdict> {
        let is_replaced = instance.supplied.is_some_and(|supplied| supplied.is_whole);
        let (relation, bound) = match bounds {
            (_, Some(most)) if present > most => ("at most", most),
            (Some(least), _) if possible < least && !is_replaced => ("at least", least),
            (Some(least), _) if present < least => return Ok(Verdict::Unsure),
            (_, Some(most)) if possible > most => return Ok(Verdict::Unsure),
            _ => return Ok(Verdict::Passes),
        };
        self.refuse(instance, FindingKind::Invalid, || {
            format!("must have {relation} {}, not {present}", amount(bound, noun))
        })
    }

    /// Checks `properties`, `patternProperties` and `additionalProperties`.
    pub fn fields(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        if !["properties", "patternProperties", "additionalProperties"].iter().any(|key| schema.contains_key(*key)) {
            return Ok(Verdict::Passes);
        }
        let mut verdict = Verdict::Passes;
        let mut applicable = Vec::new();
        for (name, field) in instance.value.as_object().into_iter().flatten() {
            let child = instance.child(StepRef::Field(name), field);
            let is_declared = self.field_schemas(schema, name, &mut applicable)?;
            for field_schema in applicable.drain(..) {
                verdict = verdict.min(match field_schema {
                    Value::Bool(false) if !is_declared => self.refuse_additional(schema, name, &child)?,
                    _ => self.evaluate(field_schema, &child)?,
                });
            }
            if self.is_settled(verdict) {
                break;
            }
        }
        Ok(verdict)
    }

    /// Returns `Unsure` if a field that is filled in later could change a hypothetical verdict.
    pub fn fields_filled_later(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        if !self.is_hypothetical() || (instance.supplied.is_none() && !self.is_kubernetes()) {
            return Ok(Verdict::Passes);
        }
        let for_any_name = ["patternProperties", "additionalProperties", "propertyNames", "dependencies"];
        if instance.supplied.is_some() && for_any_name.iter().any(|keyword| schema.contains_key(*keyword)) {
            return Ok(Verdict::Unsure);
        }
        for name in map(schema, "properties").into_iter().flat_map(Keywords::keys) {
            self.budget.spend_on_bytes(name.len())?;
            if !self.has(instance, name) && self.may_be_filled_later(name, schema, instance) {
                return Ok(Verdict::Unsure);
            }
        }
        Ok(Verdict::Passes)
    }

    /// Adds the schemas for a field to `found`, and tells whether a property or a pattern names it.
    pub fn field_schemas(&mut self, schema: &'a Keywords, name: &str, found: &mut Vec<&'a Value>) -> Budgeted<bool> {
        self.budget.spend(2)?;
        self.budget.spend_on_bytes(name.len())?;
        let before = found.len();
        found.extend(map(schema, "properties").and_then(|properties| properties.get(name)));
        for (pattern, field_schema) in map(schema, "patternProperties").into_iter().flatten() {
            match self.matches(pattern, name)? {
                Verdict::Passes => found.push(field_schema),
                Verdict::Unsure => found.push(&Value::Bool(true)),
                Verdict::Fails => {}
            }
        }
        let is_declared = found.len() > before;
        if !is_declared {
            found.extend(schema.get("additionalProperties"));
        }
        Ok(is_declared)
    }

    fn refuse_additional(&mut self, schema: &Keywords, name: &str, field: &Instance<'_>) -> Budgeted<Verdict> {
        // Kubernetes treats a forbidden additional property as it does any other unknown field.
        if self.is_kubernetes() {
            return Ok(Verdict::Unsure);
        }
        if !self.is_reporting() {
            return Ok(Verdict::Fails);
        }
        let (_, message) = self.unknown_field(name, &[schema])?;
        self.refuse_as(MessageKind::UnknownField, field, FindingKind::Invalid, || message)
    }

    /// Checks `propertyNames`.
    pub fn names(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        let Some(rule) = schema.get("propertyNames") else { return Ok(Verdict::Passes) };
        let mut verdict = Verdict::Passes;
        for name in instance.value.as_object().into_iter().flat_map(Keywords::keys) {
            self.budget.spend_on_bytes(name.len())?;
            let text = Value::from(name.as_str());
            let child = instance.child(StepRef::Field(name), &text);
            let name_verdict = self.test(rule, &child)?;
            if name_verdict == Verdict::Fails
                && self.is_reporting()
                && let Some(first) = self.first_finding(rule, &child)?
            {
                self.refuse(&child, FindingKind::Invalid, || format!("the name {}", first.finding.message))?;
            }
            verdict = verdict.min(name_verdict);
            if self.is_settled(verdict) {
                break;
            }
        }
        Ok(verdict)
    }

    /// Checks `dependencies`.
    pub fn dependencies(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        let mut verdict = Verdict::Passes;
        for (name, dependency) in map(schema, "dependencies").into_iter().flatten() {
            self.budget.spend_on_bytes(name.len())?;
            if !self.has(instance, name) {
                continue;
            }
            verdict = verdict.min(match dependency {
                Value::Array(names) => self.require_fields(names, Some(name), schema, instance)?,
                _ => self.evaluate(dependency, instance)?,
            });
            if self.is_settled(verdict) {
                break;
            }
        }
        Ok(verdict)
    }
}
