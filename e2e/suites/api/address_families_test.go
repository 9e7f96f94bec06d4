package api

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

// loopbacks has an address of each family that this host has.
func loopbacks() []string {
	listener, err := net.Listen("tcp6", "[::1]:0")
	if err != nil {
		return []string{"127.0.0.1"}
	}
	defer listener.Close()
	return []string{"127.0.0.1", "::1"}
}

func expectProbes(t *testing.T, scheme, port string) {
	t.Helper()
	for _, host := range loopbacks() {
		probe := &rest.Config{Host: scheme + "://" + net.JoinHostPort(host, port), TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
		newClient(t, probe).fetch("/healthz").expectText(200)
	}
}

func TestTheWildcardAddressMeansEveryFamily(t *testing.T) {
	t.Parallel()
	server := fixture.StartStandalone(t, t.TempDir(), "--bind-address=0.0.0.0")
	address, err := url.Parse(server.Admin.Host)
	expect.NoError(t, err)
	expect.Equal(t, "the host in the kubeconfig", address.Hostname(), "127.0.0.1")
	expectProbes(t, "https", address.Port())

	for _, host := range loopbacks() {
		connection, err := net.Dial("tcp", net.JoinHostPort(host, address.Port()))
		expect.NoError(t, err)
		defer connection.Close()
		_, err = connection.Write([]byte("GET /healthz HTTP/1.1\r\n\r\n"))
		expect.NoError(t, err)
		expect.Eventually(t, "the failed handshake to be logged", func() error {
			log, err := os.ReadFile(server.LogPath())
			if want := strconv.Quote(connection.LocalAddr().String()); err == nil && !strings.Contains(string(log), want) {
				err = fmt.Errorf("no line names the peer %s", want)
			}
			return err
		})
	}

	// A standalone server has no Leases, so this controller only answers probes.
	binary, err := controlplane.ServerPath()
	expect.NoError(t, err)
	port, err := controlplane.FreePort()
	expect.NoError(t, err)
	args := []string{"controller", "--kubeconfig=" + server.Kubectl.Kubeconfig, fmt.Sprint("--metrics-bind-address=0.0.0.0:", port)}
	controller := sharedCluster(t).Program(binary, args, "http://"+controlplane.Loopback(port), "/healthz")
	fixture.KillAfterTest(t, controller)
	expect.NoError(t, controller.Start(t.Context()))
	expectProbes(t, "http", strconv.Itoa(port))
}
