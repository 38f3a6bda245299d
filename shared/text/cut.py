"""Shortens a text to its start and end, where logs and documents keep what matters."""

GAP = "\n[… the middle is left out …]\n"


def cut_middle(text: str, limit: int) -> str:
    """At most `limit` characters, the mark of the gap included."""
    if len(text) <= limit:
        return text
    kept = limit - len(GAP)
    if kept < 2:
        return text[: max(limit, 0)]
    return text[: kept - kept // 2] + GAP + text[-(kept // 2) :]
