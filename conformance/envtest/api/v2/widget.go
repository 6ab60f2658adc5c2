// Package v2 holds a version of Widgets that differs enough to need a conversion webhook.
package v2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	v1 "kelson.test/envtest/api/v1"
)

var GroupVersion = schema.GroupVersion{Group: "example.com", Version: "v2"}

func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Widget{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              WidgetSpec      `json:"spec,omitzero"`
	Status            v1.WidgetStatus `json:"status,omitzero"`
}

type WidgetSpec struct {
	Paint string `json:"paint,omitempty"`
	Width int32  `json:"width,omitempty"`
}

func (w *Widget) ConvertTo(hub conversion.Hub) error {
	to := hub.(*v1.Widget)
	to.ObjectMeta, to.Status = w.ObjectMeta, w.Status
	to.Spec = v1.WidgetSpec{Color: w.Spec.Paint, Size: w.Spec.Width}
	return nil
}

func (w *Widget) ConvertFrom(hub conversion.Hub) error {
	from := hub.(*v1.Widget)
	w.ObjectMeta, w.Status = from.ObjectMeta, from.Status
	w.Spec = WidgetSpec{Paint: from.Spec.Color, Width: from.Spec.Size}
	return nil
}

func (w *Widget) DeepCopyObject() runtime.Object {
	out := *w
	w.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	return &out
}
