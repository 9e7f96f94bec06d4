package mutation

import "fmt"

// order has instances wait for earlier ones, so that an edge the other way closes a cycle.
func (d draft) order(instances []instance) {
	type edge struct {
		from, to int
		field    string
	}
	var edges []edge
	// onCycle lists the fields that can be a part of a cycle between two instances.
	onCycle := func(first, last int, closing string) []string {
		fields := []string{closing}
		for _, e := range edges {
			if first <= e.to && e.from <= last {
				fields = append(fields, e.field)
			}
		}
		return fields
	}
	output := func(index int) string { return fmt.Sprintf("address-%d", index) }
	input := func(index int) object {
		return object{"valueFrom": object{"dataOutputName": output(index)}, "toFieldPaths": []any{"metadata.annotations.peer"}}
	}
	dependencies, inputs := make([]int, len(instances)), make([]int, len(instances))

	for from, i := range instances {
		if i.embeds {
			d.set(i.path+".dataOutputs[0]", object{"name": output(from), "fieldPath": "status.address"})
		}
		if from == 0 {
			continue
		}
		if to := d.IntN(from); d.extended() && !d.oneIn(3) {
			field := i.path + ".dependencies[0]"
			d.set(field, instances[to].instanceName)
			edges, dependencies[from] = append(edges, edge{from, to, field}), 1
			d.offerValue(unknownDependency, field, d.typo(instances[to].instanceName))
			closing := fmt.Sprintf("%s.dependencies[%d]", instances[to].path, dependencies[to])
			d.offer(dependencyCycle, onCycle(to, from, closing), edit{closing, i.instanceName})
		}
		if to := d.IntN(from); i.embeds && instances[to].embeds && !d.oneIn(3) {
			const name = ".valueFrom.dataOutputName"
			entry := i.path + ".dataInputs[0]"
			d.set(entry, input(to))
			edges, inputs[from] = append(edges, edge{from, to, entry + name}), 1
			d.offerValue(unknownDataOutput, entry+name, d.typo(output(to)))
			closing := fmt.Sprintf("%s.dataInputs[%d]", instances[to].path, inputs[to])
			d.offer(dataCycle, onCycle(to, from, closing+name), edit{closing, input(from)})
		}
	}
}
