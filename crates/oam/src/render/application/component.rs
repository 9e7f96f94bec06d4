//! Renders one component or policy of an Application.

use std::collections::HashSet;
use std::sync::Arc;

use aws_lc_rs::digest::Digest;
use cue::{Exported, FailureKind};
use machinery::budget::Budget;
use machinery::decode::Extent;
use machinery::field::{Diagnostic, Place, Reason, Step, shorten};
use machinery::metadata;
use serde_json::Value;

use super::context::{self, ClusterVersion, RunTimeValues, RunningValues};
use super::metadata::{Metadata, place};
use super::{ComponentError, ErrorKind, RenderedObject, place_of_input, terraform};
use crate::field_path;
use crate::resolve::{Component, Destination, LOCAL_CLUSTER, RenderSettings, TemplateUse};
use crate::templates::{Call, CallError, Cause, Context, Output, PARAMETER, evaluations, make_whole_numbers_integers};
use crate::vela::REF_OBJECTS;

/// Renders the components of one Application.
pub struct ComponentRenderer<'a> {
    namespace: &'a str,
    shared_context: Arc<Value>,
    shared_digest: Digest,
    run_time: RunTimeValues,
    metadata: Metadata<'a>,
    running: Option<RunningValues>,
}

impl<'a> ComponentRenderer<'a> {
    pub fn new(application: &'a Value, version: &ClusterVersion, run_time: RunTimeValues) -> Self {
        let shared_context = context::shared_fields(application, version);
        ComponentRenderer {
            namespace: metadata::text(application, "namespace"),
            shared_digest: evaluations::digest_of(&shared_context),
            shared_context: Arc::new(shared_context),
            run_time,
            metadata: Metadata::of(application),
            running: None,
        }
    }

    /// Gives the templates the values that only the controller has.
    pub fn with_running(self, running: RunningValues) -> Self {
        ComponentRenderer { running: Some(running), ..self }
    }

    fn own_fields(
        &self,
        component: &Component,
        namespace: &str,
        cluster: Option<&str>,
    ) -> Vec<(&'static str, Option<Value>)> {
        let mut fields = context::own_fields(component, namespace, cluster, self.run_time);
        for (name, value) in self.running.iter().flat_map(RunningValues::fields) {
            fields.retain(|(other, _)| *other != name);
            fields.push((name, Some(value)));
        }
        fields
    }

    /// Renders a component for one of its destination's clusters.
    pub fn component(
        &self,
        component: &Component,
        destination: &Destination,
        cluster: Option<&str>,
        budget: &mut Budget,
    ) -> Result<Vec<RenderedObject>, ComponentError> {
        if component.workload.type_name == REF_OBJECTS && self.running.is_none() {
            let why = "its objects are left out, because they are read from the cluster at run time";
            return Err(error(ErrorKind::RunTime, &component.workload.place, why));
        }
        let namespace = destination.namespace.as_deref();
        let fields = self.own_fields(component, namespace.unwrap_or(self.namespace), cluster);
        let mut objects = self.run(component, namespace.unwrap_or(self.namespace), fields, budget)?;
        self.metadata.complete_component(&mut objects)?;
        let is_managed = component.traits.iter().any(|each| has_setting(each, |settings| settings.manages_workload));
        let is_local = destination.clusters.include_local();
        for object in &mut objects {
            object.is_withheld = is_managed && object.output_name.is_none();
            let maker = component.uses().nth(object.maker);
            let is_control_plane_only =
                maker.is_some_and(|maker| has_setting(maker, |settings| settings.is_control_plane_only));
            object.is_local = is_control_plane_only || is_local;
            if is_control_plane_only && *destination != Destination::default() {
                place(&mut object.value, Some(self.namespace), Some(LOCAL_CLUSTER));
            } else {
                place(&mut object.value, namespace, cluster);
            }
            make_whole_numbers_integers(&mut object.value);
        }
        Ok(objects)
    }

