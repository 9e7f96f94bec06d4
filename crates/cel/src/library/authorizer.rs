//! The `authorizer` library, which builds a SubjectAccessReview call by call, and reads its answer.

use std::sync::Arc;

use k8s_openapi::api::authorization::v1::{
    FieldSelectorAttributes, LabelSelectorAttributes, NonResourceAttributes, ResourceAttributes,
    SubjectAccessReviewSpec, SubjectAccessReviewStatus,
};
use machinery::cause::Shared;
use machinery::names;

use super::{Context, FunctionError, Result, Value};
use crate::budget::Stop;

/// One evaluation may make this many different checks. Kubernetes' cost budget allows as many.
pub const MAX_CHECKS: usize = 28;
pub const MAX_ARGUMENT_BYTES: usize = 4 << 10;

#[derive(Clone)]
pub struct AnsweredReview {
    pub question: SubjectAccessReviewSpec,
    pub decision: Result<Arc<SubjectAccessReviewStatus>, Shared>,
}

pub fn call(name: &str, arguments: &[Value], context: &mut Context<'_>) -> Result<Option<Value>> {
    match arguments {
        [Value::Decision(decision)] => Ok(read(name, decision)),
        [Value::Authorizer(_), rest @ ..] if rest.iter().any(|argument| argument.own_bytes() > MAX_ARGUMENT_BYTES) => {
            Err(FunctionError::AuthorizerArgumentTooLong { function: name.to_owned() }.into())
        }
        [Value::Authorizer(question), rest @ ..] => {
            let bytes = serde_json::to_vec(&**question).map_or(0, |encoded| encoded.len());
            context.budget.spend(bytes / 4)?;
            context.budget.allocate(bytes + size_of::<SubjectAccessReviewSpec>())?;
            let mut question = SubjectAccessReviewSpec::clone(question);
            match (name, rest) {
                ("check", [Value::String(verb)]) => return check(question, verb, context).map(Some),
                ("serviceAccount", [Value::String(namespace), Value::String(name)]) => {
                    question = account(namespace, name)?
                }
                (_, [Value::String(value)]) if set_attribute(&mut question, name, value).is_some() => {}
                _ => return Ok(None),
            }
            Ok(Some(Value::Authorizer(Arc::new(question))))
        }
        _ => Ok(None),
    }
}

fn account(namespace: &str, name: &str) -> Result<SubjectAccessReviewSpec> {
    if names::dns_subdomain(name).is_some() {
        return Err(FunctionError::ServiceAccountName.into());
    }
    if names::dns_label(namespace).is_some() {
        return Err(FunctionError::ServiceAccountNamespace.into());
    }
    Ok(SubjectAccessReviewSpec {
        user: Some(format!("system:serviceaccount:{namespace}:{name}")),
        groups: Some(vec!["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")]),
        ..SubjectAccessReviewSpec::default()
    })
}

fn set_attribute(question: &mut SubjectAccessReviewSpec, name: &str, value: &str) -> Option<()> {
    let value = Some(value.to_owned());
    let resource = &mut question.resource_attributes;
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

fn check(mut question: SubjectAccessReviewSpec, verb: &str, context: &mut Context<'_>) -> Result<Value> {
    match (&mut question.resource_attributes, &mut question.non_resource_attributes) {
        (Some(ResourceAttributes { verb: slot, .. }), _) | (_, Some(NonResourceAttributes { verb: slot, .. })) => {
            *slot = Some(verb.to_owned());
        }
        (None, None) => return Err(FunctionError::CheckWithoutTarget.into()),
    }
    match context.answers.iter().find(|answer| answer.question == question) {
        Some(answer) => Ok(Value::Decision(answer.decision.clone().map_err(FunctionError::CheckUnanswered)?)),
        None if context.answers.len() >= MAX_CHECKS => Err(FunctionError::TooManyChecks.into()),
        None => context.budget.stop_with(Stop::NeedsAnswer(Box::new(question))),
    }
}

fn read(name: &str, decision: &SubjectAccessReviewStatus) -> Option<Value> {
    let error = decision.evaluation_error.as_deref().unwrap_or_default();
    match name {
        "allowed" => Some(Value::Bool(decision.allowed)),
        "reason" => Some(Value::string(decision.reason.as_deref().unwrap_or_default())),
        "errored" => Some(Value::Bool(!error.is_empty())),
        "error" => Some(Value::string(error)),
        _ => None,
    }
}
