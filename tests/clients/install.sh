#!/bin/sh
# Installs the clients that `make clients` tries, and the bundle validator, into .tools/clients.
set -eu

folder=$(cd "$(dirname "$0")/../.." && pwd)/.tools/clients
mkdir -p "$folder"
# Their install scripts are skipped, since one could start its client outside the closed network.
npm install --prefix "$folder" --no-audit --no-fund --no-package-lock --ignore-scripts --loglevel error \
    @anthropic-ai/claude-code@2.1.358 @google/gemini-cli@0.72.0 opencode-ai@1.19.5 @openai/codex@0.177.3 \
    @anthropic-ai/mcpb@2.1.2
