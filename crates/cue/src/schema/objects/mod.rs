//! The schema of a struct.

mod cases;
mod members;

use machinery::budget::Exhausted;
use machinery::field::shorten;
use machinery::json_schema::WHEN;
use machinery::metadata::set_field;
use serde_json::{Value, json};

use super::disjunct::Disjunct;
use super::field_schema::{Conjunct, Defaults, FieldSchema, Guarded, Keywords, WhenAbsent, also, object};
use super::guard::Assumption;
use super::path::ParameterStep;
use super::translator::Translator;
use crate::syntax::{Marker, address};
use members::{Member, Members};

const STEPS_PER_GUARDED: usize = 256;

impl<'a> Translator<'a> {
    pub fn object(&mut self, disjunct: &Disjunct<'a>, mut keywords: Keywords) -> Result<FieldSchema<'a>, Exhausted> {
        let members = self.members(disjunct)?;
        let mut translated = FieldSchema::default();
        let mut properties = Keywords::new();
        let mut required = Vec::new();
        for (name, declared) in &members.named {
            self.spend_on_text(name)?;
            let mut field = self.guarded_field(name, declared, &members)?;
            let fields: Vec<_> = declared.iter().map(|member| member.field).collect();
            self.annotate(&mut field.schema, &fields)?;
            if field.defaults.when_absent == WhenAbsent::Refused {
                required.push(*name);
            }
            properties.insert((*name).to_owned(), field.schema);
            translated.defaults.fields.insert(name, field.defaults);
            translated.guarded.extend(field.guarded);
        }
        self.other_fields(&members, &mut keywords, &mut translated.guarded)?;
        if !properties.is_empty() {
            keywords.insert("properties".into(), properties.into());
        }
        if self.records_order && members.order.len() > 1 {
            keywords.insert(crate::ORDER.into(), json!(members.order));
        }
        if !required.is_empty() {
            keywords.insert("required".into(), json!(required));
        }
        let refuses_empty = self.apply_guards(&mut translated, &mut keywords)?;
        translated.defaults.when_absent = if members.has_unknown_conjunct {
            WhenAbsent::Unknown
        } else if refuses_empty || !required.is_empty() {
            WhenAbsent::Refused
        } else {
            self.default_object(&translated.defaults)?
        };
        translated.schema = keywords.into();
        Ok(translated)
    }

    fn default_object(&mut self, defaults: &Defaults<'a>) -> Result<WhenAbsent, Exhausted> {
        let mut fields = Keywords::new();
        for (name, field) in &defaults.fields {
            match &field.when_absent {
                WhenAbsent::Value(value) => drop(fields.insert((*name).to_owned(), self.copy(value)?)),
                WhenAbsent::Omitted => {}
                WhenAbsent::Refused | WhenAbsent::Unknown => return Ok(WhenAbsent::Unknown),
            }
        }
        Ok(WhenAbsent::Value(fields.into()))
    }

    /// Translates what always holds for a field. What depends on guards is in `guarded`, as schemas for the object.
    fn guarded_field(
        &mut self,
        name: &'a str,
        declared: &[Member<'a, '_>],
        members: &Members<'a, '_>,
    ) -> Result<FieldSchema<'a>, Exhausted> {
        let Some(cases) = self.cases(declared)? else {
            self.note_gap(
                Some(&ParameterStep::field(name)),
                "it is declared under a guard or a loop that cannot be translated",
            );
            let certain: Vec<_> = declared.iter().filter(|member| member.literal.guard.is_empty()).collect();
            return self.field(name, &certain, members, true);
        };
        let mut translated = FieldSchema::of(json!({}));
        for (assumptions, active) in cases {
            let field = self.field(name, &active, members, members.has_unknown_conjunct)?;
            if assumptions.is_empty() {
                return Ok(field);
            }
            for mut rule in field.guarded {
                self.spend(assumptions.len())?;
                rule.assumptions.extend(assumptions.iter().cloned());
                translated.guarded.push(rule);
            }
            if !active.is_empty() || field.schema == false {
                let mut schema = object("properties", object(name, field.schema));
                if let (Some(keywords), WhenAbsent::Refused) = (schema.as_object_mut(), field.defaults.when_absent) {
                    keywords.insert("required".into(), json!([name]));
                }
                translated.guarded.push(Guarded { assumptions, schema });
            }
        }
        Ok(translated)
    }

