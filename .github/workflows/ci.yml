name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: |
            3.14
            3.11
      - uses: actions/setup-node@v6
        with:
          node-version: 20
      - run: bash .ci/run
      - run: build/tools/bin/nox -s registry

  # The slow tests need Linux's /proc. In their place the demo runs the real MCP server and hooks,
  # and doctor runs every installed command.
  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
        python: ["3.11", "3.15"]
        include:
          - { os: macos-latest, python: "3.14" }
          - { os: ubuntu-latest, python: "3.15" }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install --upgrade pip
      - run: python -m pip install ".[semantic]" --group test
      - run: python -m pytest -q -n auto -m "not (slow or clients or browser or packaging)"
      - run: skillmem init --claude-code --copilot --cursor --gemini --opencode --windsurf
      - run: skillmem demo
      - run: |
          skillmem write --slug note --title "Tiếng Việt" --body "数据库迁移"
          skillmem search 数据库 | grep note
          skillmem backup all.zip && skillmem restore all.zip && skillmem verify
      - run: skillmem doctor
      - run: skillmem uninstall
