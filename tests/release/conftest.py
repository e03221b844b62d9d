import shutil
import tarfile
from pathlib import Path

import pytest
from support.tiny_network import register_tiny_network  # noqa: F401 (a fixture)


@pytest.fixture(scope="session")
def extracted_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("release")
    with tarfile.open(Path(__file__).with_name("fixtures.tar.xz")) as archive:
        archive.extraction_filter = lambda member, _: member  # the archive is our own
        archive.extractall(directory)
    return directory


@pytest.fixture(autouse=True)
def release_directory(extracted_directory, tmp_path, monkeypatch):
    """Run each test in its own copy of the files that `write_fixtures.py` wrote."""
    monkeypatch.chdir(shutil.copytree(extracted_directory, tmp_path / "release"))
    return Path.cwd()
