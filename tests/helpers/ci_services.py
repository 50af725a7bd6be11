"""Stand-ins for GitHub and GitLab that run the starter's own steps, each job in a clean folder."""

import io
import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
import zipfile
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import yaml
from support import BIN, git

REVIEWER = "signed-in-reviewer"
_GITHUB_VARIABLES = ("actor", "event_name", "ref_name")
# evalkit is installed already, and the wheel's test runs the real pip.
_PROGRAMS = {
    "pip": "exit 0",
    "gh": 'case $2 in list) echo 7 ;; view) echo completed ;; rerun) echo "$3" >> "$RERUN_LOG" ;; esac',
}


@dataclass
class Job:
    folder: Path
    status: int = 0
    log: str = ""
    published: Path | None = None

    def shell(self, script, environment):
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script],
            cwd=self.folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
        )  # fmt: skip
        self.log += done.stdout
        return done.returncode


class Service:
    """`project` holds the CI files, and `origin` is the repository that jobs clone."""

    def __init__(self, project, origin, scratch):
        self.project, self.origin, self.scratch = project, origin, scratch
        self.source = "git+https://example.invalid/evalkit"
        self.is_fork = self.store_is_down = self.loses_uploads = False
        self.attempt, self.run_key = 0, ""
        # What the main branch's job left for others to read.
        self.memory = self.new_folder()
        self.programs = programs = self.new_folder()
        for name, script in _PROGRAMS.items():
            (programs / name).write_text(f"#!/bin/sh\n{script}\n")
            (programs / name).chmod(0o755)
        path = os.pathsep.join(map(str, (programs, BIN, os.environ["PATH"])))
        self.environment = os.environ | {"PATH": path, "GNUPGHOME": str(self.new_folder())}

    def skip_pages(self):
        """`evalkit run` becomes `evalkit gate`, which saves the seconds that a notebook takes."""
        script = (
            f'#!/bin/sh\nif [ "$1" = run ]; then shift; set -- gate "$@"; fi\nexec "{BIN}/evalkit" "$@"\n'
        )
        (self.programs / "evalkit").write_text(script)
        (self.programs / "evalkit").chmod(0o755)

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def check_out(self, folder, revision):
        git("clone", self.origin, folder)
        git("checkout", revision, cwd=folder)

    def close(self):
        pass


