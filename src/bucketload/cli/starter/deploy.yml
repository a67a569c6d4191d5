# This workflow tests the feeds. On main, it then deploys dev, and after that prod.
# It needs three variables and a role for each stack: see docs/guides/deploying-from-ci.md.
name: Deploy

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

# A stack takes one deploy at a time, so a run waits for the one before it.
concurrency: ${{ github.workflow }}-${{ github.ref }}

env:
  SAM_CLI_TELEMETRY: "0"

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      # bucketload is not on PyPI, and src/bucketload has the functions' code but not the command.
      - name: Install the command and the feeds' dependencies
        env:
          BUCKETLOAD_SOURCE: ${{ vars.BUCKETLOAD_SOURCE }}
        run: pip install -r src/requirements.txt "${BUCKETLOAD_SOURCE:?set this repository variable to the git URL or the wheel of bucketload}"
      - name: Test the feeds with the code that will be deployed
        run: PYTHONPATH=src python -m unittest discover tests
      - run: bucketload check --config-env default
      - run: bucketload check --config-env prod

  dev:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-latest
    environment: dev
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: aws-actions/setup-sam@v2
        with:
          use-installer: true
      - run: sam build --config-env default
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.AWS_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - run: sam deploy --config-env default --no-confirm-changeset --no-fail-on-empty-changeset

  prod:
    if: github.event_name == 'push'
    needs: dev
    runs-on: ubuntu-latest
    environment: prod
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: aws-actions/setup-sam@v2
        with:
          use-installer: true
      - run: sam build --config-env prod
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.AWS_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - run: sam deploy --config-env prod --no-confirm-changeset --no-fail-on-empty-changeset
