//! Asking the cluster whether a writer may give pods what the write newly names.

use std::collections::{HashMap, HashSet};

use apiserver::server::authz::{self, Authorizer, ObjectAccess};
use http::StatusCode;
use machinery::budget::Exhausted;
use machinery::field::shorten;
use machinery::status::{ApiError, Qualified};
use machinery::user::{MASTERS, User};
use oam::GROUP;
use oam::effects::Change;
use oam::effects::rights::{Access, Asset, Name, Need, Needs};
use oam::resolve::CONFIGURATION;
use serde_json::Value;

use super::readers::Readers;

/// One write asks the cluster at most this many different questions.
const MAX_REVIEWS: usize = 256;
/// A refusal lists at most this many causes.
const MAX_CAUSES: usize = 10;

/// Whether a write must be stored before any other, because its check holds only for the state that it saw.
#[derive(PartialEq, Eq)]
pub enum Order {
    Free,
    BeforeOthers,
}

/// A right in a namespace. The empty namespace stands for all, and so does the empty name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Right<'a> {
    CreatePods { namespace: &'a str },
    GetSecret { namespace: &'a str, name: &'a str },
}

#[derive(Debug)]
enum Unanswered {
    TooMuchWork,
    Cluster(ApiError),
}

/// The questions of one write.
pub struct Inquiry<'a> {
    authorizer: &'a Authorizer,
    writer: &'a User,
    change: Change<'a>,
    /// Where the pods are that the write can reach. `None` stands for all namespaces.
    reach: Option<&'a str>,
    answers: HashMap<(&'a User, Right<'a>), bool>,
}

impl<'a> Inquiry<'a> {
    pub fn new(authorizer: &'a Authorizer, writer: &'a User, change: Change<'a>, reach: Option<&'a str>) -> Self {
        Inquiry { authorizer, writer, change, reach, answers: HashMap::new() }
    }

    /// Refuses unless every need is met. If the needs are too many to work out, the writer must be able to create
    /// any pod within reach.
    pub async fn settle(mut self, needs: &'a Result<Needs, Exhausted>) -> Result<Order, ApiError> {
        if !self.authorizer.has_cluster() {
            return Ok(Order::Free);
        }
        let outcome = match needs {
            Ok(needs) => self.meet(needs).await,
            Err(Exhausted) => Err(Unanswered::TooMuchWork),
        };
        match outcome {
            Ok(verdict) => verdict,
            Err(Unanswered::Cluster(error)) => Err(error),
            Err(Unanswered::TooMuchWork) => self.demand_all_pods().await,
        }
    }

    async fn meet(&mut self, needs: &'a Needs) -> Result<Result<Order, ApiError>, Unanswered> {
        let mut causes = Vec::new();
        let mut readers = Readers::new(self.authorizer, self.writer);
        let mut reported = HashSet::new();
        for need in &needs.list {
            let mut lacking = None;
            for user in std::iter::once(self.writer).chain(&need.configured_by) {
                if lacking.is_none() && !self.may_give(user, need).await? {
                    lacking = Some(user);
                }
            }
            let Some(user) = lacking else { continue };
            let cause = self.explain(need, user, &mut readers).await;
            if reported.insert(cause.clone()) {
                causes.push(cause);
            }
            if causes.len() == MAX_CAUSES {
                break;
            }
        }
        if !causes.is_empty() {
            return Ok(Err(self.refusal(causes)));
        }
        // Whoever may create pods passes in any order, so only the others have to wait for a quiet moment.
        let create_pods = Right::CreatePods { namespace: self.change.namespace() };
        let is_free = !needs.can_race || self.has(self.writer, create_pods).await?;
        Ok(Ok(if is_free { Order::Free } else { Order::BeforeOthers }))
    }

    async fn demand_all_pods(&self) -> Result<Order, ApiError> {
        let namespace = self.reach.unwrap_or_default();
        if ask(self.authorizer, self.writer, Right::CreatePods { namespace }).await? {
            return Ok(Order::Free);
        }
        let scope = self.reach.map_or("all namespaces".to_owned(), |namespace| format!("the namespace {namespace:?}"));
        let message = format!(
            "it takes too much work to check each Secret, service account and claim that this gives to pods, \
             and user {:?} may not create pods in {scope}",
            shorten(&self.writer.name)
        );
        Err(self.refusal(vec![("spec".to_owned(), message)]))
    }

