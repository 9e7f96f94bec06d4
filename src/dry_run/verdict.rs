//! Reads kube-apiserver's answer to a dry-run create.

use cluster::json_client::{Reply, RequestError};
use oam::review::{Cause, Verdict};

/// What a verdict takes in a cache, beside its messages.
const FIXED_BYTES: usize = 256;

/// Returns the verdict in a reply, or the error if the reply holds none.
pub fn of_reply(reply: Result<Reply, RequestError>) -> Result<Verdict, RequestError> {
    let error = match reply {
        Ok(reply) => {
            let pod_security = reply.warnings.into_iter().find(|text| text.starts_with("would violate PodSecurity"));
            return Ok(Verdict::Accepted { pod_security });
        }
        Err(error) => error,
    };
    let RequestError::Refused { code, message, causes } = &error else { return Err(error) };
    let accepted = Verdict::Accepted { pod_security: None };
    let with_field = causes.iter().filter(|cause| !cause.field.is_empty());
    // A webhook may answer with any code and any causes.
    if let Some((name, why)) = message.strip_prefix("admission webhook ").and_then(|rest| rest.split_once(' ')) {
        let why = why.strip_prefix("denied the request: ").unwrap_or(why);
        return Ok(Verdict::DeniedByWebhook { name: name.to_owned(), message: why.to_owned() });
    }
    match code {
        // Validation and admission come before the check of the name.
        409 => Ok(accepted),
        422 if with_field.clone().next().is_some() => {
            // The object's own earlier form may hold the port or the address, and nothing is said of other objects.
            let own = with_field.filter(|cause| !cause.message.contains("already allocated"));
            let own =
                Vec::from_iter(own.map(|cause| Cause { field: cause.field.clone(), message: cause.message.clone() }));
            Ok(if own.is_empty() { accepted } else { Verdict::Invalid(own) })
        }
        400 => match message.split_once(" cannot be handled as a ").and_then(|(_, rest)| rest.split_once(": ")) {
            Some((_, why)) => Ok(Verdict::Undecodable(why.to_owned())),
            None => Err(error),
        },
        403 if message.contains(" cannot create resource ") => Err(error),
        403 if message.contains("exceeded quota") => Ok(Verdict::OverQuota(message.clone())),
        403 | 422 => Ok(Verdict::Denied(message.clone())),
        _ => Err(error),
    }
}

pub fn bytes_of(verdict: &Verdict) -> u32 {
    let text = match verdict {
        Verdict::NotAsked => 0,
        Verdict::DeniedByWebhook { name, message } => name.len() + message.len(),
        Verdict::Accepted { pod_security } => pod_security.as_ref().map_or(0, String::len),
        Verdict::Invalid(causes) => causes.iter().map(|cause| cause.field.len() + cause.message.len()).sum(),
        Verdict::Undecodable(why) | Verdict::Denied(why) | Verdict::OverQuota(why) | Verdict::Unanswered(why) => {
            why.len()
        }
    };
    u32::try_from(FIXED_BYTES + text).unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use cluster::json_client;

    use super::*;

    fn refused(code: u16, message: &str, causes: &[[&str; 2]]) -> Option<Verdict> {
        let cause =
            |[field, message]: &[&str; 2]| json_client::Cause { field: (*field).into(), message: (*message).into() };
        let causes = causes.iter().map(cause).collect();
        of_reply(Err(RequestError::Refused { code, message: message.into(), causes })).ok()
    }

    #[test]
    fn only_validation_and_decoding_refuse() {
        let negative = ["spec.replicas", "Invalid value: -1: must be greater than or equal to 0"];
        assert!(refused(422, "", &[negative]).unwrap().is_refusal());
        let undecodable = r#"Service in version "v1" cannot be handled as a Service: json: cannot unmarshal"#;
        assert_eq!(refused(400, undecodable, &[]), Some(Verdict::Undecodable("json: cannot unmarshal".into())));

        let webhook = r#"admission webhook "a.example.com" denied the request: no"#;
        let denial = Verdict::DeniedByWebhook { name: r#""a.example.com""#.into(), message: "no".into() };
        assert_eq!(refused(422, webhook, &[negative]), Some(denial));
        assert_eq!(refused(422, "policy", &[["", "policy"]]), Some(Verdict::Denied("policy".into())));
        let taken = ["spec.ports[0].nodePort", "Invalid value: 30000: provided port is already allocated"];
        assert_eq!(refused(422, "", &[taken]), Some(Verdict::Accepted { pod_security: None }));
        assert_eq!(refused(429, "later", &[]), None);
    }
}
