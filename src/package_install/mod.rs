//! Installs the cluster-wide parts of a service package, with the caller's rights. `docs/operators.md` describes it.
//!
//! [`install`] turns a published package into an [`Installation`], which is a list of objects with an owner. [`apply`]
//! takes any such list: it compares it with the cluster, shows the changes, asks, and makes them. [`uninstall`] removes
//! what an owner's record lists.

mod api;
mod chart;
mod error;
mod execute;
mod instance;
mod object;
mod operator;
mod plan;
mod published;
mod question;
mod record;
mod show;
mod uninstall;

use packages::Contents;

pub use api::Api;
pub use error::{Error, Refusal};
pub use instance::{install_instance, instance_owner};
pub use object::Wanted;
pub use operator::Choices;
pub use published::Source;
pub use question::Consent;
pub use record::Record;
pub use uninstall::uninstall;

use plan::Plan;
use record::Details;

type Result<T> = std::result::Result<T, Error>;

/// The objects that one owner is to have in the cluster. Any others that its record lists are removed.
#[derive(Default)]
pub struct Installation {
    /// The objects, in any order. Of two with the same kind, namespace and name, the later one counts.
    pub objects: Vec<Wanted>,
    /// The namespace of each namespaced object that names none.
    pub namespace: String,
    /// What to tell the administrator before the question.
    pub notes: Vec<String>,
    /// What the record keeps about a package's version.
    pub details: Option<Details>,
}

/// What the caller allows.
#[derive(Clone, Copy)]
pub struct Options {
    pub consent: Consent,
    /// Whether objects that exist, and that the owner did not install, may be overwritten.
    pub take_over: bool,
    /// Whether a webhook may intercept what an administrator needs for removing it.
    pub allow_broad_webhooks: bool,
}

/// How a command has ended, unless it has failed or been refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    Unchanged,
    /// It was a dry run.
    Shown,
    /// The answer to the question was no.
    Declined,
    /// There was no terminal on which to ask.
    NotAsked,
}

/// Installs or upgrades a published package. Also returns the version that it chose.
pub async fn install(
    api: &Api,
    source: &Source<'_>,
    choices: &Choices,
    options: Options,
) -> Result<(packages::Version, Outcome)> {
    let package = published::fetch(api, source).await?;
    let record = Record::read(api, source.name).await?;
    let earlier = record.latest().map(|details| &details.published_in);
    if let Some(earlier) = earlier.filter(|earlier| *earlier != source.namespace && !options.take_over) {
        return Err(Refusal::OtherSource { earlier: earlier.clone() }.into());
    }
    // Installing a chart would remove an operator of the same name, without asking whether it is in use.
    if record.versions().any(|earlier| earlier.release.package_type != package.metadata.package_type) {
        return Err(Refusal::OtherType.into());
    }
    let details = Details { published_in: source.namespace.to_owned(), release: package.release(), operator: None };
    let installation = match &package.contents {
        Contents::Chart(chart) => chart::installation(chart, details)?,
        Contents::Operator(install) => {
            operator::installation(api, &package, install, &record, choices, details).await?
        }
    };
    Ok((package.metadata.version, apply(api, record, installation, options).await?))
}

/// Shows what it takes to give the record's owner these objects, asks, and does it.
pub async fn apply(api: &Api, record: Record, installation: Installation, options: Options) -> Result<Outcome> {
    let Installation { objects, namespace, notes, details } = installation;
    let mut plan = Plan::make(api, &record, objects, &namespace, options).await?;
    plan.notes.extend(notes);
    show::print(&plan)?;
    if plan.changes_nothing() && record.is_finished_with(details.as_ref(), &plan.references()) {
        return Ok(Outcome::Unchanged);
    }
    if let Some(outcome) = question::ask(options.consent)? {
        return Ok(outcome);
    }
    let record = record.begin(api, details, plan.references()).await?;
    execute::run(api, &plan).await?;
    record.finish(api, plan.references()).await?;
    Ok(Outcome::Done)
}
