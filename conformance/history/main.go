// History records what concurrent clients and watchers see of a few ConfigMaps, through one server or several, and
// checks that it could have come from one copy of the data. Whoever runs it supplies the faults.
//
// It prints "recording" once it is under way, records until its input ends, and then prints one line of figures or
// the violations. Each violation begins with the name of the broken guarantee.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	clients        = 6
	watchers       = 3
	settleTime     = 90 * time.Second
	shownViolation = 5
)

func main() {
	servers := flag.String("servers", "", "the servers' URLs, with commas between them")
	authority := flag.String("ca-file", "", "the authority that signed their certificates")
	token := flag.String("token", "", "an administrator's bearer token")
	namespace := flag.String("namespace", "default", "where to keep the ConfigMaps")
	least := flag.Int64("writes", 200, "go on after the input ends, until this many writes are acknowledged")
	plant := flag.String("plant", "", "a bug to put between the clients and the servers, which the check must find")
	flag.Parse()
	log.SetFlags(0)

	api, err := connect(strings.Split(*servers, ","), *authority, *token, *namespace)
	if err == nil && *plant != "" {
		api.http.Transport, err = planted(*plant, api.http.Transport)
	}
	if err != nil {
		log.Fatal(err)
	}
	recorded, err := record(api, *least)
	if err != nil {
		log.Fatal(err)
	}
	if violations := recorded.violations(); len(violations) > 0 {
		fmt.Println(strings.Join(violations[:min(len(violations), shownViolation)], "\n"))
		os.Exit(1)
	}
	fmt.Println(recorded.figures())
}

func record(api *api, leastWrites int64) (*history, error) {
	recorded := &history{began: time.Now()}
	work, stopWork := context.WithCancel(context.Background())
	defer stopWork()
	watch, stopWatch := context.WithCancel(context.Background())
	defer stopWatch()
	var working, watching sync.WaitGroup
	for id := range watchers {
		watching.Go(func() { follow(watch, api, id, recorded) })
	}
	for id := range clients {
		working.Go(func() { newClient(id, api, recorded).run(work) })
	}
	if !eventually(func() bool { return recorded.acknowledged.Load() > 0 }) {
		return nil, fmt.Errorf("progress: no write was acknowledged in %s", settleTime)
	}
	fmt.Println("recording")
	_, _ = io.Copy(io.Discard, os.Stdin)

	// Writes must work again after the last fault.
	wanted := max(leastWrites, recorded.acknowledged.Load()+20)
	if !eventually(func() bool { return recorded.acknowledged.Load() >= wanted }) {
		return nil, fmt.Errorf("progress: %d of %d writes were acknowledged", recorded.acknowledged.Load(), wanted)
	}
	stopWork()
	working.Wait()

	closer := newClient(clients, api, recorded)
	for _, server := range api.servers {
		if !eventually(func() bool { return closer.list(server) }) {
			return nil, fmt.Errorf("progress: %s does not answer a list", server)
		}
	}
	if !eventually(closer.markEnd) {
		return nil, fmt.Errorf("progress: the last write was not acknowledged")
	}
	defer time.AfterFunc(settleTime, stopWatch).Stop()
	watching.Wait()
	if watch.Err() != nil {
		return nil, fmt.Errorf("watch: a watcher did not reach the last write in %s", settleTime)
	}
	return recorded, nil
}

func eventually(holds func() bool) bool {
	for deadline := time.Now().Add(settleTime); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}
