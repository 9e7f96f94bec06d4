package controlplane

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// KeyPair is a certificate and its private key, both as PEM.
type KeyPair struct {
	Cert, Key []byte
}

// Authority is a certificate authority held in memory.
type Authority struct {
	// Cert is the CA certificate as PEM.
	Cert []byte

	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewAuthority makes a self-signed CA.
func NewAuthority(name string) *Authority {
	authority := &Authority{key: newKey()}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}
	der := sign(template, template, authority.key, authority.key)
	authority.certificate = must(x509.ParseCertificate(der))
	authority.Cert = encodePEM("CERTIFICATE", der)
	return authority
}

// IssueClient makes a certificate that Kubernetes reads as this user and groups.
func (a *Authority) IssueClient(user string, groups ...string) KeyPair {
	return a.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

// IssueServer makes a serving certificate for a DNS name.
func (a *Authority) IssueServer(name string) KeyPair {
	return a.issue(&x509.Certificate{
		DNSNames:    []string{name},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
}

// issueLoopback makes a serving certificate. It is a client certificate too,
// because etcd dials itself with it.
func (a *Authority) issueLoopback(name string) KeyPair {
	return a.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
}

func (a *Authority) issue(template *x509.Certificate) KeyPair {
	key := newKey()
	template.KeyUsage = x509.KeyUsageDigitalSignature
	return KeyPair{
		Cert: encodePEM("CERTIFICATE", sign(template, a.certificate, key, a.key)),
		Key:  encodeKey(key),
	}
}

func sign(template, issuer *x509.Certificate, key, issuerKey *ecdsa.PrivateKey) []byte {
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().AddDate(1, 0, 0)
	return must(x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey))
}

func newKey() *ecdsa.PrivateKey {
	return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
}

func encodeKey(key *ecdsa.PrivateKey) []byte {
	return encodePEM("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(key)))
}

func encodePEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

// must is for in-memory operations that only a mistake in this file can fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// writeFiles writes private files into dir, creating it if needed.
func writeFiles(dir string, files map[string][]byte) error {
	err := os.MkdirAll(dir, 0o700)
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return err
}
