//! The keywords for lists.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hasher};

use serde_json::Value;

use super::equality::{equal, hash};
use super::evaluate::{Evaluation, Verdict};
use super::instance::{Instance, StepRef};
use super::{Budgeted, FindingKind, Keywords, count, is_true};

/// Returns the schema for one item of a list, which for a tuple depends on the item's position.
pub fn item_schema(schema: &Keywords, index: usize) -> Option<&Value> {
    match schema.get("items")? {
        Value::Array(tuple) => tuple.get(index).or_else(|| schema.get("additionalItems")),
        each => Some(each),
    }
}

impl<'a> Evaluation<'a> {
    /// Checks `minItems` and `maxItems`.
    pub fn item_count(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        let present = instance.value.as_array().map_or(0, Vec::len);
        let possible = match instance.supplied.and_then(|supplied| supplied.below.last_key_value()) {
            Some((StepRef::Index(last), _)) => present.max(last.saturating_add(1)),
            _ => present,
        };
        self.size((count(schema, "minItems"), count(schema, "maxItems")), (present, possible), "item", instance)
    }

    /// Checks `items` and `additionalItems`.
    pub fn items(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        let mut verdict = Verdict::Passes;
        for (index, item) in instance.value.as_array().into_iter().flatten().enumerate() {
            if self.is_settled(verdict) {
                break;
            }
            let Some(item_schema) = item_schema(schema, index) else { break };
            verdict = verdict.min(self.evaluate(item_schema, &instance.child(StepRef::Index(index), item))?);
        }
        Ok(verdict)
    }

    /// Checks `contains`.
    pub fn contains(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        let Some(wanted) = schema.get("contains") else { return Ok(Verdict::Passes) };
        let mut best = if instance.supplied.is_some() { Verdict::Unsure } else { Verdict::Fails };
        for (index, item) in instance.value.as_array().into_iter().flatten().enumerate() {
            best = best.max(self.test(wanted, &instance.child(StepRef::Index(index), item))?);
            if best == Verdict::Passes {
                break;
            }
        }
        if best != Verdict::Fails || !self.is_reporting() {
            return Ok(best);
        }
        let wanted = self.excerpt(wanted)?;
        self.refuse(instance, FindingKind::Invalid, || format!("must have an item that fits {wanted}"))
    }

    /// Checks `uniqueItems`.
    pub fn unique_items(&mut self, schema: &'a Keywords, instance: &Instance<'_>) -> Budgeted<Verdict> {
        let Some(items) = instance.value.as_array() else { return Ok(Verdict::Passes) };
        if !is_true(schema, "uniqueItems") {
            return Ok(Verdict::Passes);
        }
        let mut verdict = Verdict::Passes;
        // The hasher has a random key, so that nobody can pick different items with one hash.
        let mut seen = HashMap::<u64, (usize, &Value)>::new();
        for (index, item) in items.iter().enumerate() {
            self.budget.spend(2)?;
            let child = instance.child(StepRef::Index(index), item);
            if child.supplied.is_some() {
                verdict = verdict.min(Verdict::Unsure);
                continue;
            }
            let mut hasher = seen.hasher().build_hasher();
            hash(item, &mut hasher, self.budget)?;
            let (first_index, first) = *seen.entry(hasher.finish()).or_insert((index, item));
            if first_index != index && equal(first, item, self.budget)? {
                return self.refuse(&child, FindingKind::Invalid, || {
                    format!("must be unique, but repeats item {first_index}")
                });
            }
        }
        Ok(verdict)
    }
}
