//! Parameters that are marked `+immutable`: once set, an update may neither change nor remove them.

use std::collections::HashMap;

use cue::IMMUTABLE;
use machinery::budget::Exhausted;
use machinery::field::{FieldPath, Place, Reason, quote};
use machinery::json::items;
use machinery::json_schema::JsonSchema;
use serde_json::Value;

use super::{Entry, Usage, entries};
use crate::resolve::{Declaration, Resolver, Role};
use crate::v1beta1::annotation;

const FORCE: &str = "app.oam.dev/force-param-mutations";

/// Returns the key that identifies an entry across an update. Entries with equal keys are paired in their order.
fn entry_key<'a>(entry: &Entry<'a>) -> (Role, &'a str, &'a str) {
    (entry.role, entry.component().unwrap_or(entry.name()), entry.type_name())
}

impl Resolver<'_> {
    /// Reports each immutable parameter that an update changes or removes.
    pub(in crate::resolve) fn check_immutable(
        &mut self,
        old: &Value,
        new: &Value,
        usages: &[Usage<'_>],
    ) -> Result<(), Exhausted> {
        if annotation(new, FORCE) == Some("true") {
            return Ok(());
        }
        let mut earlier = HashMap::<_, Vec<&Value>>::new();
        for entry in entries(old).iter().rev() {
            earlier.entry(entry_key(entry)).or_default().push(entry.properties());
        }
        for Usage { entry, target, .. } in usages {
            let Some(before) = earlier.get_mut(&entry_key(entry)).and_then(Vec::pop) else { continue };
            if let Some(Declaration::Template(template)) = target.capability.as_ref().map(|each| &each.declaration)
                && let Some(translated) = self.translated(template)?
                && let Some(document) = translated.schema()
            {
                let place = entry.place.at("properties");
                self.compare(document, vec![document.value()], (before, Some(entry.properties())), &place)?;
            }
        }
        Ok(())
    }

    /// Compares one value before and after the update. Each of `schemas` describes that value. As in KubeVela, the
    /// items of lists are not compared.
    fn compare<'s>(
        &mut self,
        document: &'s JsonSchema,
        mut schemas: Vec<&'s Value>,
        (before, after): (&Value, Option<&Value>),
        place: &Place,
    ) -> Result<(), Exhausted> {
        if schemas.is_empty() || Some(before) == after {
            return Ok(());
        }
        let mut next = 0;
        while let Some(schema) = schemas.get(next).copied() {
            self.budget.spend(16)?;
            schemas.extend(["/allOf", "/anyOf", "/oneOf"].into_iter().flat_map(|list| items(schema, list)));
            schemas.extend(["then", "else"].into_iter().filter_map(|branch| schema.get(branch)));
            schemas.extend(schema.get("$ref").and_then(|reference| document.follow(reference.as_str()?)));
            next += 1;
        }
        if schemas.iter().any(|schema| schema.get(IMMUTABLE) == Some(&Value::Bool(true))) {
            let message = format_args!(
                "Forbidden: it is immutable, and was {}; the annotation {FORCE}: \"true\" lets it change",
                quote(before)
            );
            self.problems.mismatch(Reason::Forbidden, place, message);
            return Ok(());
        }
        for (name, before) in before.as_object().into_iter().flatten() {
            self.budget.spend(schemas.len() as u64)?;
            let declared = schemas.iter().filter_map(|schema| schema.get("properties")?.get(name)).collect();
            let after = after.and_then(|after| after.get(name));
            self.compare(document, declared, (before, after), &place.at(FieldPath::ROOT.field(name)))?;
        }
        Ok(())
    }
}
