# Tells nbmilter of mail that a user puts in Junk or takes out of it. Other moves cost nothing.
require ["copy", "environment", "imap4flags", "imapsieve", "special-use", "variables",
         "vnd.dovecot.imapsieve", "vnd.dovecot.pipe"];

if environment :matches "imap.user" "*" { set "user" "${1}"; }
if environment :matches "imap.mailbox" "*" { set "to" "${1}"; }
if environment :matches "vnd.dovecot.mailbox-from" "?*" { set "from" "${0}"; }

if anyof (specialuse_exists "${to}" "\\Junk", string :is "${to}" ["Junk", "Spam"]) {
  set "event" "junk";
} elsif anyof (specialuse_exists "${to}" "\\Trash", specialuse_exists "${to}" "\\Sent",
               specialuse_exists "${to}" "\\Drafts") {
  stop;
} elsif environment :is "imap.cause" "APPEND" {
  # Outlook uploads a copy, which does not say where it came from.
  if not exists "X-NBMilter" { stop; }
  if hasflag "$NBMilterFiled" { set "event" "rescue"; }
  else { set "event" "upload"; }
} elsif anyof (specialuse_exists "${from}" "\\Junk", string :is "${from}" ["Junk", "Spam"]) {
  set "event" "rescue";
} else {
  stop;
}

if size :under 64M {
  pipe :copy "nbmilter-spool" ["${event}", "${user}", "${to}"];
}
