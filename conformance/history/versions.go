package main

import (
	"cmp"
	"fmt"
	"slices"
)

// sightings is every state that anyone was shown, with its key.
func (h *history) sightings() map[state]string {
	seen := map[state]string{}
	for _, op := range h.operations {
		seen[op.result] = op.key
	}
	snapshots := slices.Clone(h.lists)
	for _, watched := range h.streams {
		snapshots = append(snapshots, watched.start)
		for _, change := range watched.events {
			if change.kind != "DELETED" {
				seen[change.state] = change.key
			}
		}
	}
	for _, list := range snapshots {
		for key, found := range list.states {
			seen[found] = key
		}
	}
	// Neither an absent key nor the cluster's own ConfigMaps have a value.
	for found := range seen {
		if found.value == "" {
			delete(seen, found)
		}
	}
	return seen
}

// checkOrigins: each state comes from one write that was not refused, and has a version to itself.
func (h *history) checkOrigins(seen map[state]string) (violations []string) {
	writes := map[string]operation{}
	for _, op := range h.operations {
		writes[op.value] = op
	}
	byValue, byVersion := map[string]state{}, map[int64]state{}
	for found, key := range seen {
		if write := writes[found.value]; write.key != key {
			violations = append(violations, fmt.Sprintf("origin: nobody wrote %v to %s", found, key))
		} else if write.outcome != succeeded && write.outcome != unknown {
			violations = append(violations, fmt.Sprintf("origin: %v was stored, though it failed for certain: %v", found, write))
		}
		if other, again := byValue[found.value]; again {
			violations = append(violations, fmt.Sprintf("origin: one write was stored twice, as %v and %v", other, found))
		}
		if other, again := byVersion[found.version]; again {
			violations = append(violations, fmt.Sprintf("version: %v and %v share one", other, found))
		}
		byValue[found.value], byVersion[found.version] = found, found
	}
	return violations
}

// checkVersionOrder: across all keys, a write or list is at least as new as all that was answered before it was sent.
func (h *history) checkVersionOrder() (violations []string) {
	type stamp struct {
		interval
		version int64
		what    string
	}
	var answers, current []stamp
	for _, op := range h.operations {
		answers = append(answers, stamp{op.interval, op.result.version, op.method})
		if op.outcome == succeeded && op.value != "" {
			current = append(current, answers[len(answers)-1])
		}
	}
	for _, list := range h.lists {
		answers = append(answers, stamp{list.interval, list.version, "list"})
		current = append(current, answers[len(answers)-1])
	}
	slices.SortFunc(answers, func(a, b stamp) int { return cmp.Compare(a.answered, b.answered) })
	slices.SortFunc(current, func(a, b stamp) int { return cmp.Compare(a.sent, b.sent) })
	var newest int64
	for _, later := range current {
		for ; len(answers) > 0 && answers[0].answered < later.sent; answers = answers[1:] {
			newest = max(newest, answers[0].version)
		}
		if later.version < newest {
			violations = append(violations, fmt.Sprintf("version: a %s got %d after %d was shown", later.what, later.version, newest))
		}
	}
	return violations
}
