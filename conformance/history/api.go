package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"syscall"
	"time"
)

// A request to a paused server is given up after this long.
const requestTime = 3 * time.Second

// In place of a status code.
const (
	neverSent = -1
	noAnswer  = 0
)

type api struct {
	servers    []string
	collection string
	token      string
	http       *http.Client
}

// An object is a ConfigMap, a list of them or a Status.
type object struct {
	Metadata struct {
		Name            string `json:"name,omitempty"`
		ResourceVersion string `json:"resourceVersion,omitempty"`
	} `json:"metadata"`
	Data  map[string]string `json:"data,omitempty"`
	Items []object          `json:"items,omitempty"`
	Code  int               `json:"code,omitempty"`
}

func (o object) version() int64 {
	version, _ := strconv.ParseInt(o.Metadata.ResourceVersion, 10, 64)
	return version
}

func (o object) state() state { return state{o.Data["value"], o.version()} }

func connect(servers []string, authority, token, namespace string) (*api, error) {
	pem, err := os.ReadFile(authority)
	if err != nil {
		return nil, fmt.Errorf("-ca-file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no certificate", authority)
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
	return &api{servers, "/api/v1/namespaces/" + namespace + "/configmaps", token, &http.Client{Transport: transport}}, nil
}

func (a *api) open(ctx context.Context, method, server, suffix string, body any) (*http.Response, error) {
	var content io.Reader
	if body != nil {
		encoded, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		content = bytes.NewReader(encoded)
	}
	request, err := http.NewRequestWithContext(ctx, method, server+a.collection+suffix, content)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+a.token)
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	return a.http.Do(request)
}

func (a *api) call(method, server, suffix string, body any) (code int, answer object) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTime)
	defer cancel()
	response, err := a.open(ctx, method, server, suffix, body)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return neverSent, answer
	} else if err != nil {
		return noAnswer, answer
	}
	defer response.Body.Close()
	if json.NewDecoder(response.Body).Decode(&answer) != nil {
		return noAnswer, answer
	}
	return response.StatusCode, answer
}

func (a *api) list(server string) (snapshot, bool) {
	code, answer := a.call(http.MethodGet, server, "", nil)
	found := snapshot{version: answer.version(), states: map[string]state{}}
	for _, item := range answer.Items {
		found.states[item.Metadata.Name] = item.state()
	}
	return found, code == http.StatusOK
}
