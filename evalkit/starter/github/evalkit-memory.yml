# Calls the baseline once on the main branch, so that pull requests need not pay for it again.
# A pull request can read the cache that this saves, and GitHub lets no pull request write to it.
# Fill in the two places marked YOURS as in evalkit.yml. Without this file, each gate calls the whole baseline.
name: evalkit memory

on:
  push:
    branches: [main, master]

permissions: {}

concurrency: evalkit-memory-${{ github.ref }}

defaults:
  run:
    shell: bash

env:
  GPG: gpg --batch --quiet --no-autostart --s2k-count 65011712 --no-symkey-cache --passphrase-fd 3

jobs:
  remember:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.sha }}
          fetch-depth: 0

      - uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/memory
          key: evalkit-memory-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: evalkit-memory-

      - name: Open the memory
        env:
          RUN_KEY: ${{ secrets.EVALKIT_RUN_KEY }}
        run: |
          rm -rf outputs/memory
          mkdir -p outputs/memory "$RUNNER_TEMP/memory"
          kept=$RUNNER_TEMP/memory/run.tar
          if [ -e "$kept.gpg" ]; then $GPG --decrypt "$kept.gpg" 3<<<"$RUN_KEY" > "$kept" || true; fi
          tar -x -f "$kept" -C outputs/memory --no-same-owner run || echo "There is no memory to use."
          rm -rf "$RUNNER_TEMP/memory"
          if [ -z "$RUN_KEY" ] && grep -q '^redact:' parameters/release.yaml; then
            echo "::warning::Redacted outputs are remembered only with the secret EVALKIT_RUN_KEY."
            touch outputs/memory/skip
          fi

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

      - name: Call the baseline
        # YOURS: pass the keys that the parameters name.
        # env:
        #   MODEL_KEY: ${{ secrets.MODEL_KEY }}
        run: |
          if [ -e outputs/memory/skip ]; then exit; fi
          git update-ref "refs/heads/$GITHUB_REF_NAME" HEAD
          evalkit remember parameters/release.yaml --out outputs/memory/new/run --gates-from "$GITHUB_REF_NAME"

      - name: Choose what may leave this job
        id: pack
        env:
          RUN_KEY: ${{ secrets.EVALKIT_RUN_KEY }}
        run: |
          if [ ! -d outputs/memory/new/run ]; then exit; fi
          cd outputs/memory/new
          mkdir -p "$RUNNER_TEMP/memory"
          if [ -n "$RUN_KEY" ]; then
            tar -c run | $GPG --symmetric --cipher-algo AES256 3<<<"$RUN_KEY" > "$RUNNER_TEMP/memory/run.tar.gpg"
          elif grep -Eqs '^  "redaction": (null|\{\}),' run/manifest.json; then
            tar -c run > "$RUNNER_TEMP/memory/run.tar"
          else
            exit
          fi
          echo "packed=true" >> "$GITHUB_OUTPUT"

      - if: steps.pack.outputs.packed
        uses: actions/cache/save@v5
        with:
          path: ${{ runner.temp }}/memory
          key: evalkit-memory-${{ github.run_id }}-${{ github.run_attempt }}
