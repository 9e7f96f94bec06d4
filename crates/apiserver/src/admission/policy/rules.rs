//! A policy's validations and audit annotations.

use cel::{Evaluator, Program};
use k8s_openapi::api::admissionregistration::v1 as api;

use super::selection::PolicyError;

const MAX_MESSAGE_BYTES: usize = 5 << 10;

pub struct Rules {
    validations: Vec<Validation>,
    annotations: Vec<(String, Program)>,
}

struct Validation {
    test: Program,
    message_expression: Option<Program>,
    message: String,
    reason: Option<String>,
}

pub enum PolicyDecision {
    Violation { message: String, reason: Option<String> },
    Error(PolicyError),
    Annotation { key: String, value: String },
    AnnotationError(PolicyError),
}

impl Rules {
    pub fn compile(validations: Option<Vec<api::Validation>>, annotations: Option<Vec<api::AuditAnnotation>>) -> Rules {
        let validations = validations.into_iter().flatten().map(|validation| Validation {
            message: match validation.message.as_deref().unwrap_or_default().trim() {
                "" => format!("failed expression: {}", validation.expression.trim()),
                message => message.to_owned(),
            },
            test: Program::compile(validation.expression),
            message_expression: validation.message_expression.map(Program::compile),
            reason: validation.reason,
        });
        let annotations =
            annotations.into_iter().flatten().map(|each| (each.key, Program::compile(each.value_expression)));
        Rules { validations: validations.collect(), annotations: annotations.collect() }
    }

    pub fn evaluate(&self, evaluator: &mut Evaluator<'_>) -> Vec<PolicyDecision> {
        // Every test comes before any message, so that a costly message cannot starve a test.
        let results: Vec<_> = self.validations.iter().map(|validation| evaluator.test(&validation.test)).collect();
        let mut decisions = Vec::new();
        for (validation, result) in self.validations.iter().zip(results) {
            decisions.extend(match result {
                Ok(true) => None,
                Ok(false) => Some(validation.violation(evaluator)),
                Err(why) => Some(PolicyDecision::Error(why.into())),
            });
        }
        for (key, program) in &self.annotations {
            decisions.extend(match evaluator.evaluate(program) {
                Ok(cel::Value::Null) => None,
                Ok(cel::Value::String(value)) => {
                    let value = value.split_at(value.floor_char_boundary(super::MAX_ANNOTATION_BYTES)).0.trim();
                    (!value.is_empty())
                        .then(|| PolicyDecision::Annotation { key: key.clone(), value: value.to_owned() })
                }
                Ok(other) => Some(PolicyDecision::AnnotationError(PolicyError::AnnotationType {
                    expression: program.source.clone(),
                    found: other.type_name(),
                })),
                Err(why) => Some(PolicyDecision::AnnotationError(why.into())),
            });
        }
        decisions
    }
}

impl Validation {
    fn violation(&self, evaluator: &mut Evaluator<'_>) -> PolicyDecision {
        let computed = self.message_expression.as_ref().map(|program| evaluator.evaluate(program));
        let is_usable = |text: &str| (1..=MAX_MESSAGE_BYTES).contains(&text.len()) && !text.contains('\n');
        let message = match &computed {
            Some(Ok(cel::Value::String(text))) if is_usable(text.trim()) => text.trim(),
            _ => &self.message,
        };
        PolicyDecision::Violation { message: message.to_owned(), reason: self.reason.clone() }
    }
}
