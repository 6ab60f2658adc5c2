package main

import (
	"encoding/json"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
)

var groups = runtime.NewSchemeBuilder(
	clientscheme.AddToScheme,
	admissionv1.AddToScheme,
	apiextensionsv1.AddToScheme,
	apiregistrationv1.AddToScheme,
	metav1.AddMetaToScheme,
)

var stableVersion = regexp.MustCompile(`^v\d+$`)

type field struct {
	Name          string `json:"name"` // empty for an inline struct
	Type          string `json:"type"`
	Number        int    `json:"number"`
	OmitEmpty     bool   `json:"omitempty"`
	OmitZero      bool   `json:"omitzero"`
	PatchStrategy string `json:"patchStrategy"`
	PatchMergeKey string `json:"patchMergeKey"`
}

type structure struct {
	OpenAPIName string  `json:"openAPIName"`
	APIVersion  string  `json:"apiVersion"` // set for kinds only
	Fields      []field `json:"fields"`
}

var structures = map[string]*structure{}

// describe names a type in the table's notation, and records the structs that it reaches.
func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer:
		return "*" + describe(t.Elem())
	case reflect.Map:
		return "map:" + describe(t.Elem())
	case reflect.Interface:
		return "JSON"
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return "bytes"
		}
		if _, isMessage := t.MethodByName("Marshal"); isMessage {
			return "wrapped:" + describe(t.Elem())
		}
		return "[]" + describe(t.Elem())
	case reflect.Struct:
		return describeStruct(t)
	default:
		return t.Kind().String()
	}
}

// openAPIName follows the import path, unless the type states a name, as one that has moved does.
func openAPIName(t reflect.Type) string {
	if named, ok := reflect.Zero(t).Interface().(interface{ OpenAPIModelName() string }); ok {
		return named.OpenAPIModelName()
	}
	return strings.ReplaceAll(strings.Replace(t.PkgPath(), "k8s.io", "io.k8s", 1), "/", ".") + "." + t.Name()
}

func describeStruct(t reflect.Type) string {
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return t.Name() // it has a JSON form of its own, which the codecs know by this name
	}
	name := path.Base(path.Dir(t.PkgPath())) + "/" + path.Base(t.PkgPath()) + "." + t.Name()
	if structures[name] != nil {
		return name
	}
	s := &structure{OpenAPIName: openAPIName(t), Fields: []field{}}
	structures[name] = s
	for _, f := range reflect.VisibleFields(t) {
		tag := strings.Split(f.Tag.Get("json"), ",")
		if len(f.Index) > 1 || tag[0] == "-" || f.Type == reflect.TypeFor[metav1.TypeMeta]() {
			continue
		}
		number := 0
		if protobuf := strings.Split(f.Tag.Get("protobuf"), ","); len(protobuf) > 1 {
			number, _ = strconv.Atoi(protobuf[1])
		}
		s.Fields = append(s.Fields, field{
			Name:          tag[0],
			Type:          describe(f.Type),
			Number:        number,
			OmitEmpty:     slices.Contains(tag[1:], "omitempty"),
			OmitZero:      slices.Contains(tag[1:], "omitzero"),
			PatchStrategy: f.Tag.Get("patchStrategy"),
			PatchMergeKey: f.Tag.Get("patchMergeKey"),
		})
	}
	return name
}

// stableTypes describes the kinds of every stable API version, and all that they hold.
func stableTypes() map[string]*structure {
	scheme := runtime.NewScheme()
	must(groups.AddToScheme(scheme))
	for gvk, t := range scheme.AllKnownTypes() {
		_, isKind := t.FieldByName("TypeMeta")
		if !stableVersion.MatchString(gvk.Version) || !isKind && gvk.Kind != "WatchEvent" {
			continue
		}
		s := structures[describe(t)]
		s.APIVersion = gvk.GroupVersion().String()
		if strings.HasPrefix(t.PkgPath(), "k8s.io/apimachinery/") {
			s.APIVersion = metav1.SchemeGroupVersion.String() // these are registered in every group
		}
	}
	return structures
}
