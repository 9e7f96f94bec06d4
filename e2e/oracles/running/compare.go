package running

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// incidental matches the paths of what differs between any two runs: other hashes than the revision's, times, UIDs, addresses, and the record of
// the last apply and of the KubeVela release that made it.
var incidental = regexp.MustCompile(`^\.status\b|^\.metadata\.(uid|resourceVersion|generation|creationTimestamp)$|` +
	`\.(app\.oam\.dev/(revision|last-applied-\w+)|oam\.dev/(render-hash|kubevela-version)|(batch\.kubernetes\.io/)?controller-uid)$|` +
	`^\.spec\.(clusterIPs?\b|volumeName$|ports\[\d+\]\.nodePort$)`)

// Built-in steps name their Jobs and Pods after the step's ID, which KubeVela draws at random.
var stepID = regexp.MustCompile(`^(?:Job|Pod) .*-([a-z0-9]{10})(?:-kaniko)?$`)

// Compare describes how our outcome departs from KubeVela's in its phase, its steps' phases, its components' health or its objects.
func Compare(theirs, ours *Outcome) (differences []string) {
	note := func(what, their, our string) {
		if their != our {
			differences = append(differences, fmt.Sprintf("%s: KubeVela has %.400q, and we have %.400q", what, their, our))
		}
	}
	if theirs.Phase != ours.Phase {
		note("the phase", theirs.String(), ours.String())
	}
	note("the steps", theirs.stepPhases(), ours.stepPhases())
	note("the components", theirs.health(), ours.health())
	theirObjects, ourObjects := theirs.comparableObjects(), ours.comparableObjects()
	for _, name := range keysOfBoth(theirObjects, ourObjects) {
		their, our := theirObjects[name], ourObjects[name]
		if len(their) == 0 || len(our) == 0 {
			note("the "+name, their[".kind"], our[".kind"])
			continue
		}
		for _, path := range keysOfBoth(their, our) {
			note("the "+name+" "+path, their[path], our[path])
		}
	}
	return differences
}

func (o *Outcome) comparableObjects() map[string]map[string]string {
	all := map[string]map[string]string{}
	for name, whole := range o.Objects {
		fields := leaves(whole)
		// Where nothing names a cluster, KubeVela writes this label without a value, and we leave it out.
		if label := ".metadata.labels.app.oam.dev/cluster"; fields[label] == `""` {
			delete(fields, label)
		}
		if match := stepID.FindStringSubmatch(name); match != nil {
			name = strings.ReplaceAll(name, match[1], "ID")
			for path, value := range fields {
				fields[path] = strings.ReplaceAll(value, match[1], "ID")
			}
		}
		all[name] = fields
	}
	return all
}

func (o *Outcome) health() string {
	var all []string
	for _, each := range o.Services {
		all = append(all, fmt.Sprintf("%s/%s healthy=%t %s", each.Namespace, each.Name, each.Healthy, each.Message))
	}
	slices.Sort(all)
	return strings.Join(all, "; ")
}

func keysOfBoth[T any](one, other map[string]T) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(one)), maps.Keys(other))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// leaves returns the JSON of each scalar and each empty collection in an object, by its path.
func leaves(whole map[string]any) map[string]string {
	found := map[string]string{}
	var visit func(path string, value any)
	visit = func(path string, value any) {
		if incidental.MatchString(path) {
			return
		}
		fields, _ := value.(map[string]any)
		for name, field := range fields {
			visit(path+"."+name, field)
		}
		items, _ := value.([]any)
		for index, item := range items {
			visit(fmt.Sprintf("%s[%d]", path, index), item)
		}
		if len(fields)+len(items) == 0 && path != "" {
			found[path] = jsonOf(value)
		}
	}
	visit("", whole)
	return found
}
