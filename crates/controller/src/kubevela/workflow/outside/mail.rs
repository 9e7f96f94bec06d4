//! The parameters of `email.#SendEmail`, and the message that they make.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;

use super::CallError;
use super::hosts::Endpoint;

const MAX_RECIPIENTS: usize = 100;
const MAX_ADDRESS_BYTES: usize = 254;
/// In base64, this many bytes fill a line of the body, and this many an encoded word of a header.
const LINE_BYTES: usize = 57;
const WORD_BYTES: usize = 39;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameters {
    from: Sender,
    to: Vec<String>,
    content: Content,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sender {
    address: String,
    #[serde(default)]
    alias: String,
    password: String,
    host: String,
    port: u16,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Content {
    subject: String,
    body: String,
}

/// A mail whose addresses are safe to put into a command.
pub struct Mail {
    pub server: Endpoint,
    pub sender: String,
    pub password: String,
    pub recipients: Vec<String>,
    /// Each line ends in CRLF, and none begins with a dot.
    pub message: String,
}

/// Reads `ADDRESS` or `NAME <ADDRESS>`, and returns the name and the address.
fn mailbox<'t>(text: &'t str, field: &str) -> Result<(&'t str, &'t str), CallError> {
    let text = text.trim();
    let (name, address) = text.strip_suffix('>').and_then(|rest| rest.rsplit_once('<')).unwrap_or(("", text));
    let is_plain = address.chars().all(|letter| letter.is_ascii_graphic() && !"<>,;\"\\()".contains(letter));
    if is_plain && address.contains('@') && address.len() <= MAX_ADDRESS_BYTES {
        return Ok((name.trim().trim_matches('"'), address));
    }
    Err(CallError::Invalid(format!("the parameter {field} has something other than one mail address")))
}

/// Encodes a header's text by RFC 2047, unless it is short and plain.
fn header_text(text: &str) -> String {
    if text.len() <= LINE_BYTES && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == ' ') {
        return text.to_owned();
    }
    let mut words = Vec::new();
    let mut rest = text;
    while let Some((word, after)) =
        rest.split_at_checked(rest.floor_char_boundary(WORD_BYTES)).filter(|(word, _)| !word.is_empty())
    {
        words.push(format!("=?UTF-8?B?{}?=", STANDARD.encode(word)));
        rest = after;
    }
    words.join("\r\n ")
}

fn in_header(name: &str, address: &str) -> String {
    format!("{} <{address}>", header_text(name)).trim_start().to_owned()
}

impl Parameters {
    pub fn into_mail(self) -> Result<Mail, CallError> {
        let Parameters { from, to, content } = self;
        if !(1..=MAX_RECIPIENTS).contains(&to.len()) {
            return Err(CallError::Invalid(format!("the parameter to must have 1 to {MAX_RECIPIENTS} addresses")));
        }
        let server = Endpoint::new(&from.host, from.port)
            .ok_or_else(|| CallError::Invalid("the parameter from.host is not a host".to_owned()))?;
        let (name, sender) = mailbox(&from.address, "from.address")?;
        let recipients = to.iter().map(|each| mailbox(each, "to")).collect::<Result<Vec<_>, _>>()?;
        let listed = Vec::from_iter(recipients.iter().map(|(name, address)| in_header(name, address)));
        let domain = sender.rsplit('@').next().unwrap_or_default();
        let headers = [
            format!("From: {}", in_header(if from.alias.is_empty() { name } else { &from.alias }, sender)),
            format!("To: {}", listed.join(",\r\n ")),
            format!("Subject: {}", header_text(&content.subject)),
            format!("Date: {}", jiff::Timestamp::now().strftime("%a, %d %b %Y %H:%M:%S +0000")),
            format!("Message-ID: <{}@{domain}>", machinery::uid::random_uuid()),
            "MIME-Version: 1.0".to_owned(),
            "Content-Type: text/html; charset=UTF-8".to_owned(),
            "Content-Transfer-Encoding: base64".to_owned(),
            String::new(),
        ];
        let body = content.body.as_bytes().chunks(LINE_BYTES).map(|line| STANDARD.encode(line));
        Ok(Mail {
            server,
            sender: sender.to_owned(),
            // A Secret that is made from a file often ends in a line break.
            password: from.password.trim_end_matches(['\r', '\n']).to_owned(),
            recipients: recipients.iter().map(|(_, address)| (*address).to_owned()).collect(),
            message: headers.into_iter().chain(body).map(|line| line + "\r\n").collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn mail(to: &str, text: &str) -> Result<Mail, CallError> {
        let from = json!({"address": "a@a.example", "alias": text, "password": "", "host": "a.example", "port": 25});
        let parameters = json!({"from": from, "to": [to], "content": {"subject": text, "body": text}});
        serde_json::from_value::<Parameters>(parameters).unwrap().into_mail()
    }

    #[test]
    fn no_text_adds_a_header_or_a_command() {
        let sent = mail("Bo <b@a.example>", &"é\r\nBcc: c@a.example\r\n.\r\n".repeat(9)).unwrap();
        assert_eq!(sent.recipients, ["b@a.example"]);
        assert!(sent.message.lines().all(|line| !line.starts_with(['.', 'B']) || !line.contains([':', '.'])));
        assert!(mail("b@a.example>\r\nRCPT TO:c@a.example", "").is_err());
    }
}
