//! Gathers the fields and the patterns of the structs that make up one object, and decides on its other fields.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::form::{Form, Kinds, Part, Seal};
use crate::spot::{Conjunct, Guarded, Keywords, object};
use crate::syntax::{Declaration, Expr, Field, Label, Struct};
use crate::translator::{Outcome, Translator};

pub struct Member<'a, 'f> {
    pub field: &'a Field,
    pub part: &'f Part<'a, Struct>,
}

#[derive(Default)]
pub struct Members<'a, 'f> {
    pub named: BTreeMap<&'a str, Vec<Member<'a, 'f>>>,
    /// Each with the expression that a name must match, unless it is for all names.
    patterns: Vec<(Option<String>, Member<'a, 'f>)>,
    /// Those that no `...` lifts.
    pub seals: Vec<Seal>,
    has_ellipsis: bool,
    pub is_vague: bool,
}

impl<'a> Member<'a, '_> {
    pub fn has(&self, seal: &Seal) -> bool {
        self.part.seals.binary_search(seal).is_ok()
    }

    pub fn conjunct(&self) -> Conjunct<'a> {
        Conjunct::new(&self.field.value, self.part.scope.under(self.field), &self.part.seals)
    }
}

impl<'a> Translator<'a> {
    pub(super) fn members<'f>(&mut self, form: &'f Form<'a>) -> Outcome<Members<'a, 'f>> {
        let mut members = Members { seals: form.seals(), is_vague: form.is_vague, ..Members::default() };
        for part in &form.structs {
            self.spend(part.body.declarations.len() + members.seals.len())?;
            if part.body.declarations.iter().any(|declaration| matches!(declaration, Declaration::Ellipsis)) {
                members.has_ellipsis = true;
                members.seals.retain(|seal| part.seals.binary_search(seal).is_err());
            }
            for field in part.body.fields() {
                let member = Member { field, part };
                if let Some(name) = field.name().filter(|name| name.is_regular) {
                    self.spend_on_text(&name.text)?;
                    members.named.entry(&name.text).or_default().push(member);
                } else if let Label::Pattern(_, label) = &field.label {
                    match self.name_pattern(label, part)? {
                        Some(pattern) => members.patterns.push((pattern, member)),
                        None => {
                            self.gap(None, "one of its patterns for field names cannot be translated");
                            members.is_vague = true;
                        }
                    }
                }
            }
        }
        Ok(members)
    }

    /// The inner `None` stands for all names.
    fn name_pattern(&mut self, label: &'a Expr, part: &Part<'a, Struct>) -> Outcome<Option<Option<String>>> {
        let forms = self.expand(label, &part.scope)?;
        let [form @ Form { constant: None, is_vague: false, .. }] = forms.as_slice() else { return Ok(None) };
        Ok(match form.rules.as_slice() {
            _ if !form.kinds.meets(Kinds::STRING) || !part.guard.is_empty() => None,
            [] => Some(None),
            [("pattern", pattern)] => Some(pattern.as_str().map(str::to_owned)),
            _ => None,
        })
    }

    pub(super) fn matching_patterns<'m, 'f>(
        &mut self,
        name: &str,
        members: &'m Members<'a, 'f>,
    ) -> Outcome<Vec<&'m Member<'a, 'f>>> {
        let mut matching = Vec::new();
        for (pattern, member) in &members.patterns {
            self.spend(1)?;
            if pattern.is_none() || self.accepts(&json!({"pattern": pattern}), &name.into())? {
                matching.push(member);
            }
        }
        Ok(matching)
    }

    /// Adds the keywords for the fields that are not declared by name.
    pub(super) fn other_fields(
        &mut self,
        members: &Members<'a, '_>,
        keywords: &mut Keywords,
        guarded: &mut Vec<Guarded>,
    ) -> Outcome<()> {
        let (for_all, for_some): (Vec<_>, Vec<_>) = members.patterns.iter().partition(|(pattern, _)| pattern.is_none());
        let conjuncts: Vec<_> = for_all.iter().map(|(_, member)| member.conjunct()).collect();
        let mut by_pattern = Keywords::new();
        for (pattern, member) in &for_some {
            // The schema also applies to fields that have other declarations, which may supply or allow more.
            let mut is_shared = members.is_vague || for_some.len() > 1;
            for name in members.named.keys() {
                is_shared = is_shared || self.accepts(&json!({"pattern": pattern}), &(*name).into())?;
            }
            let (tested, conjuncts) = (self.tested_below(None)?, [conjuncts.as_slice(), &[member.conjunct()]].concat());
            let spot = self.spot(".*".into(), tested, &conjuncts, is_shared)?;
            by_pattern.extend(pattern.clone().map(|pattern| (pattern, spot.schema)));
        }
        keywords.extend((!by_pattern.is_empty()).then(|| ("patternProperties".into(), by_pattern.into())));
        self.spend(members.seals.len() * for_all.len())?;
        let is_closed = members.seals.iter().any(|seal| !for_all.iter().any(|(_, member)| member.has(seal)));
        let others = if is_closed && !members.is_vague {
            Value::Bool(false)
        } else if !conjuncts.is_empty() {
            let tested = self.tested_below(None)?;
            let spot = self.spot(".*".into(), tested, &conjuncts, members.is_vague)?;
            if members.named.is_empty() && for_some.is_empty() {
                let lift = |rule: Guarded| Guarded { schema: object("additionalProperties", rule.schema), ..rule };
                guarded.extend(spot.guarded.into_iter().map(lift));
            } else if !spot.guarded.is_empty() {
                self.gap(Some(".*"), "it has a guard on a field outside it");
            }
            spot.schema
        } else if members.is_vague || members.has_ellipsis || members.named.is_empty() || !for_some.is_empty() {
            Value::Bool(true)
        } else {
            // Without the keyword, other fields are reported as undeclared.
            return Ok(());
        };
        keywords.insert("additionalProperties".into(), others);
        Ok(())
    }
}
