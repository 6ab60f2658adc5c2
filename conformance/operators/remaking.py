"""A scenario that deletes a Widget, and makes it again with another size."""

import time

from api import request

WIDGETS = "/apis/example.com/v1/namespaces/default/widgets"

request("DELETE", f"{WIDGETS}/old")
time.sleep(1)
widget = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "old"}, "spec": {"size": 7}}
request("POST", WIDGETS, widget)
