package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"time"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/manifest"
	cueoracle "oam-apiserver/e2e/oracles/cue"
)

const (
	renderingNamespace    = "default"
	applicationsPerRound  = 200
	renderingTargetFactor = 5
)

// A use is a definition with its properties. The first is the workload's.
type use struct {
	name       string
	properties manifest.Object
}

var uses = []use{
	{"webservice", manifest.Fields("image: example.com/web, cpu: 500m, memory: 256Mi, ports: [{port: 8080, expose: true}], env: [{name: MODE, value: production}]")},
	{"scaler", manifest.Fields("replicas: 3")},
	{"gateway", manifest.Fields("name: public, domain: shop.example.com, http: {/: 8080}")},
	{"labels", manifest.Fields("team: shop")},
}

// Rendering compares the server's CPU for rendering an Application with that of CUE's own evaluator for its templates.
// The folder holds KubeVela's built-in definitions.
func Rendering(ctx context.Context, cluster *controlplane.Cluster, folder string, rounds int, out io.Writer) error {
	s, err := newSide("direct", controlplane.Group, cluster.DirectAdmin(cluster.Server), cluster.Server.Process, nil)
	if err != nil {
		return err
	}
	templates, err := installTemplates(ctx, s, folder)
	if err != nil {
		return err
	}
	var ours, compiledOnce, compiledEachTime []time.Duration
	for range rounds {
		took, err := renderInServer(ctx, s)
		if err != nil {
			return err
		}
		once, err := renderInGo(templates, true)
		if err != nil {
			return err
		}
		eachTime, err := renderInGo(templates, false)
		if err != nil {
			return err
		}
		ours, compiledOnce, compiledEachTime = append(ours, took), append(compiledOnce, once), append(compiledEachTime, eachTime)
	}
	fmt.Fprintf(out, "rendering webservice with three traits takes %s ms of the server's CPU, the request included\n", milliseconds(mean(ours)))
	fmt.Fprintf(out, "  Go's evaluator needs %s ms, or %.1f times that, if it compiles the templates each time, as KubeVela does (target: %d)\n",
		milliseconds(mean(compiledEachTime)), ratio(compiledEachTime, ours), renderingTargetFactor)
	fmt.Fprintf(out, "  it needs %s ms, or %.1f times that, if it compiles them once\n", milliseconds(mean(compiledOnce)), ratio(compiledOnce, ours))
	return nil
}

// installTemplates installs the definition of each use, and returns their templates in the same order.
func installTemplates(ctx context.Context, s *side, folder string) ([]string, error) {
	definitions, err := cueoracle.ReadFolder(folder)
	if err != nil {
		return nil, err
	}
	var templates []string
	for _, each := range uses {
		index := slices.IndexFunc(definitions, func(d cueoracle.Definition) bool { return d.GetName() == each.name })
		if index < 0 {
			return nil, fmt.Errorf("%s has no definition %s", folder, each.name)
		}
		definition := definitions[index]
		definition.SetNamespace(renderingNamespace)
		template, _, err := unstructured.NestedString(definition.Object, "spec", "schematic", "cue", "template")
		if err == nil {
			err = s.client.MustCreate(ctx, renderingNamespace, definition.Object)
		}
		if err != nil {
			return nil, err
		}
		templates = append(templates, template)
	}
	return templates, nil
}

// renderInServer reads the subresource "rendered" once for each of some new Applications, so that no result is cached.
func renderInServer(ctx context.Context, s *side) (time.Duration, error) {
	var names []string
	for range applicationsPerRound {
		name := fmt.Sprint("web-", nextSerial())
		var traits []manifest.Object
		for _, each := range uses[1:] {
			traits = append(traits, manifest.Object{"type": each.name, "properties": each.properties})
		}
		application := manifest.New("core.oam.dev/v1beta1.Application", name, "")
		application["spec"] = manifest.Object{"components": []manifest.Object{
			{"name": name, "type": uses[0].name, "properties": uses[0].properties, "traits": traits},
		}}
		if err := s.client.MustCreate(ctx, renderingNamespace, application); err != nil {
			return 0, err
		}
		names = append(names, name)
	}
	var reply bytes.Buffer
	read := work{operations: len(names), do: func(ctx context.Context, s *side, _ *worker, _ int) (time.Duration, error) {
		name := names[0]
		names = names[1:]
		path := "applications/" + name + "/rendered"
		took, err := s.send(ctx, request{method: http.MethodGet, version: "v1beta1", namespace: renderingNamespace, path: path}, &reply)
		if err == nil && !bytes.Contains(reply.Bytes(), []byte(`"kind":"Ingress"`)) {
			err = fmt.Errorf("%s has no Ingress: %.500s", name, &reply)
		}
		return took, err
	}}
	measured, err := measure(ctx, s, read, 1)
	return measured.cpu, err
}

// renderInGo evaluates each template and exports its results. It applies no patch, which only favours Go.
func renderInGo(templates []string, compilesOnce bool) (time.Duration, error) {
	const given = "\ncontext: _\nparameter: _"
	runtime.GC()
	before := ownCPU()
	var compiled []cue.Value
	for index := range applicationsPerRound {
		if index == 0 || !compilesOnce {
			evaluator := cuecontext.New()
			compiled = nil
			for _, template := range templates {
				compiled = append(compiled, evaluator.CompileString(template+given))
			}
		}
		name := fmt.Sprint("web-", nextSerial())
		given := manifest.Object{"name": name, "appName": name, "namespace": renderingNamespace, "clusterVersion": manifest.Object{"minor": 34}}
		for position, template := range compiled {
			properties, err := json.Marshal(manifest.Object{"parameter": uses[position].properties, "context": given})
			if err != nil {
				return 0, err
			}
			result := template.Unify(template.Context().CompileBytes(properties))
			for _, field := range []string{"output", "outputs", "patch"} {
				if value := result.LookupPath(cue.ParsePath(field)); value.Exists() {
					exported, err := value.MarshalJSON()
					if err != nil {
						return 0, fmt.Errorf("%s of %s: %w", field, uses[position].name, err)
					}
					if position == 0 {
						given[field] = json.RawMessage(exported)
					}
				}
			}
		}
	}
	runtime.GC()
	return (ownCPU() - before) / applicationsPerRound, nil
}

// ownCPU is what this process has used, its garbage collector included.
func ownCPU() time.Duration {
	var used unix.Timespec
	// This clock always exists.
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used)
	return time.Duration(used.Nano())
}
