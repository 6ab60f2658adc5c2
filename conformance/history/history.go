package main

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// The state of one key. No two writes have the same value, and the zero state means that the key is absent.
type state struct {
	value   string
	version int64
}

type outcome int

const (
	succeeded outcome = iota
	notFound
	conflict
	// The server said that it did nothing, or the request never left.
	refused
	// The request may take effect at any time after it was sent, or never.
	unknown
)

func outcomeOf(code int) outcome {
	switch code {
	case http.StatusOK, http.StatusCreated:
		return succeeded
	case http.StatusNotFound:
		return notFound
	case http.StatusConflict:
		return conflict
	case neverSent, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return refused
	}
	return unknown
}

// An interval is in nanoseconds since the recording began.
type interval struct{ sent, answered int64 }

// An operation is one request about one key. PUT and DELETE are conditional on `expected`; PATCH is not.
type operation struct {
	interval
	method, key, server string
	value               string
	expected            int64
	outcome             outcome
	result              state
}

func (o operation) String() string {
	return fmt.Sprintf("%s %s through %s at %s, answered with %v", o.method, o.key, o.server, time.Duration(o.sent), o.result)
}

type snapshot struct {
	interval
	version int64
	states  map[string]state
}

type event struct {
	kind, key string
	state
}

// A stream is all that a watcher saw from one list until its place expired, over any number of connections.
type stream struct {
	start       snapshot
	events      []event
	resumptions int
}

type history struct {
	began        time.Time
	acknowledged atomic.Int64
	lock         sync.Mutex
	operations   []operation
	lists        []snapshot
	streams      []stream
}

func (h *history) now() int64 { return int64(time.Since(h.began)) }

func add[T any](h *history, to *[]T, item T) {
	h.lock.Lock()
	defer h.lock.Unlock()
	*to = append(*to, item)
}

func (h *history) violations() []string {
	seen := h.sightings()
	found := append(h.checkOrigins(seen), h.checkVersionOrder()...)
	for _, watched := range h.streams {
		found = append(found, watched.check(seen, h.lists)...)
	}
	// Showing that no order exists can take exponential time, so the plainer faults come first.
	if len(found) > 0 {
		return found
	}
	return h.checkLinearizable(seen)
}

func (h *history) figures() string {
	unknowns, events, resumptions := 0, 0, 0
	for _, op := range h.operations {
		if op.outcome == unknown {
			unknowns++
		}
	}
	for _, watched := range h.streams {
		events += len(watched.events)
		resumptions += watched.resumptions
	}
	return fmt.Sprintf("%d requests linearizable (%d writes acknowledged, %d unknown); %d events, %d watches resumed, %d expired",
		len(h.operations)+len(h.lists), h.acknowledged.Load(), unknowns, events, resumptions, len(h.streams)-watchers)
}
