"""The files that `evalkit init` writes.

The gate's job merges the target branch into the pull request's commit, without committing, and runs
`evalkit run` with `--gates-from`. It publishes `report.html`, `summary.md` and `junit.xml`, whatever the
verdict. On GitHub it can only read. A second job, which runs none of the pull request's code, has
`contents: write` to keep the run. The decision job also has `actions: write`, to re-run the gate.

**Re-runs.** A re-run on the same commit restores that commit's run and goes on with `--reuse`. Only missing
or failed calls are made, and the re-runs that a waived block left undone. The target branch is taken as it
was at the first attempt. If the kept run cannot be fetched, the job fails; re-run it later. If it was never
kept, or the commit was gated against another branch, push a new commit. A new commit starts a new run without
earlier decisions. So an author can get fresh outputs by pushing, but that shows in the history.

**Decisions.** The job decides in the name of the signed-in user, whatever names the drafts hold. It calls no
model and runs none of the pull request's code. On GitLab without `EVALKIT_RETRY_TOKEN`, it prints the link of
the gate to retry. GitHub re-runs a workflow for 30 days; after that, close and reopen the pull request.

**Where runs are kept.** On GitHub, a run is kept in the git ref `refs/evalkit/COMMIT`, which a clone does not
fetch. Delete it with `git push origin :refs/evalkit/COMMIT`. Artifacts would not do, since re-running all
jobs deletes them. On GitLab it is the generic package `evalkit`, version `COMMIT`, so the package registry
must be on, with duplicates allowed. Jobs there run one at a time. Nothing expires by itself.

- With neither `redact` nor `EVALKIT_RUN_KEY`, the whole run is kept and is in the artifact, for whoever can
  read the repository or its packages.
- With the key, the artifact has the publishable files and `run.tar.gpg`, which is the run encrypted with
  AES-256. Only that is kept. Open it with `gpg --decrypt run.tar.gpg | tar -x`.
- With `redact` and no key, only the publishable files leave the job. The first verdict then stands, and a
  re-run or a decision on that commit fails. The same holds for runs that were kept under another key.

**The remembered baseline.** On each push to the main branch, `evalkit remember` calls the baseline once on
each case, or on a sample if it has not changed. The memory is a cache on GitHub and an artifact on GitLab. A
pull request can read it and cannot replace it. With the key it is encrypted; with `redact` and no key,
nothing is called or kept. A gate that cannot get the memory calls the whole baseline. If most pull requests
change the system and are gated only once, this job saves nothing, and you can delete it.

**Merge queues.** GitHub's merge queue of the default branch gates its commit again, under the same check.
Decisions hold only for the outputs that people read, so a pull request that has any is judged on its own
stored run.

**Dependabot and forks.** Add the model keys and `EVALKIT_RUN_KEY` as Dependabot secrets too, or its pull
requests fail. A pull request from a fork fails at once, because it gets no keys and its run cannot be kept. A
maintainer who has read the commit pushes it to a branch (GitHub), or runs the pipeline in the parent project
(GitLab).
"""
