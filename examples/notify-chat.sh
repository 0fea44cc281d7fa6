#!/bin/sh
# Posts one of the gate's events to a chat webhook that takes {"text": "..."}, as Slack's and Mattermost's do.
# It needs jq and curl. In claimhook.toml:
#
#   [notify]
#   command = ["/usr/local/bin/notify-chat.sh", "https://chat.example.com/hooks/TOKEN"]
set -eu

# The task's name is the pusher's text. As inline code with no backtick or angle bracket, it can mention or link nobody.
jq '
  def code: "`" + (tostring | gsub("[`<>&[:cntrl:]]"; " ")) + "`";
  {text: "claimhook: \(.event | gsub("_"; " ")): task \(.task // "with no claim" | code) by \(.pusher | code), \([.findings[].code] | unique | join(", ")) at \(.parked_as // .ref | code)"}
' | curl --silent --show-error --fail --max-time 30 --header 'Content-Type: application/json' --data-binary @- --url "$1"
