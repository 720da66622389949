"""The wheel holds our packages, whole, and nothing else; the manual names all that is public."""

import subprocess
import sys
import zipfile
from pathlib import Path

import aucplug

ROOT = Path(__file__).parents[1]


def test_wheel_holds_only_our_packages(tmp_path):
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = tmp_path.glob(f"aucplug-{aucplug.__version__}-*.whl")
    held = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    packages = [ROOT / "aucplug", *ROOT.glob("integrations/aucplug_*")]
    assert held == {
        path.relative_to(package.parent).as_posix()
        for package in packages
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {f"{package.name}/py.typed" for package in packages} <= held


def test_api_page_names_all_that_is_public():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in aucplug.__all__ if f"`{name}" not in page] == []
