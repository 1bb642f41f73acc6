"""The fixed weight of each piece of evidence, in score points. docs/evidence.md says what each means.

Good mail shows any one of these signs now and then, so only a deny entry reaches 5.0 by itself.
"""

from spamd.records import Evidence

WEIGHTS = {
    # Who the sender says they are
    "NAME_OTHER_ADDRESS": 2.5,
    "NAME_POSES_AS_BRAND": 3.0,
    "NAME_POSES_AS_SITE": 3.0,
    "NAME_POSES_AS_CORRESPONDENT": 2.0,
    "NAME_MENTIONS_BRAND": 1.5,
    "NAME_FACELESS": 1.0,
    "FOOTER_POSES_AS_BRAND": 1.5,
    "BRAND_NOT_LINKED": 1.0,
    "FREEMAIL_OFFICIAL": 2.0,
    "FROM_RANDOM_DOMAIN": 2.0,
    "FROM_ANONYMOUS_HOST": 2.0,
    "FROM_ABUSED_SUFFIX": 1.0,
    "FROM_SEVERAL": 2.0,
    "REPLY_TO_FREEMAIL": 2.0,
    "REPLY_TO_LOOKALIKE": 3.5,
    "LOOKALIKE_OF_BRAND": 3.5,
    "LOOKALIKE_OF_SITE": 3.5,
    "LOOKALIKE_OF_CORRESPONDENT": 3.5,
    "MIXED_SCRIPT_DOMAIN": 3.0,
    # The other header fields
    "DISGUISED_LETTERS": 3.0,
    "STYLED_LETTERS": 1.5,
    "BROKEN_UP_WORDS": 1.0,
    "FAKE_REPLY": 1.5,
    "MALFORMED_DATE": 1.5,
    "UNDISCLOSED_RECIPIENTS": 1.0,
    "SUBJECT_NAMES_ADDRESS": 1.0,
    # Links
    "LINK_SHOWS_OTHER_DOMAIN": 1.0,
    "LINK_POSES_AS_BRAND": 3.0,
    "LINK_USER_INFO": 3.5,
    "LINK_TO_IP_ADDRESS": 2.0,
    "LINK_ANONYMOUS_HOST": 2.5,
    "LINK_SITE_INTERNALS": 2.5,
    "LINK_CARRIES_ADDRESS": 2.0,
    "LINK_SHORTENED": 1.0,
    "LINK_ABUSED_SUFFIX": 1.0,
    "LINK_MAILS_FREEMAIL": 1.5,
    "LINK_RUNS_CODE": 1.5,
    # The body and attachments
    "HIDDEN_FILLER": 2.0,
    "SPELLED_OUT_TEXT": 3.5,
    "IMAGE_ONLY": 1.0,
    "HTML_FORM": 0.3,
    "HTML_PASSWORD_FIELD": 2.5,
    "HTML_SCRIPT": 0.2,
    "HTML_REDIRECT": 1.5,
    "ATTACHMENT_PROGRAM": 3.5,
    "ATTACHMENT_DISGUISED": 3.0,
    "ATTACHMENT_WEB_PAGE": 1.0,
    "ATTACHMENT_ACTIVE_PAGE": 2.0,
    # These only count beside another sign
    "LINKS_ALL_FOREIGN": 1.0,
    "WORDS_THREAT": 2.5,
    "WORDS_CREDENTIALS": 2.0,
    "WORDS_PRIZE": 2.0,
    "WORDS_FORTUNE": 3.0,
    "WORDS_CALL_BACK": 2.0,
    "WORDS_NO_NAME": 0.5,
    # What the reader met
    "ZERO_WIDTH": 0.5,  # shops use it to keep their name from being made a link
    "HIDDEN_TEXT": 0.0,  # nearly every newsletter hides its preview line
    "BROKEN_MIME": 0.5,
    "LIMIT_DEPTH": 2.0,
    "LIMIT_HEADERS": 2.0,
    "LIMIT_PARTS": 1.0,
    "LIMIT_MARKUP": 0.5,
    "LIMIT_TEXT": 0.5,
    # Authentication. Spammers pass it too, so a pass earns little. Forwarding breaks it, so all the
    # failures together stay well under 5.0.
    "SPF_PASS": 0.0,
    "SPF_FAIL": 1.0,
    "SPF_SOFTFAIL": 0.5,
    "DKIM_PASS": 0.0,
    "DKIM_FAIL": 0.2,
    "DMARC_PASS": -0.5,
    "DMARC_FAIL": 0.5,
    "DMARC_FAIL_QUARANTINE": 2.0,
    "DMARC_FAIL_REJECT": 2.5,
    "ARC_PASS": 0.0,
    "ARC_FAIL": 0.0,
    "ARC_TRUSTED": -0.5,
    "FROM_AUTHENTICATED": 0.0,
    # What the site and the user know of the sender
    "KNOWN_SENDER": -1.5,
    "CORRESPONDENT": -4.0,
    "REPLY_TO_OWN_MAIL": -4.0,
    "ALLOW_LISTED": -100.0,
    "DENY_LISTED": 100.0,
}

# Honest shops and newsletters do these things. They do not count where the links lead to the sender or
# through a click counter, unless other signs make the message suspect.
HABITS = frozenset(
    """NAME_OTHER_ADDRESS NAME_MENTIONS_BRAND FOOTER_POSES_AS_BRAND REPLY_TO_FREEMAIL STYLED_LETTERS
    BROKEN_UP_WORDS FAKE_REPLY MALFORMED_DATE SUBJECT_NAMES_ADDRESS LINK_SHOWS_OTHER_DOMAIN
    LINK_SITE_INTERNALS LINK_CARRIES_ADDRESS LINK_SHORTENED LINK_ABUSED_SUFFIX LINK_MAILS_FREEMAIL
    IMAGE_ONLY ATTACHMENT_WEB_PAGE ATTACHMENT_ACTIVE_PAGE""".split()
)


def evidence(name: str, detail: str = "") -> Evidence:
    return Evidence(name, WEIGHTS[name], detail[:200])
