package corpus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/controlplane"
)

// A failure can be a passing one, so an unexpected result counts only once no status has changed for this long.
const quietPeriod = 20 * time.Second

// An example is one configuration in a namespace of its own, whichever the shared site has moved on to.
type example struct {
	*site
	namespace, file string
	configuration   *manifest
}

// Deploy has a controller run each configuration of the expected projects that Submit
// found acceptable, and has the cluster validate what the server renders of it.
func Deploy(ctx context.Context, cluster *controlplane.Cluster, dir string, expectations Expectations, results []Result) ([]Run, error) {
	files, err := readFolder(dir, oamDomain)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(file manifestFile) bool {
		return !slices.ContainsFunc(expectations.Runtime.Projects, func(project string) bool { return isIn(project, file.path) })
	})
	if err := installOldCRDs(ctx, cluster.Admin, files); err != nil {
		return nil, err
	}
	examples, err := installExamples(ctx, cluster.Admin, files, expectations.Layout, results)
	if err != nil {
		return nil, err
	}
	controller, err := cluster.StartController(ctx, cluster.Kubectl.Kubeconfig, "--leader-elect=false")
	if err != nil {
		return nil, err
	}
	defer controller.Kill()
	runs, err := settle(ctx, examples, expectations.Runtime)
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, controller.LogTail())
	}
	for index, example := range examples {
		if err := example.checkRendered(ctx, &runs[index]); err != nil {
			return nil, fmt.Errorf("%s: %w", example.file, err)
		}
	}
	return runs, controller.CheckNoPanic()
}

func isIn(project, file string) bool {
	return strings.HasPrefix(file, project+"/")
}

func installExamples(ctx context.Context, config *rest.Config, files []manifestFile, layout Layout, results []Result) ([]example, error) {
	s, err := newSite(config)
	if err != nil {
		return nil, err
	}
	// What Submit left is no example, but the controller would run it.
	for _, resource := range []string{"applicationconfigurations", "components"} {
		left := s.client.Resource(schema.GroupVersionResource{Group: controlplane.Group, Version: "v1alpha2", Resource: resource})
		if err := left.Namespace(s.namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
			return nil, err
		}
	}
	var examples []example
	for index, file := range files {
		for _, object := range file.objects {
			isAccepted := slices.ContainsFunc(results, func(result Result) bool {
				return result.File == file.path && result.Object == identity(object) && result.Outcome == Accepted
			})
			if object.GetKind() != "ApplicationConfiguration" || !isAccepted {
				continue
			}
			// One site serves all examples in turn, since discovery is slow.
			s.namespace, s.held = fmt.Sprintf("example-%d", len(examples)), map[string]stored{}
			if err := s.installWith(ctx, object, slices.Concat(layout.surroundings(files, index), file.objects)); err != nil {
				return nil, fmt.Errorf("%s: %s: %w", file.path, identity(object), err)
			}
			examples = append(examples, example{s, s.namespace, file.path, object})
		}
	}
	return examples, nil
}

// installWith creates the site's namespace, the objects that the configuration may use, and the configuration.
func (s *site) installWith(ctx context.Context, configuration *manifest, others []*manifest) error {
	namespace := &manifest{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": s.namespace}}}
	if _, err := s.client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}).Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return err
	}
	spec, err := json.Marshal(configuration.Object["spec"])
	if err != nil {
		return err
	}
	others = slices.DeleteFunc(others, func(other *manifest) bool { return other == configuration || !mayUse(string(spec), other) })
	if err := s.holdOnly(ctx, inInstallOrder(others)); err != nil {
		return err
	}
	_, _, err = s.create(ctx, configuration, metav1.FieldValidationStrict)
	return err
}

// mayUse leaves out the components and scopes that a spec never names, which would only cost time.
func mayUse(spec string, other *manifest) bool {
	switch stageOf(other) {
	case definitions:
		return true
	case componentsAndScopes:
		return strings.Contains(spec, other.GetName())
	case scopeCreators:
		scopes, _, _ := unstructured.NestedSlice(other.Object, "spec", "scopes")
		return slices.ContainsFunc(scopes, func(scope any) bool {
			fields, _ := scope.(map[string]any)
			return strings.Contains(spec, fmt.Sprint(fields["name"]))
		})
	}
	return false
}

func (e example) configurations() dynamic.ResourceInterface {
	return e.client.Resource(configurationResource).Namespace(e.namespace)
}

// settle returns as soon as the runs are as expected, or else once they have stopped changing.
func settle(ctx context.Context, examples []example, expected RuntimeExpectations) ([]Run, error) {
	runs, changed := make([]Run, len(examples)), time.Now()
	err := controlplane.WaitFor(ctx, "the statuses to settle", func(ctx context.Context) error {
		for index, example := range examples {
			if runs[index].State == Synced {
				continue
			}
			live, err := example.configurations().Get(ctx, example.configuration.GetName(), metav1.GetOptions{})
			if err != nil {
				return err
			}
			if state, message := stateOf(live); state != runs[index].State || message != runs[index].Message {
				runs[index] = Run{File: example.file, Object: identity(example.configuration), State: state, Message: message}
				changed = time.Now()
			}
		}
		if differences := expected.Differences(runs); len(differences) > 0 && time.Since(changed) < quietPeriod {
			return errors.New(differences[0])
		}
		return nil
	})
	return runs, err
}

// checkRendered fails a run unless the cluster takes all its rendered objects, and has them if it is synced.
func (e example) checkRendered(ctx context.Context, run *Run) error {
	if run.State == Failed {
		return nil
	}
	e.warnings = nil
	rendered, err := e.configurations().Get(ctx, e.configuration.GetName(), metav1.GetOptions{}, "rendered")
	if err != nil {
		return err
	}
	objects := flatten(rendered.Object)
	for _, object := range objects {
		if err := e.checkObject(ctx, object, run.State == Synced); err != nil {
			run.State, run.Message = Failed, fmt.Sprintf("the rendered %s: %v", identity(object), err)
			break
		}
	}
	run.Rendered, run.Warnings = len(objects), e.warnings
	return nil
}

func (e example) checkObject(ctx context.Context, object *manifest, mustExist bool) error {
	kind := object.GroupVersionKind()
	mapping, err := e.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return err
	}
	collection := e.client.Resource(mapping.Resource).Namespace(e.namespace)
	content, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	force := true
	_, err = collection.Patch(ctx, object.GetName(), types.ApplyPatchType, content, metav1.PatchOptions{
		DryRun: []string{metav1.DryRunAll}, Force: &force, FieldManager: "corpus", FieldValidation: metav1.FieldValidationStrict,
	})
	if err == nil && mustExist {
		_, err = collection.Get(ctx, object.GetName(), metav1.GetOptions{})
	}
	return err
}

var configurationResource = schema.GroupVersionResource{Group: controlplane.Group, Version: "v1alpha2", Resource: "applicationconfigurations"}
