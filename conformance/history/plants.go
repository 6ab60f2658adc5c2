package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
)

// A planted bug strikes at one in so many chances.
const rarity = 7

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// planted makes sound servers look like ones with the named bug, to show that the check would find it.
func planted(bug string, sound http.RoundTripper) (http.RoundTripper, error) {
	var chances atomic.Int64
	strikes := func() bool { return chances.Add(1)%rarity == 0 }
	switch bug {
	case "stale-read":
		return staleReads(sound, strikes), nil
	case "ignored-precondition":
		return ignoredPreconditions(sound), nil
	case "false-refusal":
		return falseRefusals(sound, strikes), nil
	case "dropped-event":
		return copiedEvents(sound, strikes, 0), nil
	case "repeated-event":
		return copiedEvents(sound, strikes, 2), nil
	}
	return nil, fmt.Errorf("-plant: there is no bug called %q", bug)
}

func answer(code int, body []byte) *http.Response {
	return &http.Response{StatusCode: code, Body: io.NopCloser(bytes.NewReader(body))}
}

// staleReads answers a GET as it did the last one.
func staleReads(sound http.RoundTripper, strikes func() bool) transportFunc {
	var last sync.Map
	return func(request *http.Request) (*http.Response, error) {
		if request.Method != http.MethodGet || strings.HasSuffix(request.URL.Path, "/configmaps") {
			return sound.RoundTrip(request)
		}
		if body, cached := last.Load(request.URL.Path); cached && strikes() {
			return answer(http.StatusOK, body.([]byte)), nil
		}
		response, err := sound.RoundTrip(request)
		if err != nil || response.StatusCode != http.StatusOK {
			return response, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil {
			return nil, err
		}
		last.Store(request.URL.Path, body)
		return answer(http.StatusOK, body), nil
	}
}

// ignoredPreconditions makes every PUT unconditional.
func ignoredPreconditions(sound http.RoundTripper) transportFunc {
	precondition := regexp.MustCompile(`,"resourceVersion":"\d+"`)
	return func(request *http.Request) (*http.Response, error) {
		if request.Method == http.MethodPut {
			body, err := io.ReadAll(request.Body)
			if err != nil {
				return nil, err
			}
			body, request = precondition.ReplaceAll(body, nil), request.Clone(request.Context())
			request.Body, request.GetBody, request.ContentLength = io.NopCloser(bytes.NewReader(body)), nil, int64(len(body))
		}
		return sound.RoundTrip(request)
	}
}

// falseRefusals says that a patch was not stored, when it was.
func falseRefusals(sound http.RoundTripper, strikes func() bool) transportFunc {
	return func(request *http.Request) (*http.Response, error) {
		response, err := sound.RoundTrip(request)
		if err != nil || request.Method != http.MethodPatch || !strikes() {
			return response, err
		}
		return answer(http.StatusServiceUnavailable, []byte("{}")), response.Body.Close()
	}
}

// copiedEvents delivers a modification that many times.
func copiedEvents(sound http.RoundTripper, strikes func() bool, copies int) transportFunc {
	return func(request *http.Request) (*http.Response, error) {
		response, err := sound.RoundTrip(request)
		if err != nil || !request.URL.Query().Has("watch") {
			return response, err
		}
		source := response.Body
		reader, writer := io.Pipe()
		response.Body = reader
		go func() {
			defer source.Close()
			defer writer.Close()
			for lines := bufio.NewScanner(source); lines.Scan(); {
				line := lines.Text() + "\n"
				if strings.Contains(line, `"MODIFIED"`) && strikes() {
					line = strings.Repeat(line, copies)
				}
				if _, err := io.WriteString(writer, line); err != nil {
					return
				}
			}
		}()
		return response, nil
	}
}
