package packaging

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"oam-apiserver/e2e/internal/expect"
)

var helms = []string{"helm3", "helm4"}

// rawFiles returns the names and contents of a converted chart's files, except Chart.yaml, which Helm rewrites.
func (w workspace) rawFiles(source string) map[string]string {
	files := map[string]string{}
	converted := w.convert(source).Files
	expect.NoError(w.t, fs.WalkDir(converted, "raw", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == "Chart.yaml" {
			return err
		}
		content, err := fs.ReadFile(converted, path)
		files[path] = string(content)
		return err
	}))
	return files
}

func TestAFolderGivesTheFilesThatHelmPackages(t *testing.T) {
	w := newWorkspace(t)
	w.write("greeter/.helmignore", "# Not for users\n*.bak\nci/\n/notes.txt\ndocs/[a-c]?.md\n")
	for _, name := range strings.Fields("a.bak files/b.bak ci/a files/ci notes.txt files/notes.txt docs/a1.md docs/d1.md templates/.a.swp") {
		w.write("greeter/"+name, name)
	}
	for _, helm := range helms {
		_, err := w.helm(helm, "package", w.path("greeter"), "--destination", w.dir)
		expect.NoError(t, err)
		expect.Equal(t, "the files, compared with those of "+helm, w.rawFiles("greeter"), w.rawFiles("greeter-1.0.0.tgz"))
	}
	w.want("validate greeter-1.0.0.tgz", 0, "valid: chart greeter 1.0.0, 0 errors, 0 warnings")
}

// The package's defaultConfiguration is merged as a user's values are, so it stands in for them here.
func TestValuesAreMergedAndJudgedAsByHelm(t *testing.T) {
	w := newWorkspace(t)
	w.write("greeter/templates/values.yaml", "values: {{ toJson .Values }}")
	converted := w.convert("greeter")
	schema, err := judge.Schema(t.Context(), converted)
	expect.NoError(t, err)
	expect.NoError(t, judge.InstallCRDs(t.Context(), converted))
	expect.NoError(t, os.CopyFS(w.path("unpacked"), converted.Files))
	const csdFile = "unpacked/manifests/helmrelease_csd.yaml"
	csd := w.read(csdFile)

	for values, isValid := range map[string]bool{
		`{}`: true,
		`{"greeting": 5, "image": {"tag": null}, "more": [1]}`:                true,
		`{"global": {"team": "b", "zone": 1}, "store": {"accessMode": null}}`: true,
		`{"store": {"enabled": false, "size": 1}}`:                            true,
		`{"store": {"size": 1}}`:                                              false,
		`{"store": {"size": null}}`:                                           false,
		`{"replicas": 0}`:                                                     false,
	} {
		w.write(csdFile, strings.Replace(csd, `"spec": {}`, `"spec": `+values, 1))
		w.write("values.json", values)
		var merged any
		expect.NoError(t, json.Unmarshal([]byte(w.want("schema --defaults unpacked", 0, "{")), &merged))
		expect.Equal(t, "whether the schema accepts "+values, schema.Validate(merged) == nil, isValid)
		if isValid {
			w.want("validate unpacked", 0, "0 warnings")
		} else {
			w.want("validate unpacked", 0, "the defaults do not fit", "1 warning")
		}
		for _, helm := range helms {
			what := fmt.Sprintf("%s with %s", helm, values)
			output, err := w.helm(helm, "template", w.path("unpacked/raw"), "--values", w.path("values.json"), "--show-only=templates/values.yaml")
			expect.Equal(t, "the success of "+what, err == nil, isValid)
			if err == nil {
				var rendered struct{ Values any }
				expect.NoError(t, yaml.Unmarshal([]byte(output), &rendered))
				expect.Equal(t, "the values of "+what, merged, rendered.Values)
			}
		}
	}
}
