package bench

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"oam-apiserver/e2e/internal/controlplane"
)

const (
	fleetNamespaces = 10
	// These begin the names of the namespaces that each side fills.
	controlled, direct = "controlled", "direct"
	// inFleet is a field selector that leaves out the other namespaces with objects.
	inFleet = "metadata.namespace!=default,metadata.namespace!=oam-system"
)

var (
	components     = schema.GroupVersionResource{Group: controlplane.Group, Version: "v1alpha2", Resource: "components"}
	configurations = components.GroupVersion().WithResource("applicationconfigurations")
	releases       = components.GroupVersion().WithResource("applicationreleases")
	revisions      = components.GroupVersion().WithResource("componentrevisions")
	deployments    = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	services       = schema.GroupVersionResource{Version: "v1", Resource: "services"}
	ingresses      = schema.GroupVersionResource{Group: "networking.k8s.io", Version: "v1", Resource: "ingresses"}
)

// A model is the kind of application that a fleet is made of.
type model struct {
	resource schema.GroupVersionResource
	// renderedKinds are those of which each application has one object.
	renderedKinds map[string]schema.GroupVersionResource
	// goal names the state that hasReachedGoal looks for.
	goal           string
	hasReachedGoal func(application *unstructured.Unstructured) bool
	isOwned        func(object *unstructured.Unstructured) bool
}

var configurationModel = model{
	resource:       configurations,
	renderedKinds:  map[string]schema.GroupVersionResource{"Deployment": deployments, "Service": services, "Ingress": ingresses},
	goal:           "Synced",
	hasReachedGoal: isSynced,
	isOwned:        func(object *unstructured.Unstructured) bool { return len(object.GetOwnerReferences()) == 1 },
}

// A fleet is many applications, each with a component of its own, so that the controller shares no work among them.
type fleet struct {
	model
	client dynamic.Interface
	size   int
	// hasTemplateTraits gives each application two traits whose templates patch its Deployment.
	hasTemplateTraits bool
	// rendered has each application's objects.
	rendered [][]unstructured.Unstructured
}

func fleetNamespace(side string, index int) string {
	return fmt.Sprintf("%s-%d", side, index%fleetNamespaces)
}

// templateTraits differ between applications, so that no result of a template could serve two of them.
func templateTraits(index int) string {
	return fmt.Sprintf(`{"trait":{"name":"resources","properties":{"limits":{"cpu":"1","memory":"%dMi"}}}},
		{"trait":{"name":"env","properties":{"variables":[{"name":"APPLICATION","value":%q}]}}}`, 512+index, componentName(index))
}

func (f *fleet) application(index int) string {
	name, moreTraits := componentName(index), ""
	if f.hasTemplateTraits {
		moreTraits = "," + templateTraits(index)
	}
	return fmt.Sprintf(`{"apiVersion":"%s/v1alpha2","kind":"ApplicationConfiguration","metadata":{"name":%q},
		"spec":{"components":[{"componentName":%[2]q,"parameterValues":[{"name":"image","value":"example.com/web:2"}],
		"traits":[{"trait":{"name":"ingress","properties":{"hostname":"%[2]s.example.com","servicePort":8080}}}%[3]s]}]}}`,
		controlplane.Group, name, moreTraits)
}

func newFleet(cluster *controlplane.Cluster, of model, size int) (*fleet, error) {
	client, err := dynamic.NewForConfig(cluster.Admin)
	return &fleet{model: of, client: client, size: size}, err
}

// inParallel calls do with each index below count.
func inParallel(count int, do func(index int) error) error {
	return together(crowd, func(c *worker) (err error) {
		for index := c.number; index < count && err == nil; index += crowd {
			err = do(index)
		}
		return err
	})
}

func (f *fleet) create(ctx context.Context, resource schema.GroupVersionResource, namespace, content string) (*unstructured.Unstructured, error) {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON([]byte(content)); err != nil {
		return nil, err
	}
	return f.client.Resource(resource).Namespace(namespace).Create(ctx, &object, metav1.CreateOptions{})
}

