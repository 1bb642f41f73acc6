"""Why a message got its score, in words that its recipient can follow."""

from msgspec import Struct

from spamd.records import Verdict

_INITIALS = ("ARC", "DKIM", "DMARC", "GTUBE", "HTML", "IP", "MIME", "SPF")

# Only the evidence whose name does not speak for itself.
TITLES = {
    "ALLOW_LISTED": "Sender is on an allow list",
    "DENY_LISTED": "Sender is on a deny list",
    "CORRESPONDENT": "You have written to this sender",
    "FROM_AUTHENTICATED": "Sender's address is proven",
    "FROM_ABUSED_SUFFIX": "Sender's domain ending is popular with spammers",
    "FROM_SEVERAL": "Several senders at once",
    "FREEMAIL_OFFICIAL": "Official name on a free mail account",
    "REPLY_TO_FREEMAIL": "Replies go to a free mail account",
    "REPLY_TO_LOOKALIKE": "Replies go to a look-alike domain",
    "NAME_OTHER_ADDRESS": "Sender's name shows another address",
    "NAME_FACELESS": "Sender's name is a department and no more",
    "NAME_POSES_AS_SITE": "Sender's name poses as your own organisation",
    "LOOKALIKE_OF_SITE": "Sender's domain imitates yours",
    "LINKS_ALL_FOREIGN": "No link leads to the sender's own site",
    "LINK_ABUSED_SUFFIX": "Link's domain ending is popular with spammers",
    "LINK_ANONYMOUS_HOST": "Link to a site that anyone can publish on",
    "LINK_CARRIES_ADDRESS": "Link carries your address",
    "LINK_MAILS_FREEMAIL": "Link writes to a free mail account",
    "LINK_SITE_INTERNALS": "Link into a site's internal folders",
    "LINK_USER_INFO": "Link hides where it leads",
    "WORDS_CALL_BACK": "Urges you to dispute a charge",
    "WORDS_CREDENTIALS": "Asks you to confirm an account",
    "WORDS_FORTUNE": "Promises a large sum",
    "WORDS_NO_NAME": "Greets you without your name",
    "WORDS_PRIZE": "Promises a prize",
    "WORDS_THREAT": "Threatens to block an account",
    "ZERO_WIDTH": "Invisible characters",
    "LIMIT_DEPTH": "Parts are nested unusually deep",
    "LIMIT_HEADERS": "Unusually large header",
    "LIMIT_MARKUP": "Unusually much HTML",
    "LIMIT_PARTS": "Unusually many parts",
    "LIMIT_TEXT": "Unusually long text",
}


class Reason(Struct, frozen=True):
    title: str
    detail: str
    points: float


def reasons_for(verdict: Verdict) -> list[Reason]:
    """What speaks most for spam comes first."""
    reasons = [Reason(_title(item.name), item.detail, item.weight) for item in verdict.evidence]
    if opinion := verdict.opinion:
        reasons.append(Reason("Its words", "How often they occur in spam (Bayes)", opinion.bayes))
        reasons.append(Reason("Its make-up", "Text, headers and links together (SVM)", opinion.svm))
        if opinion.voters:
            votes = f"{opinion.spam_votes} of {opinion.voters} votes for spam (ensemble)"
            reasons.append(Reason("Likeness to known mail", votes, opinion.ensemble))
    return sorted(reasons, key=lambda reason: -reason.points)


def _title(name: str) -> str:
    """LINK_TO_IP_ADDRESS reads "Link to IP address"."""
    words = " ".join(word if word in _INITIALS else word.lower() for word in name.split("_"))
    return TITLES.get(name, words[:1].upper() + words[1:])
