package corpus

import (
	"cmp"
	"slices"
	"strings"
)

// Layout says which files of a folder belong together. In the zero value, all do.
type Layout struct {
	// ProjectDepth is how many leading folders the files of one project share.
	ProjectDepth int `json:"projectDepth"`
	// NotInstalled lists files that are judged, but that no other file can refer to.
	NotInstalled []string `json:"notInstalled"`
	// Shipped ends the names of the files that every project in their top folder has installed.
	Shipped string `json:"shipped"`
}

// surroundings returns what someone who applies files[index] would have installed:
// of each name in its project, the object from the nearest folder. Within a folder the
// last earlier file wins, and then the first later one. Only its own folder comes before
// what is shipped. The file's own names are left out.
func (l Layout) surroundings(files []manifestFile, index int) []*manifest {
	earlier := slices.Clone(files[:index])
	slices.Reverse(earlier)
	others := slices.Concat(earlier, files[index+1:])
	own := files[index].path
	nearness := func(other manifestFile) int {
		shared := sharedFolders(own, other.path)
		// Another example's variant of a shipped object is not meant for this one.
		if shared > 0 && l.Shipped != "" && strings.HasSuffix(other.path, l.Shipped) {
			return 2*max(sharedFolders(own, own), l.ProjectDepth) - 1
		}
		if shared < l.ProjectDepth {
			return -1
		}
		return 2 * shared
	}
	others = slices.DeleteFunc(others, func(other manifestFile) bool {
		return nearness(other) < 0 || slices.Contains(l.NotInstalled, other.path)
	})
	slices.SortStableFunc(others, func(a, b manifestFile) int { return cmp.Compare(nearness(b), nearness(a)) })

	taken := map[string]bool{}
	for _, object := range files[index].objects {
		taken[identity(object)] = true
	}
	var found []*manifest
	for _, other := range others {
		for _, object := range other.objects {
			if isReferredTo(object) && !taken[identity(object)] {
				taken[identity(object)] = true
				found = append(found, object)
			}
		}
	}
	return inInstallOrder(found)
}

// sharedFolders counts the leading folders that two paths have in common.
// A flattened tree has __ in its file names where its folders were.
func sharedFolders(a, b string) (count int) {
	split := func(path string) []string { return strings.Split(strings.ReplaceAll(path, "__", "/"), "/") }
	left, right := split(a), split(b)
	for count < min(len(left), len(right))-1 && left[count] == right[count] {
		count++
	}
	return count
}

// A stage refers only to earlier ones.
type stage int

const (
	definitions stage = iota
	componentsAndScopes
	scopeCreators
	unreferenced
)

func stageOf(object *manifest) stage {
	spec, _ := object.Object["spec"].(map[string]any)
	switch kind := object.GetKind(); {
	case !isOAM(object):
		return unreferenced
	case strings.HasSuffix(kind, "Definition"), kind == "WorkloadType", kind == "Trait", kind == "ApplicationScope", kind == "DefinitionRevision":
		return definitions
	case kind == "Component", kind == "ComponentSchematic", kind == "HealthScope", kind == "Policy", kind == "Workflow":
		return componentsAndScopes
	case kind == "ApplicationConfiguration" && spec["scopes"] != nil:
		return scopeCreators
	}
	return unreferenced
}

func isReferredTo(object *manifest) bool {
	return stageOf(object) != unreferenced
}

func inInstallOrder(objects []*manifest) []*manifest {
	return slices.SortedStableFunc(slices.Values(objects), func(a, b *manifest) int { return cmp.Compare(stageOf(a), stageOf(b)) })
}
