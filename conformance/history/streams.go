package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// check holds a stream to the watch guarantees: in order, no repeat and no gap, across all its resumptions.
func (s stream) check(seen map[state]string, lists []snapshot) []string {
	lists = slices.DeleteFunc(slices.Clone(lists), func(list snapshot) bool { return list.version < s.start.version })
	slices.SortFunc(lists, func(a, b snapshot) int { return cmp.Compare(a.version, b.version) })
	replayed, place, delivered := maps.Clone(s.start.states), s.start.version, map[state]bool{}
	violation := func(format string, values ...any) []string {
		return []string{"watch: " + fmt.Sprintf(format, values...)}
	}

	for _, change := range s.events {
		if change.version <= place {
			return violation("%v came after version %d", change, place)
		}
		for ; len(lists) > 0 && lists[0].version < change.version; lists = lists[1:] {
			if !maps.Equal(lists[0].states, replayed) {
				return violation("the events up to %d give %v, and a list gave %v", lists[0].version, replayed, lists[0].states)
			}
		}
		before, present := replayed[change.key]
		if present == (change.kind == "ADDED") || change.kind == "DELETED" && change.value != before.value {
			return violation("%v does not follow from %v", change, before)
		}
		place, delivered[change.state] = change.version, true
		if replayed[change.key] = change.state; change.kind == "DELETED" {
			delete(replayed, change.key)
		}
	}
	for found, key := range seen {
		if s.start.version < found.version && found.version <= place && !delivered[found] {
			return violation("a stream from %d to %d missed %v of %s", s.start.version, place, found, key)
		}
	}
	return nil
}
