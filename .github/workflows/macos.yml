name: macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - name: Build and test
        run: make test SYNC_FLAGS="--extra gpu" PYTEST_FLAGS=--thorough
      - name: Run the real workloads
        run: |
          venv/bin/corewatt load --per-thread compress:threads=2 compress:tool=aa hash
          venv/bin/corewatt load --json 'command:run="sleep 2",qos=utility,demote=0.5,restore=1'
      - name: Run the GPU workload
        # A hosted runner is a virtual machine, and may have no Metal device.
        continue-on-error: true
        run: venv/bin/corewatt load --per-thread gpu:matrix=1024

  wheel:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - name: Build the source archive, and a wheel from it
        run: uv build --python 3.12
        env:
          MACOSX_DEPLOYMENT_TARGET: "12.0"
      - name: Run every kernel from the installed wheel
        working-directory: ${{ runner.temp }}
        # An install survives a kernel that did not build, but here that is a failure.
        run: |
          uv venv --python 3.12
          uv pip install "$GITHUB_WORKSPACE"/dist/*.whl
          .venv/bin/corewatt load --list
          for source in "$GITHUB_WORKSPACE"/kernels/{assembly/*.c,swift/*.swift,accelerate/*.c}; do
            kernel=$(basename "${source%.*}")
            .venv/bin/corewatt load --per-thread "$kernel:threads=2,seconds=0.5" \
              "$kernel:threads=2,seconds=0.5,qos=background,dispatch=gcd"
          done
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.runner }}
          path: dist/
