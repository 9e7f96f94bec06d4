package cue

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"oam-apiserver/e2e/internal/client"
	"oam-apiserver/e2e/internal/controlplane"
	"oam-apiserver/e2e/internal/manifest"
)

const (
	platform = "vela-system"
	// host is the type of the components that carry the traits.
	host      = "comparison-host"
	batchSize = 25
	// A reply with manyCauses may have been cut short.
	manyCauses = 80
)

var (
	inProperties = regexp.MustCompile(`^spec\.(?:components|policies|workflow\.steps)\[(\d+)\](?:\.traits\[0\])?\.properties($|[.\[])`)
	// beyondCUE are the rules that no template's `parameter` states: whether the template renders, how long suspend may
	// last, and what apply-component, override, replication and ref-objects may name.
	beyondCUE = regexp.MustCompile(`^spec\.(?:` + strings.Join([]string{
		`(?s:.*)\(in the template of "[^"]+"(?: at line \d+, column \d+)?\)$`,
		`.*: the (?:workload|output ".*") has no (?:apiVersion|kind)$`,
		`workflow\.steps\[\d+\]\.properties\.duration: .*must be a duration`,
		`.*\.components\[\d+\]\.name: .* matches no component`,
		`.*\.properties\.selector: must name a component`,
		`workflow\.steps\[\d+\]\.properties\.component: this application has no component`,
		`policies\[\d+\]\.properties\.components\[\d+\](?:\.traits\[\d+\])?\.type: no (?:component type|trait) .* is installed`,
		`components\[\d+\]\.properties\.objects\[\d+\]\.labelSelector: Forbidden: may not be set together`,
	}, "|") + `)`)
)

// Server is a standalone server, which the caller kills.
type Server struct {
	*controlplane.Standalone
	client client.Client
}

// StartServer starts one that keeps its files in dir.
func StartServer(ctx context.Context, dir string) (*Server, error) {
	standalone, err := controlplane.StartStandalone(ctx, dir)
	if err != nil {
		return nil, err
	}
	s := &Server{Standalone: standalone}
	if s.client, err = client.New(s.Admin); err == nil {
		err = s.client.MustCreate(ctx, "", manifest.Namespace(platform, ""))
	}
	if err == nil {
		_, err = s.Install(ctx, newDefinition(component, host, `output: {apiVersion: "apps/v1", kind: "Deployment"}, parameter: {}`))
	}
	if err != nil {
		s.Kill()
		return nil, err
	}
	return s, nil
}

// Install creates a definition under strict validation, and returns the warnings about what was not translated.
func (s *Server) Install(ctx context.Context, definition Definition) ([]string, error) {
	definition.SetNamespace(platform)
	reply, err := s.client.Create(ctx, platform, definition.Object, client.Strict)
	if err == nil && !reply.Succeeded() {
		err = fmt.Errorf("%s does not load: %s", definition, reply)
	}
	return slices.DeleteFunc(reply.Warnings, func(warning string) bool { return !strings.Contains(warning, "is not checked") }), err
}

// Judge tries to create Applications that use the definition with each set of properties.
func (s *Server) Judge(ctx context.Context, definition Definition, properties []json.RawMessage) ([]string, error) {
	return s.inBatches(ctx, definition, properties, batchSize)
}

func (s *Server) inBatches(ctx context.Context, definition Definition, properties []json.RawMessage, size int) (refusals []string, err error) {
	for batch := range slices.Chunk(properties, size) {
		reply, err := s.client.Create(ctx, platform, application(definition, batch), "?dryRun=All&fieldValidation=Ignore")
		if err != nil {
			return nil, err
		}
		var found []string
		if len(reply.Causes) >= manyCauses && size > 1 {
			found, err = s.inBatches(ctx, definition, batch, size/2)
		} else {
			found, err = refusalsIn(reply, len(batch))
		}
		if err != nil {
			return nil, err
		}
		refusals = append(refusals, found...)
	}
	return refusals, nil
}

func refusalsIn(reply client.Reply, uses int) ([]string, error) {
	if !reply.Succeeded() && (reply.Code != http.StatusUnprocessableEntity || len(reply.Causes) == 0) {
		return nil, fmt.Errorf("the server gave no verdict: %s", reply)
	}
	refusals := make([]string, uses)
	for _, cause := range reply.Causes {
		if beyondCUE.MatchString(cause.Field + ": " + cause.Message) {
			continue
		}
		use := uses
		if match := inProperties.FindStringSubmatch(cause.Field); match != nil {
			use, _ = strconv.Atoi(match[1])
		}
		if use >= uses {
			return nil, fmt.Errorf("a refusal is not about properties: %s: %s", cause.Field, cause.Message)
		}
		refusals[use] = cause.Field + ": " + cause.Message
	}
	return refusals, nil
}

func application(definition Definition, properties []json.RawMessage) object {
	var uses []object
	for i, sent := range properties {
		name := fmt.Sprint("use-", i)
		use := object{"name": name, "type": definition.GetName(), "properties": sent}
		if definition.GetKind() == trait {
			delete(use, "name")
			use = object{"name": name, "type": host, "traits": []object{use}}
		}
		uses = append(uses, use)
	}
	obj := manifest.New("core.oam.dev/v1beta1.Application", "comparison", "components: [{name: host, type: %s}]", host)
	switch spec := obj["spec"].(object); definition.GetKind() {
	case policy:
		spec["policies"] = uses
	case step:
		spec["workflow"] = object{"steps": uses}
	default:
		spec["components"] = uses
	}
	return obj
}
