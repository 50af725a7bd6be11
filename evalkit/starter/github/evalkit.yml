# Gates each pull request. Before its first run:
#   1. Set the repository variable EVALKIT_SOURCE to where evalkit comes from: git+https://HOST/PATH@COMMIT,
#      or a wheel's URL. Never install it by name: on PyPI, that name is another project's.
#   2. Fill in the two places marked YOURS, here and in evalkit-memory.yml.
#   3. Require the check "evalkit (main)", and a code owner's review for .github/.
#   4. If the parameters have `redact`, set the secret EVALKIT_RUN_KEY, from `openssl rand -hex 32`. Runs are
#      then kept encrypted. Without it a redacted run is not kept, so it takes no decision and no re-run.
#   5. If you use Dependabot, add the same secrets under "Dependabot secrets". Its pull requests get no others.
name: evalkit

on: [pull_request, merge_group]

permissions: {}

concurrency: evalkit-${{ github.event.pull_request.head.sha || github.sha }}

defaults:
  run:
    shell: bash

env:
  TARGET: ${{ github.base_ref || github.event.repository.default_branch }}
  GPG: gpg --batch --quiet --no-autostart --s2k-count 65011712 --no-symkey-cache --passphrase-fd 3

jobs:
  gate:
    # With the branch in the name, a pass against one branch does not count for another.
    name: evalkit (${{ github.base_ref || github.event.repository.default_branch }})
    runs-on: ubuntu-latest
    permissions:
      contents: read
    outputs:
      artifact: ${{ steps.restore.outputs.artifact }}
      restored: ${{ steps.restore.outputs.restored }}
      commit: ${{ steps.choose.outputs.commit }}
    steps:
      # A step that fails, since a skipped job would count as passed.
      - name: Refuse a fork
        env:
          HEAD_REPOSITORY: ${{ github.event.pull_request.head.repo.full_name }}
        run: |
          if [ "$GITHUB_EVENT_NAME" = pull_request ] && [ "$HEAD_REPOSITORY" != "$GITHUB_REPOSITORY" ]; then
            echo "::error::A fork's run gets no keys and cannot be kept. A maintainer who has read" \
              "this commit can push it to a branch here, and open a pull request from that."
            exit 1
          fi

      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.head.sha || github.sha }}
          fetch-depth: 0

      # A merge queue's commit is gated afresh. People's decisions hold only for the outputs that they read,
      # so a pull request that has any is judged on its own run again.
      - name: Choose the commit
        id: choose
        run: |
          if [ "$GITHUB_EVENT_NAME" = merge_group ]; then
            if [[ ! $GITHUB_REF_NAME =~ ^gh-readonly-queue/"$TARGET"/pr-([0-9]+)- ]]; then
              echo "::error::This workflow gates only the merge queue of $TARGET."
              exit 1
            fi
            git fetch --quiet origin "refs/pull/${BASH_REMATCH[1]}/head"
            head=$(git rev-parse FETCH_HEAD)
            if git fetch --quiet origin "refs/evalkit/$head" && [ -n "$(git ls-tree FETCH_HEAD decided)" ]; then
              echo "::notice::This pull request rests on decisions, so the queue's merge was not run afresh."
              git switch --quiet --detach "$head"
            fi
          fi
          commit=$(git rev-parse HEAD)
          echo "COMMIT=$commit" >> "$GITHUB_ENV"
          echo "commit=$commit" >> "$GITHUB_OUTPUT"

      # Run folders are kept in git refs, because a re-run deletes the artifacts of earlier attempts.
      - name: Restore this commit's run
        id: restore
        env:
          RUN_KEY: ${{ secrets.EVALKIT_RUN_KEY }}
        run: |
          rm -rf outputs/ci
          mkdir -p outputs/ci
          restored=$(git ls-remote origin "refs/evalkit/$COMMIT" | cut -f 1)
          if [ -n "$restored" ]; then
            git fetch --quiet origin "refs/evalkit/$COMMIT"
            git archive "$restored" | tar -x -C outputs/ci
          elif [ "$GITHUB_RUN_ATTEMPT" = 1 ]; then
            base=$(git rev-parse --verify "refs/remotes/origin/$TARGET")
            echo "$TARGET $base" > outputs/ci/target
          else
            echo "::error::The first attempt's run was not kept, and a fresh one could hide what it found." \
              "Push a new commit."
            exit 1
          fi
          if [ -e outputs/ci/run.tar.gpg ] && ! $GPG --decrypt outputs/ci/run.tar.gpg 3<<<"$RUN_KEY" |
            tar -x -C outputs/ci run; then
            echo "::error::The first attempt's run was not kept under this EVALKIT_RUN_KEY." \
              "Set that secret, and push a new commit."
            exit 1
          fi
          echo "restored=$restored" >> "$GITHUB_OUTPUT"
          echo "artifact=evalkit-$GITHUB_RUN_ATTEMPT" >> "$GITHUB_OUTPUT"

      - name: Merge the target branch as it was at the first attempt
        run: |
          read -r branch base < outputs/ci/target
          if [ "$branch" != "$TARGET" ]; then
            echo "::error::This commit was gated against $branch. Push a new one to gate it against $TARGET."
            exit 1
          fi
          git update-ref "refs/heads/$TARGET" "$base"
          git update-ref "refs/remotes/origin/$TARGET" "$base"
          git -c user.name=evalkit -c user.email=evalkit@example.invalid merge --no-commit --no-ff "$base"

      # Only evalkit-memory.yml saves this cache, on the main branch.
      - uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/memory
          key: evalkit-memory-${{ github.run_id }}
          restore-keys: evalkit-memory-

      - name: Open the memory
        env:
          RUN_KEY: ${{ secrets.EVALKIT_RUN_KEY }}
        run: |
          rm -rf outputs/memory
          mkdir -p outputs/memory
          kept=$RUNNER_TEMP/memory/run.tar
          if [ -e "$kept.gpg" ]; then $GPG --decrypt "$kept.gpg" 3<<<"$RUN_KEY" > "$kept" || true; fi
          tar -x -f "$kept" -C outputs/memory --no-same-owner run || echo "There is no memory to use."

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
          # YOURS: install what your system needs, as in `pip install -r requirements.txt`.

      - name: Gate
        # YOURS: pass the keys that the parameters name.
        # env:
        #   MODEL_KEY: ${{ secrets.MODEL_KEY }}
        run: |
          reuse=()
          if [ -d outputs/ci/run ]; then reuse=(--reuse); fi
          status=0
          evalkit run parameters/release.yaml --out outputs/ci/run --gates-from "$TARGET" "${reuse[@]}" || status=$?
          if [ "$status" = 2 ] && [ "$GITHUB_ACTOR" = 'dependabot[bot]' ]; then
            echo "::error::Dependabot's pull requests get no Actions secrets. If a key is missing, add it" \
              "under Settings, Secrets and variables, Dependabot, and re-run this job."
          fi
          exit "$status"

      - name: Show the summary
        if: always() && steps.restore.outputs.artifact
        run: |
          if [ -f outputs/ci/run/summary.md ]; then cat outputs/ci/run/summary.md >> "$GITHUB_STEP_SUMMARY"; fi
          printf '\n%s\n' "The page is run/report.html in this run's artifact." \
            "To record a decision, run the workflow \"evalkit decide\" for the commit \`$COMMIT\`." \
            >> "$GITHUB_STEP_SUMMARY"

      - name: Choose what may leave this job
        id: pack
        if: always() && steps.restore.outputs.artifact
        env:
          RUN_KEY: ${{ secrets.EVALKIT_RUN_KEY }}
        run: |
          rm -rf outputs/upload
          mkdir -p outputs/upload/run outputs/ci/run
          cd outputs/ci
          cp target ../upload
          if [ -s run/decisions.jsonl ]; then touch ../upload/decided; fi
          for name in report.html release.ipynb summary.md junit.xml verdict.json results.parquet .evalkit; do
            if [ -f "run/$name" ]; then cp "run/$name" ../upload/run; fi
          done
          if [ -n "$RUN_KEY" ]; then
            tar -c --exclude=report.html --exclude=release.ipynb run |
              $GPG --symmetric --cipher-algo AES256 3<<<"$RUN_KEY" > ../upload/run.tar.gpg
          elif grep -Eqs '^  "redaction": (null|\{\}),' run/manifest.json; then
            cp -r run ../upload
          elif [ -f run/manifest.json ]; then
            # Empty, so that a re-run cannot take this for a first attempt.
            touch ../upload/run.tar.gpg
            echo "::warning::This redacted run is not kept, so it takes no decision. Set EVALKIT_RUN_KEY."
          fi
          echo "packed=true" >> "$GITHUB_OUTPUT"

      - name: Publish report.html, summary.md, junit.xml and the run to keep
        if: always() && steps.pack.outputs.packed
        uses: actions/upload-artifact@v6
        with:
          name: ${{ steps.restore.outputs.artifact }}
          path: outputs/upload
          include-hidden-files: true

  # A job of its own, so that the pull request's code never runs beside a token that can write.
  keep:
    needs: gate
    if: always() && needs.gate.outputs.artifact
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.repository.default_branch }}

      - uses: actions/download-artifact@v7
        with:
          name: ${{ needs.gate.outputs.artifact }}
          path: ${{ runner.temp }}/kept

      - name: Keep the run
        env:
          COMMIT: ${{ needs.gate.outputs.commit }}
          RESTORED: ${{ needs.gate.outputs.restored }}
        run: |
          git switch --quiet --orphan evalkit-kept
          if [ -e "$RUNNER_TEMP/kept/run.tar.gpg" ]; then rm -rf "$RUNNER_TEMP/kept/run"; fi
          # The page and the notebook are large, and every attempt renders them again.
          git --work-tree="$RUNNER_TEMP/kept" add --force -- . ':!run/report.html' ':!run/release.ipynb'
          git -c user.name=evalkit -c user.email=evalkit@example.invalid commit --quiet -m "The run of $COMMIT"
          # The lease fails rather than replace a decision that was recorded while the gate ran.
          git push --force-with-lease="refs/evalkit/$COMMIT:$RESTORED" origin "HEAD:refs/evalkit/$COMMIT"
