//! The schema of a list.

use machinery::budget::Exhausted;
use serde_json::{Value, json};

use super::disjunct::Disjunct;
use super::field_schema::{Conjunct, FieldSchema, Guarded, Keywords, WhenAbsent, add, object};
use super::path::ParameterStep;
use super::translator::Translator;
use crate::syntax::Declaration;

impl<'a> Translator<'a> {
    pub fn list(&mut self, disjunct: &Disjunct<'a>, mut keywords: Keywords) -> Result<FieldSchema<'a>, Exhausted> {
        let min_items = disjunct.lists.iter().map(|literal| literal.body.items.len()).max().unwrap_or(0);
        let max_items = disjunct
            .lists
            .iter()
            .filter(|literal| literal.body.rest.is_none())
            .map(|literal| literal.body.items.len())
            .min();
        if max_items.is_some_and(|max_items| max_items < min_items) {
            return Ok(FieldSchema::of(Value::Bool(false)));
        }
        let mut translated = FieldSchema::default();
        let mut schemas = Vec::new();
        let mut item_defaults = Vec::new();
        for index in 0..min_items + usize::from(max_items.is_none()) {
            let item = self.item(disjunct, index)?;
            if min_items == 0 {
                let lift = |rule: Guarded| Guarded { schema: object("items", rule.schema), ..rule };
                translated.guarded.extend(item.guarded.into_iter().map(lift));
            } else if !item.guarded.is_empty() {
                self.note_gap(None, "one of its items has a guard on a field outside it");
            }
            schemas.push(item.schema);
            if index < min_items {
                item_defaults.push(item.defaults.when_absent);
            }
        }
        let is_refused = item_defaults.contains(&WhenAbsent::Refused);
        let values = item_defaults
            .into_iter()
            .map(|when_absent| if let WhenAbsent::Value(value) = when_absent { Some(value) } else { None });
        translated.defaults.when_absent = match values.collect::<Option<Value>>() {
            Some(value) if disjunct.rules.is_empty() || self.accepts(&keywords.clone().into(), &value)? => {
                WhenAbsent::Value(value)
            }
            None if !is_refused => WhenAbsent::Unknown,
            _ => WhenAbsent::Refused,
        };
        let is_constant =
            |schema: &Value| schema.get("enum").and_then(Value::as_array).is_some_and(|all| all.len() == 1);
        if let WhenAbsent::Value(value) = &translated.defaults.when_absent
            && max_items.is_some()
            && schemas.iter().all(is_constant)
        {
            translated.schema = object("const", self.copy(value)?);
            return Ok(translated);
        }
        match max_items {
            Some(max_items) => add(&mut keywords, "maxItems", max_items.into()),
            None => {
                let keyword = if min_items == 0 { "items" } else { "additionalItems" };
                if let Some(rest) = schemas.pop() {
                    keywords.insert(keyword.into(), rest);
                }
            }
        }
        if min_items > 0 {
            add(&mut keywords, "minItems", json!(min_items));
            keywords.insert("items".into(), schemas.into());
        }
        translated.schema = keywords.into();
        Ok(translated)
    }

    fn item(&mut self, disjunct: &Disjunct<'a>, index: usize) -> Result<FieldSchema<'a>, Exhausted> {
        let conjuncts = disjunct.lists.iter().filter_map(|literal| {
            let value = match literal.body.items.get(index) {
                Some(Declaration::Embedding(item)) => item,
                _ => literal.body.rest.as_ref()?,
            };
            Some(Conjunct::new(value, literal.scope.clone(), &literal.close_ids))
        });
        let tested = self.tested_below(None)?;
        self.field_schema(ParameterStep::AnyItem, tested, &conjuncts.collect::<Vec<_>>(), disjunct.has_unknown_conjunct)
    }
}
