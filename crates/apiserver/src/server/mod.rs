//! The HTTPS server: TLS, the request pipeline, authentication, authorization, limits, health and metrics.

pub mod authn;
pub mod authz;
mod bind;
mod connection;
mod delivery;
mod health;
mod limits;
mod listener;
mod log;
mod observe;
mod pipeline;
pub mod tls;

pub use bind::bind;
pub use health::Health;
pub use limits::Limits;
pub use listener::Connections;
pub use log::Log;
pub use observe::RequestMetrics;
pub use pipeline::Pipeline;
