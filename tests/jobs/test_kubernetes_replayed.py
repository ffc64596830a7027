"""What one node with no registry cannot be made to say, and what needs no cluster."""

import pytest

from git_teleport import Failure
from git_teleport.environments.definition import Assignment, Definition
from git_teleport.environments.kubernetes.settings import ClusterSettings
from git_teleport.environments.kubernetes.state import JobReport

JOB = {"metadata": {"uid": "job"}, "spec": {"parallelism": 1}}
NO_GPU = "0/2 nodes are available: 2 Insufficient nvidia.com/gpu. preemption: 0/2 nodes are available: 2 "


def pod(**status):
    return {"metadata": {"uid": "pod"}, "status": status}


def pulling(message):
    waiting = {"reason": "ErrImagePull", "message": message}
    return pod(containerStatuses=[{"name": "job", "state": {"waiting": waiting}}])


def unscheduled(message):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    return pod(conditions=[condition | {"message": message}])


def event(subject, reason, message=""):
    return [{"involvedObject": {"uid": subject}, "reason": reason, "message": message}]


def over_quota(wanted):
    amounts = (
        f"requested: limits.memory={wanted}, used: limits.memory=1Gi, limited: limits.memory=2Gi"
    )
    return event("job", "FailedCreate", f'pods "p" is forbidden: exceeded quota: q, {amounts}')


@pytest.mark.parametrize(
    ("pod", "events", "reason", "is_final"),
    [
        (pulling('failed to resolve reference "r/x:1": r/x:1: not found'), [], "no_image", True),
        (pulling("pull QPS exceeded"), [], "no_image", False),
        (
            unscheduled(NO_GPU + "Preemption is not helpful for scheduling."),
            [],
            "unschedulable",
            False,
        ),
        (unscheduled(NO_GPU + "No preemption victims found for incoming pod."), [], None, False),
        (unscheduled(NO_GPU), event("pod", "TriggeredScaleUp"), None, False),
        (unscheduled(NO_GPU), event("another", "TriggeredScaleUp"), "unschedulable", False),
        ({}, over_quota("2047Mi"), None, False),
        ({}, over_quota("2200M"), "quota_exceeded", True),
        ({}, event("job", "FailedCreate", "failed calling webhook"), "admission_refused", False),
    ],
)
def test_what_may_pass_is_waited_for(pod, events, reason, is_final):
    assert JobReport(JOB, pod).obstacle(lambda _: events)[1:] == (reason, is_final)


def test_disruptions_are_told_apart():
    def disrupted(reason):
        return pod(conditions=[{"type": "DisruptionTarget", "status": "True", "reason": reason}])

    failed = {"type": "Failed", "status": "True", "reason": "PodFailurePolicy"}
    reports = [
        JobReport(JOB, disrupted("PreemptionByScheduler")),
        JobReport(JOB, disrupted("DeletionByTaintManager")),
        JobReport(JOB, pod(phase="Failed", reason="Evicted", message="The node was low on disk.")),
        JobReport(JOB | {"status": {"conditions": [failed]}}, {}),
    ]
    assert [each.cause().reason for each in reports] == ["preempted", "node_failure"] + 2 * [
        "evicted"
    ]


@pytest.mark.parametrize(
    "given",
    ["memory=512m", "memory=8", "cpu=0", "gpus=a100:2", "namespace=-n", "keep=soon", "directory=x"],
)
def test_a_setting_that_would_be_misread_is_refused(given):
    with pytest.raises(Failure, match=f"--{given.partition('=')[0]}"):
        ClusterSettings.of(Definition("k", "kubernetes", (Assignment.parse(given),)))
