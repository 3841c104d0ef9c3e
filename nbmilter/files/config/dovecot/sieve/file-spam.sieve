# Files flagged mail in Junk, before any script of the user's own.
#
# The keyword stays on the message when a user moves it. That is how `nbmilter retrain` tells
# a rescued message from flagged mail that was never filed.
require ["fileinto", "imap4flags", "mailbox", "special-use"];

if header :is "X-Spam-Flag" "YES" {
  fileinto :specialuse "\\Junk" :create :flags "$NBMilterFiled" "Junk";
  stop;
}
