"""What a job sees, where the environment makes no difference."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.jobs.contract_view import Ran
from tests.support.repos import Repo
from tests.support.seeds import TOKEN

# As setuptools installs a project that is not in a folder of its own.
FINDER = """\
import sys
from importlib.util import spec_from_file_location
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return spec_from_file_location(name, {file!r}) if name == "hooked" else None
sys.meta_path.append(Finder)
"""
MODULES = {
    "on_path": "src/on_path/__init__.py",
    "hooked": "hooked/__init__.py",
    "egg": "old/egg.py",
    "linked": "flit/linked/__init__.py",
    "space.part": "src/space/part.py",
}


@pytest.mark.parametrize("where", [".venv", "../venv"])
@pytest.mark.slow
def test_no_editable_install_leads_to_live_edits(laptop, where):
    top, venv = laptop.path, Path(os.path.normpath(laptop.path / where))
    for path in (*MODULES.values(), "lib/by_variable.py"):
        laptop.write(path, "print('committed')\n")
    laptop.write("bin/tool", "#!/bin/sh\necho committed\n")
    laptop.sh("chmod +x bin/tool; printf '.venv\n*.egg-info\n__pycache__\n' >.gitignore")
    laptop.commit()
    laptop.sh("git grep -l committed | xargs sed -i s/committed/edited/; echo >src/uncommitted.py")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    [packages] = venv.glob("lib/*/site-packages")
    laptop.write(packages / "__editable__.pth", f"{top}/src\nimport hook\n")
    laptop.write(packages / "hook.py", FINDER.format(file=f"{top}/hooked/__init__.py"))
    laptop.write(packages / "easy-install.pth", f"{top}/old\n")
    laptop.write("old/egg.egg-info/PKG-INFO", "Name: egg\nVersion: 7\n")
    laptop.write(packages / "dependency.py", "")
    laptop.write(packages / "sitecustomize.py", "import os; os.environ['CUSTOM'] = 'yes'")
    (packages / "linked").symlink_to(top / "flit/linked")
    check = f"""#!{venv}/bin/python
import dependency, {", ".join(MODULES)}, importlib.metadata, importlib.util
assert importlib.metadata.version("egg") == "7" and not importlib.util.find_spec("uncommitted")
"""
    laptop.write(venv / "bin/check", check)
    (venv / "bin/check").chmod(0o755)
    path = f"{venv}/bin:{top}/bin:{os.environ['PATH']}"
    laptop.env |= {"VIRTUAL_ENV": str(venv), "PATH": path, "PYTHONPATH": f"{top}/lib"}
    script = f"""
        cd d; check; {venv}/bin/check; PYTHONPATH=. check; python -I {venv}/bin/check
        python -m by_variable; tool
    """
    count = 4 * len(MODULES) + 2
    assert Ran(laptop, script, revision="HEAD").log.split() == ["committed"] * count
    laptop.git("worktree", "add", "-q", "../linked")
    linked = Repo(top.parent / "linked", laptop.env)
    assert Ran(linked, script).log.split() == ["committed"] * count
    assert not list(top.glob("src/**/__pycache__"))


def test_nor_does_one_in_a_conda_environment(laptop, tmp_path):
    stdlib, prefix = Path(sysconfig.get_path("stdlib")), tmp_path / "conda"
    packages = prefix / "lib" / stdlib.name / "site-packages"
    laptop.write(packages / "own.pth", f"{laptop.path}/src\n")
    for each in (each for each in stdlib.iterdir() if each.name != packages.name):
        (packages.parent / each.name).symlink_to(each)
    laptop.sh(f"mkdir {prefix}/bin {prefix}/conda-meta src; echo 'print(1)' >src/own.py")
    shutil.copy(os.path.realpath(sys.executable), prefix / "bin/python")
    laptop.commit()
    laptop.write("src/own.py", "print(2)")
    laptop.env["PATH"] = f"{prefix}/bin:{os.environ['PATH']}"
    script = "PYTHONPATH=. python -Bc 'import own'; python -BIc 'import own'"
    assert Ran(laptop, script, revision="HEAD").log.split() == ["1", "1"]


def test_a_checkout_that_is_the_home_directory_keeps_its_tools(laptop):
    laptop.sh("mkdir src tools; echo 'print(1)' | tee src/own.py >tools/tool.py; git add src")
    laptop.sh("git commit -qm own; echo 'print(2)' >src/own.py; cp ~/.gitconfig .")
    laptop.env |= {"HOME": str(laptop.path), "PYTHONPATH": f"{laptop.path}/src:{laptop.path}/tools"}
    ran = Ran(laptop, "python -c 'import own, tool'; echo $HOME", revision="HEAD")
    assert ran.log.split() == ["1", "1", str(laptop.path)]


def test_setup_installs_nothing_in_your_own_virtual_environment(laptop, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    laptop.env["PATH"] = f"{tmp_path}/venv/bin:{os.environ['PATH']}"
    packages = "python -c 'import site; print(site.getsitepackages()[0])'"
    laptop.write(".teleport.toml", f'[setup]\ncommand = "touch $({packages})/added.py"\n')
    for _ in range(2):
        assert Ran(laptop, "python -c 'import added'").receipt.status == "completed"
    assert not list(tmp_path.glob("venv/**/added.py"))


@pytest.mark.slow
def test_a_checkout_takes_each_work_trees_name_and_keeps_its_old_paths(laptop, home):
    laptop.sh("echo cache >.git/info/exclude; git worktree add -q ../hotfix")
    first = Path(Ran(laptop, "echo warm >cache; pwd").log.strip())
    root = first.parents[1]  # put back as earlier releases had it
    (root / "checkout").unlink()
    first.rename(root / "checkout")
    script = f"basename $PWD; cat cache {root}/checkout/cache"
    assert Ran(laptop, script).log.split() == ["laptop", "warm", "warm"]
    hotfix = Repo(laptop.path.parent / "hotfix")
    assert Ran(hotfix, f"{script} {first}/cache").log.split() == ["hotfix", *["warm"] * 3]
    assert Ran(laptop, script).log.split() == ["laptop", "warm", "warm"]


def test_neither_a_stripped_secret_nor_what_a_filter_encrypts_comes_back_whole(laptop):
    laptop.sh("""
        git config filter.strip.clean 'sed /^output/d'
        for way in clean smudge; do git config filter.rot.$way 'tr a-z n-za-m'; done
        printf '*.nb filter=strip\n*.enc filter=rot\n' >.gitattributes; echo code >leaky.nb
    """)
    ran = Ran(laptop, 'echo "output $T" >>leaky.nb; echo plain >new.enc', secrets={"T": TOKEN})
    assert (ran.receipt.artifacts, ran.changed) == ([], ["new.enc"])
    assert "left behind: leaky.nb" in ran.notes and Ran(laptop, "cat *.nb").log == "code\n"


def test_a_submodule_has_your_ignore_rules_too(laptop, origin):
    laptop.git("submodule", "add", "-q", origin, "sub")
    laptop.sh("git commit -qm sub; mkdir -p .git/modules/sub/info")
    laptop.write(rules := ".git/modules/sub/info/exclude", "cache\n")
    assert Ran(laptop, "echo only copy >sub/cache").notes == ""
    laptop.write(rules, "")
    rescued = Ran(laptop, "test ! -e sub/cache").notes.split("'")[2]
    assert Path(rescued, "sub/cache").read_text() == "only copy\n"
