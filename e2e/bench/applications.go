package bench

import (
	"context"
	"fmt"
	"maps"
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
)

var (
	components     = schema.GroupVersionResource{Group: controlplane.Group, Version: "v1alpha2", Resource: "components"}
	configurations = components.GroupVersion().WithResource("applicationconfigurations")
	// renderedKinds are those of which each application has one object.
	renderedKinds = map[string]schema.GroupVersionResource{
		"Deployment": {Group: "apps", Version: "v1", Resource: "deployments"},
		"Service":    {Version: "v1", Resource: "services"},
		"Ingress":    {Group: "networking.k8s.io", Version: "v1", Resource: "ingresses"},
	}
)

// A fleet is many applications, each with a Component of its own, so that the controller shares no work among them.
type fleet struct {
	client dynamic.Interface
	// rendered has each application's objects.
	rendered [][]unstructured.Unstructured
}

func fleetNamespace(side string, index int) string {
	return fmt.Sprintf("%s-%d", side, index%fleetNamespaces)
}

func application(name string) string {
	return fmt.Sprintf(`{"apiVersion":"%s/v1alpha2","kind":"ApplicationConfiguration","metadata":{"name":%q},
		"spec":{"components":[{"componentName":%[2]q,"parameterValues":[{"name":"image","value":"example.com/web:2"}],
		"traits":[{"trait":{"name":"ingress","properties":{"hostname":"%[2]s.example.com","servicePort":8080}}}]}]}}`,
		controlplane.Group, name)
}

func (f *fleet) forEach(do func(index int) error) error {
	return together(crowd, func(c *worker) (err error) {
		for index := c.number; index < len(f.rendered) && err == nil; index += crowd {
			err = do(index)
		}
		return err
	})
}

func (f *fleet) create(ctx context.Context, resource schema.GroupVersionResource, namespace, content string) error {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON([]byte(content)); err != nil {
		return err
	}
	_, err := f.client.Resource(resource).Namespace(namespace).Create(ctx, &object, metav1.CreateOptions{})
	return err
}

// store creates both sides' namespaces and the applications, and has the server render them.
func (f *fleet) store(ctx context.Context) error {
	for index := range fleetNamespaces {
		for _, side := range []string{controlled, direct} {
			namespace := fmt.Sprintf(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q}}`, fleetNamespace(side, index))
			if err := f.create(ctx, schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, "", namespace); err != nil {
				return err
			}
		}
	}
	return f.forEach(func(index int) error {
		namespace, name := fleetNamespace(controlled, index), componentName(index)
		if err := f.create(ctx, components, namespace, component(controlplane.Group, name, "example.com/web:1")); err != nil {
			return err
		}
		if err := f.create(ctx, configurations, namespace, application(name)); err != nil {
			return err
		}
		rendered, err := f.client.Resource(configurations).Namespace(namespace).Get(ctx, name, metav1.GetOptions{}, "rendered")
		if err != nil {
			return err
		}
		list, err := rendered.ToList()
		if err != nil {
			return err
		}
		if f.rendered[index] = list.Items; len(list.Items) != len(renderedKinds) {
			return fmt.Errorf("%s renders %d objects, not %d", name, len(list.Items), len(renderedKinds))
		}
		return nil
	})
}

func (f *fleet) applyDirectly(ctx context.Context) error {
	return f.forEach(func(index int) error {
		for _, object := range f.rendered[index] {
			object.SetNamespace(fleetNamespace(direct, index))
			object.SetOwnerReferences(nil)
			collection := f.client.Resource(renderedKinds[object.GetKind()]).Namespace(object.GetNamespace())
			if _, err := collection.Apply(ctx, object.GetName(), &object, metav1.ApplyOptions{FieldManager: "bench"}); err != nil {
				return err
			}
		}
		return nil
	})
}

// check wants every object on both sides with one spec, and the controller's to have an owner.
func (f *fleet) check(ctx context.Context) error {
	for kind, resource := range renderedKinds {
		list, err := f.client.Resource(resource).List(ctx, metav1.ListOptions{FieldSelector: "metadata.namespace!=default,metadata.namespace!=oam-system"})
		if err != nil {
			return err
		}
		specs := map[string]map[string]string{controlled: {}, direct: {}}
		for _, object := range list.Items {
			side, _, _ := strings.Cut(object.GetNamespace(), "-")
			if specs[side] == nil || side == controlled && len(object.GetOwnerReferences()) != 1 {
				return fmt.Errorf("the %s %s/%s belongs to no application", kind, object.GetNamespace(), object.GetName())
			}
			unstructured.RemoveNestedField(object.Object, "spec", "clusterIP")
			unstructured.RemoveNestedField(object.Object, "spec", "clusterIPs")
			specs[side][object.GetName()] = fmt.Sprint(object.Object["spec"])
		}
		if len(specs[controlled]) != len(f.rendered) || !maps.Equal(specs[controlled], specs[direct]) {
			return fmt.Errorf("the controller's %d objects of the kind %s are not the %d that were applied directly", len(specs[controlled]), kind, len(specs[direct]))
		}
	}
	return nil
}
