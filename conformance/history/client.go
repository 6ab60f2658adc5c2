package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

// Few keys, so that the clients collide.
var keys = []string{"a", "b", "c", "d", "e", "f"}

// Watchers stop when they see this key.
const endKey = "end"

// A client sends one request at a time, each to any of the servers.
type client struct {
	id, sent int
	api      *api
	history  *history
	random   *rand.Rand
	known    map[string]state
}

func newClient(id int, api *api, recorded *history) *client {
	return &client{id: id, api: api, history: recorded, random: rand.New(rand.NewPCG(1, uint64(id))), known: map[string]state{}}
}

func (c *client) run(ctx context.Context) {
	for ctx.Err() == nil {
		// A burst on one key, so that a read often comes right after a write through another server.
		key, answered := keys[c.random.IntN(len(keys))], true
		for turn := 0; turn < 4 && answered; turn++ {
			answered = c.step(key)
		}
		pause := time.Duration(c.random.IntN(120)) * time.Millisecond
		if !answered {
			pause += 100 * time.Millisecond
		}
		time.Sleep(pause)
	}
}

func (c *client) step(key string) (answered bool) {
	server, method := c.api.servers[c.random.IntN(len(c.api.servers))], http.MethodGet
	switch roll := c.random.IntN(10); {
	case roll == 0:
		return c.list(server)
	case roll < 4:
	case c.known[key] == state{}:
		method = http.MethodPost
	case roll < 7:
		method = http.MethodPut
	case roll < 9:
		method = http.MethodPatch
	default:
		method = http.MethodDelete
	}
	return c.send(method, server, key) < refused
}

func (c *client) send(method, server, key string) outcome {
	c.sent++
	op := operation{method: method, key: key, server: server, expected: c.known[key].version}
	var body any
	suffix, expected := "/"+key, strconv.FormatInt(op.expected, 10)
	switch method {
	case http.MethodGet:
	case http.MethodDelete:
		body = map[string]any{"preconditions": map[string]string{"resourceVersion": expected}}
	default:
		op.value = fmt.Sprintf("%d-%d", c.id, c.sent)
		written := object{Data: map[string]string{"value": op.value}}
		written.Metadata.Name = key
		if method == http.MethodPut {
			written.Metadata.ResourceVersion = expected
		} else if method == http.MethodPost {
			suffix = ""
		}
		body = written
	}
	op.sent = c.history.now()
	code, answer := c.api.call(method, server, suffix, body)
	op.answered, op.outcome = c.history.now(), outcomeOf(code)
	if op.outcome == succeeded && method != http.MethodDelete {
		op.result = answer.state()
	}
	if op.outcome == succeeded || op.outcome == notFound {
		c.known[key] = op.result
	}
	if op.outcome == succeeded && method != http.MethodGet {
		c.history.acknowledged.Add(1)
	}
	if op.outcome < refused || method != http.MethodGet {
		add(c.history, &c.history.operations, op)
	}
	return op.outcome
}

func (c *client) list(server string) bool {
	sent := c.history.now()
	found, ok := c.api.list(server)
	if ok {
		found.interval = interval{sent, c.history.now()}
		add(c.history, &c.history.lists, found)
	}
	return ok
}

func (c *client) markEnd() bool {
	result := c.send(http.MethodPost, c.api.servers[0], endKey)
	return result == succeeded || result == conflict
}
