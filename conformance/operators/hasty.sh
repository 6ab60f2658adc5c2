#!/usr/bin/env bash
# A scenario that makes and changes a Widget, and checks nothing.
set -euo pipefail

kubectl create --validate=false -f - <<<'{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "web"}, "spec": {"size": 1}}'
sleep 0.5
kubectl patch widget web --type=merge -p '{"spec": {"size": 2}}'
