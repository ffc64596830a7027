"""The user's own kubectl, held to one context and namespace."""

import json
import os
import subprocess
from pathlib import Path
from typing import IO, NamedTuple, Self

from git_teleport import caller
from git_teleport.environments.definition import Definition
from git_teleport.errors import Failure
from git_teleport.shapes import Json

_PATIENCE = 120
_REFUSALS = (" is forbidden", " is invalid", "denied the request", "(BadRequest)")
_ROLE_HINT = "ask the cluster's administrator; 'git teleport env check' lists all that you lack"


class Kubectl(NamedTuple):
    context: str = ""
    namespace: str = ""
    config: str = ""  # as $KUBECONFIG was when a job was launched

    @classmethod
    def of(cls, definition: Definition) -> Self:
        """What the definition leaves open is as kubectl has it now."""
        saved = definition.get("kubeconfig") or ""
        if not any(map(os.path.exists, saved.split(os.pathsep))):
            listed = caller.environ().get("KUBECONFIG") or str(caller.home() / ".kube/config")
            saved = os.pathsep.join(str(caller.path(p)) for p in listed.split(os.pathsep) if p)
        given = cls(definition.get("context") or "", definition.get("namespace") or "", saved)
        if given.context and given.namespace:
            return given
        try:
            [current] = given.json("config", "view", "--minify")["contexts"]
        except Failure as failure:
            if failure.code == "no_kubectl":
                raise
            hint = "name one of 'kubectl config get-contexts' with 'git teleport env add --context'"
            message = "kubectl has no context to use"
            raise Failure("no_context", message, hint=hint, details=failure.details) from None
        namespace = given.namespace or current["context"].get("namespace") or "default"
        return cls(current["name"], namespace, saved)

    @property
    def where(self) -> str:
        return f"'{self.context}/{self.namespace}'"

    def command(self, *arguments: str) -> list[str]:
        scope = {"context": self.context, "namespace": self.namespace}
        options = (f"--{name}={value}" for name, value in scope.items() if value)
        return ["env", f"KUBECONFIG={self.config}", "kubectl", *options, *arguments]

    def run(self, *arguments: str, document: object = None, stream: IO[bytes] | None = None) -> str:
        """It reads the `document`, or the `stream` for as long as that takes."""
        try:
            done = subprocess.run(
                self.command(*arguments),
                input=None if stream else json.dumps(document).encode() if document else b"",
                stdin=stream,
                capture_output=True,
                cwd=Path("/"),
                env=caller.environ(),
                timeout=None if stream else _PATIENCE,
            )
        except subprocess.TimeoutExpired:
            raise self.explain(1, [f"no answer in {_PATIENCE} s"]) from None
        if done.returncode:
            raise self.explain(done.returncode, done.stderr.decode(errors="replace").splitlines())
        return done.stdout.decode(errors="replace")

    def json(self, *arguments: str, document: object = None) -> Json:
        """The only object that it prints."""
        return self.objects(*arguments, document=document)[0]

    def objects(self, *arguments: str, document: object = None) -> list[Json]:
        """It prints several as a list, or one after another, depending on the verb."""
        text, found = self.run(*arguments, "--output=json", document=document), list[Json]()
        while text := text.lstrip():
            try:
                each, end = json.JSONDecoder().raw_decode(text)
            except ValueError:
                raise self.explain(1, ["it did not answer in JSON"]) from None
            found += (each.get("items") or ()) if each.get("kind") == "List" else [each]
            text = text[end:]
        return found

    def create(self, objects: list[Json], *options: str) -> list[Json]:
        document = {"apiVersion": "v1", "kind": "List", "items": objects}
        return self.objects("create", "--filename=-", *options, document=document)

    def explain(self, status: int | None, said: list[str]) -> Failure:
        said = list(dict.fromkeys(line[:1000] for line in said if line.strip()))[-3:]
        text = " ".join(said)
        if status == 127 and "kubectl" in text:
            return Failure("no_kubectl", "kubectl is not on the PATH", hint="install it")
        if " cannot " in text and "forbidden" in text.lower():
            message = f"you lack a right in {self.where}"
            return Failure("forbidden", message, hint=_ROLE_HINT, details=said)
        if "exceeded quota" in text:
            message, hint = f"a quota of {self.where} is used up", "see 'kubectl describe quota'"
            return Failure("quota_exceeded", message, hint=hint, details=said)
        if any(words in text for words in _REFUSALS):
            message, hint = f"{self.where} refused the job", "mend the settings or the Pod template"
            return Failure("admission_refused", message, hint=hint, details=said)
        hint = f"make 'kubectl --context {self.context} --namespace {self.namespace} get jobs' work"
        return Failure("unreachable", f"kubectl failed in {self.where}", hint=hint, details=said)

    def missing_rights(self) -> list[Failure]:
        wanted = [
            *(("batch", "jobs", verb) for verb in ("create", "get", "list", "patch", "delete")),
            *(("", "pods", verb) for verb in ("get", "list")),
            *(("", "pods/exec", "create"), ("", "secrets", "create"), ("", "events", "list")),
        ]
        reviews = [self._review(*each) for each in wanted]
        answers = self.create(reviews, "--validate=false")
        lacking = [
            f"{verb} {resource}"
            for (_, resource, verb), answer in zip(wanted, answers, strict=True)
            if not answer["status"]["allowed"]
        ]
        message = f"in {self.where} you may not {', '.join(lacking)}"
        return [Failure("forbidden", message, hint="ask for a role that may")] if lacking else []

    def _review(self, group: str, path: str, verb: str) -> Json:
        resource, _, subresource = path.partition("/")
        what = {"group": group, "resource": resource, "subresource": subresource, "verb": verb}
        return {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": what | {"namespace": self.namespace}},
        }
