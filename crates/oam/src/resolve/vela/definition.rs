//! KubeVela's rules for a definition that go beyond the schema of its fields.

use machinery::budget::Exhausted;
use machinery::field::{Diagnostic, Place, Reason, shorten};
use machinery::json_schema::{FindingKind, JsonSchema};
use serde_json::{Value, json};

use super::entries::text;
use super::lookup::definition_in;
use super::{DEFINITION_REVISION, have_the_same_spec};
use crate::resolve::DefinitionKind;
use crate::resolve::container::Container;
use crate::resolve::problems::{Problem, Severity};
use crate::resolve::template::{Template, Translated};
use crate::resolve::{Capability, Declaration, Resolver, Role, SLOW_WORK_STEPS};
use crate::v1beta1::annotation;
use crate::v1beta1::definitions::conventional_type;
use crate::v1beta1::versioning::REVISION_NAME;

const MAX_LISTED_GAPS: usize = 10;

impl Resolver<'_> {
    /// Checks a definition's template, its workload, and the revision that it names.
    pub(in crate::resolve) fn check_vela_definition(
        &mut self,
        object: &Value,
        own: &Capability,
    ) -> Result<(), Exhausted> {
        let is_for_kubevela = text(object, "apiVersion").ends_with("/v1beta1");
        if let Declaration::Template(template) = &own.declaration {
            self.budget.demand(SLOW_WORK_STEPS)?;
            self.charge_for_text(template.text())?;
            let translated = self.translated(template)?;
            if let Some(translated) = &translated {
                self.check_template(own.role, template, translated, is_for_kubevela);
            }
            if own.role == Role::Policy && translated.as_ref().is_some_and(|translated| translated.has_computed_enabled)
            {
                let why =
                    "enabled must be written as true, false or bool; one that is computed belongs in config.enabled";
                self.problems.fault(Reason::Invalid, &Place::of(template.field()), why);
            }
            if object.pointer("/spec/global") == Some(&Value::Bool(true))
                && let Some(schema) = translated.as_ref().and_then(|translated| translated.schema())
            {
                self.check_no_required_parameter(template, schema)?;
            }
        }
        // No Application names such a policy, so there is no other place to say this.
        if own.role == Role::Policy && object.pointer("/spec/global") == Some(&Value::Bool(true)) {
            self.warn_of_not_run(&Place::of("spec.global"), "this is a global policy");
        }
        if own.kind == DefinitionKind::ComponentDefinition {
            self.check_workload(own, object.pointer("/spec/workload").unwrap_or(&Value::Null));
        }
        if is_for_kubevela {
            self.check_named_revision(object, own);
        }
        Ok(())
    }

    fn check_template(&mut self, role: Role, template: &Template, translated: &Translated, is_for_kubevela: bool) {
        let place = Place::of(template.field());
        if let Err(error) = &translated.program
            && is_for_kubevela
            && error.is_certain()
        {
            // KubeVela's own addons have such steps, and cannot be installed without them.
            if role == Role::Step && matches!(error, cue::Error::UnusedImport { .. }) {
                return self
                    .problems
                    .warn(&place, format_args!("the step will fail, because it is not valid CUE: {error}"));
            }
            return self.problems.fault(Reason::Invalid, &place, format_args!("is not valid CUE: {error}"));
        }
        let gaps = match &translated.parameter {
            Ok(parameter) => &parameter.gaps,
            Err(error) => return self.problems.warn(&place, format_args!("parameter is not checked: {error}")),
        };
        self.problems.extend(gaps.iter().take(MAX_LISTED_GAPS).map(|gap| gap_warning(&place, gap)));
        if let Some(more @ 1..) = gaps.len().checked_sub(MAX_LISTED_GAPS) {
            self.problems.warn(&place, format_args!("nor are {more} more parameters checked"));
        }
    }

    fn check_no_required_parameter(&mut self, template: &Template, schema: &JsonSchema) -> Result<(), Exhausted> {
        let findings = self.evaluate(schema, &json!({}), &[])?.unwrap_or_default();
        for missing in findings.iter().filter(|finding| finding.flaw == FindingKind::Missing) {
            let place = Place::of(template.field()).within(Container::TemplateParameter).at(missing.at.as_slice());
            self.problems.fault(
                Reason::Forbidden,
                &place,
                "needs a default, since nobody gives properties to a global policy",
            );
        }
        Ok(())
    }

    fn check_workload(&mut self, own: &Capability, workload: &Value) {
        let place = Place::of("spec.workload.type");
        let Some(kind) = &own.type_name else {
            let Some(resource) = own.resource.as_deref() else { return };
            // KubeVela would have made a WorkloadDefinition for each of these.
            let mut all = self.definitions.iter().flat_map(|definitions| definitions.all());
            let offers = |each: &Capability| match each.kind {
                DefinitionKind::ComponentDefinition => {
                    each.type_name.is_some() && each.resource.as_deref() == Some(resource)
                }
                kind => kind == Role::Workload.newer_kind() && each.name == resource,
            };
            if !all.any(|each| offers(each)) {
                let message = format_args!(
                    "no WorkloadDefinition {:?} is installed; install it, or give spec.workload.definition",
                    shorten(resource)
                );
                self.mendable_if(self.sets.noun().is_some(), |resolver| {
                    resolver.problems.add(Severity::UnknownCapability, Reason::NotFound, &place, message);
                });
            }
            return;
        };
        let Ok(served) = self.kinds.kinds(&kind.api_version()) else { return };
        let Some(served) = served.iter().find(|served| served.kind == kind.kind) else {
            let why = format!("the cluster serves no {} in {}", shorten(&kind.kind), shorten(&kind.api_version()));
            return self.problems.warn_of_missing_kind(&Place::of("spec.workload.definition"), why);
        };
        let wanted = format!("{}.{}", served.plural, served.group());
        let wanted = wanted.trim_end_matches('.');
        let given = text(workload, "type");
        if wanted != given {
            let message =
                format_args!("must be {wanted:?}, the resource of the {} in spec.workload.definition", kind.kind);
            // The default is made without asking the cluster, so it can miss an irregular plural.
            match workload.get("definition").and_then(conventional_type).is_some_and(|default| default == given) {
                true => self.problems.warn(&place, message),
                false => self.problems.mismatch(Reason::Invalid, &place, message),
            }
        }
    }

    /// Reports a definition that differs from the stored revision whose name it gives. KubeVela goes on using that.
    fn check_named_revision(&mut self, object: &Value, own: &Capability) {
        let named = annotation(object, REVISION_NAME);
        let Some(version) = named.or(object.pointer("/spec/version").and_then(Value::as_str)) else { return };
        let name = format!("{}-v{version}", own.name);
        let stored = self
            .library
            .get(DEFINITION_REVISION, self.namespace, &name)
            .and_then(|revision| definition_in(revision, own.kind.name()));
        if stored.is_none_or(|stored| have_the_same_spec(&stored, object)) {
            return;
        }
        // KubeVela's webhook refuses only the annotation, and sees no steps.
        if named.is_some() && own.role != Role::Step {
            let message = format_args!(
                "Forbidden: it differs from the DefinitionRevision {name:?}, which cannot change; name a new one in the annotation {REVISION_NAME}"
            );
            self.problems.mismatch(Reason::Forbidden, &Place::of("spec"), message);
        } else {
            let message = format_args!(
                "it differs from the DefinitionRevision {name:?}, which stays as it is for all who pin it; give it a new version"
            );
            self.problems.warn(&Place::of("spec"), message);
        }
    }
}

/// Makes the warning about a parameter that is not checked. The message starts with the gap's own path and not with
/// that of the place, because a place cannot say "any item" or "any key".
fn gap_warning(template: &Place, gap: &cue::UntranslatedField) -> Problem {
    let place = template.within(Container::TemplateParameter).at(gap.path.named_prefix());
    let message = format!("{} is not checked: {}", gap.path, gap.why);
    Problem::new(Severity::Warning, Diagnostic { reason: Reason::Warning, message, place })
}
