package differential

import (
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// written is the whole object that a write has made or would make, or nil if the client cannot see it.
func written(r *observation, k *kind) any {
	if textAt(r.body, "kind") == k.Kind {
		return r.body
	}
	if len(r.events) == 1 && textAt(r.events[0], "type") != "DELETED" {
		return at(r.events[0], "object")
	}
	return nil
}

// refusedOnlyByUs covers a 422 from a check that no CRD has. Wherever kube-apiserver
// shows the object, our causes must name exactly the fields that faults finds in it.
func (e *exchange) refusedOnlyByUs(kind string, says *regexp.Regexp, faults func(written any) []string) bool {
	if e.ourSide.kind.Kind != kind || e.ours.code != http.StatusUnprocessableEntity || !says.MatchString(e.ours.message) {
		return false
	}
	if theirs := written(e.theirs, e.theirSide.kind); theirs != nil {
		var named []string
		for _, cause := range listAt(e.ours.body, "details", "causes") {
			named = append(named, textAt(cause, "field"))
		}
		slices.Sort(named)
		return e.excuse(slices.Equal(named, faults(theirs)))
	}
	// Storage finds these two mistakes, after validation.
	failsLater := e.sent.method == http.MethodPost &&
		(textAt(e.theirs.body, "reason") == "AlreadyExists" || strings.Contains(e.theirs.message, "resourceVersion should not be set"))
	return e.excuse(e.theirs.code < 300 || failsLater)
}

// dropCauses tells whether a refusal had any such cause.
func dropCauses(r *observation, isDropped func(cause any) bool) bool {
	causes := listAt(r.body, "details", "causes")
	kept := slices.DeleteFunc(slices.Clone(causes), isDropped)
	if len(kept) < len(causes) {
		r.body = merged(r.body, object{"details": object{"causes": kept}})
	}
	return len(kept) < len(causes)
}

// changedFields lists the fields in which two specs differ, in order.
func changedFields(left, right any) (paths []string) {
	both := object{}
	for _, spec := range []any{left, right} {
		fields, _ := spec.(object)
		maps.Copy(both, fields)
	}
	for _, name := range sortedKeys(both) {
		if !reflect.DeepEqual(at(left, name), at(right, name)) {
			paths = append(paths, "spec."+name)
		}
	}
	return paths
}

var archivePattern = regexp.MustCompile(`no archive with this digest|differs from what the archive holds|must be "` + packageName + `-`)

func packageMatchesArchive(e *exchange) bool {
	return e.refusedOnlyByUs(packageKind, archivePattern, func(written any) (paths []string) {
		for name, each := range e.ourSide.kind.archives {
			if each.spec["digest"] != textAt(written, "spec", "digest") {
				continue
			}
			if name != textAt(written, "metadata", "name") {
				paths = append(paths, "metadata.name")
			}
			return append(paths, changedFields(each.spec, at(written, "spec"))...)
		}
		return []string{"spec.digest"}
	})
}

var neverChangesPattern = regexp.MustCompile(`a published version never changes`)

// packageNeverChanges also covers a write that both sides refuse, since we list the changes beside its other faults.
func packageNeverChanges(e *exchange) bool {
	if e.theirs.code == http.StatusUnprocessableEntity && neverChangesPattern.MatchString(e.ours.message) {
		return dropCauses(e.ours, func(cause any) bool {
			return textAt(cause, "reason") == "FieldValueForbidden" && strings.HasPrefix(textAt(cause, "field"), "spec.")
		})
	}
	return e.refusedOnlyByUs(packageKind, neverChangesPattern, func(written any) []string {
		return changedFields(at(e.before, "spec"), at(written, "spec"))
	})
}

var misfitPattern = regexp.MustCompile(`spec\.package: .*(is published|cannot be changed)|spec\.version: .*has no version|spec\.values\.size: must be at least`)

func instanceFitsPackage(e *exchange) bool {
	return e.refusedOnlyByUs(instanceKind, misfitPattern, func(written any) []string {
		switch {
		case textAt(written, "spec", "package") != packageName:
			return []string{"spec.package"}
		case textAt(written, "spec", "version") != packageVersion:
			return []string{"spec.version"}
		case encode(at(written, "spec", "values", "size")) == "0":
			return []string{"spec.values.size"}
		}
		return nil
	})
}

// Of the values that are generated, the chart lacks only this one.
var unknownValuePattern = regexp.MustCompile(`^299 - "spec\.values\.colour: unknown field `)

func unknownValues(e *exchange) bool {
	return e.ourSide.kind.Kind == instanceKind && e.dropOurWarnings(unknownValuePattern)
}

// emptiedValues covers an apply that leaves null in place of the values. Its other faults must still be the same.
func emptiedValues(e *exchange) bool {
	if e.ourSide.kind.Kind != instanceKind || e.sent.contentType != applyPatch ||
		!strings.Contains(e.theirs.message, `spec.values: Invalid value: "null"`) {
		return false
	}
	isOfValues := func(cause any) bool { return textAt(cause, "field") == "spec.values" }
	if len(listAt(e.theirs.body, "details", "causes")) > 1 {
		return dropCauses(e.theirs, isOfValues)
	}
	ours := written(e.ours, e.ourSide.kind)
	isEmptied := e.ours.code < 300 && (ours == nil || encode(at(ours, "spec", "values")) == "{}")
	e.statesDiverge = e.statesDiverge || isEmptied && len(e.ours.events) > 0
	return e.excuse(isEmptied || misfitPattern.MatchString(e.ours.message))
}

var outlivesPattern = regexp.MustCompile(`^299 - "(the .* will be kept, with the label |its cluster-scoped objects stay )`)

func whatOutlivesAnInstance(e *exchange) bool {
	return e.ourSide.kind.Kind == instanceKind && e.sent.method == http.MethodDelete && e.dropOurWarnings(outlivesPattern)
}
