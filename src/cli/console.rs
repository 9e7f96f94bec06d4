//! `console`, which serves the web console. `docs/console-server.md` is the manual.

use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use apiserver::{BoxError, Log};
use machinery::decode::SyntaxError;

use super::cluster_flags::ClusterFlags;
use super::helm_flags::HelmFlags;
use super::platform_flags::PlatformFlags;
use super::tasks;
use crate::console::{self, Console, Limits, Mode, Pages, Token};

const SHARED_PORT: u16 = 8443;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Process(#[from] io::Error),
    #[error(
        "this program was built without the console's pages; build it with `make build`, which needs Node.js 20.19 \
         or later, or run `npm ci && npm run build` in console/ and pass --pages console/dist"
    )]
    NoPages,
    #[error("cannot listen on {address}: {source}")]
    Listen { address: SocketAddr, source: io::Error },
    #[error(transparent)]
    Connect(#[from] cluster::ConnectError),
    #[error(transparent)]
    BuiltIns(#[from] SyntaxError),
    #[error(transparent)]
    Certificate(BoxError),
}

#[derive(clap::Args)]
pub struct ConsoleFlags {
    /// The port to listen on. Left out, it is any free one, or 8443 with --shared.
    #[arg(long)]
    port: Option<u16>,

    /// Serve the pages from this folder, in place of those in the program.
    #[arg(long, value_name = "DIR")]
    pages: Option<PathBuf>,

    #[command(flatten)]
    cluster: ClusterFlags,

    #[command(flatten)]
    platform: PlatformFlags,

    #[command(flatten)]
    helm: HelmFlags,

    /// Serve a team over TLS. Each user brings a bearer token, and only the kubeconfig's address and CA are used.
    #[arg(long, requires_all = ["tls_cert_file", "tls_private_key_file"], conflicts_with_all = ["helm", "helm_timeout"])]
    shared: bool,

    /// The address that a shared console listens on. Left out, it is every address.
    #[arg(long, value_name = "IP", requires = "shared")]
    bind_address: Option<IpAddr>,

    /// The certificate of a shared console, followed by its chain. It is read again when it changes.
    #[arg(long, value_name = "FILE", requires = "shared")]
    tls_cert_file: Option<PathBuf>,

    /// The key of that certificate.
    #[arg(long, value_name = "FILE", requires = "shared")]
    tls_private_key_file: Option<PathBuf>,

    /// Serve a self-signed certificate until those two files exist.
    #[arg(long, requires = "shared")]
    self_signed_until_issued: bool,
}

impl ConsoleFlags {
    fn address(&self) -> SocketAddr {
        match self.shared {
            true => {
                (self.bind_address.unwrap_or(Ipv4Addr::UNSPECIFIED.into()), self.port.unwrap_or(SHARED_PORT)).into()
            }
            false => (Ipv4Addr::LOCALHOST, self.port.unwrap_or(0)).into(),
        }
    }

    async fn mode(&self) -> Result<Mode, Error> {
        if self.shared {
            return Ok(Mode::shared(self.cluster.connect_without_credentials().await?));
        }
        let client = self.cluster.connect_without_retries().await?;
        Ok(Mode::Local { client, token: Token::random(), helm: self.helm.options() })
    }
}

pub fn run(flags: &ConsoleFlags) -> Result<(), Error> {
    let pages = Pages::new(flags.pages.clone()).ok_or(Error::NoPages)?;
    let _log = flags.shared.then(Log::start).transpose()?;
    tasks::run_to_exit(async {
        let stop = tasks::stop_on_signal()?;
        tokio::spawn(super::memory::return_freed());
        let console = Console {
            mode: flags.mode().await?,
            pages,
            limits: Limits::default(),
            platform_namespaces: flags.platform.namespaces(),
            built_ins: flags.platform.built_ins()?,
            stop: stop.clone(),
        };
        let files = flags.tls_cert_file.clone().zip(flags.tls_private_key_file.clone());
        let tls = files.map(|files| console::tls::acceptor(files.into(), flags.self_signed_until_issued, stop));
        let tls = tls.transpose().map_err(Error::Certificate)?;
        let address = flags.address();
        let listener = apiserver::bind(address).map_err(|source| Error::Listen { address, source })?;
        let address = listener.local_addr()?;
        match &console.mode {
            // A browser sends no fragment to the server, and puts none in a Referer.
            Mode::Local { token, .. } => writeln!(io::stdout(), "http://{address}/#token={token}")?,
            Mode::Shared { .. } => writeln!(io::stdout(), "https://{address}/")?,
        }
        console::serve(console, listener, tls).await;
        Ok(())
    })
}
