# Publishing fails until Settings > Pages > Source is set to "GitHub Actions" in the repository.
name: Test and publish

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements*.txt
      - run: bash .ci/run
        env:
          CHROMIUM: google-chrome # on the runner already; Ubuntu's chromium is a snap
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

  # As a reader would: the first lock alone, with no compiler and no make.
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
          cache: pip
      - run: "python -m pip install --only-binary :all: -r requirements.txt"
      - run: jupyter-book build book
      - name: With nothing changed, no page runs
        run: |
          jupyter-book build book | tee "$RUNNER_TEMP/rebuild.log"
          if grep -E "runs again|^Ran " "$RUNNER_TEMP/rebuild.log"; then exit 1; fi

  publish:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-24.04
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
