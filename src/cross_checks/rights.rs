//! Asks the cluster whether a writer may give pods the Secrets, service accounts and claims that a write newly names.

use std::collections::{HashMap, HashSet};

use apiserver::authorization::{self, Authorizer, ObjectAccess};
use http::StatusCode;
use machinery::budget::Exhausted;
use machinery::field::{Place, shorten};
use machinery::status::{ApiError, Qualified, StatusCause};
use machinery::user::{MASTERS, User};
use oam::GROUP;
use oam::effects::Change;
use oam::effects::rights::{Access, Asset, Name, Need, Needs};
use oam::resolve::CONFIGURATION;
use serde_json::Value;

use super::read_access::ReadAccess;

/// One write asks the cluster at most this many different questions.
const MAX_REVIEWS: usize = 256;
/// A refusal lists at most this many causes.
const MAX_CAUSES: usize = 10;

/// The state in which a write is allowed.
#[derive(PartialEq, Eq)]
pub enum Allowed {
    /// The write is allowed whatever other writes are stored before it.
    Always,
    /// The write is allowed only while the objects that its check has read stay as they are.
    IfUnchanged,
}

/// A right in a namespace. An empty namespace stands for all namespaces, and an empty name for all Secrets.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Right<'a> {
    CreatePods { namespace: &'a str },
    GetSecret { namespace: &'a str, name: &'a str },
}

/// Why the needs of a write could not all be checked.
#[derive(Debug)]
enum Undecided {
    TooMuchWork,
    Cluster(ApiError),
}

/// The check of one write's rights. It remembers the cluster's answers, so that no question is asked twice.
pub struct RightsCheck<'a> {
    authorizer: &'a Authorizer,
    writer: &'a User,
    change: Change<'a>,
    /// The namespace of the pods that the write can affect. `None` stands for all namespaces.
    reach: Option<&'a str>,
    answers: HashMap<(&'a User, Right<'a>), bool>,
}

impl<'a> RightsCheck<'a> {
    pub fn new(authorizer: &'a Authorizer, writer: &'a User, change: Change<'a>, reach: Option<&'a str>) -> Self {
        RightsCheck { authorizer, writer, change, reach, answers: HashMap::new() }
    }

    /// Refuses unless every need is met. If the needs are too many to work out, the writer must be able to create
    /// any pod within reach.
    pub async fn run(mut self, needs: &'a Result<Needs, Exhausted>) -> Result<Allowed, ApiError> {
        if !self.authorizer.has_cluster() {
            return Ok(Allowed::Always);
        }
        let outcome = match needs {
            Ok(needs) => self.check_needs(needs).await,
            Err(Exhausted) => Err(Undecided::TooMuchWork),
        };
        match outcome {
            Ok(decision) => decision,
            Err(Undecided::Cluster(error)) => Err(error),
            Err(Undecided::TooMuchWork) => self.require_create_pods().await,
        }
    }

    /// Checks each need. The inner result is the decision, and the outer error says that there is none.
    async fn check_needs(&mut self, needs: &'a Needs) -> Result<Result<Allowed, ApiError>, Undecided> {
        let mut causes = Vec::new();
        let mut read_access = ReadAccess::new(self.authorizer, self.writer);
        let mut reported = HashSet::new();
        for need in &needs.list {
            let Some(user) = self.user_without_right(need).await? else { continue };
            let cause = self.explain(need, user, &mut read_access).await;
            if reported.insert((cause.field.clone(), cause.message.clone())) {
                causes.push(cause);
            }
            if causes.len() == MAX_CAUSES {
                break;
            }
        }
        if !causes.is_empty() {
            return Ok(Err(self.refusal(causes)));
        }
        // A user who may create pods is allowed in any order of writes, so only other users need a conditional commit.
        let create_pods = Right::CreatePods { namespace: self.change.namespace() };
        let is_always_allowed = !needs.can_race || self.has(self.writer, create_pods).await?;
        Ok(Ok(if is_always_allowed { Allowed::Always } else { Allowed::IfUnchanged }))
    }

