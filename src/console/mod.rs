//! The server of the web console. It keeps no state, and acts only with its user's rights. `docs/console-server.md` is the manual.

mod allowlist;
mod callers;
mod commands;
mod forward;
mod guards;
mod limits;
mod listener;
mod packages;
mod pages;
mod peers;
mod plan;
mod replies;
mod requests;
mod routes;
mod schema;
mod session;
pub mod tls;
mod trim;
mod watch;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub use self::callers::Mode;
pub use self::guards::Token;
pub use self::limits::Limits;
pub use self::listener::serve;
pub use self::pages::Pages;

pub struct Console {
    pub mode: Mode,
    pub pages: Pages,
    pub limits: Limits,
    pub platform_namespaces: Vec<String>,
    pub built_ins: Vec<Value>,
    /// Cancelling this ends the watches, and then the console.
    pub stop: CancellationToken,
}
