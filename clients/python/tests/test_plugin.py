pytest_plugins = ["pytester"]

MAP = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}"
KUBECTL = """
import subprocess, pytest
def kubectl(words):
    return subprocess.check_output(["kubectl", *words.split()], text=True)
"""


def test_what_is_named_once_is_loaded_once(pytester):
    pytester.makefile(".yaml", ini=MAP % "ini", option=MAP % "option", marker=MAP % "marker")
    pytester.makeini("[pytest]\nkelson_apply = ini.yaml\nkelson_flags = --controllers=none")
    pytester.makepyfile(f"""{KUBECTL}
uids = set()

@pytest.mark.parametrize("_", range(2))
def test_shared(kelson, _):
    uids.add(kubectl("get configmap ini -o jsonpath={{.metadata.uid}}"))
    assert len(uids) == 1

@pytest.mark.kelson(apply=["marker.yaml"])
def test_more(kelson):
    assert kubectl("get configmaps -o name").split() == ["configmap/ini", "configmap/marker", "configmap/option"]
""")
    pytester.runpytest_subprocess("--kelson-apply=option.yaml").assert_outcomes(passed=3)


def test_a_test_runs_on_each_version_under_xdist(pytester):
    pytester.makepyfile(f"""{KUBECTL}
def test_option(kelson, kelson_version):
    assert f"v{{kelson_version}}." in kubectl("get --raw /version")

@pytest.mark.kelson(versions=["1.36"])
def test_marker(kelson):
    assert "v1.36." in kubectl("get --raw /version")
""")
    result = pytester.runpytest_subprocess("-n2", "--kelson-version=1.34", "--kelson-version=1.35")
    result.assert_outcomes(passed=3)


def test_a_failure_shows_the_cluster_or_why_there_is_none(pytester):
    pytester.makepyfile(f"""{KUBECTL}
def test_not_ready(kelson):
    kubectl("create deployment web --image=web")
    kelson.settle(quiet=0)
    kelson.add_fault(status=500)
    assert False

@pytest.mark.kelson(flags=["--no-such-flag"])
def test_no_cluster(kelson):
    pass
""")
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(failed=1, errors=1)
    result.stdout.fnmatch_lines(["*--no-such-flag*", "*What the kelson cluster shows*", "*default/web: 0 of 1 ready*"])