    /// Renders a policy that makes objects.
    pub fn policy(&self, policy: &Component, budget: &mut Budget) -> Result<Vec<RenderedObject>, ComponentError> {
        let mut fields = self.own_fields(policy, self.namespace, None);
        // `vela dry-run` puts the components' objects here, and KubeVela's controller does not.
        fields.push(("artifacts", self.running.as_ref().map(|_| Value::Object(Default::default()))));
        let mut objects = self.run(policy, self.namespace, fields, budget)?;
        for object in &mut objects {
            self.metadata.complete_policy(object);
            make_whole_numbers_integers(&mut object.value);
        }
        Ok(objects)
    }

    fn run(
        &self,
        component: &Component,
        namespace: &str,
        own_fields: Vec<(&'static str, Option<Value>)>,
        budget: &mut Budget,
    ) -> Result<Vec<RenderedObject>, ComponentError> {
        let calls = component.uses().map(call_of).collect::<Result<Vec<_>, _>>()?;
        let context = Context {
            name: &component.name,
            component_type: &component.workload.label(),
            shared: self.shared_context.clone(),
            own: own_fields,
            for_traits: Vec::new(),
            objects: Vec::new(),
            replicas: None,
            statuses: self.running.as_ref().map(|running| running.statuses.as_slice()),
        };
        let mut outputs = evaluations::run(&calls, &context, &self.shared_digest, budget)
            .map_err(|failed| error_of(component, failed))?;
        let settings = component.workload.definition.as_ref().map(|defined| &defined.render_settings);
        if let Some(module) = settings.and_then(|settings| settings.terraform.as_ref()) {
            let exported = terraform::configuration(module, &component.workload, namespace);
            // The charge below fails if this one has used up the budget.
            let _ = budget.spend(Extent::of(&exported.value).bytes as u64);
            outputs.insert(
                0,
                Output {
                    call: 0,
                    name: None,
                    exported,
                    patched_by: Vec::new(),
                    changes_of_replicas: 0,
                    ignored: Vec::new(),
                },
            );
        }

        let own_texts = context.own.iter().filter_map(|(_, value)| value.as_ref()?.as_str());
        let texts = own_texts.chain([context.name]).chain(component.uses().map(|each| each.type_name.as_str()));
        let steps_per_object = self.metadata.steps_per_object(texts.map(str::len).sum());
        if budget.spend(outputs.len() as u64 * steps_per_object).is_err() {
            return Err(error(
                ErrorKind::NotEvaluated,
                &component.workload.place,
                "is not rendered: that takes too much work",
            ));
        }
        let component = Arc::new(component.clone());
        outputs.into_iter().map(|output| object_of(component.clone(), output)).collect()
    }
}

fn has_setting(used: &TemplateUse, is_set: fn(&RenderSettings) -> bool) -> bool {
    used.definition.as_ref().is_some_and(|defined| is_set(&defined.render_settings))
}

pub(super) fn error(kind: ErrorKind, place: &Place, message: impl std::fmt::Display) -> ComponentError {
    ComponentError { kind, diagnostic: Diagnostic::at(Reason::Invalid, place, message) }
}

fn call_of(used: &TemplateUse) -> Result<Call<'_>, ComponentError> {
    let name = shorten(&used.type_name);
    let failed = |kind, why: std::fmt::Arguments<'_>| error(kind, &used.place.at("type"), why);
    let Some(definition) = &used.definition else {
        return Err(failed(ErrorKind::Unresolved, format_args!("is not rendered, because {name:?} is not installed")));
    };
    let program = match used.translated.as_ref().map(|translated| &translated.program) {
        _ if definition.render_settings.terraform.is_some() => None,
        Some(Ok(program)) => Some(program.clone()),
        Some(Err(why)) if why.is_certain() => {
            return Err(failed(ErrorKind::Fault, format_args!("the template of {name:?} is not valid CUE: {why}")));
        }
        Some(Err(why)) => {
            return Err(failed(
                ErrorKind::NotEvaluated,
                format_args!("is not rendered, because the template of {name:?} cannot be read: {why}"),
            ));
        }
        None => {
            let why = format_args!(
                "is not rendered, because {name:?} has no CUE template, or comes after too many large ones"
            );
            return Err(failed(ErrorKind::NotEvaluated, why));
        }
    };
    let sees_status = definition.render_settings.is_post_dispatch;
    Ok(Call { program, properties: used.properties.value.clone(), unknown: &used.unknown, sees_status })
}

