name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    container: {image: "debian:12", options: --privileged}  # the fault suite makes namespaces
    timeout-minutes: 40
    steps:
      - run: apt-get update -qq && apt-get install -qq --no-install-recommends git ca-certificates bzip2
      - uses: actions/checkout@v4
        with: {fetch-depth: 0}  # the upgrade test installs an earlier commit
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global safe.directory '*' && .ci/run
