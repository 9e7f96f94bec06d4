//! Runs the CUE templates of one instance. `docs/templates.md` has the rules.
//!
//! The workload comes first, from its template or from the renderer. The built-in traits edit it, and the templates of
//! the other traits then run in the order written.

use std::sync::Arc;

use cue::FailureKind;
use machinery::field::Step;
use machinery::json::{items, kind_of};
use machinery::metadata::set_field;
use serde_json::{Value, json};

use super::error::TemplateFault;
use super::object::mark;
use super::service::Backend;
use super::template_output::{TemplateUse, add_output};
use super::traits::refer_to_workload;
use super::workload::WorkloadDraft;
use super::{Part, Reference, RenderError, Renderer, is_claim};
use crate::pod_template::pod_template;
use crate::resolve::{AUTOSCALER_KINDS, SLOW_WORK_STEPS};
use crate::templates::{Call, CallError, Cause, Context, NAME_SOURCE, Output, PARAMETER, evaluations};

/// KubeVela gives these fields of `context`, and a configuration has no values for them. They are unknown and not
/// absent, because CUE would leave out whatever depends on an absent one without an error.
const APPLICATION_FIELDS: [&str; 11] = [
    "appAnnotations",
    "appLabels",
    "appRevision",
    "appRevisionNum",
    "cluster",
    "clusterVersion",
    "components",
    "publishVersion",
    "replicaKey",
    "revision",
    "workflowName",
];
/// KubeVela's traits find a workload's pods by this label.
const COMPONENT_LABEL: &str = "app.oam.dev/component";
const REPLICAS: &str = "/spec/replicas";

/// What the templates of one instance have in common.
pub struct InstanceTemplates<'r> {
    /// The labels that every object of the instance gets.
    pub labels: Value,
    /// The name of the workload's definition.
    pub workload_type: String,
    pub workload: Option<TemplateUse<'r>>,
    pub traits: Vec<TemplateUse<'r>>,
}

impl InstanceTemplates<'_> {
    /// Returns the use that made this call. The first call is the workload's.
    fn of_call(&self, call: usize) -> Option<&TemplateUse<'_>> {
        call.checked_sub(1).map_or(self.workload.as_ref(), |position| self.traits.get(position))
    }

    fn error_of(&self, CallError { call, cause }: CallError) -> RenderError {
        let failure = cause.failure();
        let input = failure.and_then(|failure| failure.input.as_ref()).filter(|input| input.source != NAME_SOURCE);
        let of_own_input = input.filter(|input| input.source == NAME_SOURCE + 1 + call).map(|input| input.path.clone());
        let in_parameter = failure.and_then(|failure| failure.path.strip_prefix(PARAMETER));
        let property: Option<Vec<Step>> = of_own_input.or(in_parameter.map(|path| path.steps().to_vec()));
        let fault = match cause.kind() {
            FailureKind::Unknown => TemplateFault::NeedsOutsideValue,
            kind if kind.is_certain() => TemplateFault::Fails(describe(&cause)),
            _ => TemplateFault::NotEvaluated(describe(&cause)),
        };
        let Some(used) = self.of_call(call).or(self.traits.first()) else { return RenderError::Unresolved };
        used.error(fault).about_property(property)
    }
}

fn describe(cause: &Cause) -> String {
    let Cause::Evaluation(failure) = cause else { return cause.to_string() };
    let path = if failure.path.is_root() { String::new() } else { format!("{}: ", failure.path) };
    let position = failure.position.map(|position| format!(" (at {position})")).unwrap_or_default();
    format!("{path}{}{position}", failure.message)
}

