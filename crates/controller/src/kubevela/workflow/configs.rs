use oam::workflow::{Call, Reason};
use serde_json::Value;
use super::{Run, Stop};
impl Run<'_, '_> { pub(super) async fn config_call(&mut self, _: &super::step::Current<'_>, call: &Call) -> Result<Value, Stop> { Err(Stop::Fail(Reason::Rendering, format!("{} is not run", call.name))) } }
