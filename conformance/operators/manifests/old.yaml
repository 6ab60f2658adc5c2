apiVersion: example.com/v1
kind: Widget
metadata: {name: old}
spec: {size: 1}
