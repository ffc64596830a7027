"""Run a session of real commands in a scratch home, and draw it as docs/images/demo.svg.

Run it under "unshare --uts --map-root-user", so that it can choose the host names.
"""

import html
import os
import subprocess
import tempfile
from pathlib import Path

PREPARATION = """
git config --global user.name Demo; git config --global user.email demo@example.com
git config --global init.defaultBranch main; git config --global teleport.store ~/shared
git init -q project; cd project; seq -f 'option_%g = 1' 9 >client.py; git add .
git commit -qm Start; cd ..; git clone -q project laptop; git clone -q project desktop
on() { (cd ~/$1; hostname $1; sh -ec "$2"); }
on laptop 'git switch -qc retry; git commit -q --allow-empty -m Plan; git teleport send -q'
on desktop 'git teleport resume -q; sed -i 9s/1/3/ client.py; git add client.py'
on laptop 'git switch -qc docs main; echo Retries >NEWS; git add NEWS; git commit -qm News
  git switch -q retry; sed -i 1s/1/2/ client.py; echo wait = 2 >backoff.py; echo TOKEN=x >.env'
"""
STEPS = [
    ("laptop", "git teleport sync"),
    ("desktop", "git teleport sync"),
    ("desktop", "git status --short"),
    ("desktop", "git teleport run -- sed -i s/2/4/ backoff.py"),
]
WIDTH, LINE = 780, 19


def record() -> list[tuple[str, str]]:
    lines = []
    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        subprocess.run(["sh", "-ec", PREPARATION], cwd=home, env=env, check=True)
        for machine, command in STEPS:
            script = f"cd {machine}; hostname {machine}; {command} 2>&1"
            output = subprocess.check_output(script, shell=True, cwd=home, env=env, text=True)
            lines += [(f"{machine}$ ", command), *(("", line) for line in output.splitlines())]
            lines.append(("", ""))
    return lines[:-1]


def draw(lines: list[tuple[str, str]]) -> str:
    height = LINE * len(lines) + 28
    rows = (
        f'<text xml:space="preserve" x="16" y="{28 + LINE * number}" '
        f'fill="{"#fff" if prompt else "#c3c9d1"}">'
        f'<tspan fill="#7ee787">{prompt}</tspan>{html.escape(text)}</text>\n'
        for number, (prompt, text) in enumerate(lines)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        'font-family="ui-monospace,Menlo,Consolas,monospace" font-size="13">\n'
        f'<rect width="100%" height="100%" rx="8" fill="#161b22"/>\n{"".join(rows)}</svg>\n'
    )


Path(__file__).with_name("demo.svg").write_text(draw(record()))