/// Returns what traits find in `context` about the workload's pods and its Service.
fn trait_fields(workload: &Part, traits: &[Part], labels: &Value) -> Vec<(&'static str, Value)> {
    let main = workload.objects.first().unwrap_or(&Value::Null);
    let backend = Backend::of(main).ok();
    let mut objects = workload.objects.iter().chain(traits.iter().flat_map(|part| &part.objects));
    let service = objects.find(|object| object["apiVersion"] == "v1" && kind_of(object) == "Service");
    let ports = match (service, &backend) {
        (Some(service), _) => items(service, "/spec/ports").to_vec(),
        (None, Some(backend)) => backend.ports.clone(),
        (None, None) => Vec::new(),
    };
    let selector =
        backend.map(|backend| backend.selector).or_else(|| main.pointer("/spec/selector/matchLabels").cloned());
    let mut fields = vec![
        ("workload", Reference::to(main).to_value()),
        ("selector", selector.unwrap_or_else(|| labels.clone())),
        ("ports", ports.into()),
    ];
    fields.extend(service.map(|service| ("service", json!({"name": Reference::to(service).name}))));
    fields
}

/// Whether a map anywhere in `value` gives the component label this name.
fn has_component_label(value: &Value, name: &str) -> bool {
    match value {
        Value::Object(fields) => {
            fields.get(COMPONENT_LABEL).is_some_and(|given| given == name)
                || fields.values().any(|field| has_component_label(field, name))
        }
        Value::Array(list) => list.iter().any(|item| has_component_label(item, name)),
        _ => false,
    }
}

/// Returns the most replicas that `object` allows, if it is an autoscaler of the workload.
fn autoscaler_of<'v>(object: &'v Value, workload: &Reference) -> Option<&'v Value> {
    let (_, max_replicas) = AUTOSCALER_KINDS.iter().find(|(kind, _)| *kind == kind_of(object))?;
    let is_of_workload = object.pointer("/spec/scaleTargetRef/name").is_some_and(|name| *name == *workload.name);
    is_of_workload.then(|| object.pointer(max_replicas).unwrap_or(&Value::Null))
}

/// Whether pods can read an object by naming it.
pub fn is_mountable(object: &Value) -> bool {
    is_claim(object) || (object["apiVersion"] == "v1" && kind_of(object) == "Secret")
}

