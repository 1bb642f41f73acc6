dnl For /etc/mail/sendmail.mc, above the MAILER lines.
dnl With F=T, senders try again while the filter is down; nothing gets in unfiltered.
INPUT_MAIL_FILTER(`spamd-filter', `S=inet:7357@127.0.0.1, F=T, T=C:1m;S:1m;R:1m;E:5m')dnl
