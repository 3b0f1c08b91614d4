# Pushing a tag such as v0.3.0 builds the wheel, tests it, and attaches it to a release of that name.
name: release
on:
  push:
    tags: ["v*"]

jobs:
  wheel:
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with: {persist-credentials: false}
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
      - run: ./dev wheel
      - name: Attach the wheel, which must have the tag's version
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes "docs/upgrading.md says what changed." dist/metagate-"${GITHUB_REF_NAME#v}"-*.whl
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