fn object_of(
    component: Arc<Component>,
    Output { call, name, exported, .. }: Output,
) -> Result<RenderedObject, ComponentError> {
    let Exported { value, unknown, inputs } = exported;
    let object = RenderedObject {
        value,
        unknown,
        is_withheld: false,
        is_local: true,
        output_name: name,
        component,
        maker: call,
        inputs,
    };
    for field in ["apiVersion", "kind"] {
        let path = [Step::Field(field.to_owned())];
        let is_unknown = object.unknown.iter().any(|unknown| path.starts_with(unknown));
        if !is_unknown && object.value.get(field).and_then(Value::as_str).is_none_or(str::is_empty) {
            let which = match &object.output_name {
                None => "the workload".to_owned(),
                Some(name) => format!("the output {:?}", shorten(name)),
            };
            let place = object.origin_of(&path).unwrap_or_else(|| object.maker());
            return Err(error(ErrorKind::Fault, &place, format_args!("{which} has no {field}")));
        }
    }
    Ok(object)
}

/// Finds the one property whose value a template's own message, or a failed JSON patch, repeats.
fn property_named_by(cause: &Cause, used: &TemplateUse) -> Option<Place> {
    let words: Vec<&str> = match cause {
        Cause::Declared(messages) => messages.iter().flat_map(|message| message.split([' ', '"', '\'', ','])).collect(),
        Cause::JsonPatch(error) => vec![&error.path],
        _ => return None,
    };
    let words: HashSet<&str> = words.into_iter().filter(|word| !word.is_empty()).collect();
    let is_repeated = |value: &Value| value.as_str().is_some_and(|text| words.contains(text));
    let found = field_path::find_scalars(used.properties.value.as_deref()?, &is_repeated);
    let [only] = found.as_slice() else { return None };
    Some(used.properties.place_of(only))
}

/// Points at the property that a failure came from, or else at the component or trait.
fn error_of(component: &Component, CallError { call, cause }: CallError) -> ComponentError {
    let used = component.uses().nth(call).unwrap_or(&component.workload);
    let failure = cause.failure();
    let of_input = failure.and_then(|failure| place_of_input(component, failure.input.as_ref()?, &[]));
    let in_parameter = failure.and_then(|failure| failure.path.strip_prefix(PARAMETER));
    let place = of_input.or(in_parameter.as_ref().map(|path| used.properties.place_of(path.steps())));
    let place = place.or_else(|| property_named_by(&cause, used));

    let what = match &cause {
        Cause::Evaluation(failure) if in_parameter.is_none() && !failure.path.is_root() => {
            format!("{}: {}", failure.path, failure.message)
        }
        Cause::Evaluation(failure) => failure.message.clone(),
        other => other.to_string(),
    };
    let position = failure.and_then(|failure| failure.position).filter(|_| !matches!(cause, Cause::Patch { .. }));
    let position = position.map(|position| format!(" at {position}")).unwrap_or_default();
    let message = format!("{what} (in the template of {:?}{position})", shorten(&used.type_name));
    match cause.kind() {
        FailureKind::Unknown => {
            error(ErrorKind::RunTime, &used.place, format_args!("its objects are left out: {message}"))
        }
        kind if !kind.is_certain() => {
            error(ErrorKind::NotEvaluated, &used.place, format_args!("is not rendered: {message}"))
        }
        _ => error(ErrorKind::Fault, &place.unwrap_or_else(|| used.place.clone()), message),
    }
}
