package conversion

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"oam-apiserver/e2e/internal/controlplane"
)

var crds = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

func (j Judge) client() (dynamic.Interface, error) {
	config := rest.CopyConfig(j.Cluster.Admin)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	return dynamic.NewForConfig(config)
}

// InstallCRDs applies the package's CRDs. One of the same name from an earlier package is replaced.
func (j Judge) InstallCRDs(ctx context.Context, converted *Package) error {
	client, err := j.client()
	if err != nil {
		return err
	}
	files, err := fs.Glob(converted.Files, "manifests/*_crd.yaml")
	if err != nil {
		return err
	}
	for _, file := range files {
		var crd unstructured.Unstructured
		if err := converted.decode(file, &crd); err != nil {
			return err
		}
		if _, err := client.Resource(crds).Apply(ctx, crd.GetName(), &crd, metav1.ApplyOptions{FieldManager: "conversion", Force: true}); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		// No operator runs here to convert between versions.
		if strategy, _, _ := unstructured.NestedString(crd.Object, "spec", "conversion", "strategy"); strategy == "Webhook" {
			patch := []byte(`{"spec": {"conversion": null}}`)
			if _, err := client.Resource(crds).Patch(ctx, crd.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
				return err
			}
		}
	}
	return nil
}

// CheckSamples sends each sample of an installed bundle to the cluster as a dry run. It returns how many there are,
// and the refusals. It fails if a sample was lost, or unless `package validate` warned of exactly the refused ones.
func (j Judge) CheckSamples(ctx context.Context, bundle *Package) (count int, refusals []string, failures error) {
	files, err := fs.Glob(bundle.Files, "manifests/*_csd.yaml")
	if err != nil {
		return 0, nil, err
	}
	for _, file := range files {
		var csd struct {
			Spec struct {
				DefaultConfiguration string
				Samples              []string
			}
		}
		var crd unstructured.Unstructured
		if err := errors.Join(bundle.decode(file, &csd), bundle.decode(strings.TrimSuffix(file, "csd.yaml")+"crd.yaml", &crd)); err != nil {
			return 0, nil, err
		}
		for i, sample := range append([]string{csd.Spec.DefaultConfiguration}, csd.Spec.Samples...) {
			if sample == "" {
				continue
			}
			count++
			field := "spec.defaultConfiguration"
			if i > 0 {
				field = fmt.Sprintf("spec.samples[%d]", i-1)
			}
			refusal, err := j.dryRun(ctx, &crd, sample)
			isWarned := regexp.MustCompile(regexp.QuoteMeta(file) + `:\d+:\d+: warning: ` + regexp.QuoteMeta(field)).MatchString(bundle.Report)
			if err == nil && isWarned != (refusal != "") {
				err = fmt.Errorf("the cluster's refusal is %q, and `package validate` says:\n%s", refusal, bundle.Report)
			}
			if err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %s: %s: %w", bundle.Name(), file, field, err))
			} else if refusal != "" {
				refusals = append(refusals, "a sample: "+refusal)
			}
		}
	}
	return count, refusals, errors.Join(failures, checkNoneLost(bundle, count))
}

func checkNoneLost(bundle *Package, count int) error {
	var csv unstructured.Unstructured
	if err := bundle.decode("manifests/vendor/olm/clusterserviceversion.yaml", &csv); err != nil {
		return err
	}
	var samples []any
	if err := json.Unmarshal([]byte(csv.GetAnnotations()["alm-examples"]), &samples); err == nil && len(samples) != count {
		return fmt.Errorf("%s has %d samples, and its package %d", bundle.Name(), len(samples), count)
	}
	return nil
}

// dryRun returns why the cluster refuses a sample, or nothing if it accepts it.
func (j Judge) dryRun(ctx context.Context, crd *unstructured.Unstructured, text string) (refusal string, err error) {
	client, err := j.client()
	if err != nil {
		return "", err
	}
	var sample unstructured.Unstructured
	if err := sample.UnmarshalJSON([]byte(text)); err != nil {
		return "", err
	}
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	if !slices.ContainsFunc(versions, func(entry any) bool {
		version, _ := entry.(map[string]any)
		return version["name"] == sample.GroupVersionKind().Version && version["served"] == true
	}) {
		return sample.GetAPIVersion() + " is not served", nil
	}
	// An instance takes neither its metadata nor its status from a sample. The name stays, since a CRD may insist on it.
	sample.Object["metadata"] = map[string]any{"name": cmp.Or(sample.GetName(), "sample")}
	delete(sample.Object, "status")
	plural, _, _ := strings.Cut(crd.GetName(), ".")
	namespace := metav1.NamespaceDefault
	if scope, _, _ := unstructured.NestedString(crd.Object, "spec", "scope"); scope == "Cluster" {
		namespace = metav1.NamespaceNone
	}
	resource := client.Resource(sample.GroupVersionKind().GroupVersion().WithResource(plural)).Namespace(namespace)
	err = controlplane.WaitFor(ctx, "the CRD to be served", func(ctx context.Context) error {
		_, err := resource.Create(ctx, &sample, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict})
		if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
			refusal, err = err.Error(), nil
		}
		return err
	})
	return refusal, err
}
