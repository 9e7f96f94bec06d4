// Package corpus sends a folder of OAM manifests to a server and reports what
// became of each.
package corpus

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

const oamDomain = "oam.dev"

type manifest = unstructured.Unstructured

// manifestFile is the objects of one file, up to the first that does not parse.
type manifestFile struct {
	// path is relative to the folder, with forward slashes.
	path       string
	objects    []*manifest
	parseError error
}

// readFolder parses every file under dir whose text contains mention, in path order.
func readFolder(dir, mention string) ([]manifestFile, error) {
	if _, err := os.ReadDir(dir); err != nil {
		return nil, err
	}
	var files []manifestFile
	folder := os.DirFS(dir)
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name)) {
			return err
		}
		content, err := fs.ReadFile(folder, name)
		if bytes.Contains(content, []byte(mention)) {
			objects, parseError := parse(content)
			files = append(files, manifestFile{path: name, objects: objects, parseError: parseError})
		}
		return err
	})
	return files, err
}

// parse uses kubectl's decoder, for which a bare Y is a boolean.
func parse(content []byte) ([]*manifest, error) {
	var objects []*manifest
	decoder := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(content), 4096)
	for {
		var raw runtime.RawExtension
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return objects, err
		}
		if len(raw.Raw) == 0 {
			continue
		}
		var document any
		if err := utiljson.Unmarshal(raw.Raw, &document); err != nil {
			return objects, err
		}
		objects = append(objects, flatten(document)...)
	}
}

// flatten unwraps lists, such as those that `kubectl get -o yaml` prints.
func flatten(document any) []*manifest {
	fields, isObject := document.(map[string]any)
	if !isObject {
		return nil
	}
	items, isList := fields["items"].([]any)
	if !isList {
		return []*manifest{{Object: fields}}
	}
	var objects []*manifest
	for _, item := range items {
		objects = append(objects, flatten(item)...)
	}
	return objects
}

func identity(object *manifest) string {
	return object.GetKind() + "/" + object.GetName()
}

func isOAM(object *manifest) bool {
	group := object.GroupVersionKind().Group
	return group == oamDomain || strings.HasSuffix(group, "."+oamDomain)
}
