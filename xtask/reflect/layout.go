package main

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// innermost is what a pointer, slice or map holds.
func innermost(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	return t
}

// templateLayout lists the Go names and types in a pod template, on which its hash depends.
func templateLayout() string {
	out := &strings.Builder{}
	structs := []reflect.Type{reflect.TypeFor[corev1.PodTemplateSpec]()}
	for next := 0; next < len(structs); next++ {
		fmt.Fprintln(out, structs[next])
		for index := range structs[next].NumField() {
			field := structs[next].Field(index)
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if key == "" && field.Anonymous && strings.HasPrefix(structs[next].PkgPath(), "k8s.io/api/") {
				key = "-"
			}
			fmt.Fprintf(out, "\t%s %s %s %s", cmp.Or(key, field.Name), field.Name, field.Type, field.Type.Kind())
			if inner := innermost(field.Type); inner.Kind() == reflect.Struct {
				fmt.Fprint(out, " ", inner)
				if !slices.Contains(structs, inner) {
					structs = append(structs, inner)
				}
			}
			fmt.Fprintln(out)
		}
	}
	return out.String()
}
