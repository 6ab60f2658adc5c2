"""What later versions of Kubernetes add to a scenario. It comes last, so a seed's cluster is otherwise the same."""

from __future__ import annotations

from harness.clients.strain_client import Object
from harness.releases import is_within
from harness.scheduling.claims import DRIVER, RESOURCE, RESOURCE_CLAIMS, STORAGE
from harness.scheduling.scenario import CORE, IMAGES, ZONE, Scenario, selecting

RESTARTS_ALL = "RestartAllContainersOnContainerExits"
SLICES, CLASSES = f"{RESOURCE}/resourceslices", f"{RESOURCE}/deviceclasses"
GPU = "example.com/gpu"
POLICIES: list[Object | None] = [
    None,
    {"default": "512Mi", "validRange": {"min": "256Mi", "step": "256Mi"}},
    {"default": "512Mi", "validValues": ["512Mi", "1Gi"]},
]


def add_features(it: Scenario, version: str) -> None:
    def since(first: str) -> bool:
        return is_within(version, first, None)

    if since("1.35") and it.happens(0.2):
        it.probe["spec"].setdefault("volumes", []).append({"name": "data", "image": {"reference": it.choice(IMAGES)}})
    if since("1.36") and it.happens(0.12):
        add_declared_features(it)
    if since("1.36") and it.theme == "devices":
        for add in it.some([add_taints, add_counters, add_sharing, add_extended_resources], 0.4):
            add(it)
        if since("1.37") and it.happens(0.25):
            selector = {"driver": DRIVER, it.choice(["device", "pool"]): it.choice(["d1", "pool0"])}
            it.add(f"{RESOURCE}/devicetaintrules", "rule", spec={"deviceSelector": selector, "taint": taint(it)})
    if since("1.37") and it.theme == "volumes" and it.happens(0.3):
        if not listed(it, f"{STORAGE}/csidrivers"):
            it.add(f"{STORAGE}/csidrivers", DRIVER, spec={})
        listed(it, f"{STORAGE}/csidrivers")[0]["spec"]["preventPodSchedulingIfMissing"] = True


def listed(it: Scenario, collection: str) -> list[Object]:
    return [body for own, body in it.objects if own == collection]


def devices(it: Scenario) -> list[Object]:
    return [device for body in listed(it, SLICES) for device in body["spec"].get("devices", [])]


def wanted(it: Scenario) -> list[Object]:
    """What each claim that has no devices yet asks for."""
    return [claim["spec"]["devices"] for claim in listed(it, RESOURCE_CLAIMS) if "status" not in claim]


def alternatives(it: Scenario) -> list[Object]:
    requests = [request for claim in wanted(it) for request in claim["requests"]]
    return [way for request in requests for way in request.get("firstAvailable") or [request["exactly"]]]


def add_declared_features(it: Scenario) -> None:
    rule = {"action": "RestartAllContainers", "exitCodes": {"operator": "In", "values": [42]}}
    it.probe["spec"]["containers"][0] |= {"restartPolicy": "Never", "restartPolicyRules": [rule]}
    for node in it.some(listed(it, f"{CORE}/nodes"), 0.6):
        node["status"]["declaredFeatures"] = [RESTARTS_ALL]


def taint(it: Scenario) -> Object:
    return {"key": it.choice("ab"), "effect": it.choice(["NoSchedule", "NoExecute", "None"])}


def add_taints(it: Scenario) -> None:
    for device in it.some(devices(it), 0.4):
        device["taints"] = [taint(it)]
    for way in it.some(alternatives(it), 0.5):
        way["tolerations"] = [{"key": it.choice("ab"), "operator": "Exists", "effect": it.choice(["", "NoSchedule"])}]


def add_counters(it: Scenario) -> None:
    for body in listed(it, SLICES):
        spec = body["spec"]
        spec["pool"]["resourceSliceCount"] = 2
        counters = {"name": "card", "counters": {"cores": {"value": str(it.randint(2, 6))}}}
        rest = {key: value for key, value in spec.items() if key != "devices"}
        if it.happens(0.9):
            it.add(SLICES, f"{body['metadata']['name']}-counters", spec=rest | {"sharedCounters": [counters]})
        for device in it.some(spec["devices"], 0.8):
            name = "typo" if it.happens(0.03) else "cores"
            device["consumesCounters"] = [{"counterSet": "card", "counters": {name: {"value": it.choice("123")}}}]
        if spec.pop("allNodes", False):
            spec["perDeviceNodeSelection"] = True
            in_zone = {"nodeSelector": {"nodeSelectorTerms": [selecting(ZONE, it.choice("xy"))]}}
            for device in spec["devices"]:
                device |= it.choice([{"allNodes": True}, {"nodeName": it.choice(it.nodes)}, in_zone])


def add_sharing(it: Scenario) -> None:
    for device in it.some(devices(it), 0.6):
        device["allowMultipleAllocations"] = True
        device["capacity"]["memory"]["requestPolicy"] = it.choice(POLICIES)
    for way in it.some(alternatives(it), 0.7):
        way["capacity"] = {"requests": {"memory": it.choice(["100Mi", "600Mi", "1Gi", "2Gi"])}}
    for claim in it.some(wanted(it), 0.3):
        claim["constraints"] = [{"distinctAttribute": f"{DRIVER}/bus"}]


def add_extended_resources(it: Scenario) -> None:
    listed(it, CLASSES)[0]["spec"]["extendedResourceName"] = GPU
    spec = it.probe["spec"]
    for container in it.some(spec["containers"] + spec.get("initContainers", []), 0.8):
        amounts = {it.choice([GPU, GPU, "deviceclass.resource.kubernetes.io/large"]): it.choice("112")}
        container["resources"]["requests"] |= amounts
        container["resources"]["limits"] |= amounts
    if it.happens(0.5):
        del spec["resourceClaims"]
