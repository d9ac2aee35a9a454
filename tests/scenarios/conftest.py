import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import Client, Site
from sites import SITES

CLUSTERS = [pytest.param(name, marks=getattr(module, "MARKS", ())) for name, module in SITES.items()]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if mark := item.get_closest_marker("slow_except_on"):
            site = item.callspec.params.get("muster") or item.callspec.params["shipping"]
            if site not in mark.args:
                item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def interruptible_children():
    """A test run in the background ignores Ctrl-C, and would pass that on."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def local_site(tmp_path_factory):
    return Site([], tmp_path_factory.mktemp("clients"), ships=False)


@pytest.fixture(scope="session")
def rehearsal_site(tmp_path_factory):
    flags = ["--ship", "--node-cache", tmp_path_factory.mktemp("node") / "cache"]
    return Site(flags, tmp_path_factory.mktemp("clients"), ships=True)


@pytest.fixture
def client_on(binary, cluster, request):
    def make(name):
        site = SITES[name].open_site(cluster(name)) if name in SITES else request.getfixturevalue(f"{name}_site")
        home = Path(tempfile.mkdtemp(dir=site.client_folder))
        request.addfinalizer(lambda: shutil.rmtree(home))
        client = Client(binary, site, home)
        request.addfinalizer(client.close)
        return client

    return make


@pytest.fixture(params=["local", "rehearsal", *CLUSTERS])
def muster(request, client_on):
    return client_on(request.param)


@pytest.fixture(params=["rehearsal", *CLUSTERS])
def shipping(request, client_on):
    return client_on(request.param)


@pytest.fixture
def local(client_on):
    return client_on("local")


@pytest.fixture
def rehearsal(client_on):
    return client_on("rehearsal")


@pytest.fixture
def yarn(client_on):
    return client_on("yarn")


@pytest.fixture(scope="session")
def small_python(tmp_path_factory):
    """The interpreter of an empty venv."""
    folder = tmp_path_factory.mktemp("small") / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return folder / "bin/python"


@pytest.fixture(scope="session")
def models(tensorflow_python, tmp_path_factory):
    """A folder of what inference_models.py writes."""
    folder = tmp_path_factory.mktemp("models")
    subprocess.run([tensorflow_python, Path(__file__).with_name("inference_models.py"), folder], check=True)
    return folder


@pytest.fixture
def with_models(models, tensorflow_python):
    """Gives a client the models in its folder, and TensorFlow's Python on its PATH."""

    def equip(client):
        client.variables["PATH"] = f"{tensorflow_python.parent}:{client.variables['PATH']}"
        for path in models.iterdir():
            (client.folder / path.name).symlink_to(path)
        return client

    return equip


@pytest.fixture
def user(local, with_models):
    return with_models(local)
