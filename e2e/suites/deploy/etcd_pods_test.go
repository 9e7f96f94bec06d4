package deploy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/expect"
	"oam-apiserver/e2e/internal/fixture"
)

const (
	clientPort    = 2379
	plainPeerPort = 2380
	peerPort      = 2382
	lastPort      = 2384
)

// A runningContainer is a container's program, with its readiness probe.
type runningContainer struct {
	*controlplane.Process
	// tcpProbe is empty if the probe is an HTTP request, which Process makes.
	tcpProbe string
}

func (c *runningContainer) probe(ctx context.Context) error {
	if c.tcpProbe != "" {
		return dial(c.tcpProbe)
	}
	if !c.IsReady(ctx) {
		return fmt.Errorf("%s is not ready", c.LogPath())
	}
	return nil
}

func (c *runningContainer) awaitReady(t *testing.T) {
	t.Helper()
	expect.Eventually(t, "the readiness of "+c.LogPath(), func() error { return c.probe(t.Context()) })
}

func dial(address string) error {
	connection, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	return connection.Close()
}

func logOf(t *testing.T, process *controlplane.Process) string {
	log, err := os.ReadFile(process.LogPath())
	expect.NoError(t, err)
	return string(log)
}

func awaitLog(t *testing.T, process *controlplane.Process, words string) {
	t.Helper()
	expect.Eventually(t, "the log "+process.LogPath(), func() error {
		if !strings.Contains(logOf(t, process), words) {
			return fmt.Errorf("it lacks %q", words)
		}
		return nil
	})
}

// A member is one ordinal of the StatefulSet. Its volume and its addresses outlast its pods.
type member struct {
	name       string
	volume     string
	addresses  map[int32]string
	containers []*runningContainer
}

func (m *member) host() string {
	return m.name + ".oam-etcd." + namespace + ".svc"
}

// bundledEtcd does for the pods of the component bundled-etcd what a kubelet would.
type bundledEtcd struct {
	// owner is the test at whose end everything stops.
	owner   *testing.T
	members []*member
	issuer  *runningContainer
	volumes map[string]*secretVolume
	// readyDelay stands for the manifest's delay in the upgrade to TLS. By default, a pod that waits fails its test.
	readyDelay string
}

func newBundledEtcd(t *testing.T) *bundledEtcd {
	etcd := &bundledEtcd{owner: t, volumes: map[string]*secretVolume{}, readyDelay: "1h"}
	for ordinal := range 3 {
		next := &member{name: fmt.Sprint("oam-etcd-", ordinal), volume: t.TempDir(), addresses: map[int32]string{}}
		for port := int32(clientPort); port <= lastPort; port++ {
			next.addresses[port], _ = freeAddress(t)
		}
		etcd.members = append(etcd.members, next)
	}
	return etcd
}

// startEtcd starts the issuer and all members.
func startEtcd(t *testing.T, installed manifests) *bundledEtcd {
	etcd := newBundledEtcd(t)
	etcd.startIssuer(t, installed)
	etcd.start(t, installed, etcd.members...)
	awaitReady(t, etcd.members...)
	return etcd
}

// launch starts a container without waiting for it. addresses has the place here of each port of its pod.
func (e *bundledEtcd) launch(t *testing.T, container corev1.Container, addresses map[int32]string, pairs []string, more ...string) *runningContainer {
	file, err := controlplane.ServerPath()
	if container.Name == "etcd" {
		file, err = controlplane.ToolPath(string(controlplane.CurrentEtcd))
	}
	expect.NoError(t, err)
	own := []string{"127.0.0.1:", "0.0.0.0:"}
	for port, address := range addresses {
		own = append(own, fmt.Sprint("0.0.0.0:", port), address)
	}
	args := append(arguments(t, container, append(own, pairs...)), more...)

	addressOf := func(name string) string {
		index := slices.IndexFunc(container.Ports, func(port corev1.ContainerPort) bool { return port.Name == name })
		return addresses[container.Ports[index].ContainerPort]
	}
	started := &runningContainer{}
	if probe := container.ReadinessProbe.HTTPGet; probe != nil {
		started.Process = cluster.Program(file, args, "http://"+addressOf(probe.Port.StrVal), probe.Path)
	} else {
		started.tcpProbe = addressOf(container.ReadinessProbe.TCPSocket.Port.StrVal)
		started.Process = cluster.Program(file, args, "http://"+started.tcpProbe, "")
	}
	fixture.KillAfterTest(e.owner, started.Process)
	// With a context that has ended, Start does not wait for readiness.
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := started.Start(ended); !errors.Is(err, context.Canceled) {
		expect.NoError(t, err)
	}
	return started
}

