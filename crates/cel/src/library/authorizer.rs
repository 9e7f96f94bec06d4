//! `authorizer`: builds a SubjectAccessReview call by call, and reads its answer.

use std::sync::Arc;

use k8s_openapi::api::authorization::v1::{
    FieldSelectorAttributes, LabelSelectorAttributes, NonResourceAttributes, ResourceAttributes,
    SubjectAccessReviewSpec, SubjectAccessReviewStatus,
};
use machinery::names;

use super::{Context, Outcome, Val};
use crate::budget::Stop;

/// Different checks in one evaluation. Kubernetes' cost budget allows as many.
const MAX_CHECKS: usize = 28;
const MAX_ARGUMENT_BYTES: usize = 4 << 10;

#[derive(Clone)]
pub struct Answer {
    pub question: SubjectAccessReviewSpec,
    pub decision: Outcome<Arc<SubjectAccessReviewStatus>>,
}

pub fn call(name: &str, arguments: &[Val], context: &mut Context<'_>) -> Outcome<Option<Val>> {
    match arguments {
        [Val::Decision(decision)] => Ok(read(name, decision)),
        [Val::Question(_), rest @ ..] if rest.iter().any(|argument| argument.own_bytes() > MAX_ARGUMENT_BYTES) => {
            Err(format!("an argument of {name} has more than {MAX_ARGUMENT_BYTES} bytes"))
        }
        [Val::Question(question), rest @ ..] => {
            let bytes = serde_json::to_vec(&**question).map_or(0, |encoded| encoded.len());
            context.budget.spend(bytes / 4)?;
            context.budget.allocate(bytes + size_of::<SubjectAccessReviewSpec>())?;
            let mut question = SubjectAccessReviewSpec::clone(question);
            match (name, rest) {
                ("check", [Val::Text(verb)]) => return check(question, verb, context).map(Some),
                ("serviceAccount", [Val::Text(namespace), Val::Text(name)]) => question = account(namespace, name)?,
                (_, [Val::Text(value)]) if narrow(&mut question, name, value).is_some() => {}
                _ => return Ok(None),
            }
            Ok(Some(Val::Question(Arc::new(question))))
        }
        _ => Ok(None),
    }
}

fn account(namespace: &str, name: &str) -> Outcome<SubjectAccessReviewSpec> {
    if names::dns_subdomain(name).is_some() {
        return Err("Invalid service account name".to_owned());
    }
    if names::dns_label(namespace).is_some() {
        return Err("Invalid service account namespace".to_owned());
    }
    Ok(SubjectAccessReviewSpec {
        user: Some(format!("system:serviceaccount:{namespace}:{name}")),
        groups: Some(vec!["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")]),
        ..SubjectAccessReviewSpec::default()
    })
}

fn narrow(question: &mut SubjectAccessReviewSpec, name: &str, value: &str) -> Option<()> {
    let (value, resource) = (Some(value.to_owned()), &mut question.resource_attributes);
    match name {
        "path" => {
            *resource = None;
            question.non_resource_attributes = Some(NonResourceAttributes { path: value, verb: None });
        }
        "group" => {
            let version = Some("*".to_owned());
            *resource = Some(ResourceAttributes { group: value, version, ..ResourceAttributes::default() });
        }
        "resource" => resource.as_mut()?.resource = value,
        "subresource" => resource.as_mut()?.subresource = value,
        "namespace" => resource.as_mut()?.namespace = value,
        "name" => resource.as_mut()?.name = value,
        "fieldSelector" => {
            let selector = FieldSelectorAttributes { raw_selector: value, requirements: None };
            resource.as_mut()?.field_selector = (selector.raw_selector.as_deref() != Some("")).then_some(selector);
        }
        "labelSelector" => {
            let selector = LabelSelectorAttributes { raw_selector: value, requirements: None };
            resource.as_mut()?.label_selector = (selector.raw_selector.as_deref() != Some("")).then_some(selector);
        }
        _ => return None,
    }
    Some(())
}

fn check(mut question: SubjectAccessReviewSpec, verb: &str, context: &mut Context<'_>) -> Outcome {
    match (&mut question.resource_attributes, &mut question.non_resource_attributes) {
        (Some(ResourceAttributes { verb: slot, .. }), _) | (_, Some(NonResourceAttributes { verb: slot, .. })) => {
            *slot = Some(verb.to_owned());
        }
        (None, None) => return Err("a check needs a path or a resource".to_owned()),
    }
    match context.answers.iter().find(|answer| answer.question == question) {
        Some(answer) => answer.decision.clone().map(Val::Decision),
        None if context.answers.len() >= MAX_CHECKS => Err(format!("more than {MAX_CHECKS} authorization checks")),
        None => context.budget.halt(Stop::NeedsAnswer(Box::new(question))),
    }
}

fn read(name: &str, decision: &SubjectAccessReviewStatus) -> Option<Val> {
    let error = decision.evaluation_error.as_deref().unwrap_or_default();
    match name {
        "allowed" => Some(Val::Bool(decision.allowed)),
        "reason" => Some(Val::text(decision.reason.as_deref().unwrap_or_default())),
        "errored" => Some(Val::Bool(!error.is_empty())),
        "error" => Some(Val::text(error)),
        _ => None,
    }
}
