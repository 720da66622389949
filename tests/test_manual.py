"""Every example, and every Python and shell block of the manual, runs as a user would run it."""

import ast
import doctest
import importlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [ROOT / "examples/quickstart.py", *sorted(ROOT.glob("examples/*_example.py"))]
BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SOURCES = [
    path.relative_to(folder)
    for folder, pattern in ((ROOT, "aucplug/**/*.py"), (ROOT / "integrations", "**/*.py"))
    for path in sorted(folder.glob(pattern))
    if ">>>" in path.read_text(encoding="utf-8")
]


def run(script, folder):
    if "pyspark" in script.read_text(encoding="utf-8") and not shutil.which("java"):
        pytest.skip("Spark needs Java 17, and there is no java on PATH")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "MPLBACKEND": "Agg", "SPARK_LOCAL_IP": "127.0.0.1"}
    result = subprocess.run(
        [sys.executable, script],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "UndefinedMetricWarning" not in result.stderr
    return result.stdout


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_example(example, tmp_path):
    assert re.search(r"0\.\d{3}", run(example, tmp_path)), "an example prints what it measured"


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text(encoding="utf-8"))],
    ids=lambda path: path.name,
)
def test_code_blocks(page, tmp_path):
    steps = [
        code
        if language == "python"
        else f"__import__('subprocess').run(['bash', '-ec', {code!r}], check=True)"
        for language, code in BLOCK.findall(page.read_text(encoding="utf-8"))
    ]
    script = tmp_path / "page.py"
    script.write_text("\n".join(steps), encoding="utf-8")
    run(script, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("source", SOURCES, ids=str)
def test_docstring_examples(source):
    name = ".".join(source.with_suffix("").parts).removesuffix(".__init__")
    text = (ROOT if name.startswith("aucplug.") else ROOT / "integrations") / source
    # By the source, since doctest passes over what gives a public path as its module.
    nodes = ast.walk(ast.parse(text.read_text(encoding="utf-8")))
    documented = ast.Module | ast.ClassDef | ast.FunctionDef
    runner, names = doctest.DocTestRunner(), vars(importlib.import_module(name))
    for node in nodes:
        if isinstance(node, documented) and (docstring := ast.get_docstring(node)):
            runner.run(doctest.DocTestParser().get_doctest(docstring, names, name, str(text), 0))
    assert runner.tries
    assert not runner.failures
