import os

import pytest
from harness import cache


@pytest.fixture(params=["system git", "current git"])
def each_git(request, monkeypatch):
    if request.param == "current git":
        monkeypatch.setenv("PATH", str(cache.bin_dir("git")), prepend=os.pathsep)
    return request.param
