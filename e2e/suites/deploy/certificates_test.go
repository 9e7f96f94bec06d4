package deploy

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

const secret = "secret oam-apiserver-certificates --namespace " + namespace

// servedBy returns the serial number of a replica's certificate, which each APIService must trust.
func servedBy(t *testing.T, server *replica) (serial string) {
	t.Helper()
	bundles := strings.Fields(kubectl(t, "get apiservices --selector app.kubernetes.io/name=oam-apiserver --output=jsonpath={..caBundle}"))
	expect.Equal(t, "APIServices with a caBundle", len(bundles), 5)
	for _, encoded := range bundles {
		bundle, err := base64.StdEncoding.DecodeString(encoded)
		expect.NoError(t, err)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(bundle)
		connection, err := tls.Dial("tcp", server.address, &tls.Config{RootCAs: roots, ServerName: servingName})
		expect.NoError(t, err)
		serial = connection.ConnectionState().PeerCertificates[0].SerialNumber.String()
		connection.Close()
	}
	return serial
}

func awaitRotation(t *testing.T, replicas []*replica, first string) {
	expect.Eventually(t, "a rotation", func() (err error) {
		for _, each := range replicas {
			if servedBy(t, each) == first {
				err = errors.New("a replica still serves the first certificate")
			}
		}
		return err
	})
}

func checkEmptiedSecret(t *testing.T) {
	const read = "get " + secret + ` --output=jsonpath={.data.tls\.crt},{.data.next\.crt}`
	before := kubectl(t, read)
	kubectl(t, "patch "+secret+` --type=merge --patch {"data":null}`)
	expect.Eventually(t, "the Secret", func() error {
		// A rotation may have gone on meanwhile.
		current, _, _ := strings.Cut(kubectl(t, read), ",")
		if current == "" || !strings.Contains(before, current) {
			return errors.New("it does not have the certificate that was being served")
		}
		return nil
	})
	kubectl(t, "get --raw /apis/core.oam.dev/v1alpha2")
}
