dnl In place of spamd-filter.mc, if mail is to be held: released mail and digests need a port with no filter.
dnl Add InputMailFilters=spamd-filter to each of your other DAEMON_OPTIONS lines too.
MAIL_FILTER(`spamd-filter', `S=inet:7357@127.0.0.1, F=T, T=C:1m;S:1m;R:1m;E:5m')dnl
DAEMON_OPTIONS(`Name=MTA, Port=smtp, InputMailFilters=spamd-filter')dnl
DAEMON_OPTIONS(`Name=RELEASE, Port=10026, Addr=127.0.0.1')dnl
