# Runs when an IMAP client puts a message in Junk.
require ["copy", "environment", "imapsieve", "variables", "vnd.dovecot.pipe"];

if environment :matches "imap.user" "*" {
  pipe :copy :try "learn" ["spam", "${1}"];
}
