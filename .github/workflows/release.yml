name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-15-intel, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - name: The tag is the version
        run: grep --quiet --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: rustup toolchain install 1.95 --profile minimal --no-self-update && rustup default 1.95
      - run: python scripts/package.py
      - if: runner.os == 'Linux'
        run: scripts/try-packages
      - name: One platform supplies what all of them build
        if: matrix.os != 'ubuntu-22.04'
        run: rm dist/*.crate dist/mcpassay-[0-9]*.tgz
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      # Each registry trusts this workflow, so no token is stored.
      id-token: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}

      - run: mkdir dist/wheels && cp dist/*.whl dist/wheels
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: dist/wheels

      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - name: Publish to npm, the binaries before their launcher
        run: for package in ./dist/mcpassay-[a-z]*.tgz ./dist/mcpassay-[0-9]*.tgz; do npm publish "$package"; done

      - id: crates
        uses: rust-lang/crates-io-auth-action@v1
      - run: cargo publish --workspace --locked
        env:
          CARGO_REGISTRY_TOKEN: ${{ steps.crates.outputs.token }}
