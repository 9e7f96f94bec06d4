package controlplane

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	discoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/client-go/discovery"
)

// The API groups that the server owns, and the only version of the last two.
const (
	Group          = "core.oam.dev"
	CatalogGroup   = "catalog.oam.dev"
	CatalogVersion = "v1alpha1"

	PackagesGroup   = "packages.oam.dev"
	PackagesVersion = "v1alpha1"
)

// Versions are those of Group that apiservice/ registers.
var Versions = []string{"v1alpha1", "v1alpha2", "v1beta1"}

// The Service and the ServiceAccount in apiservice/ share this name.
const (
	serviceNamespace = "oam-system"
	serviceName      = "oam-apiserver"
)

func (c *Cluster) certificatePath(name string) string {
	return filepath.Join(c.dir, "certs", name)
}

// ServerKubeconfig is the path of a file with only the rights of the shipped ServiceAccount.
func (c *Cluster) ServerKubeconfig() string {
	return filepath.Join(c.dir, "service-account.kubeconfig")
}

// install makes the serving certificate and registers the server, by the steps in certs/README.md.
func (c *Cluster) install(ctx context.Context) error {
	if err := c.runScript(ctx, "certs/generate.sh", c.certificatePath("")); err != nil {
		return err
	}
	return c.register(ctx)
}

// Reinstall applies apiservice/ again after it was deleted, and starts Server, which must have been stopped.
func (c *Cluster) Reinstall(ctx context.Context) error {
	if err := c.register(ctx); err != nil {
		return err
	}
	if err := c.Server.Start(ctx); err != nil {
		return err
	}
	if err := c.Route(ctx, c.Server.port); err != nil {
		return err
	}
	return c.WaitForAggregation(ctx)
}

func (c *Cluster) register(ctx context.Context) error {
	manifests, err := RepositoryPath("apiservice")
	if err != nil {
		return err
	}
	if _, err := c.Kubectl.Run(ctx, "", "apply", "--warnings-as-errors", "--filename", manifests); err != nil {
		return err
	}
	if err := c.runScript(ctx, "certs/set-ca-bundle.sh", c.certificatePath("ca.crt")); err != nil {
		return err
	}
	return c.WriteServerKubeconfig(ctx)
}

// WriteServerKubeconfig gives ServerKubeconfig the credentials that a pod would have.
func (c *Cluster) WriteServerKubeconfig(ctx context.Context) error {
	return c.WriteAccountKubeconfig(ctx, c.ServerKubeconfig(), serviceName)
}

// WriteAccountKubeconfig writes a kubeconfig with the token of a ServiceAccount in oam-system.
func (c *Cluster) WriteAccountKubeconfig(ctx context.Context, path, account string) error {
	token, err := c.Kubectl.Run(ctx, "", "create", "token", account, "--namespace", serviceNamespace, "--duration=8760h")
	if err != nil {
		return err
	}
	return writeKubeconfig(path, WithToken(c.Admin, strings.TrimSpace(token.Stdout)))
}

func (c *Cluster) runScript(ctx context.Context, script string, args ...string) error {
	path, err := RepositoryPath(script)
	if err == nil {
		_, err = c.Kubectl.runProgram(ctx, "", path, args...)
	}
	return err
}

// Route points the APIServices at a port on loopback. No pod runs, so the Service
// is an ExternalName for localhost.
func (c *Cluster) Route(ctx context.Context, port int) error {
	names, err := c.Kubectl.Run(ctx, "", "get", "apiservices", "--selector=app.kubernetes.io/name="+serviceName, "--output=name")
	if err != nil {
		return err
	}
	patch := fmt.Sprintf(`{"spec":{"service":{"port":%d}}}`, port)
	args := append([]string{"patch", "--type=merge", "--patch", patch}, strings.Fields(names.Stdout)...)
	if _, err := c.Kubectl.Run(ctx, "", args...); err != nil {
		return err
	}
	// The Service is created after the port is set, so that the aggregator never dials another port.
	_, err = c.Kubectl.Run(ctx, "", "create", "service", "externalname", serviceName,
		"--namespace", serviceNamespace, "--external-name=localhost")
	return err
}

// WaitForAggregation waits until requests, discovery and OpenAPI v3 all work
// through the aggregator. Each of the three starts to work at a different moment.
func (c *Cluster) WaitForAggregation(ctx context.Context) error {
	return WaitFor(ctx, "the aggregator", func(ctx context.Context) error {
		for _, version := range Versions {
			if err := c.checkAggregated(ctx, Group, version); err != nil {
				return err
			}
		}
		if err := c.checkAggregated(ctx, PackagesGroup, PackagesVersion); err != nil {
			return err
		}
		return c.checkAggregated(ctx, CatalogGroup, CatalogVersion)
	})
}

// waitForDryRunRole waits until kube-controller-manager has filled in the aggregated role for dry runs.
func (c *Cluster) waitForDryRunRole(ctx context.Context) error {
	return WaitFor(ctx, "the role for dry runs", func(ctx context.Context) error {
		role, err := fetch(ctx, c.Admin, "/apis/rbac.authorization.k8s.io/v1/clusterroles/oam-apiserver:dry-run", "application/json")
		if err == nil && !bytes.Contains(role, []byte(`"deployments"`)) {
			err = errors.New("it has no rules")
		}
		return err
	})
}

func (c *Cluster) checkAggregated(ctx context.Context, group, version string) error {
	path := "apis/" + group + "/" + version
	if _, err := fetch(ctx, c.Admin, "/"+path, discovery.AcceptV1); err != nil {
		return err
	}
	if err := c.checkDiscovered(ctx, group, version); err != nil {
		return err
	}
	index, err := fetch(ctx, c.Admin, "/openapi/v3", discovery.AcceptV1)
	if err == nil && !bytes.Contains(index, []byte(path)) {
		err = fmt.Errorf("the OpenAPI v3 index lacks %s", path)
	}
	return err
}

func (c *Cluster) checkDiscovered(ctx context.Context, name, version string) error {
	body, err := fetch(ctx, c.Admin, "/apis", discovery.AcceptV2)
	if err != nil {
		return err
	}
	var groups discoveryv2.APIGroupDiscoveryList
	if err := json.Unmarshal(body, &groups); err != nil {
		return err
	}
	for _, group := range groups.Items {
		for _, found := range group.Versions {
			current := found.Freshness == discoveryv2.DiscoveryFreshnessCurrent && len(found.Resources) > 0
			if group.Name == name && found.Version == version && current {
				return nil
			}
		}
	}
	return fmt.Errorf("discovery has no current resources for %s/%s", name, version)
}
