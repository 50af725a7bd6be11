# Gates each merge request. Before its first run:
#   1. Set the CI/CD variable EVALKIT_SOURCE, not protected, to where evalkit comes from:
#      git+https://HOST/PATH@COMMIT, or a wheel's URL. Never install it by name: on PyPI, that name is
#      another project's.
#   2. Fill in the two places marked YOURS, and add the keys that the parameters name as CI/CD variables.
#   3. Turn on "Pipelines must succeed", and require a code owner's approval for this file.
#   4. So that a decision renews the check by itself, set EVALKIT_RETRY_TOKEN (see the end of this file).
#   5. If the parameters have `redact`, set the masked variable EVALKIT_RUN_KEY, not protected, from
#      `openssl rand -hex 32`. Runs are then kept encrypted. Without it a redacted run is not kept, so it takes
#      no decision and no retry.
#   6. In a private project on the Free tier, set EVALKIT_MEMORY_TOKEN, not protected, to a token with the
#      read_api scope. Without it, jobs cannot fetch the remembered baseline, and call all of it again.
# To record a decision, start a new pipeline on the default branch and fill in these inputs.
spec:
  inputs:
    commit:
      description: To record a decision, the commit's full hash, from the gate's log
      regex: ^([0-9a-f]{40})?$
      default: ""
    case:
      description: The id of a case
      default: ""
    gate:
      description: Or the name of a gate
      default: ""
    decision:
      description: The decision on that case or gate
      options: [accepted, grader-wrong, regression, read, withdrawn]
      default: accepted
    note:
      description: Why
      default: ""
    drafts:
      description: Or, in place of those four, the text of the decisions file from the page
      default: ""