// startIssuer runs it with only the rights of its ServiceAccount.
func (e *bundledEtcd) startIssuer(t *testing.T, installed manifests, more ...string) {
	pod := installed.template(t, "oam-etcd-issuer").Spec
	kubeconfig := filepath.Join(e.owner.TempDir(), "kubeconfig")
	expect.NoError(t, cluster.WriteAccountKubeconfig(t.Context(), kubeconfig, pod.ServiceAccountName))
	address, _ := freeAddress(t)
	addresses := map[int32]string{pod.Containers[0].Ports[0].ContainerPort: address}
	e.issuer = e.launch(t, pod.Containers[0], addresses, nil, append(more, "--kubeconfig="+kubeconfig)...)
}

func (e *bundledEtcd) stopIssuer(t *testing.T) {
	expect.NoError(t, e.issuer.Stop(syscall.SIGTERM))
}

// hosts returns the members' addresses in the cluster and here, in pairs.
func (e *bundledEtcd) hosts() (pairs []string) {
	for _, each := range e.members {
		for port, address := range each.addresses {
			pairs = append(pairs, fmt.Sprint(each.host(), ":", port), address)
		}
	}
	return pairs
}

// serverPairs has the replacements with which the server's arguments lead to this etcd.
func (e *bundledEtcd) serverPairs(t *testing.T, installed manifests) []string {
	pod := installed.template(t, "oam-apiserver").Spec
	return append(e.mounts(t, pod, pod.Containers[0]), e.hosts()...)
}

// start runs new pods for some members, without waiting until they are ready.
func (e *bundledEtcd) start(t *testing.T, installed manifests, members ...*member) {
	for _, each := range members {
		e.startPod(t, installed.template(t, "oam-etcd").Spec, each)
	}
}

func (e *bundledEtcd) startPod(t *testing.T, pod corev1.PodSpec, started *member) {
	expect.Eventually(t, "the init containers of "+started.name, func() error { return e.initialize(t, pod, started) })
	for _, container := range pod.Containers {
		pairs := e.memberPairs(t, pod, container, started)
		started.containers = append(started.containers, e.launch(t, container, started.addresses, pairs))
	}
}

// initialize runs the init containers of a member's pod once.
func (e *bundledEtcd) initialize(t *testing.T, pod corev1.PodSpec, started *member) error {
	for _, container := range pod.InitContainers {
		args := arguments(t, container, e.memberPairs(t, pod, container, started))
		if _, err := controlplane.RunServerCommand(t.Context(), t.TempDir(), args...); err != nil {
			return err
		}
	}
	return nil
}

// memberPairs has the replacements for the arguments of a container in a member's pod.
func (e *bundledEtcd) memberPairs(t *testing.T, pod corev1.PodSpec, container corev1.Container, of *member) []string {
	own := []string{"$(POD_NAME)", of.name, "/var/lib/etcd", of.volume, "--ready-delay=30s", "--ready-delay=" + e.readyDelay}
	return slices.Concat(own, e.mounts(t, pod, container), e.hosts())
}

func awaitReady(t *testing.T, members ...*member) {
	t.Helper()
	for _, each := range members {
		for _, container := range each.containers {
			container.awaitReady(t)
		}
	}
}

// stop ends a member's pod as its deletion would.
func (m *member) stop(t *testing.T) {
	for _, container := range m.containers {
		expect.NoError(t, container.Signal(syscall.SIGTERM))
	}
	expect.Eventually(t, "the end of "+m.name, func() error {
		for _, container := range m.containers {
			select {
			case <-container.Exited():
			default:
				return fmt.Errorf("%s still runs", container.Name)
			}
		}
		return nil
	})
	m.containers = nil
}

// killMembers ends all their pods as a power cut would.
func (e *bundledEtcd) killMembers() {
	for _, each := range e.members {
		for _, container := range each.containers {
			container.Kill()
		}
		each.containers = nil
	}
}

// storageFlags are those of the server's container, as they are here.
func (e *bundledEtcd) storageFlags(t *testing.T, installed manifests) []string {
	args := arguments(t, installed.template(t, "oam-apiserver").Spec.Containers[0], e.serverPairs(t, installed))
	return slices.DeleteFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "--etcd-") })
}

// startStandalone starts a server that uses this etcd as the manifests' server does, but has no part in the cluster.
func (e *bundledEtcd) startStandalone(t *testing.T, installed manifests) *controlplane.Standalone {
	return fixture.StartStandalone(e.owner, e.owner.TempDir(), e.storageFlags(t, installed)...)
}

// applyEtcd applies the objects of the component bundled-etcd, and deletes them after the test.
func applyEtcd(t *testing.T) {
	const files = " --filename ../../../deploy/components/bundled-etcd/etcd.yaml --filename ../../../deploy/components/bundled-etcd/issuer.yaml"
	kubectl(t, "apply --filename ../../../apiservice/account.yaml"+files)
	t.Cleanup(func() {
		_, err := cluster.Kubectl.Run(context.Background(), "", strings.Fields("delete --ignore-not-found"+files)...)
		expect.NoError(t, err)
	})
}
