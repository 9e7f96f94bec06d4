use crate::client::{Kind, RequestError};
use crate::engine::cache::Key;
use crate::engine::{ReconcileContext, Reconciler};
pub(super) struct DefinitionReconciler(pub std::sync::Arc<super::Runtime>);
impl Reconciler for DefinitionReconciler {
    type WorkerCache = ();
    const TRIGGERS: &[Kind] = &[Kind::COMPONENT_DEFINITION];
    async fn reconcile(&self, _: &ReconcileContext<'_>, _: &Key, _: &mut ()) -> Result<(), RequestError> { Ok(()) }
}