class GitHub(Service):
    @property
    def renewals(self):
        log = self.scratch / "reruns"
        return log.read_text().split().count("7") if log.exists() else 0

    def kept(self):
        """All that the repository holds for evalkit, in every version."""
        return subprocess.check_output(
            ["git", "log", "--patch", "--text", "--glob=refs/evalkit"], cwd=self.origin
        )

    def remember(self, commit):
        return self._run("evalkit-memory.yml", "remember", {"github.sha": commit, "github.ref_name": "main"})

    def gate(self, commit, target="main", actor="someone"):
        self.attempt += 1
        context = {
            "github.actor": actor,
            "github.base_ref": target,
            "github.event_name": "pull_request",
            "github.event.pull_request.head.sha": commit,
            "github.event.pull_request.head.repo.full_name": "a/fork" if self.is_fork else "our/project",
        }
        return self._gate(context)

    def queue(self, head, merged):
        """The merge queue's run on `merged`, for the pull request whose last commit is `head`."""
        git("update-ref", "refs/pull/7/head", head, cwd=self.origin)
        self.attempt, branch = 1, f"gh-readonly-queue/main/pr-7-{head}"
        return self._gate(
            {"github.event_name": "merge_group", "github.sha": merged, "github.ref_name": branch}
        )

    def _gate(self, context):
        # Every attempt starts without the artifacts of earlier ones.
        self.artifacts = self.new_folder()
        gate = self._run("evalkit.yml", "gate", context)
        gate.published = next(self.artifacts.glob("*/run"), None)
        if not self.loses_uploads and (keep := self._run("evalkit.yml", "keep", context)):
            assert keep.status == 0, keep.log
        return gate

    def decide(self, **inputs):
        declared = self._workflow("evalkit-decide.yml")[True]["workflow_dispatch"]["inputs"]
        context = {f"inputs.{key}": inputs.get(key, one.get("default", "")) for key, one in declared.items()}
        return self._run("evalkit-decide.yml", "decide", context | {"github.triggering_actor": REVIEWER})

    def _workflow(self, file):
        return yaml.safe_load((self.project / ".github/workflows" / file).read_text())

    def _run(self, file, name, context):
        workflow, job, temporary = self._workflow(file), Job(self.new_folder()), self.new_folder()
        definition = workflow["jobs"][name]
        context |= {
            "github.event.repository.default_branch": "main",
            "runner.temp": str(temporary),
            "secrets.EVALKIT_RUN_KEY": self.run_key,
            "vars.EVALKIT_SOURCE": self.source,
        }

        def filled(values):
            def value_of(match):
                return next(filter(None, map(context.get, match[1].split(" || "))), "")

            return {key: re.sub(r"\$\{\{ (.*?) \}\}", value_of, str(text)) for key, text in values.items()}

        def is_due(step):
            if "if" not in step:
                return job.status == 0
            return context.get(step["if"].removeprefix("always() && "))

        if not is_due(definition):
            return None
        exported = temporary / "environment"
        exported.touch()
        for step in filter(is_due, definition["steps"]):
            if "uses" in step:
                self._action(step["uses"].split("@")[0], filled(step["with"]), job.folder)
                continue
            assert "${{" not in step["run"], "text must reach the shell through the environment"
            outputs = temporary / "outputs"
            outputs.write_text("")
            given = {
                **{f"GITHUB_{key.upper()}": context.get(f"github.{key}", "") for key in _GITHUB_VARIABLES},
                **dict(line.split("=", 1) for line in exported.read_text().splitlines()),
                "GITHUB_ENV": str(exported),
                "GITHUB_OUTPUT": str(outputs),
                "GITHUB_REPOSITORY": "our/project",
                "GITHUB_RUN_ATTEMPT": str(self.attempt),
                "GITHUB_STEP_SUMMARY": str(temporary / "summary"),
                "RERUN_LOG": str(self.scratch / "reruns"),
                "RUNNER_TEMP": str(temporary),
            }
            own = filled(workflow["env"] | step.get("env", {}))
            status = job.shell(step["run"], self.environment | given | own)
            job.status = job.status or status
            for line in outputs.read_text().splitlines():
                key, value = line.split("=", 1)
                context[f"steps.{step['id']}.outputs.{key}"] = value
        context |= {f"needs.{name}.outputs.{k}": v for k, v in filled(definition.get("outputs", {})).items()}
        return job

    def _action(self, action, options, folder):
        if action == "actions/checkout":
            self.check_out(folder, options["ref"])
            if self.store_is_down:
                git("remote", "set-url", "origin", self.scratch / "gone", cwd=folder)
        elif action == "actions/upload-artifact":
            hidden = None if options.get("include-hidden-files") else shutil.ignore_patterns(".*")
            shutil.copytree(folder / options["path"], self.artifacts / options["name"], ignore=hidden)
        elif action == "actions/download-artifact":
            shutil.copytree(self.artifacts / options["name"], folder / options["path"])
        elif action == "actions/cache/restore":
            shutil.copytree(self.memory, options["path"])
        elif action == "actions/cache/save":
            self.memory = shutil.copytree(Path(options["path"]), self.new_folder() / "memory")
        else:
            assert action == "actions/setup-python"


