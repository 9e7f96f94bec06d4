//! The HTTPS server: TLS, the request pipeline, authentication, authorization, limits, health and metrics.

pub(crate) mod authn;
pub(crate) mod authz;
mod bind;
mod connection;
mod delivery;
mod health;
mod limits;
mod listener;
mod log;
mod observe;
mod pipeline;
pub(crate) mod tls;

pub use bind::bind;
pub(crate) use health::Health;
pub(crate) use limits::Limits;
pub(crate) use listener::Connections;
pub use log::Log;
pub(crate) use observe::RequestMetrics;
pub(crate) use pipeline::Pipeline;
