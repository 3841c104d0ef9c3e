# nbmilter beside Postfix: docker compose -f config/compose/compose.yaml up --build
# The milter protocol has no authentication, so port 8895 is never published.
name: mail

services:
  nbmilter:
    build: ../../../..
    environment:
      NBMILTER_THRESHOLDS__SPAM: "5.0"
    volumes:
      - state:/var/lib/nbmilter
      # For `docker compose exec nbmilter nbmilter retrain --maildir '/var/vmail/*/*/Maildir'`:
      # - /var/vmail:/var/vmail:ro
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 1m
    restart: unless-stopped

  # A bare Postfix that stands in for yours. Only the two milter settings matter.
  postfix:
    build:
      dockerfile_inline: |
        FROM debian:12-slim
        RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y postfix
        RUN postconf -F '*/*/chroot=n' && postconf maillog_file=/dev/stdout \
            smtpd_milters=inet:nbmilter:8895 milter_default_action=accept
        CMD ["postfix", "start-fg"]
    ports: ["127.0.0.1:2525:25"]
    depends_on: [nbmilter]
    restart: unless-stopped

volumes:
  state:
