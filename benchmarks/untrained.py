"""What the fixed weights catch with no training and no DNS: `python -m benchmarks.untrained CORPORA`."""

from benchmarks.common import argument_parser, show
from benchmarks.streams import OURS, Runs
from spamd.evaluation.replay import ScratchFilter

# Percent tagged: of the ham, and of the spam.
_TARGETS = {"modern": ("<= 0", ">= 40"), "spamassassin": ("<= 0.1", None)}


def _show_tagged(what, verdicts, target=None):
    if verdicts:
        tagged = sum(verdict.spam for verdict in verdicts)
        detail = f"{tagged} of {len(verdicts)}, highest score {max(one.score for one in verdicts):.1f}"
        show(f"% tagged untrained, {what}", 100 * tagged / len(verdicts), target, detail)


def untrained(runs):
    """the fixed weights alone, with no training and no DNS"""
    with ScratchFilter() as spam_filter:
        for stream, (ham_target, spam_target) in _TARGETS.items():
            ham, spam = [], []
            for sample in runs.load(stream):
                (spam if sample.spam else ham).extend(spam_filter.scan(sample.read()).verdicts)
            _show_tagged(f"ham of {stream}", ham, ham_target)
            _show_tagged(f"spam of {stream}", spam, spam_target)
            if stream == "modern":  # most of its spam is from one mailing tool, known by its Date field
                rest = [one for one in spam if all(item.name != "MALFORMED_DATE" for item in one.evidence)]
                _show_tagged(f"spam of {stream} outside its main campaign", rest)


def main():
    arguments = argument_parser(__doc__, {"untrained": untrained}, default=["untrained"]).parse_args()
    untrained(Runs(arguments.corpora, [OURS], list(_TARGETS), None, None))


if __name__ == "__main__":
    main()
