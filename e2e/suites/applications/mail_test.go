package applications

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

// startMailServers also makes the certificate of one of them the system's only authority for the processes that start later.
func (h *outsideHosts) startMailServers(dir string) error {
	certificate, key, err := makeCertificate()
	if err != nil {
		return err
	}
	trusted, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return err
	}
	for listener, encryption := range map[*net.Listener]*tls.Config{
		&h.mail:          nil,
		&h.trustedMail:   {Certificates: []tls.Certificate{trusted}},
		&h.untrustedMail: {Certificates: h.secure.TLS.Certificates},
	} {
		if *listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return err
		}
		go func() {
			for connection, err := (*listener).Accept(); err == nil; connection, err = (*listener).Accept() {
				go h.receiveMail(connection, encryption)
			}
		}()
	}
	authorities := filepath.Join(dir, "authorities.pem")
	if err := os.WriteFile(authorities, certificate, 0o600); err != nil {
		return err
	}
	return os.Setenv("SSL_CERT_FILE", authorities)
}

// receiveMail takes mail from NAMESPACE@example.com, whose password is sesame. With a configuration, it takes no
// password before STARTTLS.
func (h *outsideHosts) receiveMail(connection net.Conn, encryption *tls.Config) {
	defer connection.Close()
	client := textproto.NewConn(connection)
	namespace, recipients := "", []string{}
	for reply := "220 ready"; client.PrintfLine("%s", reply) == nil; {
		line, _ := client.ReadLine()
		command, argument, _ := strings.Cut(line, " ")
		reply = "250 fine"
		switch command {
		case "EHLO":
			reply = "250-hello\r\n250 AUTH PLAIN"
			if encryption != nil {
				reply = "250-hello\r\n250 STARTTLS"
			}
		case "STARTTLS":
			_ = client.PrintfLine("220 go on")
			client, encryption = textproto.NewConn(tls.Server(connection, encryption)), nil
			if line, _ := client.ReadLine(); !strings.HasPrefix(line, "EHLO") {
				return
			}
			reply = "250-hello\r\n250 AUTH PLAIN"
		case "AUTH":
			if encryption != nil {
				return
			}
			login, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(argument, "PLAIN "))
			user, isKnown := strings.CutSuffix(string(login), "@example.com\x00sesame")
			namespace, reply = strings.TrimPrefix(user, "\x00"), "235 welcome"
			if !isKnown {
				reply = fmt.Sprintf("535 %q is wrong", login)
			}
		case "MAIL":
		case "RCPT":
			recipients = append(recipients, argument)
		case "DATA":
			_ = client.PrintfLine("354 go on")
			header, _ := client.ReadMIMEHeader()
			body, _ := io.ReadAll(base64.NewDecoder(base64.StdEncoding, client.DotReader()))
			h.record(namespace, "MAIL", strings.Join(recipients, " "), header.Get("Subject"), string(body))
		default:
			return
		}
	}
}

func (m team) mailStep(password string, server net.Addr) string {
	return fmt.Sprintf(`{name: mail, type: send-mail, properties: {from: {address: %s@example.com, password: %s, host: 127.0.0.1, port: %d},
  to: [a@example.com, "Bo <b@example.com>"], content: {subject: Released, body: "<p>é</p>"}}}`, m.namespace, password, server.(*net.TCPAddr).Port)
}

func TestMailGoesOverTLSOnlyToATrustedServer(t *testing.T) {
	m := newTeam(t, "encrypted-mail")
	m.apply("trusted", callingSteps(m.mailStep("sesame", hosts.trustedMail.Addr())))
	m.apply("untrusted", callingSteps(m.mailStep("sesame", hosts.untrustedMail.Addr())))
	m.reaches("trusted", "running")
	m.reaches("untrusted", "runningWorkflow", "invalid peer certificate")
	expect.Equal(t, "the mails", m.received("MAIL"), []string{"MAIL TO:<a@example.com> TO:<b@example.com> Released <p>é</p>"})
}
