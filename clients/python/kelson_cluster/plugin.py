"""The pytest plugin: the fixture `kelson`, its marker and options, and the report of a failed test."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import Literal, NamedTuple

import pytest

from kelson_cluster import Cluster, KelsonError, start

_OF_TEST = pytest.StashKey[Cluster]()
_SETTINGS = {
    "apply": ("PATH", "manifests that each cluster starts with"),
    "flags": ("FLAG", "flags of `kelson hold`"),
    "versions": ("VERSION", "versions of Kubernetes on which each test runs"),
}


class _Recipe(NamedTuple):
    apply: tuple[str, ...]
    flags: tuple[str, ...]
    version: str | None


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("kelson")
    for name, (placeholder, meaning) in _SETTINGS.items():
        kind: Literal["paths", "args"] = "paths" if name == "apply" else "args"
        parser.addini(f"kelson_{name}", meaning, type=kind)
        option = f"--kelson-{name.removesuffix('s')}"
        group.addoption(option, dest=f"kelson_{name}", metavar=placeholder, action="append", default=[], help=meaning)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "kelson(apply=[], flags=[], versions=[]): shape the cluster of this test")


def _marked(node: pytest.Item, name: str) -> list[list[str]]:
    """What each marker says of one setting, from the outermost to the test's own."""
    found = []
    for marker in reversed(list(node.iter_markers("kelson"))):
        is_wrong = [key for key, value in marker.kwargs.items() if not isinstance(value, list | tuple)]
        if marker.args or is_wrong or marker.kwargs.keys() - _SETTINGS.keys():
            raise pytest.UsageError(f"{node.nodeid}: the marker kelson takes only lists named {', '.join(_SETTINGS)}")
        if name == "versions" and not all(isinstance(it, str) for it in marker.kwargs.get(name, [])):
            raise pytest.UsageError(f'{node.nodeid}: write each version as text, such as "1.35"')
        if name in marker.kwargs:
            found.append([str(value) for value in marker.kwargs[name]])
    return found


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "kelson_version" in metafunc.fixturenames:
        config, marked = metafunc.config, _marked(metafunc.definition, "versions")
        versions = marked[-1] if marked else config.getoption("kelson_versions") or config.getini("kelson_versions")
        if versions:
            metafunc.parametrize("kelson_version", versions, indirect=True)


@pytest.fixture
def kelson_version(request: pytest.FixtureRequest) -> str | None:
    """The version of Kubernetes that this run of the test asks for, if any."""
    return getattr(request, "param", None)


@pytest.fixture(scope="session")
def _kelson_originals() -> Iterator[dict[_Recipe, Cluster]]:
    """The clusters that tests get forks of. Each xdist worker has its own."""
    originals: dict[_Recipe, Cluster] = {}
    yield originals
    for original in originals.values():
        original.stop()


@pytest.fixture
def kelson(
    request: pytest.FixtureRequest,
    monkeypatch: pytest.MonkeyPatch,
    kelson_version: str | None,
    _kelson_originals: dict[_Recipe, Cluster],
) -> Iterator[Cluster]:
    """A Kubernetes cluster for this test alone. KUBECONFIG names it while the test runs."""
    config, node = request.config, request.node
    paths = [*config.getini("kelson_apply")]
    paths += [config.invocation_params.dir / path for path in config.getoption("kelson_apply")]
    paths += [node.path.parent / path for marked in _marked(node, "apply") for path in marked]
    flags = [*config.getini("kelson_flags"), *config.getoption("kelson_flags")]
    flags += [flag for marked in _marked(node, "flags") for flag in marked]
    recipe = _Recipe(tuple(map(str, paths)), tuple(flags), kelson_version)
    if recipe not in _kelson_originals:
        try:
            _kelson_originals[recipe] = start(apply=recipe.apply, flags=flags, kubernetes_version=kelson_version)
        except KelsonError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
    with _kelson_originals[recipe].fork() as cluster:
        monkeypatch.setenv("KUBECONFIG", cluster.kubeconfig)
        node.stash[_OF_TEST] = cluster
        yield cluster
        del node.stash[_OF_TEST]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and _OF_TEST in item.stash:
        try:
            # They would fail the report's own requests.
            item.stash[_OF_TEST].clear_faults()
            text = item.stash[_OF_TEST].report()
        except KelsonError as error:
            text = f"The cluster cannot be read: {error}"
        if text:
            report.sections.append(("What the kelson cluster shows", text))
    return report