/// What the templates of traits get to see of their workload. Each field is that of a [`Context`].
#[derive(Default)]
struct ForTraits {
    fields: Vec<(&'static str, Value)>,
    objects: Vec<(Option<String>, Value)>,
    replicas: Option<Value>,
}

/// A workload that the built-in traits have edited.
pub struct BuiltWorkload {
    pub part: Part,
    /// Whether a trait has set a fixed number of replicas.
    pub is_scaled: bool,
    /// The label that the pods have as members of a Network scope, if they are in one.
    pub network_label: Option<String>,
    /// The most replicas that an autoscaler may run.
    pub max_replicas: Option<i64>,
}

impl Renderer<'_> {
    fn evaluate(
        &mut self,
        templates: &InstanceTemplates<'_>,
        calls: &[Call<'_>],
        name: &str,
        ForTraits { fields: for_traits, objects, replicas }: ForTraits,
    ) -> Result<Vec<Output>, RenderError> {
        self.budget.demand(SLOW_WORK_STEPS)?;
        let shared = json!({"appName": self.name(), "namespace": self.namespace(), "labels": templates.labels});
        let mut own = vec![("selector", Some(templates.labels.clone()))];
        own.extend(APPLICATION_FIELDS.map(|field| (field, None)));
        let digest = evaluations::digest_of(&shared);
        let component_type = &templates.workload_type;
        let context = Context {
            statuses: None,
            name,
            component_type,
            shared: Arc::new(shared),
            own,
            for_traits,
            objects,
            replicas,
        };
        let outputs = evaluations::run(calls, &context, &digest, self.budget);
        // A template that lacked steps only because the others had used them up is not at fault.
        self.budget.demand(SLOW_WORK_STEPS)?;
        outputs.map_err(|failed| templates.error_of(failed))
    }

    /// Starts the draft of a workload from its template.
    pub(super) fn draft_from_template(
        &mut self,
        templates: &InstanceTemplates<'_>,
    ) -> Result<WorkloadDraft, RenderError> {
        let used = templates.workload.as_ref().ok_or(RenderError::Unresolved)?;
        let mut part = Part::default();
        for output in self.evaluate(templates, &[used.call()?], &used.name, ForTraits::default())? {
            let key = output.name.clone();
            part.ignored.extend(output.ignored.iter().map(|(_, ignored)| ignored.to_string()));
            let mut object = used.object_of(output)?;
            used.complete(&mut object, key.as_deref());
            self.confine(&mut object, used, &templates.labels)?;
            let is_granted = self.is_kind_granted(&object);
            add_output(&mut part, key, object, is_granted);
        }
        let main = part.objects.first().unwrap_or(&Value::Null);
        let served = self.kind_of(main);
        part.declares_status = served.as_ref().is_some_and(|served| served.schema.property("status").is_some());
        let mut draft = WorkloadDraft::new(templates.labels.clone());
        draft.is_scalable = super::workload::has_replicas(main, served.as_deref());
        draft.part = part;
        Ok(draft)
    }

    /// Runs the templates of the traits. They change `workload`, and fill their own entries of `traits`.
    pub(super) fn run_trait_templates(
        &mut self,
        templates: &InstanceTemplates<'_>,
        workload: &mut BuiltWorkload,
        traits: &mut [Part],
    ) -> Result<(), RenderError> {
        let Some(main) = workload.part.reference().filter(|_| !templates.traits.is_empty()) else { return Ok(()) };
        let name = templates.workload.as_ref().map_or(&main.name, |used| &used.name);
        let no_call = Call { program: None, properties: None, unknown: &[], sees_status: false };
        let mut calls = vec![templates.workload.as_ref().map_or(Ok(no_call), TemplateUse::call)?];
        for used in &templates.traits {
            calls.push(used.call()?);
        }
        let keys = workload.part.outputs.iter().map(|(key, _)| key.clone());
        // A built-in autoscaler has removed the replicas, and the resolver warns of a scaler beside it.
        let replicas =
            workload.part.objects.first().and_then(|main| main.pointer(REPLICAS)).filter(|_| workload.is_scaled);
        let mut replica_setters = usize::from(replicas.is_some());
        let mut fields = trait_fields(&workload.part, traits, &templates.labels);
        fields.extend(workload.network_label.as_deref().map(|label| ("networkLabel", label.into())));
        let for_traits = ForTraits {
            fields,
            objects: keys.zip(workload.part.objects.iter().cloned()).collect(),
            replicas: replicas.cloned(),
        };
        let outputs = self.evaluate(templates, &calls, name, for_traits)?;

        let (of_workload, of_traits): (Vec<_>, Vec<_>) = outputs.into_iter().partition(|output| output.call == 0);
        replica_setters += of_workload.first().map_or(0, |main| main.changes_of_replicas);
        for (call, ignored) in of_workload.first().into_iter().flat_map(|main| &main.ignored) {
            // The built-in templates patch a Service if there is one.
            let used = templates.of_call(*call).filter(|used| !self.is_built_in(used));
            if let Some(part) = used.and_then(|used| traits.get_mut(used.attached?)) {
                part.ignored.push(ignored.to_string());
            }
        }
        self.take_patched_objects(templates, of_workload, &mut workload.part)?;
        self.take_objects_of_traits(templates, of_traits, workload, traits)?;
        for used in templates.traits.iter().filter(|used| used.has_metadata) {
            if used.attached.and_then(|position| traits.get(position)).is_some_and(|part| part.objects.is_empty()) {
                return Err(used.error(TemplateFault::UnusedMetadata));
            }
        }
        settle_replicas(&mut workload.part, replica_setters)?;
        label_pods_for_kubevela_traits(&mut workload.part, traits, name);
        Ok(())
    }

    fn take_patched_objects(
        &self,
        templates: &InstanceTemplates<'_>,
        outputs: Vec<Output>,
        workload: &mut Part,
    ) -> Result<(), RenderError> {
        for (position, output) in outputs.into_iter().enumerate() {
            let patchers = Vec::from_iter(output.patched_by.iter().filter_map(|call| templates.of_call(*call)));
            let Some(last) = patchers.last() else { continue };
            let mut object = last.object_of(output)?;
            self.confine(&mut object, last, &templates.labels)?;
            self.replace_with_patched(workload, position, object, &patchers)?;
        }
        Ok(())
    }

    fn take_objects_of_traits(
        &self,
        templates: &InstanceTemplates<'_>,
        outputs: Vec<Output>,
        workload: &mut BuiltWorkload,
        traits: &mut [Part],
    ) -> Result<(), RenderError> {
        let Some(main) = workload.part.reference() else { return Ok(()) };
        for output in outputs {
            let Some(used) = templates.of_call(output.call) else { continue };
            let Some(part) = used.attached.and_then(|position| traits.get_mut(position)) else { continue };
            let key = output.name.clone();
            let is_patched = !output.patched_by.is_empty();
            let mut object = used.object_of(output)?;
            used.complete(&mut object, key.as_deref());
            if let Some(path) = &used.template.definition.reference_path {
                refer_to_workload(&mut object, path, &main)?;
            }
            self.confine(&mut object, used, &templates.labels)?;
            if let Some(max_replicas) = autoscaler_of(&object, &main) {
                workload.part.is_autoscaled = true;
                workload.max_replicas = max_replicas.as_i64();
            }
            let is_granted = (self.is_built_in(used) && !is_patched) || self.is_kind_granted(&object);
            add_output(part, key, object, is_granted);
        }
        Ok(())
    }

    /// Puts an object of the workload back after the traits have patched it.
    fn replace_with_patched(
        &self,
        workload: &mut Part,
        position: usize,
        patched: Value,
        patchers: &[&TemplateUse<'_>],
    ) -> Result<(), RenderError> {
        let Some(object) = workload.objects.get_mut(position) else { return Ok(()) };
        let reference = Reference::to(object);
        if Reference::to(&patched) != reference {
            return Err(RenderError::PatchRenames(reference));
        }
        // The platform answers for what its own traits patch. Any other trait could make the object into anything.
        let is_from_platform =
            |used: &&TemplateUse<'_>| self.is_platform_namespace(&used.template.definition.namespace);
        let needs_grant = !patchers.iter().all(is_from_platform);
        *object = patched;
        if needs_grant && !self.is_kind_granted(object) {
            workload.grants.insert(reference.clone(), false);
        }
        workload.patched.insert(reference);
        Ok(())
    }
}

/// Leaves the replicas to an autoscaler, and refuses traits that would overrule each other about them.
fn settle_replicas(workload: &mut Part, fixed_setters: usize) -> Result<(), RenderError> {
    let is_autoscaled = workload.is_autoscaled;
    let Some(main) = workload.objects.first_mut() else { return Ok(()) };
    match fixed_setters + usize::from(is_autoscaled) {
        1.. if workload.is_singleton => return Err(RenderError::Unscalable(Reference::to(main))),
        2.. => return Err(RenderError::ContestedReplicas),
        _ => {}
    }
    if is_autoscaled && let Some(spec) = main.get_mut("spec") {
        set_field(spec, "replicas", None);
    }
    Ok(())
}

/// Gives the pods KubeVela's component label if a template relies on it. Other pods do not get it, since a new label
/// would restart them.
fn label_pods_for_kubevela_traits(workload: &mut Part, traits: &[Part], name: &str) {
    let made = traits.iter().filter(|part| !part.outputs.is_empty()).flat_map(|part| &part.objects);
    let is_used = workload.objects.iter().chain(made).any(|object| has_component_label(object, name));
    if let Some(pods) = workload.objects.first_mut().and_then(pod_template).filter(|_| is_used) {
        mark(pods, "labels", COMPONENT_LABEL, name);
    }
}
