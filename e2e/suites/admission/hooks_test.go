package admission

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	mutating   = "mutating"
	validating = "validating"
)

type (
	request  = admissionv1.AdmissionRequest
	response = admissionv1.AdmissionResponse
)

// answer is a webhook that fills in a response, which starts out as an allowing one.
func answer(decide func(*request, *response)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		review.Response = &response{UID: review.Request.UID, Allowed: true}
		decide(review.Request, review.Response)
		w.Header().Set("Content-Type", "application/json")
		json.NewEncoder(w).Encode(review)
	}
}

func warn(text string) http.HandlerFunc {
	return answer(func(_ *request, out *response) { out.Warnings = []string{text} })
}

func deny(status *metav1.Status) http.HandlerFunc {
	return answer(func(_ *request, out *response) { out.Allowed, out.Result = false, status })
}

func setPatch(out *response, patch string) {
	out.Patch, out.PatchType = []byte(patch), new(admissionv1.PatchTypeJSONPatch)
}

func patch(patch string) http.HandlerFunc {
	return answer(func(_ *request, out *response) { setPatch(out, patch) })
}

func (s scene) newServer(handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.t.Cleanup(server.Close)
	return server
}

// webhook serves handler on loopback and registers it. The fields, in YAML's flow
// style, override the defaults. Its certificate is self-signed, and marked as a CA.
func (s scene) webhook(phase, fields string, handler http.Handler) string {
	s.t.Helper()
	hook := parse(s.t, "{%s}", fields)
	if handler != nil {
		server := s.newServer(handler)
		server.StartTLS()
		bundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
		setDefault(hook, server.URL, "clientConfig", "url")
		setDefault(hook, base64.StdEncoding.EncodeToString(bundle), "clientConfig", "caBundle")
	}
	setDefault(hook, "hook.e2e.example", "name")
	setDefault(hook, "None", "sideEffects")
	setDefault(hook, int64(30), "timeoutSeconds")
	setDefault(hook, []any{"v1"}, "admissionReviewVersions")
	setDefault(hook, s.bothKinds(), "rules")
	setDefault(hook, s.selector()["matchLabels"], "namespaceSelector", "matchLabels")
	return s.configure(phase+"webhookconfigurations", object{"webhooks": []any{hook}})
}

// policy makes a policy and, unless its fields are empty, a binding.
func (s scene) policy(spec, binding string) string {
	s.t.Helper()
	return s.bind(parse(s.t, "{%s}", spec), binding)
}

func (s scene) bind(spec object, binding string) string {
	s.t.Helper()
	setDefault(spec, s.bothKinds(), "matchConstraints", "resourceRules")
	setDefault(spec, s.selector(), "matchConstraints", "namespaceSelector")
	name := s.configure("validatingadmissionpolicies", object{"spec": spec})
	if binding != "" {
		s.configure("validatingadmissionpolicybindings", parse(s.t, "spec: {policyName: %s, %s}", name, binding))
	}
	return name
}

// only restricts a webhook, or a binding's matchResources, to objects labelled for one case.
func only(name string) string {
	return "objectSelector: {matchLabels: {case: " + name + "}}"
}

func labelled(name string) object {
	return object{"case": name}
}
