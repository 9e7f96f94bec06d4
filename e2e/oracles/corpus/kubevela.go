package corpus

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

type column struct {
	Name, Type string
	Priority   int
}

func (k crdVersion) isKubeVelas() bool {
	return k.Version == "v1beta1" || slices.Contains([]string{"Policy", "Workflow", "WorkflowRun"}, k.Kind)
}

// differences collects where the server's kind is unlike the CRD's.
type differences []string

func (d *differences) expect(what string, ours, theirs any) {
	if !reflect.DeepEqual(ours, theirs) {
		*d = append(*d, fmt.Sprintf("%s is %v, not %v", what, ours, theirs))
	}
}

func compareWithKubeVela(config *rest.Config, kind crdVersion, ours *spec.Schema) (differences, error) {
	var found differences
	found.compareRules("", ours, kind.root)
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err == nil {
		err = found.compareNames(client, kind)
	}
	if err == nil {
		err = found.compareColumns(client, kind)
	}
	if err == nil {
		err = found.compareStored(config, kind)
	}
	return found, err
}

// compareRules stops at the copies inside revisions, which the server keeps as they are written.
func (d *differences) compareRules(path string, ours, theirs *spec.Schema) {
	if ours == nil || theirs == nil || preservesUnknownFields(ours) || path == ".metadata" {
		return
	}
	d.expect("the type of "+path, ours.Type, theirs.Type)
	d.expect("the default of "+path, ours.Default, theirs.Default)
	d.expect("the enum of "+path, ours.Enum, theirs.Enum)
	d.expect("what "+path+" requires", slices.Sorted(slices.Values(ours.Required)), slices.Sorted(slices.Values(theirs.Required)))
	d.expect("whether "+path+" may be null", ours.Nullable || theirs.Nullable, ours.Nullable)
	for name, field := range theirs.Properties {
		if own, declared := ours.Properties[name]; declared {
			d.compareRules(path+"."+name, &own, &field)
		}
	}
	d.compareRules(path+"[*]", element(ours), element(theirs))
}

func (d *differences) compareNames(client discovery.DiscoveryInterface, kind crdVersion) error {
	list, err := client.ServerResourcesForGroupVersion(kind.GroupVersion().String())
	if err != nil {
		return err
	}
	served := map[string]metav1.APIResource{}
	for _, resource := range list.APIResources {
		served[resource.Name] = resource
	}
	ours := served[kind.plural]
	d.expect("the kind of "+kind.plural, ours.Kind, kind.Kind)
	d.expect("namespaced", ours.Namespaced, kind.namespaced)
	d.expect("whether there is /status", served[kind.plural+"/status"].Kind != "", kind.hasStatus)
	for _, name := range kind.shortNames {
		d.expect("whether "+name+" is a short name", slices.Contains(ours.ShortNames, name), true)
	}
	return nil
}

// compareColumns looks at those that kubectl shows without `-o wide`.
func (d *differences) compareColumns(client discovery.DiscoveryInterface, kind crdVersion) error {
	body, err := client.RESTClient().Get().AbsPath("/apis", kind.Group, kind.Version, kind.plural).Param("limit", "1").
		SetHeader("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1").DoRaw(context.Background())
	var table struct{ ColumnDefinitions []column }
	if err == nil {
		err = json.Unmarshal(body, &table)
	}
	theirs := append([]column{{Name: "Name", Type: "string"}}, kind.columns...)
	if len(kind.columns) == 0 {
		theirs = append(theirs, column{Name: "Age", Type: "date"})
	}
	d.expect("the table", slices.DeleteFunc(table.ColumnDefinitions, func(c column) bool { return c.Priority > 0 }), theirs)
	return err
}

// compareStored fills every field that a controller writes, and reads them back.
func (d *differences) compareStored(config *rest.Config, kind crdVersion) error {
	written := map[string]any{}
	for name, field := range kind.root.Properties {
		if name == "status" || name == "spec" && (strings.HasSuffix(kind.Kind, "Revision") || !kind.namespaced) {
			written[name] = filled(&field)
		}
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil || len(written) == 0 {
		return err
	}
	ctx, all := context.Background(), client.Resource(kind.GroupVersion().WithResource(kind.plural))
	var objects dynamic.ResourceInterface = all
	if kind.namespaced {
		objects = all.Namespace("default")
	}
	object := (&unstructured.Unstructured{Object: written}).DeepCopy()
	object.SetGroupVersionKind(kind.GroupVersionKind)
	object.SetGenerateName("filled-")
	if object, err = objects.Create(ctx, object, metav1.CreateOptions{FieldValidation: "Strict"}); err != nil {
		return err
	}
	name := object.GetName()
	if kind.hasStatus {
		patch, _ := json.Marshal(written)
		if object, err = objects.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldValidation: "Strict"}, "status"); err != nil {
			return err
		}
	}
	for field, value := range written {
		d.expect("the stored "+field, object.Object[field], value)
	}
	return objects.Delete(ctx, name, metav1.DeleteOptions{})
}

// filled is a value with every field that a schema has.
func filled(node *spec.Schema) any {
	switch {
	case len(node.Enum) > 0:
		return node.Enum[0]
	case node.Format == "date-time":
		return "2026-01-02T03:04:05Z"
	case node.Type.Contains("string"):
		return "text"
	case node.Type.Contains("integer"):
		return int64(7)
	case node.Type.Contains("boolean"):
		return false
	case node.Type.Contains("array"):
		return []any{filled(element(node))}
	}
	fields := map[string]any{}
	for name, field := range node.Properties {
		fields[name] = filled(&field)
	}
	if values := element(node); values != nil {
		fields["key"] = filled(values)
	} else if preservesUnknownFields(node) {
		fields["anything"] = []any{nil}
	}
	return fields
}
