package differential

import (
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"

	"sigs.k8s.io/yaml"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
)

//go:embed testdata/platform.yaml
var platform string

//go:embed testdata/kubevela.yaml
var kubevela string

// An arena is one kube-apiserver that serves the kinds twice: through
// oam-apiserver, and as CRDs of another group.
type arena struct {
	cluster    *controlplane.Cluster
	client     client.Client
	namespaces atomic.Int64
}

func startArena(ctx context.Context, dir string) (*arena, error) {
	// On etcd 3.4, kube-apiserver refuses streaming lists.
	cluster, err := controlplane.StartCluster(ctx, dir, controlplane.ClusterOptions{KubernetesEtcd: controlplane.CurrentEtcd})
	if err != nil {
		return nil, err
	}
	// The garbage collector would edit finalizers and delete dependents in its own time.
	cluster.ControllerManager.Kill()
	admin, err := client.New(cluster.Admin)
	if err == nil {
		_, err = cluster.Kubectl.Run(ctx, platform, "create", "--warnings-as-errors", "--namespace=oam-system", "--filename=-")
	}
	if err == nil {
		_, err = cluster.Kubectl.Run(ctx, kubevela, "create", "--warnings-as-errors", "--namespace=vela-system", "--filename=-")
	}
	if err == nil {
		// Some configurations pin this revision.
		_, err = cluster.Kubectl.Run(ctx, "", "patch", "component", "db", "--namespace=oam-system", "--subresource=status",
			"--type=merge", `--patch={"status":{"latestRevision":{"name":"db-v1","revision":1}}}`)
	}
	if err != nil {
		cluster.Kill()
		return nil, err
	}
	return &arena{cluster: cluster, client: admin.WithRedirects()}, nil
}

// install defines kinds as CRDs of a group. edit may change each one's version first.
func (a *arena) install(ctx context.Context, group string, kinds []*kind, edit func(version object)) error {
	server, err := controlplane.ServerPath()
	if err != nil {
		return err
	}
	var printed []byte
	for _, command := range [][]string{{"crds"}, {"crds", "--packages"}} {
		documents, err := exec.CommandContext(ctx, server, append(command, "--group", group)...).Output()
		if err != nil {
			return fmt.Errorf("printing the CRDs: %w", err)
		}
		printed = append(printed, documents...)
	}
	for _, document := range strings.Split("\n"+string(printed), "\n---\n") {
		var definition object
		if err := yaml.Unmarshal([]byte(document), &definition); err != nil {
			return err
		}
		isOfIt := func(k *kind) bool { return k.Kind == textAt(definition, "spec", "names", "kind") }
		if !slices.ContainsFunc(kinds, isOfIt) {
			continue
		}
		for _, version := range listAt(definition, "spec", "versions") {
			version, _ := version.(object)
			if index := slices.IndexFunc(kinds, func(k *kind) bool { return isOfIt(k) && k.Version == version["name"] }); index >= 0 {
				version["schema"] = merged(version["schema"], object{"openAPIV3Schema": kinds[index].AddedRules})
				edit(version)
			}
		}
		if err := a.create(ctx, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition); err != nil {
			return err
		}
	}
	return controlplane.WaitFor(ctx, "the CRDs of "+group, func(ctx context.Context) error {
		for _, k := range kinds {
			probe := &side{arena: a, group: group, namespace: "default", kind: k}
			err := probe.open(ctx)
			probe.close()
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (a *arena) newNamespace(ctx context.Context) (string, error) {
	name := fmt.Sprintf("sequence-%d", a.namespaces.Add(1))
	return name, a.create(ctx, "/api/v1/namespaces", object{"metadata": object{"name": name}})
}

func (a *arena) create(ctx context.Context, path string, body object) error {
	reply, err := a.client.Send(ctx, http.MethodPost, path, client.JSON, body)
	if err == nil && reply.Code != http.StatusCreated {
		err = fmt.Errorf("POST %s: %s", path, reply)
	}
	return err
}
