//! Hands one mail to an SMTP server. Port 465 begins with TLS, and any other uses STARTTLS if the server offers it.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use machinery::field::shorten;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::time::timeout;

use super::mail::Mail;
use super::{CallError, Outside, TlsFiles};

const TIMEOUT: Duration = Duration::from_secs(30);
const TLS_PORT: u16 = 465;
const MAX_REPLY_BYTES: u64 = 16 << 10;

struct Session<'m, S> {
    stream: BufReader<S>,
    mail: &'m Mail,
}

struct Reply {
    code: u16,
    lines: Vec<String>,
}

impl Reply {
    /// Returns the arguments of an extension that a reply to EHLO lists.
    fn extension(&self, name: &str) -> Option<Vec<String>> {
        self.lines.iter().skip(1).find_map(|line| {
            let mut words = line.split([' ', '=']).map(str::to_ascii_uppercase);
            (words.next()? == name).then(|| words.collect())
        })
    }
}

impl<'m, S: AsyncRead + AsyncWrite + Unpin> Session<'m, S> {
    fn new(stream: S, mail: &'m Mail) -> Self {
        Session { stream: BufReader::new(stream), mail }
    }

    async fn exchange(&mut self, text: &str) -> std::io::Result<Reply> {
        self.stream.write_all(text.as_bytes()).await?;
        self.stream.flush().await?;
        let mut limited = (&mut self.stream).take(MAX_REPLY_BYTES);
        let mut lines = Vec::new();
        loop {
            let mut bytes = Vec::new();
            limited.read_until(b'\n', &mut bytes).await?;
            let line = String::from_utf8_lossy(&bytes);
            let code = line.get(..3).and_then(|code| code.parse().ok()).filter(|_| line.ends_with('\n'));
            let code = code.ok_or_else(|| std::io::Error::other("it has given no reply in SMTP"))?;
            lines.push(line.get(4..).unwrap_or_default().trim().to_owned());
            if line.get(3..4) != Some("-") {
                return Ok(Reply { code, lines });
            }
        }
    }

    /// Fails unless the reply is positive. `what` names what has been sent.
    fn accepted(&self, reply: Reply, what: &str) -> Result<Reply, CallError> {
        let server = &self.mail.server;
        // A server may repeat the password in its reply to that.
        let words = if what == "the password" { String::new() } else { reply.lines.join(" ") };
        let why = format!("has refused {what}: {} {}", reply.code, shorten(&words)).trim_end().to_owned();
        match reply.code {
            200..400 => Ok(reply),
            400..500 => Err(CallError::Unreachable(server.clone(), format!("for now it {why}"))),
            _ => Err(CallError::Invalid(format!("the mail server {server} {why}"))),
        }
    }

    async fn command(&mut self, text: &str, what: &str) -> Result<Reply, CallError> {
        let reply = self.exchange(text).await;
        self.accepted(reply.map_err(|error| CallError::Unreachable(self.mail.server.clone(), error.to_string()))?, what)
    }

    async fn greeting(&mut self) -> Result<Reply, CallError> {
        self.command("", "the connection").await
    }

    async fn hello(&mut self) -> Result<Reply, CallError> {
        self.command("EHLO localhost\r\n", "the greeting").await
    }

    /// A relay that offers no authentication gets no password.
    async fn log_in(&mut self, hello: &Reply, is_private: bool) -> Result<(), CallError> {
        let Mail { server, sender, password, .. } = self.mail;
        let Some(methods) = hello.extension("AUTH").filter(|_| !password.is_empty()) else { return Ok(()) };
        let unfit = |lack: &str| Err(CallError::Invalid(format!("the mail server {server} offers {lack}")));
        let lines = if !is_private {
            return unfit("no TLS, so the password is not sent");
        } else if methods.iter().any(|method| method == "PLAIN") {
            vec![format!("AUTH PLAIN {}", STANDARD.encode(format!("\0{sender}\0{password}")))]
        } else if methods.iter().any(|method| method == "LOGIN") {
            vec!["AUTH LOGIN".to_owned(), STANDARD.encode(sender), STANDARD.encode(password)]
        } else {
            return unfit("neither AUTH PLAIN nor AUTH LOGIN");
        };
        for line in lines {
            self.command(&format!("{line}\r\n"), "the password").await?;
        }
        Ok(())
    }

    async fn deliver(mut self, hello: Reply, is_private: bool, may_be_sent: &mut bool) -> Result<(), CallError> {
        let mail = self.mail;
        self.log_in(&hello, is_private).await?;
        self.command(&format!("MAIL FROM:<{}>\r\n", mail.sender), "the sender").await?;
        for recipient in &mail.recipients {
            self.command(&format!("RCPT TO:<{recipient}>\r\n"), "a recipient").await?;
        }
        self.command("DATA\r\n", "the mail").await?;
        *may_be_sent = true;
        let reply = self.exchange(&format!("{}.\r\n", mail.message)).await;
        let reply = reply.map_err(|error| CallError::Interrupted(mail.server.clone(), error.to_string()))?;
        self.accepted(reply, "the mail")?;
        // The mail is delivered, whatever becomes of this.
        let _ = self.stream.write_all(b"QUIT\r\n").await;
        let _ = self.stream.shutdown().await;
        Ok(())
    }
}

impl Outside {
    pub(super) async fn send_mail(&self, namespace: &str, mail: &Mail) -> Result<(), CallError> {
        let _running = self.admit(namespace, &mail.server, false)?;
        let mut may_be_sent = false;
        let result = timeout(TIMEOUT, self.converse(mail, &mut may_be_sent)).await;
        let failure = if may_be_sent { CallError::Interrupted } else { CallError::Unreachable };
        result.unwrap_or_else(|_| Err(failure(mail.server.clone(), format!("it has not answered within {TIMEOUT:?}"))))
    }

    async fn converse(&self, mail: &Mail, may_be_sent: &mut bool) -> Result<(), CallError> {
        let mut stream = self.connect(&mail.server).await?;
        let begins_with_tls = mail.server.port == TLS_PORT;
        if !begins_with_tls {
            let is_loopback = stream.peer_addr().is_ok_and(|peer| peer.ip().is_loopback());
            let mut plain = Session::new(stream, mail);
            plain.greeting().await?;
            let hello = plain.hello().await?;
            if hello.extension("STARTTLS").is_none() {
                return plain.deliver(hello, is_loopback, may_be_sent).await;
            }
            plain.command("STARTTLS\r\n", "TLS").await?;
            // This drops whatever else has been read before the encryption.
            stream = plain.stream.into_inner();
        }
        let mut session = Session::new(TlsFiles::default().secure(stream, &mail.server).await?, mail);
        if begins_with_tls {
            session.greeting().await?;
        }
        let hello = session.hello().await?;
        session.deliver(hello, true, may_be_sent).await
    }
}
