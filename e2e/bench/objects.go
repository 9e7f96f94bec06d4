package bench

import (
	"fmt"
	"strings"
)

const instances = 20

func componentName(index int) string {
	return fmt.Sprintf("component-%05d", index)
}

// component is about 1.6 KB once stored. Its workload is of a built-in capability, so every check runs.
func component(group, name, image string) string {
	var env []string
	for index := range 10 {
		env = append(env, fmt.Sprintf(`{"name":"SETTING_%d","value":"the value of setting %[1]d"}`, index))
	}
	return fmt.Sprintf(`{"apiVersion":"%s/v1alpha2","kind":"Component",
		"metadata":{"name":%q,"labels":{"app":%[2]q,"tier":"web"}},
		"spec":{"parameters":[{"name":"image","fieldPaths":["spec.containers[0].image"]}],
		"workload":{"apiVersion":"core.oam.dev/v1alpha2","kind":"ContainerizedWorkload","spec":{"containers":[{
			"name":"web","image":%q,"ports":[{"name":"http","containerPort":8080}],"env":[%s],
			"resources":{"cpu":{"required":"500m"},"memory":{"required":"256Mi"}},
			"readinessProbe":{"httpGet":{"path":"/ready","port":8080}}}]}}}}`,
		group, name, image, strings.Join(env, ","))
}

// configuration uses the first components, each with a parameter and two traits.
func configuration(group, name string) string {
	var entries []string
	for index := range instances {
		entries = append(entries, fmt.Sprintf(`{"componentName":%q,"instanceName":"%s-%d",
			"parameterValues":[{"name":"image","value":"[fromVariable(image)]"}],
			"traits":[{"trait":{"name":"ingress","properties":{"hostname":"%[1]s.example.com","servicePort":8080}}},
			{"trait":{"apiVersion":"core.oam.dev/v1alpha2","kind":"ManualScalerTrait","spec":{"replicaCount":2}}}]}`,
			componentName(index), name, index))
	}
	return fmt.Sprintf(`{"apiVersion":"%s/v1alpha2","kind":"ApplicationConfiguration","metadata":{"name":%q},
		"spec":{"variables":[{"name":"image","value":"example.com/web:2"}],"components":[%s]}}`,
		group, name, strings.Join(entries, ","))
}
