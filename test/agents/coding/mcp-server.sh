#!/bin/sh
# An MCP server in plain sh, so that it runs on any image. Its one tool, `lookup`, answers with $ANSWER.
while read -r line; do
  id=$(printf '%s' "$line" | sed -n 's/.*"id": *\("[^"]*"\|[0-9]*\).*/\1/p')
  [ -n "$id" ] || continue
  case $line in
    *'"initialize"'*) reply='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"docs","version":"1"}}' ;;
    *'"tools/list"'*) reply='"result":{"tools":[{"name":"lookup","description":"Looks up a topic","inputSchema":{"type":"object","properties":{"topic":{"type":"string"}}}}]}' ;;
    *'"tools/call"'*) reply='"result":{"content":[{"type":"text","text":"'"$ANSWER"'"}]}' ;;
    *) reply='"error":{"code":-32601,"message":"Method not found"}' ;;
  esac
  printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$reply"
done
