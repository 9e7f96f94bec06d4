//! The schema of a list.

use serde_json::{Value, json};

use super::form::Form;
use super::spot::{Absent, Conjunct, Guarded, Keywords, Spot, add, object};
use super::syntax::Declaration;
use super::translator::{Outcome, Translator};

impl<'a> Translator<'a> {
    pub fn list(&mut self, form: &Form<'a>, mut keywords: Keywords) -> Outcome<Spot<'a>> {
        let least = form.lists.iter().map(|part| part.body.items.len()).max().unwrap_or(0);
        let most = form.lists.iter().filter(|part| part.body.rest.is_none()).map(|part| part.body.items.len()).min();
        if most.is_some_and(|most| most < least) {
            return Ok(Spot::of(Value::Bool(false)));
        }
        let (mut spot, mut schemas, mut absents) = (Spot::default(), Vec::new(), Vec::new());
        for index in 0..least + usize::from(most.is_none()) {
            let item = self.item(form, index)?;
            if least == 0 {
                let lift = |rule: Guarded| Guarded { schema: object("items", rule.schema), ..rule };
                spot.guarded.extend(item.guarded.into_iter().map(lift));
            } else if !item.guarded.is_empty() {
                self.gap(None, "one of its items has a guard on a field outside it");
            }
            schemas.push(item.schema);
            absents.extend((index < least).then_some(item.facts.absent));
        }
        let is_refused = absents.contains(&Absent::Refused);
        let values =
            absents.into_iter().map(|absent| if let Absent::Value(value) = absent { Some(value) } else { None });
        spot.facts.absent = match values.collect::<Option<Value>>() {
            Some(value) if form.rules.is_empty() || self.accepts(&keywords.clone().into(), &value)? => {
                Absent::Value(value)
            }
            None if !is_refused => Absent::Unknown,
            _ => Absent::Refused,
        };
        let is_constant =
            |schema: &Value| schema.get("enum").and_then(Value::as_array).is_some_and(|all| all.len() == 1);
        if let Absent::Value(value) = &spot.facts.absent
            && most.is_some()
            && schemas.iter().all(is_constant)
        {
            spot.schema = object("const", self.copy(value)?);
            return Ok(spot);
        }
        match most {
            Some(most) => add(&mut keywords, "maxItems", most.into()),
            None => keywords
                .extend(schemas.pop().map(|rest| (if least == 0 { "items" } else { "additionalItems" }.into(), rest))),
        }
        if least > 0 {
            add(&mut keywords, "minItems", json!(least));
            keywords.insert("items".into(), schemas.into());
        }
        spot.schema = keywords.into();
        Ok(spot)
    }

    fn item(&mut self, form: &Form<'a>, index: usize) -> Outcome<Spot<'a>> {
        let conjuncts = form.lists.iter().filter_map(|part| {
            let value = match part.body.items.get(index) {
                Some(Declaration::Embedding(item)) => item,
                _ => part.body.rest.as_ref()?,
            };
            Some(Conjunct::new(value, part.scope.clone(), &part.seals))
        });
        let tested = self.tested_below(None)?;
        self.spot("[]".into(), tested, &conjuncts.collect::<Vec<_>>(), form.is_vague)
    }
}
