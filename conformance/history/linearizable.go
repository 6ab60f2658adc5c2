package main

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

const searchTime = time.Minute

// The version of a write that nobody saw. No read and no precondition matches it.
const unseenVersion = -1

// oneKey is how a single copy of a ConfigMap behaves.
var oneKey = porcupine.Model{
	Init: func() any { return state{} },
	Step: func(before, input, _ any) (bool, any) { return step(before.(state), input.(operation)) },
}

func step(before state, op operation) (legal bool, after state) {
	due, absent := succeeded, before == state{}
	switch {
	case op.method == http.MethodPost:
		if !absent {
			due = conflict
		}
	case absent:
		due = notFound
	case (op.method == http.MethodPut || op.method == http.MethodDelete) && before.version != op.expected:
		due = conflict
	}
	legal = op.outcome == due || op.outcome == unknown
	switch {
	case op.method == http.MethodGet:
		return legal && op.result == before, before
	case due != succeeded:
		return legal, before
	case op.method == http.MethodDelete:
		return legal, state{}
	}
	return legal && op.result.value == op.value, op.result
}

func (h *history) checkLinearizable(seen map[state]string) (violations []string) {
	for key, operations := range h.byKey(seen) {
		result, info := porcupine.CheckOperationsVerbose(oneKey, operations, searchTime)
		if result == porcupine.Unknown {
			violations = append(violations, fmt.Sprintf("undecided: the search for an order of %s took over %s", key, searchTime))
		} else if result == porcupine.Illegal {
			violations = append(violations, fmt.Sprintf("linearizability: no order explains %v", firstMisfit(operations, info)))
		}
	}
	return violations
}

func (h *history) byKey(seen map[state]string) map[string][]porcupine.Operation {
	versions, split := map[string]int64{}, map[string][]porcupine.Operation{}
	for found := range seen {
		versions[found.value] = found.version
	}
	put := func(op operation) {
		split[op.key] = append(split[op.key], porcupine.Operation{Input: op, Call: op.sent, Return: op.answered})
	}
	for _, op := range h.operations {
		if op.outcome == unknown {
			// To take effect after everything else is the same as never to.
			op.answered, op.result = math.MaxInt64, state{op.value, unseenVersion}
			if version, stored := versions[op.value]; stored {
				op.outcome, op.result.version = succeeded, version
			}
		}
		if op.outcome != refused {
			put(op)
		}
	}
	for _, list := range h.lists {
		for _, key := range keys {
			read := operation{interval: list.interval, method: http.MethodGet, key: key, server: "a list", result: list.states[key]}
			if read.result == (state{}) {
				read.outcome = notFound
			}
			put(read)
		}
	}
	return split
}

// firstMisfit is the first operation to be answered of those that the longest legal order leaves out.
func firstMisfit(operations []porcupine.Operation, info porcupine.LinearizationInfo) (misfit operation) {
	var longest []int
	for _, order := range info.PartialLinearizations()[0] {
		if len(order) > len(longest) {
			longest = order
		}
	}
	misfit.answered = math.MaxInt64
	for index, candidate := range operations {
		if candidate.Return <= misfit.answered && !slices.Contains(longest, index) {
			misfit = candidate.Input.(operation)
		}
	}
	return misfit
}
