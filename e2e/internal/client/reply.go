package client

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// Reply is a server's whole answer to one request.
type Reply struct {
	Code   int
	Header http.Header
	Body   []byte
	// Warnings holds the text of each Warning header.
	Warnings []string
	// Message and Causes come from the Status of a refusal. If the body is not JSON, Message is the whole body.
	Message string
	Causes  []metav1.StatusCause
}

// Read reads a response to its end and closes it. A malformed Warning header is an error.
func Read(response *http.Response) (Reply, error) {
	defer response.Body.Close()
	reply := Reply{Code: response.StatusCode, Header: response.Header}
	var err error
	if reply.Body, err = io.ReadAll(response.Body); err != nil {
		return reply, err
	}
	warnings, malformed := utilnet.ParseWarningHeaders(response.Header.Values("Warning"))
	if len(malformed) > 0 {
		return reply, malformed[0]
	}
	for _, warning := range warnings {
		reply.Warnings = append(reply.Warnings, warning.Text)
	}
	if reply.Succeeded() {
		return reply, nil
	}
	var status metav1.Status
	if json.Unmarshal(reply.Body, &status) != nil {
		status.Message = string(reply.Body)
	}
	reply.Message = status.Message
	if status.Details != nil {
		reply.Causes = status.Details.Causes
	}
	return reply, nil
}

// Succeeded says whether the code is 2xx.
func (r Reply) Succeeded() bool {
	return r.Code/100 == 2
}

// Clean returns an error unless the request succeeded without a warning.
func (r Reply) Clean() error {
	if !r.Succeeded() || len(r.Warnings) > 0 {
		return fmt.Errorf("want success without warnings, got %s", r)
	}
	return nil
}

func (r Reply) String() string {
	return strings.Join(append([]string{fmt.Sprintf("%d %s", r.Code, r.Message)}, r.Warnings...), "\nWarning: ")
}
