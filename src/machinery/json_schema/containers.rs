//! The keywords for objects and lists.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hasher};

use serde_json::Value;

use super::equality::{equal, hash};
use super::evaluate::{Evaluation, Verdict};
use super::scalars::amount;
use super::spot::{Key, Spot};
use super::{Flaw, Keywords, Outcome, count, is_on, list, map};
use crate::machinery::field::shorten;

/// The schema for one item of a list, which for a tuple depends on its position.
pub fn item_schema(schema: &Keywords, index: usize) -> Option<&Value> {
    match schema.get("items")? {
        Value::Array(tuple) => tuple.get(index).or_else(|| schema.get("additionalItems")),
        each => Some(each),
    }
}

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
        let (least, most) = (count(schema, "minProperties"), count(schema, "maxProperties"));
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

    pub fn item_count(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let present = spot.value.as_array().map_or(0, Vec::len);
        let possible = match spot.supplied.and_then(|supplied| supplied.below.last_key_value()) {
            Some((Key::Index(last), _)) => present.max(last.saturating_add(1)),
            _ => present,
        };
        self.size((count(schema, "minItems"), count(schema, "maxItems")), (present, possible), "item", spot)
    }

    fn size(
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
        let mut verdict = self.awaited_fields(schema, spot)?;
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

    /// Nobody can tell yet whether a property that comes later will pass.
    fn awaited_fields(&mut self, schema: &Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        if self.is_hypothetical() && (spot.supplied.is_some() || self.is_kubernetes()) {
            for name in map(schema, "properties").into_iter().flat_map(Keywords::keys) {
                self.budget.spend_on_bytes(name.len())?;
                if !self.has(spot, name) && self.may_come(name, schema, spot) {
                    return Ok(Verdict::Unsure);
                }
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

    pub fn items(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let mut verdict = Verdict::Passes;
        for (index, item) in spot.value.as_array().into_iter().flatten().enumerate() {
            let Some(item_schema) = item_schema(schema, index).filter(|_| !self.is_settled(verdict)) else { break };
            verdict = verdict.min(self.evaluate(item_schema, &spot.child(Key::Index(index), item))?);
        }
        Ok(verdict)
    }

    pub fn contains(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let Some(wanted) = schema.get("contains") else { return Ok(Verdict::Passes) };
        let mut best = if spot.supplied.is_some() { Verdict::Unsure } else { Verdict::Fails };
        for (index, item) in spot.value.as_array().into_iter().flatten().enumerate() {
            best = best.max(self.test(wanted, &spot.child(Key::Index(index), item))?);
            if best == Verdict::Passes {
                break;
            }
        }
        if best != Verdict::Fails || !self.is_reporting() {
            return Ok(best);
        }
        let wanted = self.excerpt(wanted)?;
        self.refuse(spot, Flaw::Invalid, || format!("must have an item that fits {wanted}"))
    }

    pub fn unique_items(&mut self, schema: &'a Keywords, spot: &Spot<'_>) -> Outcome<Verdict> {
        let Some(items) = spot.value.as_array().filter(|_| is_on(schema, "uniqueItems")) else {
            return Ok(Verdict::Passes);
        };
        let mut verdict = Verdict::Passes;
        // Keyed at random, so that nobody can pick different items with one hash.
        let mut seen = HashMap::<u64, (usize, &Value)>::new();
        for (index, item) in items.iter().enumerate() {
            self.budget.spend(2)?;
            let child = spot.child(Key::Index(index), item);
            if child.supplied.is_some() {
                verdict = verdict.min(Verdict::Unsure);
                continue;
            }
            let mut hasher = seen.hasher().build_hasher();
            hash(item, &mut hasher, self.budget)?;
            let (first_index, first) = *seen.entry(hasher.finish()).or_insert((index, item));
            if first_index != index && equal(first, item, self.budget)? {
                return self
                    .refuse(&child, Flaw::Invalid, || format!("must be unique, but repeats item {first_index}"));
            }
        }
        Ok(verdict)
    }
}
