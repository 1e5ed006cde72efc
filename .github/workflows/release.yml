name: Release

on:
  push:
    tags: ["goodmem-dspy-v*", "goodmem-crewai-v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    outputs:
      project: ${{ steps.tag.outputs.project }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - id: tag
        run: |
          echo "project=${GITHUB_REF_NAME%-v*}" >> "$GITHUB_OUTPUT"
          echo "version=${GITHUB_REF_NAME##*-v}" >> "$GITHUB_OUTPUT"
      - name: Build, and test the wheel
        env:
          PROJECT: ${{ steps.tag.outputs.project }}
          VERSION: ${{ steps.tag.outputs.version }}
        run: |
          scripts/vendor_core --check
          grep -qxF "## $VERSION" "$PROJECT/CHANGELOG.md"
          python -m pip install uv
          uv build --out-dir dist "$PROJECT"
          wheel="dist/${PROJECT/-/_}-$VERSION-py3-none-any.whl"
          test -f "$wheel"
          for dependencies in lowest newest; do
            scripts/test "${PROJECT#goodmem-}" --dependencies "$dependencies" --wheel "$wheel"
          done
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/

  publish:
    needs: build
    runs-on: ubuntu-latest
    environment: ${{ needs.build.outputs.project }}
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist/
      - uses: pypa/gh-action-pypi-publish@release/v1
