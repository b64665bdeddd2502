"""The rules by which a crossing is settled."""

from state_schemas.outputs import Evidence
from state_schemas.settings import Rules
from steadfence.explain.spelling import counted

_SHORT_OF_A_VOTE = {
    "silence": "one fix well clear of the band is enough, if none that follows in time says otherwise",
    "rest": "a device that has stopped is on the side of the line that its fixes there agree on",
    "path": "no vote is needed where the path between two fixes leaves no doubt",
    "edit": "at an edit, or a request to forget, the device's last fix is enough",
}


def vote_words(rules: Rules) -> str:
    return f"{counted(rules.confirm_n, 'vote', 'votes')} among the last {rules.confirm_m} fixes"


def rule_words(evidence: Evidence, rules: Rules | None) -> str:
    """There are no `rules` if the fence is not in the data."""
    if evidence.settled_by != "votes":
        return _SHORT_OF_A_VOTE[evidence.settled_by]
    if rules is None:
        return "a vote among the last fixes"
    # Strong evidence whose wait runs out at a fix is recorded as settled by votes, however few they are.
    if (evidence.votes or "").count("1") < rules.confirm_n:
        return _SHORT_OF_A_VOTE["silence"]
    return f"a crossing stands with {vote_words(rules)}"
