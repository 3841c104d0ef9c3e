dnl Lines for /etc/mail/sendmail.mc, above the MAILER lines. Then run `make -C /etc/mail`
dnl and restart Sendmail.
dnl
dnl With no F= flag, Sendmail delivers mail unfiltered while nbmilter is down.
dnl Filters run in the order of their lines: put this one below OpenDKIM's.
dnl For a Unix socket write S=local:/run/nbmilter/milter.sock.
INPUT_MAIL_FILTER(`nbmilter', `S=inet:8895@127.0.0.1, T=C:10s;S:30s;R:30s;E:2m')dnl