func (f *fleet) createNamespaces(ctx context.Context, sides ...string) error {
	for index := range fleetNamespaces {
		for _, side := range sides {
			namespace := fmt.Sprintf(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q}}`, fleetNamespace(side, index))
			if _, err := f.create(ctx, schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, "", namespace); err != nil {
				return err
			}
		}
	}
	return nil
}

// store creates both sides' namespaces, and the configurations as they are before their release of this number.
func (f *fleet) store(ctx context.Context, release int) error {
	if err := f.createNamespaces(ctx, controlled, direct); err != nil {
		return err
	}
	return inParallel(f.size, func(index int) error {
		namespace := fleetNamespace(controlled, index)
		name := componentName(index)
		storedComponent, err := f.create(ctx, components, namespace, component(controlplane.Group, name, "example.com/web:1"))
		if err != nil {
			return err
		}
		configuration, err := f.create(ctx, configurations, namespace, f.application(index))
		for number := 1; number < release && err == nil; number++ {
			err = f.storeHistory(ctx, storedComponent, configuration, number)
		}
		return err
	})
}

// storeHistory writes a revision and a release as the controller would have. Having the controller make them would
// take several writes and a second of waiting for each.
func (f *fleet) storeHistory(ctx context.Context, component, configuration *unstructured.Unstructured, number int) error {
	name := configuration.GetName()
	revisionName := fmt.Sprintf("%s-v%d", name, number)
	revision := unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{
		"componentName":       name,
		"componentKind":       component.GetKind(),
		"componentGeneration": 0,
		"revision":            number,
		"writer":              component.GetAnnotations()["oam.dev/last-writer"],
		"content":             component.Object["spec"],
	}}}
	revision.SetGroupVersionKind(revisions.GroupVersion().WithKind("ComponentRevision"))
	revision.SetName(revisionName)
	revision.SetAnnotations(map[string]string{"runtime.oam.dev/component-uid": string(component.GetUID())})

	release := unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{
		"configurationName":       name,
		"configurationGeneration": configuration.GetGeneration(),
		"release":                 number,
		"revisions":               []any{revisionName},
		"instances":               []any{map[string]any{"name": name}},
		"content":                 configuration.Object["spec"],
	}}}
	release.SetGroupVersionKind(releases.GroupVersion().WithKind("ApplicationRelease"))
	release.SetName(fmt.Sprintf("%s-r%d", name, number))
	release.SetLabels(map[string]string{"runtime.oam.dev/configuration": name})
	release.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(configuration, configuration.GroupVersionKind())})

	namespace := configuration.GetNamespace()
	if _, err := f.client.Resource(revisions).Namespace(namespace).Create(ctx, &revision, metav1.CreateOptions{}); err != nil {
		return err
	}
	_, err := f.client.Resource(releases).Namespace(namespace).Create(ctx, &release, metav1.CreateOptions{})
	return err
}

// render has the server render each application.
func (f *fleet) render(ctx context.Context) error {
	f.rendered = make([][]unstructured.Unstructured, f.size)
	return inParallel(f.size, func(index int) error {
		name := componentName(index)
		collection := f.client.Resource(f.resource).Namespace(fleetNamespace(controlled, index))
		rendered, err := collection.Get(ctx, name, metav1.GetOptions{}, "rendered")
		if err != nil {
			return err
		}
		list, err := rendered.ToList()
		if err != nil {
			return err
		}
		if len(list.Items) != len(f.renderedKinds) {
			return fmt.Errorf("%s renders %d objects, not %d", name, len(list.Items), len(f.renderedKinds))
		}
		if f.hasTemplateTraits && !slices.ContainsFunc(list.Items, showsTemplateTraits) {
			return fmt.Errorf("no object of %s shows both of its template traits", name)
		}
		f.rendered[index] = list.Items
		return nil
	})
}

func showsTemplateTraits(object unstructured.Unstructured) bool {
	spec := fmt.Sprint(object.Object["spec"])
	return strings.Contains(spec, "name:APPLICATION") && strings.Contains(spec, "limits:map[cpu:1 ")
}

func (f *fleet) applyDirectly(ctx context.Context) error {
	return inParallel(f.size, func(index int) error {
		for _, object := range f.rendered[index] {
			object.SetNamespace(fleetNamespace(direct, index))
			object.SetOwnerReferences(nil)
			collection := f.client.Resource(f.renderedKinds[object.GetKind()]).Namespace(object.GetNamespace())
			if _, err := collection.Apply(ctx, object.GetName(), &object, metav1.ApplyOptions{FieldManager: "bench"}); err != nil {
				return err
			}
		}
		return nil
	})
}

// check wants every object on both sides with one spec.
func (f *fleet) check(ctx context.Context) error {
	for kind := range f.renderedKinds {
		specs, err := f.specs(ctx, kind)
		if err != nil {
			return err
		}
		if len(specs[controlled]) != f.size || !maps.Equal(specs[controlled], specs[direct]) {
			return fmt.Errorf("the controller's %d objects of the kind %s are not the %d that were applied directly", len(specs[controlled]), kind, len(specs[direct]))
		}
	}
	return nil
}

// specs returns those of one kind's objects, by side and name. It wants the controller's to have an owner.
func (f *fleet) specs(ctx context.Context, kind string) (map[string]map[string]string, error) {
	list, err := f.client.Resource(f.renderedKinds[kind]).List(ctx, metav1.ListOptions{FieldSelector: inFleet})
	if err != nil {
		return nil, err
	}
	specs := map[string]map[string]string{controlled: {}, direct: {}}
	for _, object := range list.Items {
		side, _, _ := strings.Cut(object.GetNamespace(), "-")
		if specs[side] == nil || side == controlled && !f.isOwned(&object) {
			return nil, fmt.Errorf("the %s %s/%s belongs to no application", kind, object.GetNamespace(), object.GetName())
		}
		unstructured.RemoveNestedField(object.Object, "spec", "clusterIP")
		unstructured.RemoveNestedField(object.Object, "spec", "clusterIPs")
		specs[side][object.GetName()] = fmt.Sprint(object.Object["spec"])
	}
	return specs, nil
}
