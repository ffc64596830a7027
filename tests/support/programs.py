"""What tests need of the machine. With CI=true, a test that is skipped for want of it fails."""

import os
import re
import shutil

import pytest

_IN_CI = os.environ.get("CI") == "true"  # read now, since tests run in a sealed environment
_LACKING = "this system lacks"
_EXCUSES = re.compile(rf"{_LACKING}|needs git \d")  # CI runs again with the newest git


def need(*programs):
    """The path of the first. Skips the test unless all are installed."""
    search = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"
    paths = [shutil.which(name, path=search) or pytest.skip(f"needs {name}") for name in programs]
    return paths[0]


def system_lacks(ability):
    """Skip the test, even in CI, for something that no package provides."""
    pytest.skip(f"{_LACKING} {ability}")


def fail_if_skipped_in_ci(report):
    if _IN_CI and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if not _EXCUSES.search(reason):
            report.outcome = "failed"
            report.longrepr = f"{reason}\nCI may not skip this: have .ci/run install what it needs"
    return report
