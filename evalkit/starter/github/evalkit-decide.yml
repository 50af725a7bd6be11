# Records a reviewer's decision on a commit's run, and renews that commit's check.
# It calls no model, and runs none of the pull request's code or notebooks.
name: evalkit decide

on:
  workflow_dispatch:
    inputs:
      commit:
        description: The commit's full hash, from the gate's summary
        required: true
      case:
        description: The id of a case
      gate:
        description: Or the name of a gate
      decision:
        description: The decision on that case or gate
        type: choice
        options: [accepted, grader-wrong, regression, read, withdrawn]
        default: accepted
      note:
        description: Why
      drafts:
        description: Or, in place of those four, the text of the decisions file from the page

permissions: {}

defaults:
  run:
    shell: bash

env:
  COMMIT: ${{ inputs.commit }}
  GPG: gpg --batch --quiet --no-autostart --s2k-count 65011712 --no-symkey-cache --passphrase-fd 3

jobs:
  decide:
    runs-on: ubuntu-latest
    permissions:
      actions: write # to re-run the gate
      contents: write # to keep the run
    steps:
      - name: Find the gate, and let it end
        id: gate
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        run: |
          run=$(gh run list --workflow evalkit.yml --commit "$COMMIT" --json databaseId --jq '.[0].databaseId')
          if [[ ! $COMMIT =~ ^[0-9a-f]{40}$ || -z $run ]]; then
            echo "::error::No gate ran on that commit. Give its full hash, as in the gate's summary."
            exit 1
          fi
          while status=$(gh run view "$run" --json status --jq .status) && [ "$status" != completed ]; do
            sleep 15
          done
          echo "run=$run" >> "$GITHUB_OUTPUT"

      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.repository.default_branch }}

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install
        env:
          EVALKIT_SOURCE: ${{ vars.EVALKIT_SOURCE }}
        run: |
          if [[ $EVALKIT_SOURCE != *://* ]]; then
            echo "::error::Set the repository variable EVALKIT_SOURCE to evalkit's git URL or a wheel's URL."
            exit 1
          fi
          pip install --quiet "$EVALKIT_SOURCE"

      - name: Restore the run
        env:
          RUN_KEY: ${{ secrets.EVALKIT_RUN_KEY }}
        run: |
          git fetch --quiet origin "refs/evalkit/$COMMIT"
          git switch --quiet --detach FETCH_HEAD
          if [ -e run.tar.gpg ] && ! $GPG --decrypt run.tar.gpg 3<<<"$RUN_KEY" | tar -x run; then
            echo "::error::That run was not kept under this EVALKIT_RUN_KEY. Set that secret, and push a new commit."
            exit 1
          fi

      - name: Decide
        env:
          REVIEWER: ${{ github.triggering_actor }}
          CASE: ${{ inputs.case }}
          GATE: ${{ inputs.gate }}
          DECISION: ${{ inputs.decision }}
          NOTE: ${{ inputs.note }}
          DRAFTS: ${{ inputs.drafts }}
        run: |
          # A form's one-line box joins the file's lines, so part them again.
          printf '%s\n' "$DRAFTS" | sed -E 's/\} *\{("[A-Za-z])/}\n{\1/g' > "$RUNNER_TEMP/drafts.jsonl"
          status=0
          evalkit decide run --by="$REVIEWER" --as="$DECISION" --note="$NOTE" ${CASE:+"--case=$CASE"} \
            ${GATE:+"--gate=$GATE"} ${DRAFTS:+"--from=$RUNNER_TEMP/drafts.jsonl"} > "$RUNNER_TEMP/said" || status=$?
          cat "$RUNNER_TEMP/said"
          # With block (1) and review (3), the decision is recorded too.
          case $status in 0 | 1 | 3) ;; *) exit "$status" ;; esac
          if grep -q '^Skipped a stale draft' "$RUNNER_TEMP/said"; then
            echo "::warning::Some drafts were stale, and were not recorded. The job's summary lists them."
            sed -n 's/^Skipped a stale draft/    &/p' "$RUNNER_TEMP/said" >> "$GITHUB_STEP_SUMMARY"
          fi
          cat run/summary.md >> "$GITHUB_STEP_SUMMARY"

      - name: Keep the run
        env:
          RUN_KEY: ${{ secrets.EVALKIT_RUN_KEY }}
        run: |
          if [ -e run.tar.gpg ]; then
            rm run.tar.gpg
            tar -c run | $GPG --symmetric --cipher-algo AES256 3<<<"$RUN_KEY" > run.tar.gpg
            git add --force run.tar.gpg
          else
            git add --force run
          fi
          git -c user.name=evalkit -c user.email=evalkit@example.invalid commit --quiet --allow-empty -m "A decision"
          if ! git push origin "HEAD:refs/evalkit/$COMMIT"; then
            echo "::error::The decision was not kept, perhaps because another came first. Re-run this job."
            exit 1
          fi

      - name: Renew the check
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
          RUN: ${{ steps.gate.outputs.run }}
        run: |
          if ! gh run rerun "$RUN"; then
            echo "::error::The decision is kept, but the check does not show it yet. Re-run the gate's jobs."
            exit 1
          fi
