package corpus

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"oam-apiserver/e2e/internal/controlplane"
)

// An Application is one of KubeVela's, as a folder has it.
type Application struct {
	File   string
	Object *unstructured.Unstructured
	// Beside is the rest of its file, and what its project defines, in the order of installation. Nothing in it is shipped.
	Beside []*unstructured.Unstructured
}

// Applications returns the v1beta1 Applications under dir, and the objects that the layout calls shipped.
func Applications(dir string, layout Layout) (applications []Application, shipped []*unstructured.Unstructured, err error) {
	files, err := readFolder(dir, oamDomain)
	if err != nil {
		return nil, nil, err
	}
	for _, file := range files {
		if layout.Shipped != "" && strings.HasSuffix(file.path, layout.Shipped) {
			shipped = append(shipped, file.objects...)
		}
	}
	for index, file := range files {
		if !slices.ContainsFunc(file.objects, isApplication) {
			continue
		}
		beside := slices.DeleteFunc(slices.Concat(layout.surroundings(files, index), file.objects), func(other *manifest) bool {
			return isApplication(other) || slices.Contains(shipped, other)
		})
		for _, object := range file.objects {
			if isApplication(object) {
				applications = append(applications, Application{file.path, object, inInstallOrder(beside)})
			}
		}
	}
	return applications, shipped, nil
}

func isApplication(object *manifest) bool {
	return object.GetAPIVersion() == controlplane.Group+"/v1beta1" && object.GetKind() == "Application"
}