    /// Returns the first user who may not give what `need` names. The writer is asked about first.
    async fn user_without_right(&mut self, need: &'a Need) -> Result<Option<&'a User>, Undecided> {
        for user in std::iter::once(self.writer).chain(&need.configured_by) {
            if !self.may_give(user, need).await? {
                return Ok(Some(user));
            }
        }
        Ok(None)
    }

    async fn require_create_pods(&self) -> Result<Allowed, ApiError> {
        let namespace = self.reach.unwrap_or_default();
        if ask(self.authorizer, self.writer, Right::CreatePods { namespace }).await? {
            return Ok(Allowed::Always);
        }
        let scope = self.reach.map_or("all namespaces".to_owned(), |namespace| format!("the namespace {namespace:?}"));
        let message = format!(
            "it takes too much work to check each Secret, service account and claim that this gives to pods, \
             and user {:?} may not create pods in {scope}",
            shorten(&self.writer.name)
        );
        Err(self.refusal(vec![forbidden(&Place::of("spec"), message)]))
    }

    /// Whether a user may give pods what `need` names. The widest rights are asked about first, because one answer then
    /// serves many needs.
    async fn may_give(&mut self, user: &'a User, need: &'a Need) -> Result<bool, Undecided> {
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

    async fn has(&mut self, user: &'a User, right: Right<'a>) -> Result<bool, Undecided> {
        if user.is_in(MASTERS) {
            return Ok(true);
        }
        if let Some(known) = self.answers.get(&(user, right)) {
            return Ok(*known);
        }
        if self.answers.len() == MAX_REVIEWS {
            return Err(Undecided::TooMuchWork);
        }
        let answer = ask(self.authorizer, user, right).await.map_err(Undecided::Cluster)?;
        self.answers.insert((user, right), answer);
        Ok(answer)
    }

    /// Returns the cause for a need that is not met. It reveals nothing about a configuration that the writer may not
    /// read.
    async fn explain(&self, need: &Need, lacking: &User, read_access: &mut ReadAccess<'_>) -> StatusCause {
        let Need { access, namespace, origin, .. } = need;
        let within = origin.describe_within().map(|within| format!(", {within}")).unwrap_or_default();
        let thing = describe(access);
        let right = missing_right(access);
        let user = shorten(&lacking.name);
        let Some(configuration) = &need.configuration else {
            let is_known = namespace == self.change.namespace() || read_access.may_list(CONFIGURATION, namespace).await;
            let scope =
                if is_known { format!("the namespace {namespace:?}") } else { "a namespace that uses this".to_owned() };
            let message = format!("this gives pods {thing}{within}, but user {user:?} {right} in {scope}");
            return forbidden(origin, message);
        };
        let message = if !read_access.may_read(CONFIGURATION, namespace, configuration).await {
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
        // The origin is in the other configuration, so the cause does not get its path.
        let field = if self.change.new.is_some() { "spec" } else { "metadata.name" };
        forbidden(&Place::of(field), message)
    }

    fn refusal(&self, causes: Vec<StatusCause>) -> ApiError {
        let resource = Qualified { name: plural_of(self.change.subject()), group: GROUP };
        let listed: Vec<String> =
            causes.iter().map(|StatusCause { field, message, .. }| format!("{field}: {message}")).collect();
        let mut error = ApiError::forbidden(resource, self.change.name(), listed.join("; "));
        error.details_mut().causes.extend(causes);
        error
    }
}

/// Returns a cause of a 403 that keeps the path inside the field, so that a form can point at it.
fn forbidden(place: &Place, message: String) -> StatusCause {
    StatusCause { within: place.within.clone(), ..StatusCause::new("FieldValueForbidden", message, &place.field) }
}

/// Asks the cluster whether a user has a right. An error means that the cluster gave no answer, which refuses the
/// write.
async fn ask(authorizer: &Authorizer, user: &User, right: Right<'_>) -> Result<bool, ApiError> {
    let core = ObjectAccess { version: "v1", ..ObjectAccess::default() };
    let access = match right {
        Right::CreatePods { namespace } => ObjectAccess { verb: "create", resource: "pods", namespace, ..core },
        Right::GetSecret { namespace, name } => {
            ObjectAccess { verb: "get", resource: "secrets", namespace, name, ..core }
        }
    };
    match authorizer.authorize(user, &authorization::Access::Objects(access)).await {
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
