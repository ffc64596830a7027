"""A Kubernetes cluster, reached through the user's own kubectl. runner/pod is its far end."""

from git_teleport.environments.kubernetes.environment import KubernetesEnvironment

__all__ = ["KubernetesEnvironment"]