---
# Run folders are kept in the package registry, where a job's own token can read and write them.
.evalkit-functions: &evalkit-functions |
  fail() { echo "$*" >&2; exit 1; }
  install_evalkit() {
    [[ $EVALKIT_SOURCE == *://* ]] || fail "Set the CI/CD variable EVALKIT_SOURCE to evalkit's git URL or a wheel's URL."
    pip install --quiet "$EVALKIT_SOURCE"
  }
  registry() {
    curl --silent --show-error --location --header "JOB-TOKEN: $CI_JOB_TOKEN" "$@" \
      "$CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/generic/evalkit/$COMMIT/run.zip"
  }
  crypt() { gpg --batch --quiet --no-autostart --s2k-count 65011712 --no-symkey-cache --passphrase-fd 3 "$@" 3<<<"$EVALKIT_RUN_KEY"; }
  # Only "not found" leaves outputs/ci empty. Any other failure ends the job.
  restore() {
    rm -rf outputs/ci
    mkdir -p outputs/ci
    answer=$(registry --output outputs/ci.zip --write-out '%{http_code}')
    if [ "$answer" = 404 ]; then return; fi
    [ "$answer" = 200 ] || fail "The run could not be restored: HTTP $answer."
    python -I -m zipfile --extract outputs/ci.zip outputs/ci
    if [ -e outputs/ci/run.tar.gpg ]; then
      crypt --decrypt outputs/ci/run.tar.gpg | tar -x -C outputs/ci run || fail "The first attempt's run was not kept under this EVALKIT_RUN_KEY. Set that variable, and push a new commit."
    fi
    [ -d outputs/ci/run ] || fail "The first attempt's run was not kept, and a fresh one could hide what it found. Push a new commit."
  }
  # The memory is an artifact of the default branch's own pipeline, which no merge request can replace.
  open_memory() {
    rm -rf outputs/memory
    mkdir -p outputs/memory
    header="JOB-TOKEN: $CI_JOB_TOKEN" fetched=$(mktemp -d)
    if [ -n "$EVALKIT_MEMORY_TOKEN" ]; then header="PRIVATE-TOKEN: $EVALKIT_MEMORY_TOKEN"; fi
    artifacts=$CI_API_V4_URL/projects/$CI_PROJECT_ID/jobs/artifacts/$CI_DEFAULT_BRANCH
    if curl --silent --show-error --fail --location --header "$header" --output "$fetched/memory.zip" \
      "$artifacts/download?job=evalkit-memory&search_recent_successful_pipelines=true"; then
      python -I -m zipfile --extract "$fetched/memory.zip" "$fetched" || true
    fi
    kept=$fetched/outputs/remembered/run.tar
    if [ -e "$kept.gpg" ]; then crypt --decrypt "$kept.gpg" > "$kept" || true; fi
    tar -x -f "$kept" -C outputs/memory --no-same-owner run || echo "There is no memory to use."
  }
  # Fills outputs/upload with all that may leave the job.
  pack() (
    rm -rf outputs/upload
    mkdir -p outputs/upload
    cd outputs/ci
    for name in target job run/{report.html,release.ipynb,summary.md,junit.xml,verdict.json,results.parquet,.evalkit}; do
      if [ -f "$name" ]; then cp --parents "$name" ../upload; fi
    done
    if [ -n "$EVALKIT_RUN_KEY" ] && [ -d run ]; then
      tar -c --exclude=report.html --exclude=release.ipynb run | crypt --symmetric --cipher-algo AES256 > ../upload/run.tar.gpg
    elif grep -Eqs '^  "redaction": (null|\{\}),' run/manifest.json; then
      cp -r run ../upload
    elif [ -f run/manifest.json ]; then
      # Empty, so that a retry cannot take this for a first attempt.
      touch ../upload/run.tar.gpg
      echo "This redacted run is not kept, so it takes no decision. Set EVALKIT_RUN_KEY."
    fi
  )
  keep() {
    pack
    copy=$(mktemp -d)
    cp -r outputs/upload "$copy/ci"
    if [ -e "$copy/ci/run.tar.gpg" ]; then rm -rf "$copy/ci/run"; fi
    # The page and the notebook are large, and every attempt renders them again.
    rm -f "$copy/ci/run/report.html" "$copy/ci/run/release.ipynb"
    python -I -m zipfile --create "$copy/run.zip" "$copy"/ci/*
    registry --fail --output /dev/null --upload-file "$copy/run.zip"
  }

evalkit:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  # One job at a time, so that none replaces a run that another has just kept.
  resource_group: evalkit
  variables:
    GIT_STRATEGY: clone
    GIT_DEPTH: "0"
  script:
    - *evalkit-functions
    - |
      rm -rf outputs/ci.started outputs/upload
      [ "$CI_PROJECT_ID" = "$CI_MERGE_REQUEST_PROJECT_ID" ] || fail "A fork's run gets no keys and cannot be kept. A maintainer who has read this commit can run the pipeline in the parent project."
      COMMIT=${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}
      TARGET=$CI_MERGE_REQUEST_TARGET_BRANCH_NAME
      git checkout --quiet --detach "$COMMIT"
      git fetch --quiet origin "refs/heads/$TARGET"
      base=$(git rev-parse FETCH_HEAD)
      restore
    # Merge the target branch as it was at the first attempt.
    - |
      [ -d outputs/ci/run ] || echo "$TARGET $base" > outputs/ci/target
      read -r branch base < outputs/ci/target
      [ "$branch" = "$TARGET" ] || fail "This commit was gated against $branch. Push a new one to gate it against $TARGET."
      git update-ref "refs/heads/$TARGET" "$base"
      git update-ref "refs/remotes/origin/$TARGET" "$base"
      git -c user.name=evalkit -c user.email=evalkit@example.invalid merge --no-commit --no-ff "$base"
    - open_memory
    - install_evalkit
    # YOURS: install what your system needs, as in `- pip install -r requirements.txt`.
    - |
      # A first attempt leaves its mark before any call, so that a retry notices if the run gets lost.
      reuse=()
      if [ -d outputs/ci/run ]; then reuse=(--reuse); else keep; fi
      echo "$COMMIT" > outputs/ci.started
      echo "$CI_JOB_ID" > outputs/ci/job
      echo "To record a decision, start a pipeline on $CI_DEFAULT_BRANCH for the commit $COMMIT"
      evalkit run parameters/release.yaml --out outputs/ci/run --gates-from "$TARGET" "${reuse[@]}"
  after_script:
    - *evalkit-functions
    - if [ -f outputs/ci.started ]; then COMMIT=$(cat outputs/ci.started); keep; fi
  artifacts:
    when: always
    expose_as: evalkit
    paths:
      - outputs/upload/ # run/report.html, run/summary.md and the run to keep
    reports:
      junit: outputs/upload/run/junit.xml

# Calls the baseline once on the default branch, so that merge requests need not pay for it again.
evalkit-memory:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  allow_failure: true
  variables:
    GIT_STRATEGY: clone
    GIT_DEPTH: "0"
  script:
    - *evalkit-functions
    - |
      rm -rf outputs/remembered
      if [ -z "$EVALKIT_RUN_KEY" ] && grep -q '^redact:' parameters/release.yaml; then
        echo "Redacted outputs are remembered only with the variable EVALKIT_RUN_KEY."
        exit 0
      fi
    - open_memory
    - install_evalkit
    # YOURS: install what your system needs, as above.
    - |
      git update-ref "refs/heads/$CI_DEFAULT_BRANCH" HEAD
      evalkit remember parameters/release.yaml --out outputs/memory/new/run --gates-from "$CI_DEFAULT_BRANCH"
      [ -d outputs/memory/new/run ] || exit 0
      mkdir outputs/remembered
      if [ -n "$EVALKIT_RUN_KEY" ]; then
        tar -c -C outputs/memory/new run | crypt --symmetric --cipher-algo AES256 > outputs/remembered/run.tar.gpg
      elif grep -Eqs '^  "redaction": (null|\{\}),' outputs/memory/new/run/manifest.json; then
        tar -c -C outputs/memory/new run > outputs/remembered/run.tar
      fi
  artifacts:
    paths:
      - outputs/remembered/

# It runs from the default branch, calls no model, and runs none of the merge request's code or notebooks.
evalkit-decide:
  image: python:3.12
  rules:
    - if: '"$[[ inputs.commit ]]" != "" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH'
  resource_group: evalkit
  variables:
    GIT_STRATEGY: none
    COMMIT: "$[[ inputs.commit ]]"
    CASE: {value: "$[[ inputs.case ]]", expand: false}
    GATE: {value: "$[[ inputs.gate ]]", expand: false}
    DECISION: "$[[ inputs.decision ]]"
    NOTE: {value: "$[[ inputs.note ]]", expand: false}
    DRAFTS: {value: "$[[ inputs.drafts ]]", expand: false}
  script:
    - *evalkit-functions
    - cd "$(mktemp -d)"
    - install_evalkit
    - |
      restore
      [ -d outputs/ci/run ] || fail "No gate ran on that commit. Give its full hash, as in the gate's log."
      # A form's one-line box joins the file's lines, so part them again.
      printf '%s\n' "$DRAFTS" | sed -E 's/\} *\{("[A-Za-z])/}\n{\1/g' > drafts.jsonl
      status=0
      evalkit decide outputs/ci/run --by="$GITLAB_USER_LOGIN" --as="$DECISION" --note="$NOTE" \
        ${CASE:+"--case=$CASE"} ${GATE:+"--gate=$GATE"} ${DRAFTS:+--from=drafts.jsonl} || status=$?
      # With block (1) and review (3), the decision is recorded too.
      case $status in 0 | 1 | 3) keep ;; *) exit "$status" ;; esac
    # Renew the check. A job's own token cannot retry a job, so this takes EVALKIT_RETRY_TOKEN: a protected
    # variable that holds a project access token with the Developer role and the api scope.
    - |
      job=$(tr -cd 0-9 < outputs/ci/job)
      if [ -z "$EVALKIT_RETRY_TOKEN" ]; then
        echo "The decision is kept. To renew the check, retry $CI_PROJECT_URL/-/jobs/$job"
        exit 0
      fi
      api() { curl --silent --show-error --fail --header "PRIVATE-TOKEN: $EVALKIT_RETRY_TOKEN" "$@"; }
      address=$CI_API_V4_URL/projects/$CI_PROJECT_ID/jobs/$job
      # The merge request's job wrote that number, so see that it names a gate.
      name=$(api "$address" | python -I -c 'import json, sys; print(json.load(sys.stdin)["name"])') || name=
      if [ "$name" != evalkit ] || ! api --request POST --output /dev/null "$address/retry"; then
        fail "The decision is kept, but the check does not show it yet. Retry the merge request's evalkit job."
      fi
