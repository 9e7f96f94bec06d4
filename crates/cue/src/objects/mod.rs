//! The schema of a struct.

mod cases;
mod members;

use machinery::field::shorten;
use machinery::json_schema::WHEN;
use machinery::metadata::set_field;
use serde_json::{Value, json};

use super::form::Form;
use super::guard::Assumption;
use super::spot::{Absent, Conjunct, Facts, Guarded, Keywords, Spot, also, object};
use super::syntax::{Marker, address};
use super::translator::{Outcome, Translator, field_step};
use members::{Member, Members};

const STEPS_PER_GUARDED: usize = 256;

impl<'a> Translator<'a> {
    pub fn object(&mut self, form: &Form<'a>, mut keywords: Keywords) -> Outcome<Spot<'a>> {
        let members = self.members(form)?;
        let (mut spot, mut properties, mut required) = (Spot::default(), Keywords::new(), Vec::new());
        for (name, declared) in &members.named {
            self.spend_on_text(name)?;
            let mut field = self.guarded_field(name, declared, &members)?;
            let fields: Vec<_> = declared.iter().map(|member| member.field).collect();
            self.annotate(&mut field.schema, &fields)?;
            required.extend((field.facts.absent == Absent::Refused).then_some(*name));
            properties.insert((*name).to_owned(), field.schema);
            spot.facts.fields.insert(name, field.facts);
            spot.guarded.extend(field.guarded);
        }
        self.other_fields(&members, &mut keywords, &mut spot.guarded)?;
        keywords.extend((!properties.is_empty()).then(|| ("properties".into(), properties.into())));
        keywords.extend((!required.is_empty()).then(|| ("required".into(), json!(required))));
        let is_demanding = self.settle(&mut spot, &mut keywords)?;
        spot.facts.absent = match () {
            () if members.is_vague => Absent::Unknown,
            () if is_demanding || !required.is_empty() => Absent::Refused,
            () => self.default_object(&spot.facts)?,
        };
        spot.schema = keywords.into();
        Ok(spot)
    }

    fn default_object(&mut self, facts: &Facts<'a>) -> Outcome<Absent> {
        let mut fields = Keywords::new();
        for (name, field) in &facts.fields {
            match &field.absent {
                Absent::Value(value) => drop(fields.insert((*name).to_owned(), self.copy(value)?)),
                Absent::Omitted => {}
                Absent::Refused | Absent::Unknown => return Ok(Absent::Unknown),
            }
        }
        Ok(Absent::Value(fields.into()))
    }

    /// What always holds for a field. What depends on guards is in `guarded`, as schemas for the object.
    fn guarded_field(
        &mut self,
        name: &'a str,
        declared: &[Member<'a, '_>],
        members: &Members<'a, '_>,
    ) -> Outcome<Spot<'a>> {
        let Some(cases) = self.cases(declared)? else {
            self.gap(Some(&field_step(name)), "it is declared under a guard or a loop that cannot be translated");
            let certain: Vec<_> = declared.iter().filter(|member| member.part.guard.is_empty()).collect();
            return self.field(name, &certain, members, true);
        };
        let mut spot = Spot::of(json!({}));
        for (assumptions, active) in cases {
            let field = self.field(name, &active, members, members.is_vague)?;
            if assumptions.is_empty() {
                return Ok(field);
            }
            for mut rule in field.guarded {
                self.spend(assumptions.len())?;
                rule.assumptions.extend(assumptions.iter().cloned());
                spot.guarded.push(rule);
            }
            if !active.is_empty() || field.schema == false {
                let mut schema = object("properties", object(name, field.schema));
                if let (Some(keywords), Absent::Refused) = (schema.as_object_mut(), field.facts.absent) {
                    keywords.insert("required".into(), json!([name]));
                }
                spot.guarded.push(Guarded { assumptions, schema });
            }
        }
        Ok(spot)
    }

    /// A field, given which of its declarations count.
    fn field(
        &mut self,
        name: &'a str,
        active: &[&Member<'a, '_>],
        members: &Members<'a, '_>,
        is_vague: bool,
    ) -> Outcome<Spot<'a>> {
        self.spend(name.len())?;
        let mut applicable = active.to_vec();
        applicable.extend(self.matching_patterns(name, members)?);
        self.spend(members.seals.len() * (1 + applicable.len()))?;
        let is_allowed = members.seals.iter().all(|seal| applicable.iter().any(|member| member.has(seal)));
        let has = |marker: Marker| active.iter().any(|member| member.field.marker == marker);
        let mut spot = Spot::of(Value::Bool(false));
        let tested = self.tested_below(Some(name))?;
        let is_tested =
            !tested.is_empty() || active.iter().any(|member| self.presence.fields.contains(&address(member.field)));
        if is_allowed || is_vague {
            let conjuncts: Vec<Conjunct<'a>> = applicable.iter().map(|member| member.conjunct()).collect();
            spot = self.spot(field_step(name), tested, &conjuncts, is_vague)?;
        }
        spot.facts.absent = match spot.facts.absent {
            _ if is_vague => Absent::Unknown,
            absent if has(Marker::Plain) => absent,
            _ if has(Marker::Required) => Absent::Refused,
            _ => Absent::Omitted,
        };
        if is_tested && spot.facts.absent == Absent::Refused {
            spot.facts.absent = Absent::Unknown;
        }
        // A struct that is left out is there all the same, and lacks what a guard requires of it.
        let is_implied = has(Marker::Plain) && !is_tested && !is_vague && !spot.facts.fields.is_empty();
        for rule in &mut spot.guarded {
            self.spend(STEPS_PER_GUARDED + name.len())?;
            let is_required =
                is_implied && spot.facts.absent != Absent::Refused && rule.schema.get("required").is_some();
            rule.schema = object("properties", object(name, rule.schema.take()));
            set_field(&mut rule.schema, "required", is_required.then(|| json!([name])));
        }
        Ok(spot)
    }

    /// Turns the guards on this object's fields into `if` and `then`. Tells whether they refuse an empty object.
    fn settle(&mut self, spot: &mut Spot<'a>, keywords: &mut Keywords) -> Outcome<bool> {
        let (mut groups, mut is_demanding) = (Vec::<(Vec<Assumption>, Keywords)>::new(), false);
        for rule in std::mem::take(&mut spot.guarded) {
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
                let tests = own.iter().map(|assumption| self.assumption_schema(assumption, &spot.facts));
                let test = object("allOf", tests.collect::<Outcome<_>>()?);
                is_demanding |= has_required && outer.is_empty() && self.accepts(&test, &json!({}))?;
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
                spot.guarded.push(Guarded { assumptions: outer, schema });
            }
        }
        Ok(is_demanding)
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
