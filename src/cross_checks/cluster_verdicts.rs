//! Has the cluster judge the rendered objects of a write, and decides how much of its answers the writer is told.

use apiserver::Write;
use apiserver::authorization::{Access, ObjectAccess};
use machinery::kinds::split_api_version;
use oam::render::Reference;
use oam::resolve::Problems;
use oam::review::{Answer, DryRun, Review, Verdict};
use packages::instance::is_instance;
use serde_json::Value;
use tokio::task::block_in_place;

use super::checks::Checks;
use crate::service_packages::answer_of;

impl Checks {
    /// Returns all problems of a write, with those that only the cluster finds.
    pub(super) async fn conclude(&self, write: &Write, review: Review, object: &Value) -> Problems {
        let mut answers = Vec::new();
        if let Some(dry_runner) = self.dry_runner.as_ref().filter(|_| !review.dry_runs.is_empty()) {
            // The wait is boxed, so that the future of every write does not carry room for its requests.
            answers = Box::pin(dry_runner.answer_all(&review.dry_runs)).await;
        }
        answers.resize_with(review.dry_runs.len(), Answer::default);
        for (dry_run, answer) in review.dry_runs.iter().zip(&mut answers) {
            if dry_run.is_changed && is_instance(dry_run.object()) {
                *answer = Box::pin(self.judge_instance(write, dry_run)).await;
            }
            if let Some(message) = answer.verdict.revealing_message()
                && !Box::pin(self.may_create(write, dry_run)).await
            {
                *message = "the reason is shown only to users who may create such an object".to_owned();
            }
        }
        let mut problems = if answers.iter().any(Answer::names_fields) {
            // Finding where a refused value was written searches the object and its components.
            write.quota.acquire_cpu_permit().await;
            block_in_place(|| review.conclude(object, &answers))
        } else {
            review.conclude(object, &answers)
        };
        problems.tolerate_mendable(object);
        problems
    }

    /// This server knows the packages itself, so it asks nobody about an embedded instance.
    async fn judge_instance(&self, write: &Write, dry_run: &DryRun) -> Answer {
        let mut answer = self.answer_about(write, dry_run.object()).await;
        if let Some(earlier) = dry_run.earlier_object().filter(|_| answer.verdict.is_refusal()) {
            answer.earlier = self.answer_about(write, earlier).await.verdict;
        }
        answer
    }

    async fn answer_about(&self, write: &Write, instance: &Value) -> Answer {
        match self.instances.check_rendered(write, instance).await {
            Ok(faults) => answer_of(faults),
            Err(error) => Answer { verdict: Verdict::Unanswered(error.message), ..Answer::default() },
        }
    }

    /// Whether the writer could get the same answer with a dry run of their own.
    async fn may_create(&self, write: &Write, dry_run: &DryRun) -> bool {
        let Reference { api_version, .. } = Reference::to(dry_run.object());
        let access = ObjectAccess {
            verb: "create",
            group: split_api_version(&api_version).0,
            resource: &dry_run.plural,
            namespace: &write.namespace,
            ..ObjectAccess::default()
        };
        self.authorizer.authorize(&write.user, &Access::Objects(access)).await.is_ok()
    }
}
