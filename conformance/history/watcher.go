package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// A watcher hangs up after this many events, so that it resumes often even with no faults.
const eventsPerConnection = 40

// follow lists and then watches, moving to the next server with each connection, until it has seen the end key.
func follow(ctx context.Context, api *api, turn int, recorded *history) {
	next := func() string {
		turn++
		return api.servers[turn%len(api.servers)]
	}
	for ended := false; !ended && ctx.Err() == nil; {
		start, ok := api.list(next())
		if !ok {
			time.Sleep(50 * time.Millisecond)
			continue
		}
		watched, place := stream{start: start}, start.version
		_, ended = start.states[endKey]
		// A server that has just started may have no history, while another still has.
		for expiries := 0; !ended && expiries < len(api.servers) && ctx.Err() == nil; {
			before := len(watched.events)
			expired := watched.read(ctx, api, next(), &place)
			if len(watched.events) > before {
				expiries, ended = 0, watched.events[len(watched.events)-1].key == endKey
				watched.resumptions += min(before, 1)
			} else {
				time.Sleep(50 * time.Millisecond)
			}
			if expired {
				expiries++
			}
		}
		add(recorded, &recorded.streams, watched)
	}
}

// read adds the events of one connection, and moves `place` as a client would.
func (s *stream) read(ctx context.Context, api *api, server string, place *int64) (expired bool) {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	query := fmt.Sprintf("?watch=true&allowWatchBookmarks=true&resourceVersion=%d", *place)
	response, err := api.open(ctx, http.MethodGet, server, query, nil)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return response.StatusCode == http.StatusGone
	}
	decoder := json.NewDecoder(response.Body)
	for range eventsPerConnection {
		var line struct {
			Type   string
			Object object
		}
		if decoder.Decode(&line) != nil || line.Type == "ERROR" {
			return line.Object.Code == http.StatusGone
		}
		*place = line.Object.version()
		if line.Type != "BOOKMARK" {
			s.events = append(s.events, event{line.Type, line.Object.Metadata.Name, line.Object.state()})
		}
		if line.Object.Metadata.Name == endKey {
			break
		}
	}
	return false
}