    /// Translates a field, given which of its declarations count.
    fn field(
        &mut self,
        name: &'a str,
        active: &[&Member<'a, '_>],
        members: &Members<'a, '_>,
        has_unknown_conjunct: bool,
    ) -> Result<FieldSchema<'a>, Exhausted> {
        self.spend(name.len())?;
        let mut applicable = active.to_vec();
        applicable.extend(self.matching_patterns(name, members)?);
        self.spend(members.close_ids.len() * (1 + applicable.len()))?;
        let is_allowed = members.close_ids.iter().all(|close_id| applicable.iter().any(|member| member.has(close_id)));
        let has = |marker: Marker| active.iter().any(|member| member.field.marker == marker);
        let mut translated = FieldSchema::of(Value::Bool(false));
        let tested = self.tested_below(Some(name))?;
        let is_tested =
            !tested.is_empty() || active.iter().any(|member| self.presence.fields.contains(&address(member.field)));
        if is_allowed || has_unknown_conjunct {
            let conjuncts: Vec<Conjunct<'a>> = applicable.iter().map(|member| member.conjunct()).collect();
            translated = self.field_schema(ParameterStep::field(name), tested, &conjuncts, has_unknown_conjunct)?;
        }
        translated.defaults.when_absent = match translated.defaults.when_absent {
            _ if has_unknown_conjunct => WhenAbsent::Unknown,
            when_absent if has(Marker::Plain) => when_absent,
            _ if has(Marker::Required) => WhenAbsent::Refused,
            _ => WhenAbsent::Omitted,
        };
        if is_tested && translated.defaults.when_absent == WhenAbsent::Refused {
            translated.defaults.when_absent = WhenAbsent::Unknown;
        }
        // CUE fills in a struct that is left out, and that struct then lacks what a guard requires of it.
        let is_implied =
            has(Marker::Plain) && !is_tested && !has_unknown_conjunct && !translated.defaults.fields.is_empty();
        for rule in &mut translated.guarded {
            self.spend(STEPS_PER_GUARDED + name.len())?;
            let is_required = is_implied
                && translated.defaults.when_absent != WhenAbsent::Refused
                && rule.schema.get("required").is_some();
            rule.schema = object("properties", object(name, rule.schema.take()));
            set_field(&mut rule.schema, "required", is_required.then(|| json!([name])));
        }
        Ok(translated)
    }

    /// Turns the guards on this object's fields into `if` and `then`. Tells whether they refuse an empty object.
    fn apply_guards(&mut self, translated: &mut FieldSchema<'a>, keywords: &mut Keywords) -> Result<bool, Exhausted> {
        let mut groups = Vec::<(Vec<Assumption>, Keywords)>::new();
        let mut refuses_empty = false;
        for rule in std::mem::take(&mut translated.guarded) {
            self.spend(STEPS_PER_GUARDED + groups.len() * rule.assumptions.len())?;
            match groups.iter_mut().find(|(assumptions, _)| *assumptions == rule.assumptions) {
                Some((_, merged)) => merge(merged, rule.schema),
                None => groups.push((rule.assumptions, into_keywords(rule.schema))),
            }
        }
        for (assumptions, then) in groups {
            let (own, outer): (Vec<_>, Vec<_>) =
                assumptions.into_iter().partition(|(condition, _)| condition.level == self.level());
            let has_required = then.contains_key("required");
            let mut schema = Value::Object(then);
            if !own.is_empty() {
                let tests = own.iter().map(|assumption| self.assumption_schema(assumption, &translated.defaults));
                let test = object("allOf", tests.collect::<Result<_, _>>()?);
                refuses_empty |= has_required && outer.is_empty() && self.accepts(&test, &json!({}))?;
                // Guards that fail only tell this case from others, unless there is nothing else to say.
                let does_any_hold = own.iter().any(|(_, holds)| *holds);
                let told = own.iter().filter(|(_, holds)| *holds == does_any_hold);
                let words: Vec<_> = told.map(|(condition, holds)| condition.describe(*holds)).collect();
                let parts = [("if", test), ("then", schema), (WHEN, shorten(&words.join(" and ")).into())];
                schema = parts.into_iter().collect();
            }
            if outer.is_empty() {
                also(keywords, schema);
            } else {
                translated.guarded.push(Guarded { assumptions: outer, schema });
            }
        }
        Ok(refuses_empty)
    }
}

fn into_keywords(schema: Value) -> Keywords {
    if let Value::Object(keywords) = schema { keywords } else { Keywords::new() }
}

/// Adds a schema that applies under the same guards.
fn merge(merged: &mut Keywords, schema: Value) {
    for (keyword, argument) in into_keywords(schema) {
        match (keyword.as_str(), merged.get_mut(&keyword), argument) {
            ("required", Some(Value::Array(names)), Value::Array(more)) => {
                let new: Vec<_> = more.into_iter().filter(|name| !names.contains(name)).collect();
                names.extend(new);
            }
            ("required", None, names) => drop(merged.insert(keyword, names)),
            ("properties", Some(Value::Object(fields)), Value::Object(more))
                if more.keys().all(|name| !fields.contains_key(name)) =>
            {
                fields.extend(more);
            }
            (.., argument) => also(merged, object(&keyword, argument)),
        }
    }
}
