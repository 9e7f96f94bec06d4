package controlplane

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
)

// EtcdRelease is the name of an etcd binary in .tools/bin.
type EtcdRelease string

const (
	// OldEtcd is 3.4, whose watch progress reports cannot be trusted.
	OldEtcd EtcdRelease = "etcd"
	// CurrentEtcd is the release that scripts/etcd-current pins.
	CurrentEtcd EtcdRelease = "etcd-current"
)

// EtcdOptions describes an etcd cluster.
type EtcdOptions struct {
	Release EtcdRelease
	// Members defaults to one.
	Members   int
	MutualTLS bool
	// Flags are added to the flags of each member.
	Flags []string
	// Reroute lets a test put a proxy between the members. It takes a member's peer address, and
	// returns the address that the other members dial instead.
	Reroute func(member int, address string) (string, error)
}

// Etcd is a running etcd cluster. Members and Endpoints are in the same order.
type Etcd struct {
	Members   []*Process
	Endpoints []string

	dir       string
	mutualTLS bool
	release   EtcdRelease
	// peers holds NAME=URL for each member.
	peers []string
}

// StartEtcd starts a cluster that keeps its files in dir.
func StartEtcd(ctx context.Context, dir string, options EtcdOptions) (*Etcd, error) {
	etcd := &Etcd{dir: dir, mutualTLS: options.MutualTLS, release: options.Release}
	if err := etcd.configure(options); err != nil {
		return nil, err
	}
	if err := etcd.Start(ctx); err != nil {
		etcd.Kill()
		return nil, err
	}
	return etcd, nil
}

func (e *Etcd) configure(options EtcdOptions) error {
	path, err := ToolPath(string(options.Release))
	if err != nil {
		return err
	}
	scheme := "http://"
	var clientTLS rest.TLSClientConfig
	if e.mutualTLS {
		scheme = "https://"
		if clientTLS, err = e.writeCertificates(); err != nil {
			return err
		}
	}

	for index := range max(1, options.Members) {
		clientPort, err := FreePort()
		if err != nil {
			return err
		}
		peerPort, err := FreePort()
		if err != nil {
			return err
		}
		name := fmt.Sprintf("%s-%d", options.Release, index)
		endpoint, advertised := scheme+Loopback(clientPort), Loopback(peerPort)
		if options.Reroute != nil {
			if advertised, err = options.Reroute(index, advertised); err != nil {
				return err
			}
		}
		e.peers = append(e.peers, name+"=http://"+advertised)
		e.Endpoints = append(e.Endpoints, endpoint)
		e.Members = append(e.Members, &Process{
			Name: name, dir: e.dir, path: path,
			args: []string{
				"--name=" + name, "--data-dir=" + name,
				"--listen-client-urls=" + endpoint, "--advertise-client-urls=" + endpoint,
				"--listen-peer-urls=http://" + Loopback(peerPort), "--initial-advertise-peer-urls=http://" + advertised,
			},
			ready: httpProbe(&rest.Config{Host: endpoint, TLSClientConfig: clientTLS}, "/health"),
		})
	}
	for _, member := range e.Members {
		member.args = append(member.args, "--initial-cluster="+strings.Join(e.peers, ","))
		member.args = append(member.args, options.Flags...)
		if e.mutualTLS {
			member.args = append(member.args,
				"--client-cert-auth", "--trusted-ca-file=ca.crt", "--cert-file=member.crt", "--key-file=member.key")
		}
	}
	return nil
}

func (e *Etcd) writeCertificates() (rest.TLSClientConfig, error) {
	authority := NewAuthority("etcd-ca")
	member, client := authority.issueLoopback("etcd"), authority.IssueClient("etcd-client")
	config := rest.TLSClientConfig{CAData: authority.Cert, CertData: client.Cert, KeyData: client.Key}
	return config, writeFiles(e.dir, map[string][]byte{
		"ca.crt":     authority.Cert,
		"member.crt": member.Cert, "member.key": member.Key,
		"client.crt": client.Cert, "client.key": client.Key,
	})
}

// Start starts every member. A member that has run before keeps its data.
func (e *Etcd) Start(ctx context.Context) error {
	// No member is healthy without a quorum, so launch all before waiting for any.
	for _, member := range e.Members {
		if err := member.launch(); err != nil {
			return err
		}
	}
	for _, member := range e.Members {
		if err := member.WaitUntilReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Kill kills every member.
func (e *Etcd) Kill() {
	for _, member := range e.Members {
		member.Kill()
	}
}

// Only returns a view of the cluster whose clients call one member.
func (e *Etcd) Only(member int) *Etcd {
	view := *e
	view.Members, view.Endpoints = e.Members[member:member+1], e.Endpoints[member:member+1]
	return &view
}

// BumpsRevision tells whether Restore raises the revision, so that etcd issues no revision twice.
func (e *Etcd) BumpsRevision() bool {
	return e.release == CurrentEtcd
}

// Restore replaces the data of every member with a snapshot, as docs/storage.md advises. No member may be running.
func (e *Etcd) Restore(ctx context.Context, snapshot string) error {
	tool, args := "etcdctl", []string{"snapshot", "restore", snapshot, "--initial-cluster=" + strings.Join(e.peers, ",")}
	if e.BumpsRevision() {
		tool, args = "etcdutl", append(args, "--bump-revision=1000000000", "--mark-compacted")
	}
	path, err := ToolPath(tool)
	if err != nil {
		return err
	}
	for _, peer := range e.peers {
		name, url, _ := strings.Cut(peer, "=")
		data := filepath.Join(e.dir, name)
		if err := os.RemoveAll(data); err != nil {
			return err
		}
		own := []string{"--name=" + name, "--data-dir=" + data, "--initial-advertise-peer-urls=" + url}
		if _, err := runCommand(ctx, isolatedEnvironment(e.dir), "", path, slices.Concat(args, own)...); err != nil {
			return err
		}
	}
	return nil
}

// Wipe removes the data of every member, none of which may be running.
func (e *Etcd) Wipe() error {
	for _, member := range e.Members {
		if err := os.RemoveAll(filepath.Join(e.dir, member.Name)); err != nil {
			return err
		}
	}
	return nil
}

// Flags returns the flags that point kube-apiserver or oam-apiserver at this cluster.
func (e *Etcd) Flags() []string {
	return e.clientFlags("--etcd-servers=", "--etcd-cafile=", "--etcd-certfile=", "--etcd-keyfile=")
}

// Etcdctl runs etcdctl against this cluster.
func (e *Etcd) Etcdctl(ctx context.Context, args ...string) (Output, error) {
	path, err := ToolPath("etcdctl")
	if err != nil {
		return Output{}, err
	}
	flags := e.clientFlags("--endpoints=", "--cacert=", "--cert=", "--key=")
	flags = append(flags, "--dial-timeout=30s", "--command-timeout=30s")
	return runCommand(ctx, isolatedEnvironment(e.dir), "", path, append(flags, args...)...)
}

func (e *Etcd) clientFlags(endpoints, ca, cert, key string) []string {
	flags := []string{endpoints + strings.Join(e.Endpoints, ",")}
	if e.mutualTLS {
		flags = append(flags,
			ca+filepath.Join(e.dir, "ca.crt"),
			cert+filepath.Join(e.dir, "client.crt"),
			key+filepath.Join(e.dir, "client.key"))
	}
	return flags
}
