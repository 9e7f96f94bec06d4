package corpus

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"oam-apiserver/e2e/internal/controlplane"
)

// A site is the one namespace to which its objects go, whichever they name.
// It sends one request at a time.
type site struct {
	client    dynamic.Interface
	mapper    meta.RESTMapper
	namespace string
	// held is what the namespace has, by identity.
	held map[string]stored
	// warnings are those since the last create began.
	warnings []string
}

type stored struct {
	written, created *manifest
}

func newSite(config *rest.Config) (*site, error) {
	s := &site{namespace: metav1.NamespaceDefault, held: map[string]stored{}}
	config = rest.CopyConfig(config)
	config.WarningHandler = s
	discoverer, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	groups, err := restmapper.GetAPIGroupResources(discoverer)
	if err != nil {
		return nil, err
	}
	s.mapper = restmapper.NewDiscoveryRESTMapper(groups)
	s.client, err = dynamic.NewForConfig(config)
	return s, err
}

// HandleWarningHeader implements rest.WarningHandler.
func (s *site) HandleWarningHeader(_ int, _, text string) {
	s.warnings = append(s.warnings, text)
}

// collection is nil unless the server itself, and not a CRD, serves the object's kind.
func (s *site) collection(object *manifest) dynamic.ResourceInterface {
	kind := object.GroupVersionKind()
	mapping, err := s.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil || kind.Group != controlplane.Group {
		return nil
	}
	return s.client.Resource(mapping.Resource).Namespace(s.namespace)
}

func (s *site) serves(object *manifest) bool {
	return s.collection(object) != nil
}

// holdOnly changes no more than it must, since neighbouring files want much the same.
func (s *site) holdOnly(ctx context.Context, wanted []*manifest) error {
	for _, id := range slices.Sorted(maps.Keys(s.held)) {
		if !slices.Contains(wanted, s.held[id].written) {
			if err := s.remove(ctx, id); err != nil {
				return err
			}
		}
	}
	for _, object := range wanted {
		if _, isHeld := s.held[identity(object)]; !isHeld && s.serves(object) {
			if err := s.install(ctx, object); err != nil {
				return err
			}
		}
	}
	return nil
}

// install forgives unknown fields, so that an object's users are still checked against it.
// A refusal is reported with the object's own file.
func (s *site) install(ctx context.Context, object *manifest) error {
	if _, _, err := s.create(ctx, object, metav1.FieldValidationIgnore); !isRefusal(err) {
		return err
	}
	return nil
}

// create returns the first answer for which the server had every schema that the cluster can give.
func (s *site) create(ctx context.Context, object *manifest, fieldValidation string) (created *manifest, warnings []string, err error) {
	sent := object.DeepCopy()
	sent.SetNamespace("")
	// As kubectl create does, so that an exported object is judged on its content.
	sent.SetResourceVersion("")
	unanswered := controlplane.WaitFor(ctx, "the cluster's schemas", func(ctx context.Context) error {
		s.warnings = nil
		created, err = s.collection(object).Create(ctx, sent, metav1.CreateOptions{FieldValidation: fieldValidation})
		if warnings = s.warnings; err == nil {
			s.held[identity(object)] = stored{object, created}
		}
		if index := slices.IndexFunc(warnings, isAboutASlowCluster); index >= 0 {
			return errors.Join(errors.New(warnings[index]), s.remove(ctx, identity(object)))
		}
		return nil
	})
	if unanswered != nil {
		return nil, nil, unanswered
	}
	return created, warnings, err
}

func isAboutASlowCluster(warning string) bool {
	return strings.Contains(warning, "the cluster did not answer")
}

func (s *site) remove(ctx context.Context, id string) error {
	held, isHeld := s.held[id]
	if !isHeld {
		return nil
	}
	delete(s.held, id)
	objects, name := s.collection(held.written), held.created.GetName()
	if len(held.created.GetFinalizers()) > 0 {
		patch := []byte(`{"metadata":{"finalizers":null}}`)
		if _, err := objects.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	return objects.Delete(ctx, name, metav1.DeleteOptions{})
}
