//! The keywords for objects.

use serde_json::Value;

use super::evaluate::{Evaluation, Verdict};
use super::scalars::amount;
use super::spot::{Key, Spot};
use super::{Flaw, Keywords, Outcome, count, is_on, list, map};
use crate::field::shorten;

impl<'a> Evaluation<'a> {
    pub fn required(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        self.demand(list(schema, "required"), None, schema, spot)
    }

    /// `cause` is the field whose presence makes `names` required.
    fn demand(&mut self, names: &[Value], cause: Option<&str>, schema: &Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let mut verdict = Verdict::Passes;
        for name in names.iter().map(Value::as_str) {
            self.budget.spend_on_bytes(name.map_or(0, str::len))?;
            let Some(name) = name.filter(|name| !self.has(spot, name)) else { continue };
            verdict = verdict.min(if self.may_come(name, schema, spot) {
                Verdict::Unsure
            } else {
                self.refuse(&spot.child(Key::Field(name), &Value::Null), Flaw::Missing, || match cause {
                    Some(cause) => format!("is required when {:?} is given", shorten(cause)),
                    None => "is required".to_owned(),
                })?
            });
            if self.is_settled(verdict) {
                break;
            }
        }
        Ok(verdict)
    }

    fn has(&self, spot: &Spot<'_>, name: &str) -> bool {
        spot.value.get(name).is_some_and(|field| !field.is_null() || !self.is_kubernetes())
    }

    /// Whether an absent field may be there by the time that the object is used.
    fn may_come(&self, name: &str, schema: &Keywords, spot: &Spot<'_>) -> bool {
        let is_filled = |property: &Keywords| {
            property.contains_key("default") || (is_on(property, "nullable") && spot.value.get(name).is_some())
        };
        let declarations = [map(schema, "properties").and_then(|all| all.get(name)), spot.declaration(name)];
        spot.supplied_at(Key::Field(name)).is_some()
            || (self.is_kubernetes() && declarations.into_iter().flatten().filter_map(Value::as_object).any(is_filled))
    }

    pub fn field_count(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let least = count(schema, "minProperties");
        let most = count(schema, "maxProperties");
        let Some(fields) = spot.value.as_object().filter(|_| least.or(most).is_some()) else {
            return Ok(Verdict::Passes);
        };
        self.budget.spend_on(fields.len())?;
        let present = fields.values().filter(|field| !field.is_null() || !self.is_kubernetes()).count();
        let mut possible = fields.len();
        for key in spot.supplied.iter().flat_map(|supplied| supplied.below.keys()) {
            self.budget.spend_on_bytes(key.bytes())?;
            possible += usize::from(key.find(spot.value).is_none());
        }
        if self.is_kubernetes() {
            let properties = spot.structure.get("properties").and_then(Value::as_object).or(map(schema, "properties"));
            for (name, property) in properties.into_iter().flatten() {
                self.budget.spend_on_bytes(name.len())?;
                possible += usize::from(property.get("default").is_some() && !fields.contains_key(name));
            }
        }
        self.size((least, most), (present, possible), "field", spot)
    }

    /// `possible` counts what is present and what may be filled in later.
    pub fn size(
        &mut self,
        bounds: (Option<usize>, Option<usize>),
        (present, possible): (usize, usize),
        noun: &str,
        spot: &Spot<'_>,
    ) -> Outcome<Verdict> {
        let is_replaced = spot.supplied.is_some_and(|supplied| supplied.is_whole);
        let (relation, bound) = match bounds {
            (_, Some(most)) if present > most => ("at most", most),
            (Some(least), _) if possible < least && !is_replaced => ("at least", least),
            (Some(least), _) if present < least => return Ok(Verdict::Unsure),
            (_, Some(most)) if possible > most => return Ok(Verdict::Unsure),
            _ => return Ok(Verdict::Passes),
        };
        self.refuse(spot, Flaw::Invalid, || format!("must have {relation} {}, not {present}", amount(bound, noun)))
    }

    pub fn fields(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        if !["properties", "patternProperties", "additionalProperties"].iter().any(|key| schema.contains_key(*key)) {
            return Ok(Verdict::Passes);
        }
        let mut verdict = Verdict::Passes;
        let mut applicable = Vec::new();
        for (name, field) in spot.value.as_object().into_iter().flatten() {
            let child = spot.child(Key::Field(name), field);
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

    /// Nobody can tell yet whether a field that comes later will pass, or what it will depend on.
    pub fn awaited_fields(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        if !self.is_hypothetical() || (spot.supplied.is_none() && !self.is_kubernetes()) {
            return Ok(Verdict::Passes);
        }
        let for_any_name = ["patternProperties", "additionalProperties", "propertyNames", "dependencies"];
        if spot.supplied.is_some() && for_any_name.iter().any(|keyword| schema.contains_key(*keyword)) {
            return Ok(Verdict::Unsure);
        }
        for name in map(schema, "properties").into_iter().flat_map(Keywords::keys) {
            self.budget.spend_on_bytes(name.len())?;
            if !self.has(spot, name) && self.may_come(name, schema, spot) {
                return Ok(Verdict::Unsure);
            }
        }
        Ok(Verdict::Passes)
    }

    /// Adds the schemas for a field to `found`, and tells whether a property or a pattern names it.
    pub fn field_schemas(&mut self, schema: &'a Keywords, name: &str, found: &mut Vec<&'a Value>) -> Outcome<bool> {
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
        found.extend(schema.get("additionalProperties").filter(|_| !is_declared));
        Ok(is_declared)
    }

    fn refuse_additional(&mut self, schema: &Keywords, name: &str, field: &Spot<'_>) -> Outcome<Verdict> {
        // Kubernetes treats it as any other unknown field.
        if self.is_kubernetes() {
            return Ok(Verdict::Unsure);
        }
        if !self.is_reporting() {
            return Ok(Verdict::Fails);
        }
        let message = self.unknown_field(name, &[schema])?;
        self.refuse(field, Flaw::Invalid, || message)
    }

    pub fn names(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let Some(rule) = schema.get("propertyNames") else { return Ok(Verdict::Passes) };
        let mut verdict = Verdict::Passes;
        for name in spot.value.as_object().into_iter().flat_map(Keywords::keys) {
            self.budget.spend_on_bytes(name.len())?;
            let text = Value::from(name.as_str());
            let child = spot.child(Key::Field(name), &text);
            let name_verdict = self.test(rule, &child)?;
            if name_verdict == Verdict::Fails
                && self.is_reporting()
                && let Some(finding) = self.first_finding(rule, &child)?
            {
                self.refuse(&child, Flaw::Invalid, || format!("the name {}", finding.message))?;
            }
            verdict = verdict.min(name_verdict);
            if self.is_settled(verdict) {
                break;
            }
        }
        Ok(verdict)
    }

    pub fn dependencies(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let mut verdict = Verdict::Passes;
        for (name, dependency) in map(schema, "dependencies").into_iter().flatten() {
            self.budget.spend_on_bytes(name.len())?;
            verdict = verdict.min(match dependency {
                _ if !self.has(spot, name) => continue,
                Value::Array(names) => self.demand(names, Some(name), schema, spot)?,
                _ => self.evaluate(dependency, spot)?,
            });
            if self.is_settled(verdict) {
                break;
            }
        }
        Ok(verdict)
    }
}
