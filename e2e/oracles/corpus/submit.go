package corpus

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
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
	Fields   []string
	Warnings []string
}

// Submit creates each OAM object under dir with strict field validation, beside what
// its file's user would have installed. The server must be a disposable one.
func Submit(ctx context.Context, config *rest.Config, dir string, layout Layout) ([]Result, error) {
	files, err := readFolder(dir, oamDomain)
	if err != nil {
		return nil, err
	}
	s, err := newSite(config)
	if err != nil {
		return nil, err
	}
	var results []Result
	for index, file := range files {
		objects := inInstallOrder(slices.DeleteFunc(slices.Clone(file.objects), func(o *manifest) bool { return !isOAM(o) }))
		if slices.ContainsFunc(objects, s.serves) {
			if err := s.holdOnly(ctx, layout.surroundings(files, index)); err != nil {
				return nil, fmt.Errorf("preparing for %s: %w", file.path, err)
			}
		}
		for _, object := range objects {
			result, err := s.judge(ctx, object)
			if err != nil {
				return nil, fmt.Errorf("%s: %s: %w", file.path, identity(object), err)
			}
			result.File, result.Object = file.path, identity(object)
			results = append(results, result)
		}
		if file.parseError != nil {
			results = append(results, Result{File: file.path, Outcome: Refused, Detail: file.parseError.Error()})
		}
	}
	return results, nil
}

// judge returns an error only when the server, and not the object, is at fault.
func (s *site) judge(ctx context.Context, object *manifest) (Result, error) {
	if !s.serves(object) {
		return Result{Outcome: Skipped, Detail: "this kind is not served in " + object.GetAPIVersion()}, nil
	}
	if err := s.remove(ctx, identity(object)); err != nil {
		return Result{}, err
	}
	created, warnings, err := s.create(ctx, object, metav1.FieldValidationStrict)
	if err != nil {
		result, err := refusal(err)
		result.Warnings = warnings
		if err == nil && isReferredTo(object) {
			err = s.install(ctx, object)
		}
		return result, err
	}
	if path := firstChange("spec", object.Object["spec"], created.Object["spec"]); path != "" {
		return Result{}, fmt.Errorf("the server accepted it but changed %s", path)
	}
	return Result{Outcome: Accepted, Warnings: warnings}, nil
}

// A strict decoding error has no causes, and names its fields only in its message.
var strictFieldPattern = regexp.MustCompile(`(?:unknown|duplicate) field "([^"]+)"`)

func isRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
}

func refusal(err error) (Result, error) {
	failure, isStatus := errors.AsType[*apierrors.StatusError](err)
	if !isStatus || !isRefusal(err) {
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
