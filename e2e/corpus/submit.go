package corpus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
)

// Outcome is what became of an object.
type Outcome string

// An object is skipped when the server does not serve its kind.
const (
	Accepted Outcome = "accepted"
	Refused  Outcome = "refused"
	Skipped  Outcome = "skipped"
)

// Result is the fate of one object, or of a file that does not parse.
type Result struct {
	File string
	// Object is "Kind/name", and empty for a file that does not parse.
	Object  string
	Outcome Outcome
	Detail  string
	// Fields are the paths that a refusal names, sorted.
	Fields []string
}

type submitter struct {
	client dynamic.Interface
	mapper meta.RESTMapper
}

// Submit creates each OAM object under dir with strict field validation. It
// deletes each again, because names repeat, so the server must be a disposable one.
func Submit(ctx context.Context, config *rest.Config, dir string) ([]Result, error) {
	files, err := readFolder(dir)
	if err != nil {
		return nil, err
	}
	s, err := newSubmitter(config)
	if err != nil {
		return nil, err
	}
	var results []Result
	for _, file := range files {
		for _, object := range file.objects {
			if !isOAM(object) {
				continue
			}
			name := object.GetKind() + "/" + object.GetName()
			result, err := s.submit(ctx, object)
			if err != nil {
				return nil, fmt.Errorf("%s: %s: %w", file.path, name, err)
			}
			result.File, result.Object = file.path, name
			results = append(results, result)
		}
		if file.parseError != nil {
			results = append(results, Result{File: file.path, Outcome: Refused, Detail: file.parseError.Error()})
		}
	}
	return results, nil
}

func newSubmitter(config *rest.Config) (submitter, error) {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return submitter{}, err
	}
	discoverer, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return submitter{}, err
	}
	groups, err := restmapper.GetAPIGroupResources(discoverer)
	return submitter{client: client, mapper: restmapper.NewDiscoveryRESTMapper(groups)}, err
}

// submit returns an error only when the server, and not the object, is at fault.
func (s submitter) submit(ctx context.Context, object *unstructured.Unstructured) (Result, error) {
	kind := object.GroupVersionKind()
	mapping, err := s.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		return Result{Outcome: Skipped, Detail: "this kind is not served in " + object.GetAPIVersion()}, nil
	} else if err != nil {
		return Result{}, err
	}

	namespace := ""
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		namespace = cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
		if err := s.ensureNamespace(ctx, namespace); err != nil {
			return refusal(err)
		}
	}
	objects := s.client.Resource(mapping.Resource).Namespace(namespace)

	// As kubectl create does, so that an exported object is judged on its content.
	object.SetResourceVersion("")
	created, err := objects.Create(ctx, object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	if err != nil {
		return refusal(err)
	}
	if path := firstChange("spec", object.Object["spec"], created.Object["spec"]); path != "" {
		return Result{}, fmt.Errorf("the server accepted it but changed %s", path)
	}
	return Result{Outcome: Accepted}, remove(ctx, objects, created)
}

func (s submitter) ensureNamespace(ctx context.Context, name string) error {
	namespace := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace"}}
	namespace.SetName(name)
	_, err := s.client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}).
		Create(ctx, namespace, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func remove(ctx context.Context, objects dynamic.ResourceInterface, object *unstructured.Unstructured) error {
	if len(object.GetFinalizers()) > 0 {
		patch := []byte(`{"metadata":{"finalizers":null}}`)
		if _, err := objects.Patch(ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	return objects.Delete(ctx, object.GetName(), metav1.DeleteOptions{})
}

// A strict decoding error has no causes, and names its fields only in its message.
var strictFieldPattern = regexp.MustCompile(`(?:unknown|duplicate) field "([^"]+)"`)

func refusal(err error) (Result, error) {
	failure, isStatus := errors.AsType[*apierrors.StatusError](err)
	if !isStatus || !(apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)) {
		return Result{}, err
	}
	result := Result{Outcome: Refused, Detail: failure.Error()}
	if details := failure.Status().Details; details != nil && len(details.Causes) > 0 {
		var faults []string
		for _, cause := range details.Causes {
			result.Fields = append(result.Fields, cause.Field)
			faults = append(faults, cause.Field+": "+cause.Message)
		}
		result.Detail = strings.Join(faults, "\n")
	} else {
		for _, match := range strictFieldPattern.FindAllStringSubmatch(result.Detail, -1) {
			result.Fields = append(result.Fields, match[1])
		}
	}
	slices.Sort(result.Fields)
	result.Fields = slices.Compact(result.Fields)
	return result, nil
}

// firstChange returns the path of a written value that did not read back, or
// "". The server may add defaults, and a null counts as not written.
func firstChange(path string, written, stored any) string {
	switch written := written.(type) {
	case nil:
	case map[string]any:
		fields, isObject := stored.(map[string]any)
		if !isObject {
			return path
		}
		for name, value := range written {
			if changed := firstChange(path+"."+name, value, fields[name]); changed != "" {
				return changed
			}
		}
	case []any:
		items, isList := stored.([]any)
		if !isList || len(items) != len(written) {
			return path
		}
		for index, value := range written {
			if changed := firstChange(fmt.Sprintf("%s[%d]", path, index), value, items[index]); changed != "" {
				return changed
			}
		}
	default:
		if written != stored {
			return path
		}
	}
	return ""
}
