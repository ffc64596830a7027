"""The server's libraries are optional, so a missing one is a failure with a remedy."""

from importlib.util import find_spec

from git_teleport.errors import Failure

_MODULES = {
    "hub": "alembic fastapi jinja2 markdown_it prometheus_client pygments python_multipart rich "
    "sqlalchemy uvicorn",
    "postgres": "psycopg",
    "s3": "boto3",
}


def require(extra: str) -> None:
    if missing := [name for name in _MODULES[extra].split() if not find_spec(name)]:
        raise Failure(
            "missing_extra",
            f"this needs the '{extra}' extra, and {', '.join(missing)} cannot be found",
            hint=f"in git-teleport's source folder, run: pip install '.[{extra}]'",
        )
