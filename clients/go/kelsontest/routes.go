package kelsontest

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"k8s.io/client-go/rest"
)

// described is how to reach a cluster, as `kelson hold` and the route for forks tell it.
type described struct {
	Name, Server, Kubeconfig                           string
	CertificateAuthority, ClientCertificate, ClientKey string
}

func (d described) config() *rest.Config {
	credentials := rest.TLSClientConfig{
		CAData:   []byte(d.CertificateAuthority),
		CertData: []byte(d.ClientCertificate),
		KeyData:  []byte(d.ClientKey),
	}
	// By default a client would send only five requests a second.
	return &rest.Config{Host: d.Server, TLSClientConfig: credentials, QPS: -1}
}

// call does not use client-go, which would keep a transport for each fork until the process ends.
func (d described) call(method, route string, body, answer any) error {
	identity, err := tls.X509KeyPair([]byte(d.ClientCertificate), []byte(d.ClientKey))
	if err != nil {
		return err
	}
	settings := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{identity}}
	settings.RootCAs.AppendCertsFromPEM([]byte(d.CertificateAuthority))
	var sent []byte
	if body != nil {
		if sent, err = json.Marshal(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequest(method, d.Server+"/kelson/"+route, bytes.NewReader(sent))
	if err != nil {
		return err
	}
	response, err := (&http.Transport{TLSClientConfig: settings, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode >= 300:
		refusal := struct{ Message string }{response.Status}
		_ = json.Unmarshal(text, &refusal)
		return errors.New(refusal.Message)
	case answer == nil:
		return nil
	}
	return json.Unmarshal(text, answer)
}