class GitLab(Service):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.packages, self.uploads, self.renewals = {}, [], 0
        self.header, self.jobs = yaml.safe_load_all((self.project / ".gitlab-ci.yml").read_text())
        self.api = HTTPServer(("127.0.0.1", 0), _GitLabApi)
        self.api.gitlab = self
        threading.Thread(target=self.api.serve_forever, args=(0.01,), daemon=True).start()

    def kept(self):
        archives = [zipfile.ZipFile(io.BytesIO(package)) for package in self.uploads]
        return b"".join(archive.read(name) for archive in archives for name in archive.namelist())

    def close(self):
        self.api.shutdown()
        self.api.server_close()

    def gate(self, commit, target="main"):
        self.attempt += 1
        job = Job(self.new_folder())
        self.check_out(job.folder, commit)
        given = {
            "CI_COMMIT_SHA": commit,
            "CI_JOB_ID": str(self.attempt),
            "CI_MERGE_REQUEST_PROJECT_ID": "2" if self.is_fork else "1",
            "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": "",
            "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": target,
        }
        self._run("evalkit", job, given)
        artifacts = self.jobs["evalkit"]["artifacts"]
        if artifacts["when"] == "always" and (job.folder / artifacts["reports"]["junit"]).exists():
            job.published = job.folder / artifacts["paths"][0] / "run"
        return job

    def remember(self, commit):
        job = Job(self.new_folder())
        self.check_out(job.folder, commit)
        self._run("evalkit-memory", job, {})
        self.memory = self.new_folder()
        for path in self.jobs["evalkit-memory"]["artifacts"]["paths"]:
            if (job.folder / path).exists():
                shutil.copytree(job.folder / path, self.memory / path)
        return job

    def decide(self, **inputs):
        inputs = {key: one["default"] for key, one in self.header["spec"]["inputs"].items()} | inputs
        given = {"GITLAB_USER_LOGIN": REVIEWER, "EVALKIT_RETRY_TOKEN": "retry-token"}
        for name, variable in self.jobs["evalkit-decide"]["variables"].items():
            variable = variable if isinstance(variable, dict) else {"value": variable}
            text = re.sub(r"\$\[\[ inputs\.(\w+) \]\]", lambda match: inputs[match[1]], variable["value"])
            given[name] = os.path.expandvars(text) if variable.get("expand", True) else text
        return self._run("evalkit-decide", Job(self.new_folder()), given)

    def _run(self, name, job, given):
        script, after = ("\n".join(self.jobs[name].get(key, ())) for key in ("script", "after_script"))
        assert "$[[" not in script + after, "text must reach the shell through the environment"
        given |= {
            "CI_API_V4_URL": f"http://127.0.0.1:{self.api.server_port}",
            "CI_DEFAULT_BRANCH": "main",
            "CI_JOB_TOKEN": "job-token",
            "CI_PROJECT_ID": "1",
            "EVALKIT_RUN_KEY": self.run_key,
            "EVALKIT_SOURCE": self.source,
            "TMPDIR": str(self.scratch),
        }
        job.status = job.shell(script, self.environment | given)
        if not self.loses_uploads:
            job.shell(after, self.environment | given)
        return job


class _GitLabApi(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        gitlab, latest_job = self.server.gitlab, f"/projects/1/jobs/{self.server.gitlab.attempt}"
        status, body = 404, b""
        if self.headers["PRIVATE-TOKEN"] == "retry-token" and self.path.startswith(latest_job):
            gitlab.renewals += (self.command, self.path) == ("POST", f"{latest_job}/retry")
            status, body = 200, json.dumps({"name": "evalkit"}).encode()
        elif self.headers["JOB-TOKEN"] != "job-token":
            status = 401
        elif self.command == "PUT":
            gitlab.packages[self.path], status = self.rfile.read(int(self.headers["Content-Length"])), 201
            gitlab.uploads.append(gitlab.packages[self.path])
        elif gitlab.store_is_down:
            status = 503
        elif self.path.startswith("/projects/1/jobs/artifacts/main/download?job=evalkit-memory&"):
            archive = shutil.make_archive(gitlab.new_folder() / "memory", "zip", gitlab.memory)
            status, body = 200, Path(archive).read_bytes()
        elif self.path in gitlab.packages:
            status, body = 200, gitlab.packages[self.path]
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass
