"""A real Slurm of one node, on loopback. Mark the tests that use it `service`."""

import contextlib
import os
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.support.hub import eventually
from tests.support.programs import need, system_lacks

_PROGRAMS = ("mungekey", "munged", "slurmctld", "slurmd", "sbatch", "squeue", "scontrol")


class Slurm:
    """Jobs in the partition `urgent` preempt those in `main`. It keeps no accounts."""

    def __init__(self, folder):
        self.folder = folder
        self.config = folder / "slurm.conf"
        self.node = socket.gethostname().partition(".")[0]
        path = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"
        self.env = {"PATH": path, "SLURM_CONF": str(self.config)}

    @property
    def address(self):
        return socket.gethostbyname(self.node)

    def run(self, *command):
        done = subprocess.run(command, env=self.env, cwd=self.folder, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().strip()

    def field(self, job, code):
        """One of squeue's, for a job as `run --json` gives it."""
        return self.run("squeue", "-h", "-tall", f"--name=teleport-{job['id']}", f"-o%{code}")

    def await_node(self):
        eventually(lambda: self.run("sinfo", "-h", "-pmain", "-o%t") in ("idle", "mix", "alloc"))

    def _configure(self):
        folder = self.folder
        with socket.socket() as first, socket.socket() as second:
            for probe in (first, second):
                probe.bind((self.address, 0))
            ports = first.getsockname()[1], second.getsockname()[1]
        for name in ("state", "spool"):
            (folder / name).mkdir()
        self.run("mungekey", "-c", "-k", folder / "munge.key")
        self.config.write_text(f"""\
ClusterName=test
SlurmctldHost={self.node}({self.address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1000
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=1
JobAcctGatherParams=OverMemoryKill
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName={self.node} NodeAddr={self.address} CPUs=16 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES
PartitionName=urgent Nodes=ALL PriorityTier=2
""")

    @contextlib.contextmanager
    def _daemon(self, *command):
        with open(self.folder / f"{command[0]}.out", "wb") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = subprocess.Popen(command, env=self.env, cwd=self.folder, **streams)
        with process:
            try:
                yield
            finally:
                process.terminate()

    def _drain(self):
        self.run("scancel", f"--user={os.getuid()}")
        eventually(lambda: not self.run("squeue", "-h"))


@contextlib.contextmanager
def running_slurm():
    with contextlib.ExitStack() as stack:
        # Munge wants a short path that everyone can search, which pytest's are not.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-", dir="/tmp")))
        folder.chmod(0o755)
        slurm = Slurm(folder)
        need(*_PROGRAMS)
        if os.geteuid() != 0:
            system_lacks("root, to start Slurm's slurmd")
        if not slurm.address.startswith("127."):
            system_lacks("a host name on loopback, where Slurm would listen")
        slurm._configure()
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        stack.enter_context(slurm._daemon("munged", "-F", f"-S{folder}/munge.socket", *files))
        eventually((folder / "munge.socket").exists)
        stack.enter_context(slurm._daemon("slurmctld", "-D"))
        stack.enter_context(slurm._daemon("slurmd", "-D"))
        slurm.await_node()
        stack.callback(slurm._drain)
        yield slurm
