import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from goldkit._reports.kernel import tune_process

ROOT = Path(__file__).parent.parent

tune_process()
settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def short_headlines():
    """Every headline that goldkit writes in any test has at most 40 words. A quoted name counts as one."""
    from goldkit import Result
    from goldkit._display import glossary

    made = Result.__post_init__

    def checked(result):
        made(result)
        if result.report in glossary.pages():
            assert len(re.sub("“[^”]*”", "name", result.headline).split()) <= 40, result.headline

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Result, "__post_init__", checked)
        yield


@pytest.fixture(scope="session", autouse=True)
def own_vectors(tmp_path_factory):
    """A redaction deletes the cache of vectors, which must not be the developer's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("goldkit._files.embeddings.VECTORS", tmp_path_factory.mktemp("cache") / "vectors.sqlite")
        yield


@pytest.fixture(scope="session")
def unavailable():
    """Skip a test for want of a tool, unless this run requires every tool."""

    def stop(reason):
        (pytest.fail if os.environ.get("GOLDKIT_REQUIRE") else pytest.skip)(reason)

    return stop


@pytest.fixture(scope="session")
def realdata():
    """The folder of public evaluation data, which belongs to its authors and is not part of the project."""
    folder = Path(os.environ.get("GOLDKIT_REALDATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public evaluation data is not here; set GOLDKIT_REALDATA to its folder")
    return folder


@pytest.fixture(scope="session")
def example():
    """The simulated example. Copy it before changing it."""
    return ROOT / "data"


@pytest.fixture
def write(tmp_path):
    """Write a file of text or bytes, and return its path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def goldkit_command():
    """Run the command line in this process. A traceback fails the test."""
    from goldkit._cli import cli

    return lambda *words: CliRunner().invoke(cli, [str(word) for word in words], catch_exceptions=False)


@pytest.fixture(scope="module")
def chromium(unavailable):
    from playwright.sync_api import sync_playwright

    program = os.environ.get("GOLDKIT_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        unavailable("Chromium is not on PATH; install it or set GOLDKIT_CHROMIUM")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=program, args=quiet)
        yield browser
        browser.close()


@pytest.fixture
def jupyterlab(chromium, tmp_path):
    """Open a notebook of the given code cells in a real JupyterLab on loopback, run them all, and return the page.

    It is started by `goldkit lab`, on `tmp_path`. With `name` and no cells, that notebook is opened as it is.
    `page.command(id)` runs a JupyterLab command. `page.outside` lists the requests for other hosts, which are blocked.
    """
    import nbformat

    home, token = tmp_path / ".jupyter", secrets.token_hex()
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    offline = "jupyterlab.handlers.announcements.NeverCheckForUpdate"
    options = f"""
        --no-browser --allow-root --ip=127.0.0.1 --port=0 --IdentityProvider.token={token} --expose-app-in-browser
        --LabApp.news_url=None --LabApp.check_for_updates_class={offline} --LabApp.extension_manager=readonly
        --ServerApp.jpserver_extensions=jupyter_lsp=False
    """
    server = subprocess.Popen(
        [sys.executable, "-m", "goldkit", "lab", tmp_path, *options.split()],
        env=os.environ | {name: str(home / name) for name in folders},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    context = chromium.new_context(viewport={"width": 1400, "height": 1300})
    context.set_default_timeout(120_000)

    outside = []

    def block(route):
        outside.append(route.request.url)
        route.abort()

    context.route(re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), block)

    def address():
        for _ in range(1200):
            for path in (home / "JUPYTER_RUNTIME_DIR").glob("jpserver-*.json"):
                if path.read_bytes().endswith(b"}"):
                    return json.loads(path.read_bytes())["url"]
            time.sleep(0.1)
        pytest.fail("JupyterLab did not start")

    def open_notebook(*cells, name="test.ipynb"):
        spec = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells], metadata=spec)
        if cells:
            nbformat.write(notebook, tmp_path / name)
        page = context.new_page()
        page.outside = outside
        page.goto(f"{address()}lab/tree/{name}?token={token}")
        kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        page.wait_for_function(f"{kernel}?.connectionStatus === 'connected' && {kernel}.status === 'idle'")
        page.command = lambda name: page.evaluate("name => { window.jupyterapp.commands.execute(name) }", name)
        page.command("notebook:run-all-cells")
        return page

    yield open_notebook
    context.close()
    server.terminate()
    server.wait(60)