    /// The widest rights are asked first, since one answer then serves many needs.
    async fn may_give(&mut self, user: &'a User, need: &'a Need) -> Result<bool, Unanswered> {
        let namespace = need.namespace.as_str();
        let mut rights = Vec::new();
        if user == self.writer && self.reach.is_none() {
            rights.push(Right::CreatePods { namespace: "" });
        }
        rights.push(Right::CreatePods { namespace });
        if need.access.asset == Asset::Secret {
            rights.push(Right::GetSecret { namespace, name: "" });
            if let Name::Known(name) = &need.access.name {
                rights.push(Right::GetSecret { namespace, name });
            }
        }
        for right in rights {
            if self.has(user, right).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn has(&mut self, user: &'a User, right: Right<'a>) -> Result<bool, Unanswered> {
        if user.is_in(MASTERS) {
            return Ok(true);
        }
        if let Some(known) = self.answers.get(&(user, right)) {
            return Ok(*known);
        }
        if self.answers.len() == MAX_REVIEWS {
            return Err(Unanswered::TooMuchWork);
        }
        let answer = ask(self.authorizer, user, right).await.map_err(Unanswered::Cluster)?;
        self.answers.insert((user, right), answer);
        Ok(answer)
    }

    /// The field and the message. They tell nothing of a configuration that the writer may not read.
    async fn explain(&self, need: &Need, lacking: &User, readers: &mut Readers<'_>) -> (String, String) {
        let Need { access, namespace, origin, .. } = need;
        let within = origin.within.as_ref().map(|within| format!(", {within}")).unwrap_or_default();
        let thing = describe(access);
        let right = missing_right(access);
        let user = shorten(&lacking.name);
        let Some(configuration) = &need.configuration else {
            let is_known = namespace == self.change.namespace() || readers.may_list(CONFIGURATION, namespace).await;
            let place = match is_known {
                true => format!("the namespace {namespace:?}"),
                false => "a namespace that uses this".to_owned(),
            };
            return (
                origin.field.clone(),
                format!("this gives pods {thing}{within}, but user {user:?} {right} in {place}"),
            );
        };
        let message = if !readers.may_read(CONFIGURATION, namespace, configuration).await {
            let who = if lacking == self.writer { "you" } else { "its last writer" };
            format!(
                "this gives a Secret, a service account or a claim to the pods of an {CONFIGURATION} that you may \
                 not read, but {who} may not create pods in its namespace"
            )
        } else {
            let who = if lacking == self.writer { "user" } else { "its last writer" };
            format!(
                "this gives {thing} to the pods of the {CONFIGURATION} {namespace}/{configuration} (by its {}{within}), \
                 but {who} {user:?} {right} in the namespace {namespace:?}",
                origin.field
            )
        };
        (if self.change.new.is_some() { "spec" } else { "metadata.name" }.to_owned(), message)
    }

    fn refusal(&self, causes: Vec<(String, String)>) -> ApiError {
        let resource = Qualified { name: plural_of(self.change.subject()), group: GROUP };
        let listed: Vec<String> = causes.iter().map(|(field, message)| format!("{field}: {message}")).collect();
        let error = ApiError::forbidden(resource, self.change.name(), listed.join("; "));
        causes.iter().fold(error, |error, (field, message)| error.with_cause("FieldValueForbidden", message, field))
    }
}

/// An error means that the cluster gave no answer, which refuses the write.
async fn ask(authorizer: &Authorizer, user: &User, right: Right<'_>) -> Result<bool, ApiError> {
    let core = ObjectAccess { version: "v1", ..ObjectAccess::default() };
    let access = match right {
        Right::CreatePods { namespace } => ObjectAccess { verb: "create", resource: "pods", namespace, ..core },
        Right::GetSecret { namespace, name } => {
            ObjectAccess { verb: "get", resource: "secrets", namespace, name, ..core }
        }
    };
    match authorizer.authorize(user, &authz::Access::Objects(access)).await {
        Ok(()) => Ok(true),
        Err(denial) if denial.code == StatusCode::FORBIDDEN => Ok(false),
        Err(failure) => Err(failure),
    }
}

fn describe(access: &Access) -> String {
    let asset = match access.asset {
        Asset::Secret => "Secret",
        Asset::ServiceAccount => "service account",
        Asset::VolumeClaim => "PersistentVolumeClaim",
        Asset::TemplateClaims => "PersistentVolumeClaims",
        Asset::ResourceClaim => "ResourceClaim",
        Asset::DataSource => "data source",
        Asset::Any => "Secret, service account or claim",
    };
    match &access.name {
        Name::Known(name) => format!("the {asset} {:?}", shorten(name)),
        Name::AtRunTime(_) if access.asset == Asset::TemplateClaims => {
            format!("{asset} whose names are known only at run time")
        }
        Name::AtRunTime(_) => format!("a {asset} whose name is known only at run time"),
    }
}

fn missing_right(access: &Access) -> &'static str {
    match (access.asset, &access.name) {
        (Asset::Secret, Name::Known(_)) => "may neither get that Secret nor create pods",
        (Asset::Secret, Name::AtRunTime(_)) => "may neither get all Secrets nor create pods",
        _ => "may not create pods",
    }
}

fn plural_of(object: &Value) -> &'static str {
    let mut resources = oam::resources().unwrap_or_default().iter();
    resources.find(|resource| resource.kind == machinery::json::kind_of(object)).map_or("", |resource| resource.plural)
}
