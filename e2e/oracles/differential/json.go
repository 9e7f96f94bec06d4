package differential

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

type object = map[string]any

// decode keeps numbers as they were spelt, so that 1 differs from 1.0.
func decode(text []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err = decoder.Decode(&value); err == nil && decoder.More() {
		err = fmt.Errorf("text follows the JSON in %.80q", text)
	}
	return value, err
}

// encode is for values that came from JSON or from literals, which cannot fail.
func encode(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func statusAsJSON(protobuf []byte) ([]byte, error) {
	var envelope runtime.Unknown
	if err := envelope.Unmarshal(bytes.TrimPrefix(protobuf, []byte("k8s\x00"))); err != nil {
		return nil, err
	}
	status := metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: envelope.APIVersion, Kind: envelope.Kind}}
	if err := status.Unmarshal(envelope.Raw); err != nil {
		return nil, err
	}
	return json.Marshal(status)
}

// at is nil where the path leads nowhere.
func at(value any, path ...string) any {
	for _, name := range path {
		fields, _ := value.(object)
		value = fields[name]
	}
	return value
}

func textAt(value any, path ...string) string {
	text, _ := at(value, path...).(string)
	return text
}

func listAt(value any, path ...string) []any {
	items, _ := at(value, path...).([]any)
	return items
}

// merged applies a merge patch, and changes neither argument.
func merged(base, patch any) any {
	changes, isObject := patch.(object)
	if !isObject {
		return patch
	}
	fields, _ := base.(object)
	result := object{}
	maps.Copy(result, fields)
	for name, change := range changes {
		if change == nil {
			delete(result, name)
		} else {
			result[name] = merged(result[name], change)
		}
	}
	return result
}

func sortedKeys[V any](fields map[string]V) []string {
	return slices.Sorted(maps.Keys(fields))
}

type absent struct{}

// differences lists the deepest paths at which two values differ.
func differences(path string, theirs, ours any) (found []string) {
	if reflect.DeepEqual(theirs, ours) {
		return nil
	}
	theirFields, theirsIsObject := theirs.(object)
	ourFields, oursIsObject := ours.(object)
	if theirsIsObject && oursIsObject {
		both := maps.Clone(theirFields)
		maps.Copy(both, ourFields)
		for _, name := range sortedKeys(both) {
			found = append(found, differences(path+"."+name, fieldOf(theirFields, name), fieldOf(ourFields, name))...)
		}
		return found
	}
	if theirItems, ourItems := listAt(theirs), listAt(ours); len(theirItems) == len(ourItems) && len(ourItems) > 0 {
		for index := range ourItems {
			found = append(found, differences(fmt.Sprintf("%s[%d]", path, index), theirItems[index], ourItems[index])...)
		}
		return found
	}
	return []string{fmt.Sprintf("%s\n  kube-apiserver: %s\n  oam-apiserver:  %s", path, show(theirs), show(ours))}
}

func fieldOf(fields object, name string) any {
	if value, found := fields[name]; found {
		return value
	}
	return absent{}
}

func show(value any) string {
	if value == (absent{}) {
		return "absent"
	}
	return fmt.Sprintf("%.1500s", encode(value))
}
