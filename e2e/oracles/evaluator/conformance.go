package evaluator

import (
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

// fileMarker starts a file in a txtar archive.
var fileMarker = regexp.MustCompile(`(?m)^-- (.+) --\n`)

// ConformanceCases returns CUE's own tests under a folder of its Go module, as far as they have one source file. The
// first result has those that export a value other than the empty struct, and the second has the others.
func ConformanceCases(folder string) (concrete, others []Case, err error) {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "cuelang.org/go").Output()
	if err != nil {
		return nil, nil, err
	}
	module := os.DirFS(strings.TrimSpace(string(root)))
	err = fs.WalkDir(module, folder, func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".txtar") {
			return err
		}
		archive, err := fs.ReadFile(module, name)
		sources := sourcesIn(string(archive))
		if err != nil || len(sources) != 1 {
			return err
		}
		each := Case{Name: name, Source: sources[0]}
		if whole := exportWithCUE(each)[0]; whole.Failure == "" && string(whole.Value) != "{}" {
			concrete = append(concrete, each)
		} else {
			others = append(others, each)
		}
		return nil
	})
	return concrete, others, err
}

func sourcesIn(archive string) (sources []string) {
	contents := fileMarker.Split(archive, -1)[1:]
	for i, marker := range fileMarker.FindAllStringSubmatch(archive, -1) {
		if name := marker[1]; strings.HasSuffix(name, ".cue") && !strings.HasPrefix(name, "out/") {
			sources = append(sources, contents[i])
		}
	}
	return sources
}
