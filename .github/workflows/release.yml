name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-22.04, platform: x86_64-linux }
          - { runner: ubuntu-22.04-arm, platform: aarch64-linux }
          - { runner: macos-latest, platform: aarch64-macos }
          - { runner: windows-latest, platform: x86_64-windows }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Build the program, and run both experiments with it
        run: |
          cargo install --locked --path . --root staged
          staged/bin/blocktree test models/circle.yaml models/personal_space.yaml
          mkdir dist
          cp README.md LICENSE* staged/bin
          tar -czf "dist/blocktree-${{ matrix.platform }}.tar.gz" -C staged/bin .
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --strip --manifest-path python/Cargo.toml --out dist
          manylinux: auto
          rust-toolchain: "1.95"
      - name: Install the wheel
        run: python -m pip install dist/*.whl && python -I -m blocktree test models/circle.yaml
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist
  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --generate-notes --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
