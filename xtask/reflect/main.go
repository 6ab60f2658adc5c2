// Prints, as JSON, what reflection tells about the Kubernetes API types. `cargo xtask table` runs it.
package main

import (
	"encoding/json"
	"log"
	"os"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	eventsv1 "k8s.io/api/events/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
)

var groupVersions = []func(*runtime.Scheme) error{
	admissionv1.AddToScheme,
	admissionregistrationv1.AddToScheme,
	appsv1.AddToScheme,
	authenticationv1.AddToScheme,
	authorizationv1.AddToScheme,
	autoscalingv1.AddToScheme,
	batchv1.AddToScheme,
	certificatesv1.AddToScheme,
	coordinationv1.AddToScheme,
	corev1.AddToScheme,
	discoveryv1.AddToScheme,
	eventsv1.AddToScheme,
	flowcontrolv1.AddToScheme,
	networkingv1.AddToScheme,
	nodev1.AddToScheme,
	policyv1.AddToScheme,
	rbacv1.AddToScheme,
	resourcev1.AddToScheme,
	schedulingv1.AddToScheme,
	storagev1.AddToScheme,
	autoscalingv2.AddToScheme,
	apiextensionsv1.AddToScheme,
	apiregistrationv1.AddToScheme,
	metav1.AddMetaToScheme,
}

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
	GoPackage  string  `json:"goPackage"`
	APIVersion string  `json:"apiVersion"` // set for kinds only
	Fields     []field `json:"fields"`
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

func describeStruct(t reflect.Type) string {
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return t.Name() // it has a JSON form of its own, which the codecs know by this name
	}
	name := path.Base(path.Dir(t.PkgPath())) + "/" + path.Base(t.PkgPath()) + "." + t.Name()
	if structures[name] != nil {
		return name
	}
	s := &structure{GoPackage: t.PkgPath(), Fields: []field{}}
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

func main() {
	scheme := runtime.NewScheme()
	for _, add := range groupVersions {
		if err := add(scheme); err != nil {
			log.Fatal(err)
		}
	}
	for gvk, t := range scheme.AllKnownTypes() {
		if _, isKind := t.FieldByName("TypeMeta"); !isKind && gvk.Kind != "WatchEvent" {
			continue
		}
		s := structures[describe(t)]
		s.APIVersion = gvk.GroupVersion().String()
		if strings.HasPrefix(s.GoPackage, "k8s.io/apimachinery/") {
			s.APIVersion = metav1.SchemeGroupVersion.String() // these are registered in every group
		}
	}
	if err := json.NewEncoder(os.Stdout).Encode(structures); err != nil {
		log.Fatal(err)
	}
}
