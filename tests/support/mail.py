"""Made-up mail, the same for the same number, with classes that a filter can tell apart."""

import random

COMMON = (
    "the a to and of for you your we with on this that is are will please from today now more our".split()
)
HAM = """agenda minutes review draft budget meeting thursday report patch release garden dinner weekend
photos school library invoice contract schedule notes kitchen train holiday question answer project
chapter lecture branch server backup recipe parents concert tickets slides deadline feedback""".split()
SPAM = """winner prize casino jackpot pills discount cheap guaranteed million lottery claim urgent bonus
crypto profit miracle offer exclusive unlimited cash loan approved replica watches singles weight
secret wealth investment congratulations pharmacy bargain instant risk payout fortune reward""".split()
GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"


def compose(body, subject="Hello", sender="sender@example.net", to="user@example.org", headers=""):
    return f"From: {sender}\nTo: {to}\nSubject: {subject}\n{headers}\n{body}\n".encode()


def prose(vocabulary, seed, words=80):
    chance = random.Random(seed)
    chosen = [chance.choice(vocabulary if chance.random() < 0.5 else COMMON) for _ in range(words)]
    return "\n".join(" ".join(chosen[start : start + 10]) for start in range(0, words, 10))


def _made_up(kind, vocabulary, number, domain):
    return compose(
        prose(vocabulary, f"{kind}{number}"),
        subject=prose(vocabulary, f"{kind} subject {number}", words=4),
        sender=f"sender{number % 17}@{domain}",
        headers=f"Date: Mon, 4 Jan 2027 10:00:00 +0000\nMessage-ID: <{number}@{domain}>\n",
    )


def ham(number):
    return _made_up("ham", HAM, number, "example.net")


def spam(number):
    return _made_up("spam", SPAM, number, f"offers{number % 7}.example")


def write_maildir(folder, messages):
    """Files the messages as read."""
    for name in ("cur", "new", "tmp"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number, raw in enumerate(messages):
        (folder / "cur" / f"1700000000.M{number:06}{folder.name.strip('.')}.test:2,S").write_bytes(raw)
    return folder
