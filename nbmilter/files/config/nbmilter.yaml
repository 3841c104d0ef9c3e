# /etc/nbmilter/nbmilter.yaml. Every value shown is the default, or is commented out.
# docs/configuration.md describes them all. SIGHUP reloads this file.

# The SQLite ledger and the model file.
state: /var/lib/nbmilter

# Several hosts can share one ledger and one model. See docs/postgresql.md.
# database: postgresql://nbmilter@db.example.org:5432/nbmilter

# Also unix:PATH, inet:[::1]:8895, and Sendmail's inet:8895@127.0.0.1.
listen: inet:127.0.0.1:8895
socket: {mode: "0660", group: null}  # of a Unix socket

engine: builtin  # or libmilter
# workers: 2     # the default is the cores available, up to 4

# `observe` adds X-NBMilter alone and rejects nothing, for a trial beside another filter.
mode: filter

thresholds:
  spam: 5.0
  reject: null  # 15 is usual. `nbmilter report` shows what each value would have bounced.

rejection:
  action: reject  # or quarantine, or rehearse, which only logs and counts
  text: Message rejected as spam

# Thresholds for an address or a domain. Mail is tagged or rejected only if all its recipients agree.
# recipients:
#   sales@example.org: {spam: 8, reject: null}
#   example.net: {reject: 15}

recipient_delimiter: "+"  # as in Postfix

minimum_lessons: {tag: 30, reject: 200}  # of each label

# A header that is turned off is neither added nor removed.
headers: {flag: true, spam: true, status: true, score: true, level: true}

# Mail from here is not scored, and keeps the verdict it came with.
trusted_networks: [127.0.0.0/8, "::1"]

# A backup MX or a forwarder. Its mail is tagged, and never rejected.
# relays: [192.0.2.25]

# What each user junks goes to their Junk, and their correspondents score lower. See docs/senders.md.
user_senders: true

# allow:
#   networks: [192.0.2.0/24]
#   authserv_id: mx.example.org  # the name that opens this site's Authentication-Results
#   senders: [bank.example]      # counts only with a DKIM, DMARC or SPF pass
#   unauthenticated_senders: [printer@example.org]
# block:
#   networks: [198.51.100.0/24]
#   senders: [pest@example.com]  # or the path of a file

# A record of each message, for `nbmilter history` and `nbmilter report`. See docs/history.md.
history: {enabled: true, days: 14, megabytes: 1000, subjects: false}

# Where there are no mailboxes to read, users can forward mail to these addresses.
# reports: {spam: [spam@example.org], ham: [notspam@example.org]}
# traps: [nobody-uses-this@example.org]

metrics: {listen: "127.0.0.1:9895"}  # null turns them off
log: {format: text}                  # or json

# What `nbmilter retrain` reads. See docs/training.md.
# retrain:
#   maildirs: [/home/*/Maildir]
