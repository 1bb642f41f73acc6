#!/bin/sh
# Debian's Sendmail and Exim conflict with its Postfix, so the tests use unpacked copies. Run this as root.
set -eu
target=${SPAMD_UNPACKED:-/usr/local/lib/spamd-filter-tests}
downloads=$(mktemp -d)
trap 'rm -r "$downloads"' EXIT
cd "$downloads"
apt-get download -qq sendmail-bin sendmail-cf exim4-daemon-heavy procmail libmariadb3 libidn12 libspf2-2
for package in *.deb; do
    dpkg -x "$package" "$target"
done
chmod -R a-s "$target"
# Exim will not start without its account.
id Debian-exim >/dev/null 2>&1 || useradd --system --user-group --shell /usr/sbin/nologin Debian-exim
