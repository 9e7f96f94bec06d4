//! Returning an Application to the spec of an earlier revision. It is the user's own write, with the user's rights.

use machinery::json::{at, items, text};
use machinery::{metadata, patch};
use oam::render::mark;
use oam::resolve::have_the_same_spec;
use oam::vela::PUBLISH_VERSION;
use serde_json::{Value, json};

use super::Error;
use super::revisions::{Revision, publish_version, referred_objects};
use crate::operate::{Kind, Subject};
use crate::plan::diff::merge_patch;

const FIELD_MANAGER: &str = "oam-rollback";
const MANAGERS: &str = "/metadata/managedFields";

pub struct Outcome {
    pub revision: i64,
    /// The version under which the old spec is published, if the Application has such versions.
    pub publish_version: Option<String>,
    /// The server's warnings about the write, and our own.
    pub warnings: Vec<String>,
}

/// Returns the Application whose spec counts. While its publishVersion stays the same, that is the published copy.
fn in_effect<'a>(application: &'a Value, revisions: &'a [Revision]) -> &'a Value {
    let version = publish_version(application);
    let published = revisions.iter().rfind(|revision| version.is_some() && revision.publish_version() == version);
    published.and_then(|revision| revision.snapshot.as_ref()).map_or(application, |snapshot| &snapshot.application)
}

fn choose<'a>(application: &Value, revisions: &'a [Revision], to: Option<i64>) -> Result<&'a Revision, Error> {
    let kept = revisions.iter().map(|revision| revision.number).collect();
    if let Some(wanted) = to {
        return revisions.iter().find(|it| it.number == wanted).ok_or(Error::NoSuchRevision { wanted, kept });
    }
    let present = in_effect(application, revisions);
    let differs =
        |it: &Revision| it.snapshot.as_ref().is_some_and(|old| !have_the_same_spec(&old.application, present));
    let candidates = revisions.iter().filter(|revision| revision.has_succeeded() && differs(revision));
    // An old revision runs again when its spec comes back, so the numbers are not the order of the runs.
    let latest = candidates.max_by_key(|it| (text(&it.stored, "/status/workflow/startTime").to_owned(), it.number));
    latest.ok_or(Error::NoEarlierRevision { kept })
}

/// Returns the managers that the Application had `before` the rollback, so that the next apply of its manifest does not
/// conflict. A field that the rollback has added goes to those of the components, so that the apply removes it again.
fn earlier_managers(before: &Value, after: &Value) -> Vec<Value> {
    fn spec_fields(entry: &Value) -> &Value {
        at(entry, "/fieldsV1/f:spec")
    }
    let is_for_status = |entry: &&Value| entry.get("subresource").is_some();
    let mut entries = Vec::from_iter(items(before, MANAGERS).iter().filter(|it| !is_for_status(it)).cloned());
    let own = items(after, MANAGERS).iter().filter(|entry| text(entry, "/manager") == FIELD_MANAGER);
    for (field, inside) in own.filter_map(|entry| spec_fields(entry).as_object()).flatten() {
        let is_managed = entries.iter().any(|entry| spec_fields(entry).get(field).is_some());
        let inherited_with = if is_managed { field.as_str() } else { "f:components" };
        for entry in entries.iter_mut().filter(|entry| spec_fields(entry).get(inherited_with).is_some()) {
            patch::merge(entry, &json!({"fieldsV1": {"f:spec": {field: inside}}}));
        }
    }
    entries.extend(items(after, MANAGERS).iter().filter(is_for_status).cloned());
    entries
}

impl Subject {
    /// Rolls back to the revision `to`. The default is the latest that succeeded and has another spec.
    pub async fn roll_back_application(&self, to: Option<i64>) -> Result<Outcome, Error> {
        let application = self.get_as(Kind::Application).await?;
        let revisions = self.revisions(&application).await?;
        let target = choose(&application, &revisions, to)?;
        let revision = target.number;
        let snapshot = target.snapshot.as_ref().ok_or(Error::UnreadableRevision(revision))?;
        let mut outcome = Outcome { revision, publish_version: None, warnings: Vec::new() };

        let current = revisions.iter().find(|it| it.name() == text(&application, "/status/latestRevision/name"));
        let present = current.and_then(|it| it.snapshot.as_ref()).map(referred_objects).unwrap_or_default();
        for (name, _) in referred_objects(snapshot).iter().filter(|(name, old)| present.get(*name) != Some(*old)) {
            outcome
                .warnings
                .push(format!("the {name} is not rolled back, and may differ from that of revision {revision}"));
        }
        let has_spec = |object: &Value| have_the_same_spec(object, &snapshot.application);
        if has_spec(&application) && has_spec(in_effect(&application, &revisions)) {
            outcome.warnings.push(format!("it has the spec of revision {revision} already, so nothing changes"));
            return Ok(outcome);
        }

        let mut change = json!({"spec": merge_patch(at(&application, "/spec"), at(&snapshot.application, "/spec"))});
        // The revision's own version would run that revision again, with the rights of whoever wrote it.
        if publish_version(&application).is_some() {
            let version = format!("rollback-{revision}-{}", jiff::Timestamp::now().as_millisecond());
            mark(&mut change, "annotations", PUBLISH_VERSION, &version);
            outcome.publish_version = Some(version);
        }
        let query = format!("?fieldManager={FIELD_MANAGER}");
        let change_for = |latest: &Value| {
            let is_same = publish_version(latest) == publish_version(&application);
            if is_same { Ok(change.clone()) } else { Err(Error::ChangedMeanwhile) }
        };
        let mut reply = self.patch_as_read(Kind::Application, &query, &application, change_for).await?;
        outcome.warnings.append(&mut reply.warnings);

        let restore =
            |latest: &Value| Ok(json!({"metadata": {"managedFields": earlier_managers(&application, latest)}}));
        if metadata::get(&application, "managedFields").is_some()
            && let Err(error) = self.patch_as_read(Kind::Application, &query, &reply.json()?, restore).await
        {
            let advice = "the spec stays with the field manager oam-rollback, so a server-side apply will need force";
            outcome.warnings.push(format!("{advice}: {error}"));
        }
        Ok(outcome)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn application(component: &str, version: &str) -> Value {
        json!({"metadata": {"annotations": {PUBLISH_VERSION: version}}, "spec": {"components": [{"name": component}]}})
    }

    /// Each revision is its component, which is also its version, whether it succeeded, and when it last started.
    fn target(revisions: &[(&str, bool, &str)], written: &Value) -> Option<i64> {
        let revisions = Vec::from_iter(revisions.iter().zip(1..).map(|((component, succeeded, started), number)| {
            Revision::of(json!({
                "metadata": {"name": format!("shop-v{number}")},
                "spec": {"application": application(component, component)},
                "status": {"succeeded": succeeded, "workflow": {"startTime": started}},
            }))
        }));
        choose(written, &revisions, None).ok().map(|revision| revision.number)
    }

    #[test]
    fn the_default_target_is_the_last_to_have_run_that_succeeded_and_differs() {
        let (a, b) = (("a", true, "1"), ("b", true, "2"));
        assert_eq!(target(&[a, b, ("c", false, "3")], &application("c", "")), Some(2));
        assert_eq!(target(&[a, b], &application("b", "")), Some(1));
        assert_eq!(target(&[a, b], &application("unreadable", "")), Some(2));
        assert_eq!(target(&[("a", true, "3"), b], &application("c", "")), Some(1), "the first has run again");
        assert_eq!(target(&[a, b], &application("unpublished", "b")), Some(1));
        assert_eq!(target(&[a, ("b", false, "2")], &application("a", "")), None);
    }
}
